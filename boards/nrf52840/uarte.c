#include "uarte.h"

#include "pins.h"

enum {
    DMA_SETTLE_LOOPS = 64 /* Three microseconds or more. */
};

void uarte_start(const struct uarte *uarte, uint32_t baudrate) {
    TIMER_MODE(uarte->timer) = TIMER_MODE_LOW_POWER_COUNTER;
    TIMER_BITMODE(uarte->timer) = TIMER_BITMODE_32;
    TIMER_TASKS_START(uarte->timer) = 1;
    PPI_EEP(uarte->ppi_channel) = (uintptr_t)&UARTE_EVENTS_RXDRDY(uarte->base);
    PPI_TEP(uarte->ppi_channel) = (uintptr_t)&TIMER_TASKS_COUNT(uarte->timer);
    PPI_CHENSET = BIT(uarte->ppi_channel);

    pin_start_high(uarte->tx_pin);
    GPIO_PIN_CNF(uarte->rx_pin) = GPIO_INPUT_PULL_UP;
    UARTE_PSEL_TXD(uarte->base) = uarte->tx_pin;
    UARTE_PSEL_RXD(uarte->base) = uarte->rx_pin;
    UARTE_BAUDRATE(uarte->base) = baudrate;
    UARTE_ENABLE(uarte->base) = UARTE_ENABLED;

    UARTE_RXD_PTR(uarte->base) = (uintptr_t)uarte->ring;
    UARTE_RXD_MAXCNT(uarte->base) = uarte->ring_bytes;
    UARTE_SHORTS(uarte->base) = UARTE_SHORTS_ENDRX_STARTRX;
    UARTE_TASKS_STARTRX(uarte->base) = 1;
    NVIC_ISER(uarte->irq) = NVIC_BIT(uarte->irq);
}

static uint32_t bytes_arrived(const struct uarte *uarte) {
    TIMER_TASKS_CAPTURE0(uarte->timer) = 1;
    (void)TIMER_CC0(uarte->timer); /* Gives the task a cycle of the slower peripheral clock. */
    return TIMER_CC0(uarte->timer);
}

/* RXDRDY, which is what the timer counts, comes just before the byte is in RAM. */
static void let_dma_settle(void) {
    for (uint32_t loop = 0; loop < DMA_SETTLE_LOOPS; loop++) {
        __asm__ volatile("nop");
    }
}

static void advance(const struct uarte *uarte, uint32_t count) {
    struct uarte_state *state = uarte->state;
    state->taken += count;
    state->next = (uint16_t)((state->next + count % uarte->ring_bytes) % uarte->ring_bytes);
}

size_t uarte_read(const struct uarte *uarte, uint8_t *out, size_t capacity) {
    struct uarte_state *state = uarte->state;
    for (;;) {
        state->seen = bytes_arrived(uarte);
        uint32_t waiting = state->seen - state->taken;
        if (waiting == 0) {
            return 0;
        }
        if (waiting < uarte->ring_bytes) {
            size_t count = waiting < capacity ? waiting : capacity;
            let_dma_settle();
            for (size_t i = 0; i < count; i++) {
                out[i] = uarte->ring[(state->next + i) % uarte->ring_bytes];
            }
            /* EasyDMA may have come round and overwritten them meanwhile. */
            if (bytes_arrived(uarte) - state->taken < uarte->ring_bytes) {
                advance(uarte, count);
                return count;
            }
        } else {
            /* Dropping to half full makes one gap, where the least drop would make many. */
            advance(uarte, waiting - uarte->ring_bytes / 2u);
        }
    }
}

void uarte_send(const struct uarte *uarte, const uint8_t *data, size_t length) {
    memory_barrier();
    UARTE_TXD_PTR(uarte->base) = (uintptr_t)data;
    UARTE_TXD_MAXCNT(uarte->base) = length;
    clear_event(&UARTE_EVENTS_ENDTX(uarte->base));
    UARTE_TASKS_STARTTX(uarte->base) = 1;
    uarte->state->sending = true;
}

bool uarte_sending(const struct uarte *uarte) {
    return uarte->state->sending && !UARTE_EVENTS_ENDTX(uarte->base);
}

bool uarte_arm_for_byte(const struct uarte *uarte) {
    clear_event(&UARTE_EVENTS_RXDRDY(uarte->base));
    UARTE_INTENSET(uarte->base) = UARTE_INT_RXDRDY;
    /* News is told once, so that bytes which nobody wants yet do not keep the core awake. */
    uint32_t seen_before = uarte->state->seen;
    uarte->state->seen = bytes_arrived(uarte);
    return uarte->state->seen == seen_before;
}

bool uarte_arm_for_sent(const struct uarte *uarte) {
    if (!uarte_sending(uarte)) {
        return false;
    }
    UARTE_INTENSET(uarte->base) = UARTE_INT_ENDTX;
    return true;
}

/* The interrupt serves only to end a sleep. */
void uarte_interrupt(const struct uarte *uarte) {
    UARTE_INTENCLR(uarte->base) = UARTE_INT_RXDRDY | UARTE_INT_ENDTX;
    (void)UARTE_INTENCLR(uarte->base);
}
