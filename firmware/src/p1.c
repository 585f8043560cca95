/*
 * The parser branches on a character's class and on OBIS codes. What a register's digits are goes
 * only through arithmetic, as does the CRC up to its comparison.
 */
#include "hushmeter/internal/p1.h"

#include "hushmeter/internal/bytes.h"

enum state {
    BETWEEN_TELEGRAMS,
    LINE_START,
    CODE,
    WHOLE_PART,
    FRACTION,
    UNIT,
    VALUE_CLOSED,
    EQUIPMENT_ID,
    HISTORY_OPENED,
    REST_OF_LINE,
    CHECKSUM
};

/* The groups of an OBIS code. */
enum {
    MEDIUM,
    CHANNEL,
    QUANTITY,
    PROCESSING,
    TARIFF,
    PERIOD
};

enum {
    TOTAL = 1 << 0,
    HIGHEST_TARIFF = 9,
    LIVE_PERIOD = 255,
    MOST_DIGITS = 19, /* That 64 bits hold. */
    MAKER_LETTERS = 3,
    CRC_DIGITS = 4,
    UNIT_WH = 'w' << 8 | 'h',
    UNIT_KWH = 'k' << 16 | UNIT_WH
};

/* CRC-16/ARC. */
static uint16_t crc16(uint16_t crc, uint8_t byte) {
    unsigned state = crc ^ byte;
    for (int bit = 0; bit < 8; bit++) {
        state = (state >> 1) ^ (0xA001u & (0u - (state & 1u)));
    }
    return (uint16_t)state;
}

static bool is_digit(uint8_t byte) {
    return (uint8_t)(byte - '0') < 10;
}

static uint8_t lower_case(uint8_t letter) {
    return letter | 0x20;
}

static bool is_letter(uint8_t byte) {
    return (uint8_t)(lower_case(byte) - 'a') < 26;
}

static bool is_hex_digit(uint8_t byte) {
    return is_digit(byte) != ((uint8_t)(lower_case(byte) - 'a') < 6); /* Unlike ||, no branch. */
}

static bool is_line_end(uint8_t byte) {
    return byte == '\r' || byte == '\n';
}

enum hm_p1_outcome hm_p1_abandon(struct hm_p1 *p1) {
    bool in_telegram = p1->state != BETWEEN_TELEGRAMS;
    hm_wipe(p1, offsetof(struct hm_p1, has_sent_crc));
    return in_telegram ? HM_P1_REFUSED : HM_P1_NOTHING;
}

static enum hm_p1_outcome begin_telegram(struct hm_p1 *p1, uint16_t crc, enum state state) {
    enum hm_p1_outcome outcome = hm_p1_abandon(p1);
    p1->crc = crc;
    p1->state = (uint8_t)state;
    return outcome;
}

static bool code_is_among(const uint8_t *code, const uint8_t (*known)[PERIOD], size_t count) {
    for (size_t i = 0; i < count; i++) {
        size_t group = 0;
        while (group < PERIOD && code[group] == known[i][group]) {
            group++;
        }
        if (group == PERIOD) {
            return true;
        }
    }
    return false;
}

static struct hm_p1_registers *registers_of_line(struct hm_p1 *p1) {
    return &p1->registers[p1->line.code[QUANTITY] == 1 ? HM_IMPORT : HM_EXPORT];
}

/* The code is complete. Says how to read what follows its `(`. */
static enum state open_value(struct hm_p1 *p1) {
    static const uint8_t versions[][PERIOD] = {{1, 3, 0, 2, 8}, {0, 0, 96, 1, 4}};
    static const uint8_t ids[][PERIOD] = {{0, 0, 96, 1, 0}, {0, 0, 96, 1, 1}, {0, 0, 96, 1, 255},
                                          {0, 0, 42, 0, 0}, {1, 0, 0, 0, 0},  {1, 0, 96, 1, 0}};
    const uint8_t *code = p1->line.code;
    bool live = p1->line.group == TARIFF || code[PERIOD] == LIVE_PERIOD;
    if (!live || p1->in_history) {
        return REST_OF_LINE;
    }
    if (code[MEDIUM] == 1 && code[CHANNEL] == 0 && (code[QUANTITY] == 1 || code[QUANTITY] == 2) &&
        code[PROCESSING] == 8 && code[TARIFF] <= HIGHEST_TARIFF) {
        registers_of_line(p1)->named |= (uint16_t)(1u << code[TARIFF]);
        return WHOLE_PART;
    }
    if (code[QUANTITY] == 98 || code[QUANTITY] == 99) {
        return HISTORY_OPENED;
    }
    p1->names_version |= code_is_among(code, versions, HM_COUNT(versions));
    return code_is_among(code, ids, HM_COUNT(ids)) ? EQUIPMENT_ID : REST_OF_LINE;
}

