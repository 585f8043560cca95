/* The P1 port, on the UART chosen as hushmeter,sensor-uart. */
#include <errno.h>
#include <zephyr/drivers/uart.h>

#include "serial.h"
#include "zephyr_port.h"

#define SENSOR_UART DEVICE_DT_GET(DT_CHOSEN(hushmeter_sensor_uart))

#ifdef CONFIG_UART_INTERRUPT_DRIVEN

RING_BUF_DECLARE(sensor_received, CONFIG_METER_SENSOR_BUFFER_BYTES);
static struct serial sensor = {.uart = SENSOR_UART, .received = &sensor_received};

static size_t sensor_read(void *context, uint8_t *out, size_t capacity) {
    ARG_UNUSED(context);
    return serial_read(&sensor, out, capacity);
}

int sensor_start(struct hm_app_io *io, enum hm_input_kind kind) {
    /* 7E1 is read as 8N1, which every UART can do. The parser ignores the eighth bit. */
    const struct uart_config framing = {
        .baudrate = kind == HM_INPUT_P1_SLOW ? 9600 : 115200,
        .parity = UART_CFG_PARITY_NONE,
        .stop_bits = UART_CFG_STOP_BITS_1,
        .data_bits = UART_CFG_DATA_BITS_8,
        .flow_ctrl = UART_CFG_FLOW_CTRL_NONE,
    };
    io->sensor_read = sensor_read;
    int result = device_is_ready(sensor.uart) ? uart_configure(sensor.uart, &framing) : -ENODEV;
    return result != 0 ? result : serial_start(&sensor);
}

#else /* The pseudo-terminal of native_sim has no interrupt and no speed, and the host buffers. */

static size_t sensor_read(void *context, uint8_t *out, size_t capacity) {
    ARG_UNUSED(context);
    size_t count = 0;
    while (count < capacity && uart_poll_in(SENSOR_UART, &out[count]) == 0) {
        count++;
    }
    return count;
}

int sensor_start(struct hm_app_io *io, enum hm_input_kind kind) {
    ARG_UNUSED(kind);
    io->sensor_read = sensor_read;
    return IS_ENABLED(CONFIG_ARCH_POSIX) && device_is_ready(SENSOR_UART) ? 0 : -ENOTSUP;
}

#endif
