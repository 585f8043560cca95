#include "modem.h"

#include "board.h"

enum {
    HANG_UP_MS = 250 /* DTR stays off this long, for the modem to notice. */
};

static void discard_input(void) {
    uint8_t stale[32];
    while (board_modem_receive(stale, sizeof stale) > 0) {
    }
}

int modem_connect(struct modem *modem) {
    modem->dialling = true;
    discard_input();
    if (board_uptime_ms() - modem->hung_up_at < HANG_UP_MS) {
        return 0;
    }
    board_modem_dtr(true);
    modem->dialling = !board_modem_dcd();
    return !modem->dialling;
}

int modem_send(const uint8_t *data, size_t length) {
    return board_modem_dcd() ? (int)board_modem_send(data, length) : -1;
}

int modem_receive(uint8_t *out, size_t capacity) {
    size_t count = board_modem_receive(out, capacity);
    return count > 0 || board_modem_dcd() ? (int)count : -1;
}

void modem_close(struct modem *modem) {
    board_modem_dtr(false);
    discard_input();
    modem->hung_up_at = board_uptime_ms();
    modem->dialling = false;
}
