/* UARTE0: the P1 port comes in, and the console goes out. */
#include <string.h>

#include "board.h"
#include "drivers.h"
#include "pins.h"
#include "uarte.h"

/* 89 ms at 115200 baud, for a page erase of 85. If multi-key, 711 for a signature's check. */
static volatile uint8_t ring[HM_MULTIKEY ? 8192 : 1024];
static struct uarte_state state;

static const struct uarte sensor = {
    .base = UARTE0,
    .timer = TIMER1,
    .irq = IRQ_UARTE0,
    .ppi_channel = 0,
    .tx_pin = PIN_CONSOLE_TX,
    .rx_pin = PIN_SENSOR_RX,
    .ring = ring,
    .ring_bytes = sizeof ring,
    .state = &state,
};

void sensor_uart_start(bool slow) {
    uarte_start(&sensor, slow ? UARTE_BAUD_9600 : UARTE_BAUD_115200);
}

size_t board_sensor_read(uint8_t *out, size_t capacity) {
    return uarte_read(&sensor, out, capacity);
}

static void sleep_until_sent(void) {
    while (uarte_sending(&sensor)) {
        disable_interrupts();
        if (uarte_arm_for_sent(&sensor)) {
            wait_for_interrupt();
        }
        enable_interrupts();
    }
}

void board_console_write(const char *text, size_t length) {
    uint8_t chunk[16]; /* EasyDMA cannot read flash, where the text may be. */
    for (size_t done = 0; done < length; done += sizeof chunk) {
        size_t count = length - done < sizeof chunk ? length - done : sizeof chunk;
        memcpy(chunk, text + done, count);
        uarte_send(&sensor, chunk, count);
        sleep_until_sent();
    }
}

bool sensor_uart_arm(void) {
    return uarte_arm_for_byte(&sensor);
}

void sensor_uart_interrupt(void) {
    uarte_interrupt(&sensor);
}
