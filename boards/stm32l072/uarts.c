/* USART1 is the modem's. USART2 receives the P1 port and sends the console. */
#include "drivers.h"
#include "pins.h"
#include "ring.h"

#define RUNNING (USART_CR1_UE | USART_CR1_RE | USART_CR1_TE | USART_CR1_RXNEIE)

enum {
    MODEM_BAUD = 115200,
    /* Stands for lost bytes, so that even a telegram with no CRC cannot join two numbers. */
    GAP_MARK = 0x00
};

struct uart {
    uint32_t usart;
    struct ring received;
    struct ring to_send;
    volatile bool lost_bytes;
};

/* 768 bytes are 66 ms of P1 at full speed: two Montgomery products at jl3072. */
static uint8_t sensor_received[768], console_to_send[32];
static uint8_t modem_received[256], modem_to_send[64];

static struct uart sensor = {USART2, RING_OF(sensor_received), RING_OF(console_to_send), false};
static struct uart modem = {USART1, RING_OF(modem_received), RING_OF(modem_to_send), false};

static void start(const struct uart *uart, uint32_t baud, uint32_t options) {
    USART_BRR(uart->usart) = (CLOCK_HZ + baud / 2) / baud;
    USART_CR2(uart->usart) = options;
    USART_CR1(uart->usart) = RUNNING;
}

void uarts_start(uint32_t sensor_baud) {
    pin_make_output(PIN_MODEM_DTR, true);
    pin_make_input(PIN_MODEM_DCD, PULL_DOWN);
    pin_give_to_usart(PIN_MODEM_TX);
    pin_give_to_usart(PIN_MODEM_RX);
    pin_give_to_usart(PIN_CONSOLE_TX);
    pin_give_to_usart(PIN_SENSOR_RX);
    start(&modem, MODEM_BAUD, 0);
    start(&sensor, sensor_baud, USART_CR2_RXINV);
    NVIC_ISER = BIT(USART1_INTERRUPT) | BIT(USART2_INTERRUPT);
}

/* The ring's last place is kept for the mark, so a full ring always ends in one. */
static void receive_byte(struct uart *uart, uint32_t errors) {
    uint8_t byte = (uint8_t)USART_RDR(uart->usart);
    if (errors != 0 || ring_room(&uart->received) <= 1) {
        USART_ICR(uart->usart) = errors;
        uart->lost_bytes = true;
        byte = GAP_MARK;
    }
    (void)ring_write(&uart->received, &byte, 1);
    sleep_wake();
}

static void send_byte(struct uart *uart) {
    uint8_t byte;
    if (ring_read(&uart->to_send, &byte, 1) == 1) {
        USART_TDR(uart->usart) = byte;
    } else {
        USART_CR1(uart->usart) = RUNNING;
        sleep_wake();
    }
}

static void serve(struct uart *uart) {
    uint32_t status = USART_ISR(uart->usart);
    /* An overrun can come without RXNE, and interrupts until it is cleared. */
    if (status & (USART_ISR_RXNE | USART_ISR_ORE)) {
        receive_byte(uart, status & (USART_ISR_FE | USART_ISR_ORE));
    }
    if ((status & USART_ISR_TXE) && (USART_CR1(uart->usart) & USART_CR1_TXEIE)) {
        send_byte(uart);
    }
}

void modem_interrupt(void) {
    serve(&modem);
}

void sensor_interrupt(void) {
    serve(&sensor);
}

static size_t send(struct uart *uart, const uint8_t *data, size_t length) {
    size_t count = ring_write(&uart->to_send, data, length);
    if (count > 0) {
        USART_CR1(uart->usart) = RUNNING | USART_CR1_TXEIE;
    }
    return count;
}

size_t board_modem_send(const uint8_t *data, size_t length) {
    return send(&modem, data, length);
}

/* MQTT cannot find its place after a gap, so the link reads as lost until it is dialled again. */
size_t board_modem_receive(uint8_t *out, size_t capacity) {
    size_t count = ring_read(&modem.received, out, capacity);
    return modem.lost_bytes ? 0 : count;
}

bool board_modem_dcd(void) {
    return !modem.lost_bytes && !pin_is_high(PIN_MODEM_DCD);
}

/* Whatever is queued belongs to the call before. */
void board_modem_dtr(bool on) {
    interrupts_off();
    modem.received.tail = modem.received.head;
    modem.to_send.tail = modem.to_send.head;
    modem.lost_bytes = false;
    interrupts_on();
    pin_set(PIN_MODEM_DTR, !on);
}

size_t board_sensor_read(uint8_t *out, size_t capacity) {
    return ring_read(&sensor.received, out, capacity);
}

void board_console_write(const char *text, size_t length) {
    for (size_t done = 0; done < length;) {
        done += send(&sensor, (const uint8_t *)text + done, length - done);
    }
}
