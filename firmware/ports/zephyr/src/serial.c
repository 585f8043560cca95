#include "serial.h"

#include <errno.h>
#include <zephyr/drivers/uart.h>

#include "zephyr_port.h"

static void receive(const struct serial *serial) {
    uint8_t bytes[16];
    int count;
    while ((count = uart_fifo_read(serial->uart, bytes, sizeof bytes)) > 0) {
        /* What does not fit is lost, as in an overrun. The protocols above notice. */
        (void)ring_buf_put(serial->received, bytes, (uint32_t)count);
    }
}

static void transmit(const struct serial *serial) {
    uint8_t *bytes;
    uint32_t waiting = ring_buf_get_claim(serial->to_send, &bytes, UINT8_MAX);
    int taken = 0;
    if (waiting == 0) {
        uart_irq_tx_disable(serial->uart);
    } else {
        taken = uart_fifo_fill(serial->uart, bytes, (int)waiting);
    }
    (void)ring_buf_get_finish(serial->to_send, (uint32_t)MAX(taken, 0));
}

static void on_interrupt(const struct device *uart, void *user_data) {
    const struct serial *serial = user_data;
    (void)uart_irq_update(uart);
    if (uart_irq_rx_ready(uart) > 0) {
        receive(serial);
    }
    if (serial->to_send != NULL && uart_irq_tx_ready(uart) > 0) {
        transmit(serial);
    }
    (void)uart_err_check(uart); /* Clears an overrun, which could keep the interrupt pending. */
    k_sem_give(&meter_wakeup);
}

int serial_start(struct serial *serial) {
    if (!device_is_ready(serial->uart)) {
        return -ENODEV;
    }
    int result = uart_irq_callback_user_data_set(serial->uart, on_interrupt, serial);
    if (result == 0) {
        uart_irq_rx_enable(serial->uart);
    }
    return result;
}

size_t serial_read(const struct serial *serial, uint8_t *out, size_t capacity) {
    return ring_buf_get(serial->received, out, (uint32_t)capacity);
}

size_t serial_write(const struct serial *serial, const uint8_t *data, size_t length) {
    size_t taken = ring_buf_put(serial->to_send, data, (uint32_t)length);
    if (taken > 0) {
        uart_irq_tx_enable(serial->uart);
    }
    return taken;
}

void serial_discard(const struct serial *serial) {
    unsigned int key = irq_lock();
    ring_buf_reset(serial->received);
    if (serial->to_send != NULL) {
        ring_buf_reset(serial->to_send);
    }
    irq_unlock(key);
}
