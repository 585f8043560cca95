#include "pins.h"

#include "registers.h"

enum {
    MODE_INPUT = 0,
    MODE_OUTPUT = 1,
    MODE_ALTERNATE = 2,
    FUNCTION_USART = 4 /* On PA2, PA3, PA9 and PA10; it differs on other pins. */
};

static uint32_t port_of(enum pin pin) {
    return pin < 16 ? GPIOA : GPIOB;
}

static uint32_t number_of(enum pin pin) {
    return (uint32_t)pin % 16;
}

static void set_field(volatile uint32_t *fields, uint32_t width, uint32_t index, uint32_t value) {
    uint32_t shift = width * index;
    *fields = (*fields & ~((BIT(width) - 1) << shift)) | value << shift;
}

static void set_mode(enum pin pin, uint32_t mode) {
    set_field(&GPIO_MODER(port_of(pin)), 2, number_of(pin), mode);
}

static void set_pull(enum pin pin, enum pull pull) {
    set_field(&GPIO_PUPDR(port_of(pin)), 2, number_of(pin), pull);
}

void pin_make_input(enum pin pin, enum pull pull) {
    set_pull(pin, pull);
    set_mode(pin, MODE_INPUT);
}

void pin_make_output(enum pin pin, bool high) {
    pin_set(pin, high);
    set_mode(pin, MODE_OUTPUT);
}

void pin_give_to_usart(enum pin pin) {
    uint32_t number = number_of(pin);
    set_pull(pin, PULL_UP); /* An open input would pick up noise. */
    set_field(&GPIO_AFR(port_of(pin), number / 8), 4, number % 8, FUNCTION_USART);
    set_mode(pin, MODE_ALTERNATE);
}

bool pin_is_high(enum pin pin) {
    return (GPIO_IDR(port_of(pin)) & BIT(number_of(pin))) != 0;
}

void pin_set(enum pin pin, bool high) {
    GPIO_BSRR(port_of(pin)) = BIT(number_of(pin) + (high ? 0 : 16));
}
