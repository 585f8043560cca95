/* Which signal is on which pin. All of these are free of the B-L072Z-LRWAN1's radio. */
#ifndef PINS_H
#define PINS_H

#include <stdbool.h>

/* Sixteen times the port, from 0 for A, plus the pin's number. */
enum pin {
    PIN_CONSOLE_TX = 2,
    PIN_SENSOR_RX = 3,
    PIN_MODEM_TX = 9,
    PIN_MODEM_RX = 10,
    PIN_MODEM_DTR = 16 + 12,
    PIN_MODEM_DCD = 16 + 13,
    PIN_S0 = 16 + 14
};

enum pull {
    PULL_UP = 1,
    PULL_DOWN = 2
};

void pin_make_input(enum pin pin, enum pull pull);
void pin_make_output(enum pin pin, bool high);
void pin_give_to_usart(enum pin pin);
bool pin_is_high(enum pin pin);
void pin_set(enum pin pin, bool high);

#endif
