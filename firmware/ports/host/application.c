#include "application.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "hushmeter/app.h"

struct sensor {
    uint8_t buffer[4096];
    size_t start;
    size_t end;
    bool closed;
};

static size_t sensor_read(void *context, uint8_t *out, size_t capacity) {
    struct sensor *sensor = context;
    size_t count = HM_MIN(capacity, sensor->end - sensor->start);
    memcpy(out, sensor->buffer + sensor->start, count);
    explicit_bzero(sensor->buffer + sensor->start, count);
    sensor->start += count;
    return count;
}

static void console_write(void *context, const char *line, size_t length) {
    (void)context;
    fwrite(line, 1, length, stdout);
    fflush(stdout);
}

/* False if standard input cannot be read. */
static bool sleep_until_woken(struct sensor *sensor, const struct host_link *link, uint32_t ms) {
    bool wants_input = sensor->start == sensor->end && !sensor->closed;
    struct pollfd watched[] = {{.fd = wants_input ? STDIN_FILENO : -1, .events = POLLIN},
                               host_link_pollfd(link)};
    if (poll(watched, 2, (int)ms) <= 0 || watched[0].revents == 0) {
        return true;
    }
    ssize_t count = read(STDIN_FILENO, sensor->buffer, sizeof sensor->buffer);
    if (count < 0) {
        return errno == EINTR || errno == EAGAIN;
    }
    sensor->start = 0;
    sensor->end = (size_t)count;
    sensor->closed = count == 0;
    return true;
}

int application_run(struct host *host, const struct hm_blob *blob) {
    static struct hm_app app;
    static struct sensor sensor;
    static const struct hm_app_io io = {
        .context = &sensor, .sensor_read = sensor_read, .console_write = console_write};

    int status = hm_app_init(&app, &host->port, &io, blob) == HM_OK ? EXIT_SUCCESS : EXIT_FAILURE;
    while (status == EXIT_SUCCESS) {
        uint32_t sleep_ms = hm_app_poll(&app);
        if (sensor.closed && hm_app_settled(&app)) {
            break;
        }
        if (!sleep_until_woken(&sensor, &host->link, sleep_ms)) {
            fprintf(stderr, "meter: cannot read standard input: %s.\n", strerror(errno));
            status = EXIT_FAILURE;
        }
    }
    hm_app_close(&app);
    return status;
}
