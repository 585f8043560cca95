/* The meter as a Linux program: readings on standard input, their fates on standard output. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "application.h"
#include "host_port.h"
#include "hushmeter/internal/console.h"
#include "hushmeter/meter.h"
#include "input.h"
#include "multikey_commands.h"
#include "options.h"

struct program {
    struct host host;
    uint64_t blob_storage[HOST_BLOB_WORDS];
    struct hm_blob blob;
    struct hm_meter meter;
    struct input input;
    struct command command; /* The one in hand. No more input is read until it is done. */
    bool did_local_work;    /* An `open` or a `consent`... */
    bool needs_gateway;     /* ...and any other command. */
};

static bool set_broker(struct host_link *link, const void *host, size_t length, int64_t port) {
    if (length == 0 || length >= sizeof link->host || port < 1 || port > UINT16_MAX) {
        return false;
    }
    memcpy(link->host, host, length);
    link->host[length] = '\0';
    link->port = (uint16_t)port;
    return true;
}

/* HOST:PORT, or [HOST]:PORT for an IPv6 address. */
static bool parse_broker(struct host_link *link, const char *text) {
    const char *colon = strrchr(text, ':');
    int64_t port;
    if (colon == NULL || !input_parse_integer(&port, colon + 1)) {
        return false;
    }
    size_t brackets = text[0] == '[' && colon[-1] == ']';
    return set_broker(link, text + brackets, (size_t)(colon - text) - 2 * brackets, port);
}

static void print_seed(const uint8_t id[HM_ID_BYTES]) {
    fputs("seed ", stdout);
    for (size_t i = 0; i < HM_ID_BYTES; i++) {
        printf("%02x", id[i]);
    }
    putchar('\n');
}

static void on_event(void *context, const struct hm_event *event) {
    const struct host_link *link = context;
    switch (event->kind) {
#if HM_MULTIKEY
    case HM_EVENT_KEY:
    case HM_EVENT_KEY_REFUSED:
    case HM_EVENT_ASKED:
        multikey_print_event(event);
        break;
#endif
    case HM_EVENT_READY:
        puts("ready");
        break;
    case HM_EVENT_ENROLLED:
        print_seed(event->seed_id);
        break;
    case HM_EVENT_STORED:
        printf("stored %" PRIu32 "\n", event->slot);
        break;
    case HM_EVENT_REFUSED:
        printf("refused %" PRIu32 " %s\n", event->slot, hm_console_refusal(event->status));
        break;
    case HM_EVENT_OUT_OF_RANGE:
        printf("gap %" PRIu32 " %u\n", event->slot, (unsigned)event->channel);
        break;
    case HM_EVENT_ENROLMENT_REFUSED:
        fprintf(stderr, "meter: the gateway refused an enrolment (status %d).\n", event->status);
        break;
    case HM_EVENT_TIME_REFUSED:
        fputs("meter: the gateway's clock has jumped. If it is right, run "
              "`hushmeter gateway confirm-clock`.\n",
              stderr);
        break;
    case HM_EVENT_LINK_DOWN:
        fprintf(stderr, "meter: no link to %s:%u: %s. Trying again.\n", link->host,
                (unsigned)link->port,
                link->failure != NULL ? link->failure : hm_error_text(event->cause));
        break;
    }
}

static int give_up(enum hm_error error) {
    fprintf(stderr, "meter: %s.%s\n", hm_error_text(error),
            error == HM_ERR_FLASH ? " Check the disk and its free space." : "");
    return EXIT_FAILURE;
}

#if HM_MULTIKEY
/* Through a meter of its own, so that it serves --p1 too. */
static int store_consent(struct program *program, const char *word) {
    enum hm_consent_setting setting;
    if (!hm_console_parse_consent(&setting, word)) {
        fprintf(stderr, "meter: --consent takes refuse, homes or approve, not '%s'.\n", word);
        return EXIT_USAGE;
    }
    enum hm_error error =
        hm_meter_init(&program->meter, &program->host.port, &program->blob, NULL, NULL);
    if (error == HM_OK) {
        error = hm_meter_set_consent(&program->meter, setting);
    }
    hm_meter_close(&program->meter);
    return error == HM_OK ? RUNNING : give_up(error);
}
#endif

