/* On native_sim: the host's generator, since the simulated one repeats, and a blob in a file. */
#include <cmdline.h>
#include <errno.h>
#include <nsi_host_trampolines.h>
#include <posix_native_task.h>
#include <zephyr/sys/printk.h>

#include "zephyr_port.h"

#define HOST_O_RDONLY 0

static char *blob_path;
static uint64_t blob_words[(HM_MULTIKEY ? 65536 : 8192) / sizeof(uint64_t)];
static int generator;

static void add_blob_option(void) {
    static struct args_struct_t options[] = {
        {.option = "blob",
         .name = "file",
         .type = 's',
         .dest = &blob_path,
         .descript = "The provisioning blob that `hushmeter enroll` wrote"},
        ARG_TABLE_ENDMARKER,
    };
    native_add_command_line_opts(options);
}

NATIVE_TASK(add_blob_option, PRE_BOOT_1, 10);

static bool draw(void *context, uint8_t *out, size_t length) {
    ARG_UNUSED(context);
    return nsi_host_read(generator, out, length) == (long)length;
}

int secrets_start(struct hm_port *port, struct hm_bytes *provisioning) {
    int file = blob_path == NULL ? -1 : nsi_host_open(blob_path, HOST_O_RDONLY);
    if (file < 0) {
        printk("name a readable provisioning blob with --blob=FILE\n");
        return -ENOENT;
    }
    long length = nsi_host_read(file, blob_words, sizeof blob_words);
    (void)nsi_host_close(file);
    if (length < 0) {
        return -EIO;
    }
    provisioning->data = (const uint8_t *)blob_words;
    provisioning->length = (size_t)length;

    port->random = draw;
    generator = nsi_host_open("/dev/urandom", HOST_O_RDONLY);
    return generator < 0 ? -ENODEV : 0;
}