static enum state read_code(struct hm_p1 *p1, uint8_t byte) {
    static const uint8_t separators[PERIOD] = {'-', ':', '.', '.', '*'};
    struct hm_p1_line *line = &p1->line;
    if (is_digit(byte)) {
        unsigned number = line->code[line->group] * 10u + byte - '0';
        line->code[line->group] = (uint8_t)number;
        return number <= UINT8_MAX ? CODE : REST_OF_LINE;
    }
    if (line->group < PERIOD && byte == separators[line->group]) {
        line->group++;
        return CODE;
    }
    return byte == '(' ? open_value(p1) : REST_OF_LINE;
}

static enum state read_number(struct hm_p1_line *line, enum state state, uint8_t byte) {
    if (is_digit(byte) && line->whole_digits + line->decimals < MOST_DIGITS) {
        line->mantissa = hm_shift_decimal(line->mantissa, 1) + (byte & 0x0Fu);
        ++*(state == WHOLE_PART ? &line->whole_digits : &line->decimals);
        return state;
    }
    if (byte == '.' && state == WHOLE_PART) {
        return FRACTION;
    }
    return byte == '*' && line->whole_digits > 0 ? UNIT : REST_OF_LINE;
}

static enum state read_unit(struct hm_p1_line *line, uint8_t byte) {
    if (is_letter(byte) && line->unit <= UINT16_MAX) {
        line->unit = line->unit << 8 | lower_case(byte);
        return UNIT;
    }
    bool is_energy = line->unit == UNIT_WH || line->unit == UNIT_KWH;
    return byte == ')' && is_energy ? VALUE_CLOSED : REST_OF_LINE;
}

/* A register counts the first time that it comes. A total displaces the tariffs. */
static void keep_register(struct hm_p1_registers *registers, const struct hm_p1_line *line) {
    uint16_t part = (uint16_t)(1u << line->code[TARIFF]);
    unsigned shift = line->unit == UNIT_WH ? 3 : 0;
    unsigned decimals = line->decimals + shift;
    unsigned whole_digits = line->whole_digits > shift ? line->whole_digits - shift : 0;
    if ((registers->read & (part | TOTAL)) != 0 || whole_digits > HM_ENERGY_WHOLE_DIGITS) {
        return;
    }
    uint64_t energy =
        decimals <= HM_ENERGY_DECIMALS
            ? hm_shift_decimal(line->mantissa, HM_ENERGY_DECIMALS - decimals)
            : hm_divide(line->mantissa, hm_power_of_ten(decimals - HM_ENERGY_DECIMALS));
    if (part == TOTAL) {
        *registers = (struct hm_p1_registers){0};
    }
    registers->energy += energy;
    registers->read |= part;
    registers->zero |= (uint16_t)(((energy - 1) >> 63) << line->code[TARIFF]);
    registers->whole_digits = (uint8_t)HM_MAX(registers->whole_digits, whole_digits);
}

static enum state read_line(struct hm_p1 *p1, uint8_t byte) {
    switch ((enum state)p1->state) {
    case LINE_START:
        p1->in_history = p1->in_history && byte != ')';
        return byte == '!' ? CHECKSUM : read_code(p1, byte);
    case CODE:
        return read_code(p1, byte);
    case WHOLE_PART:
    case FRACTION:
        return read_number(&p1->line, (enum state)p1->state, byte);
    case UNIT:
        return read_unit(&p1->line, byte);
    case VALUE_CLOSED:
        return byte == ' ' ? VALUE_CLOSED : REST_OF_LINE;
    case EQUIPMENT_ID:
        p1->equipment = hm_crc32(p1->equipment, &byte, 1);
        return EQUIPMENT_ID;
    default:
        return REST_OF_LINE;
    }
}