static int start(struct program *program, const struct options *options) {
    struct host *host = &program->host;
    const struct hm_blob *blob = &program->blob;
    host_init(host);
    if (options->broker != NULL && !parse_broker(&host->link, options->broker)) {
        fprintf(stderr, "meter: --broker takes HOST:PORT, not '%s'.\n", options->broker);
        return EXIT_USAGE;
    }
    if (!host_blob_load(&program->blob, options->blob, program->blob_storage,
                        sizeof program->blob_storage)) {
        return EXIT_FAILURE;
    }
    if (options->broker == NULL && !set_broker(&host->link, blob->broker_host.data,
                                               blob->broker_host.length, blob->broker_port)) {
        fputs("meter: the blob names no broker. Give --broker HOST:PORT.\n", stderr);
        return EXIT_FAILURE;
    }
    if (!host_flash_open(&host->flash, options->flash, options->durable)) {
        return EXIT_FAILURE;
    }
#if HM_MULTIKEY
    int status = options->consent == NULL ? RUNNING : store_consent(program, options->consent);
    if (status != RUNNING) {
        return status;
    }
#endif
    if (options->p1) {
        return application_run(host, blob);
    }
    enum hm_error error = hm_meter_init(&program->meter, &host->port, blob, on_event, &host->link);
    return error == HM_OK ? RUNNING : give_up(error);
}

/* HM_OK once the command is done, and HM_ERR_AGAIN while it has to wait. */
static enum hm_error carry_out(struct program *program) {
    const struct command *command = &program->command;
#if HM_MULTIKEY
    if (command->kind == COMMAND_CONSENT || command->kind == COMMAND_OPEN) {
        program->did_local_work = true;
    } else if (command->kind != COMMAND_END) {
        program->needs_gateway = true;
    } else if (program->did_local_work && !program->needs_gateway) {
        return HM_OK;
    }
    if (command->kind >= COMMAND_CONSENT) {
        return multikey_carry_out(&program->meter, &program->command);
    }
#endif
    if (command->kind != COMMAND_READING) {
        if (!hm_meter_settled(&program->meter)) {
            return HM_ERR_AGAIN;
        }
        if (command->kind == COMMAND_SYNC) {
            printf("synced %s\n", command->text);
        }
        return HM_OK;
    }
    enum hm_error error = hm_meter_record(&program->meter, command->slot, command->values,
                                          program->blob.channel_count);
    if (error == HM_ERR_PAST) {
        printf("skipped %" PRIu32 "\n", command->slot);
        return HM_OK;
    }
    return error == HM_ERR_FULL ? HM_ERR_AGAIN : error;
}

static int refuse_line(const struct program *program) {
    fprintf(stderr, "meter: line %lu: %s. ", program->input.line_number, program->command.text);
    if (program->command.misread) {
        fprintf(stderr, "Give a slot and %zu value(s), each a scaled integer or `-`. ",
                program->blob.channel_count);
    }
    fputs("--help lists the lines.\n", stderr);
    return EXIT_FAILURE;
}

/* Works through the input that has been read, until it runs out or a command has to wait. */
static int advance(struct program *program) {
    struct command *command = &program->command;
    for (;; command->kind = COMMAND_NONE) {
        if (command->kind == COMMAND_NONE) {
            *command = input_next(&program->input, program->blob.channel_count);
        }
        if (command->kind == COMMAND_NONE) {
            return RUNNING;
        }
        if (command->kind == COMMAND_MALFORMED) {
            return refuse_line(program);
        }
        enum hm_error error = carry_out(program);
        if (error != HM_OK) {
            return error == HM_ERR_AGAIN ? RUNNING : give_up(error);
        }
        if (command->kind == COMMAND_END) {
            return EXIT_SUCCESS;
        }
    }
}

static int poll_and_sleep(struct program *program) {
    uint32_t sleep_ms;
    enum hm_error error = hm_meter_poll(&program->meter, &sleep_ms);
    if (error != HM_OK) {
        return give_up(error);
    }
    bool wants_input = program->command.kind == COMMAND_NONE;
    struct pollfd watched[] = {{.fd = wants_input ? STDIN_FILENO : -1, .events = POLLIN},
                               host_link_pollfd(&program->host.link)};
    if (poll(watched, 2, (int)sleep_ms) > 0 && watched[0].revents != 0 &&
        !input_fill(&program->input, STDIN_FILENO)) {
        fprintf(stderr, "meter: cannot read standard input: %s.\n", strerror(errno));
        return EXIT_FAILURE;
    }
    return RUNNING;
}

int main(int argc, char **argv) {
    static struct program program;
    struct options options = {.durable = true};
    setvbuf(stdout, NULL, _IOLBF, 0);

    int status = options_parse(&options, argc, argv);
    if (status == RUNNING) {
        status = start(&program, &options);
    }
    while (status == RUNNING) {
        status = advance(&program);
        if (status == RUNNING) {
            status = poll_and_sleep(&program);
        }
    }
    hm_meter_close(&program.meter);
    explicit_bzero(&program, sizeof program);
    return status;
}