/*
 * A `/` inside a line may be a unit's, or nonsense, or the start of a telegram that cut this one
 * short. It is the last if three letters follow it, and no parenthesis before the line ends.
 */
static void watch_for_header(struct hm_p1_line *line, uint8_t byte) {
    if (byte == '/') {
        line->header_letters = 1;
        line->header_crc = 0;
    } else if (byte == '(' || byte == ')') {
        line->header_letters = 0;
    } else if (line->header_letters > 0 && line->header_letters <= MAKER_LETTERS) {
        line->header_letters = is_letter(byte) ? (uint8_t)(line->header_letters + 1) : 0;
    }
    line->header_crc = crc16(line->header_crc, byte);
}

static enum hm_p1_outcome end_line(struct hm_p1 *p1) {
    if (p1->line.header_letters > MAKER_LETTERS) {
        return begin_telegram(p1, p1->line.header_crc, LINE_START);
    }
    if (p1->state == VALUE_CLOSED) {
        keep_register(registers_of_line(p1), &p1->line);
    }
    /* A history whose `(` ends the line goes on until a line begins with `)`. */
    p1->in_history |= p1->state == HISTORY_OPENED;
    hm_wipe(&p1->line, sizeof p1->line);
    p1->state = LINE_START;
    return HM_P1_NOTHING;
}

static struct hm_level level_of(const struct hm_p1_registers *registers, uint32_t equipment) {
    bool complete = registers->read == TOTAL ||
                    (registers->read != 0 && registers->read == (registers->named & ~TOTAL));
    if (!complete) {
        return (struct hm_level){.present = false};
    }
    return (struct hm_level){.energy = registers->energy,
                             .source =
                                 hm_crc32(equipment, &registers->read, sizeof registers->read),
                             .zero_parts = registers->zero,
                             .whole_digits = registers->whole_digits,
                             .present = true};
}

/* DSMR 2 and 3 have neither a CRC nor a version; nor does a meter stop sending CRCs. */
static bool may_lack_crc(const struct hm_p1 *p1) {
    return !p1->names_version && !(p1->has_sent_crc && p1->crc_sender == p1->equipment);
}

static enum hm_p1_outcome end_telegram(struct hm_p1 *p1, struct hm_level *levels) {
    if (p1->crc_digits > 0 ? p1->stated_crc != p1->crc : !may_lack_crc(p1)) {
        return hm_p1_abandon(p1);
    }
    if (p1->crc_digits > 0) {
        p1->has_sent_crc = true;
        p1->crc_sender = p1->equipment;
    }
    for (size_t i = 0; i < HM_DIRECTIONS; i++) {
        levels[i] = level_of(&p1->registers[i], p1->equipment);
    }
    (void)hm_p1_abandon(p1);
    return HM_P1_TELEGRAM;
}

/* Some meters leave out the CRC's leading zeros. */
static enum hm_p1_outcome read_checksum(struct hm_p1 *p1, struct hm_level *levels, uint8_t byte) {
    if (is_line_end(byte)) {
        return end_telegram(p1, levels);
    }
    if (!is_hex_digit(byte)) {
        return hm_p1_abandon(p1);
    }
    p1->stated_crc = (uint16_t)(p1->stated_crc * 16u + (byte & 0x0Fu) + 9u * (byte >> 6));
    return ++p1->crc_digits == CRC_DIGITS ? end_telegram(p1, levels) : HM_P1_NOTHING;
}

enum hm_p1_outcome hm_p1_feed(struct hm_p1 *p1, struct hm_level levels[HM_DIRECTIONS],
                              uint8_t byte) {
    bool in_line =
        p1->state != BETWEEN_TELEGRAMS && p1->state != LINE_START && p1->state != CHECKSUM;
    if (byte == '/' && !in_line) {
        return begin_telegram(p1, crc16(0, byte), REST_OF_LINE);
    }
    if (p1->state == BETWEEN_TELEGRAMS) {
        return HM_P1_NOTHING;
    }
    if (p1->state == CHECKSUM) {
        return read_checksum(p1, levels, byte);
    }
    p1->crc = crc16(p1->crc, byte);
    watch_for_header(&p1->line, byte);
    if (is_line_end(byte)) {
        return end_line(p1);
    }
    p1->state = (uint8_t)read_line(p1, byte);
    return HM_P1_NOTHING;
}
