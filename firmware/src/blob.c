#include "hushmeter/blob.h"

#include <string.h>

#include "hushmeter/internal/bytes.h"

enum {
    BLOB_FORMAT = 1,
    HEADER_BYTES = 16,
    FIELD_HEADER_BYTES = 8,
    ALIGNMENT = 8,
    CHANNEL_BYTES = 12,
    INPUT_BYTES = 12,
    DEFAULT_HIGHEST_WATTS = 60000,
    MEASURED_CHANNELS = 128,
    FIRST_PRODUCT = 0x8000,
    TAG_MUST_BE_KNOWN = 0x8000,
    FIRST_MULTIKEY_TAG = 0x800D
};

enum tag {
    TAG_KEY_ID = 1,
    TAG_METER_ID,
    TAG_LINK_KEYS,
    TAG_INTERVAL,
    TAG_CHANNELS,
    TAG_PRODUCTS,
    TAG_MODULUS,
    TAG_TABLE,
    TAG_BROKER,
    TAG_USER_NAME,
    TAG_PASSWORD,
    TAG_INPUT,
#if HM_MULTIKEY
    TAG_N, /* On the wire, this and the next three have TAG_MUST_BE_KNOWN set. */
    TAG_GENERATOR,
    TAG_VERIFIER,
    TAG_COMB,
#endif
    TAG_LIMIT
};

static enum hm_error check_header(const uint8_t *data, size_t capacity, size_t *length) {
    if (capacity < HEADER_BYTES || memcmp(data, "HMPB", 4) != 0) {
        return HM_ERR_BLOB_DAMAGED;
    }
    if (hm_load16(data + 4) != BLOB_FORMAT || hm_load16(data + 6) != 0) {
        return HM_ERR_BLOB_UNSUPPORTED;
    }
    *length = hm_load32(data + 8);
    if (*length < HEADER_BYTES || *length > capacity || *length % ALIGNMENT != 0 ||
        hm_crc32(0, data + HEADER_BYTES, *length - HEADER_BYTES) != hm_load32(data + 12)) {
        return HM_ERR_BLOB_DAMAGED;
    }
    return HM_OK;
}

/* A field's place among the tags above, or 0 if this build does not know it. */
static unsigned index_of(unsigned tag) {
#if HM_MULTIKEY
    if (tag >= FIRST_MULTIKEY_TAG && tag - TAG_MUST_BE_KNOWN < TAG_LIMIT) {
        return tag - TAG_MUST_BE_KNOWN;
    }
#endif
    return tag <= TAG_INPUT ? tag : 0;
}

static enum hm_error split_fields(struct hm_bytes fields[TAG_LIMIT], const uint8_t *data,
                                  size_t length) {
    for (size_t at = HEADER_BYTES; at < length;) {
        uint16_t tag = hm_load16(data + at);
        uint32_t value_length = hm_load32(data + at + 4);
        unsigned index = index_of(tag);
        at += FIELD_HEADER_BYTES;
        if (value_length > length - at || fields[index].data != NULL) {
            return HM_ERR_BLOB_INVALID;
        }
        if (index != 0) {
            fields[index] = (struct hm_bytes){data + at, value_length};
        } else if (tag >= TAG_MUST_BE_KNOWN) {
            return tag == FIRST_MULTIKEY_TAG ? HM_ERR_BLOB_ENGINE : HM_ERR_BLOB_UNSUPPORTED;
        }
        at += hm_round_up(value_length, ALIGNMENT);
    }
    return HM_OK;
}

static enum hm_error read_identity(struct hm_blob *blob, const struct hm_bytes *fields) {
    if (fields[TAG_KEY_ID].length != HM_ID_BYTES || fields[TAG_METER_ID].length != HM_ID_BYTES ||
        fields[TAG_LINK_KEYS].length != 2 * HM_LINK_KEY_BYTES || fields[TAG_INTERVAL].length != 4) {
        return HM_ERR_BLOB_INVALID;
    }
    blob->key_id = fields[TAG_KEY_ID].data;
    blob->meter_id = fields[TAG_METER_ID].data;
    blob->uplink_key = fields[TAG_LINK_KEYS].data;
    blob->downlink_key = blob->uplink_key + HM_LINK_KEY_BYTES;
    blob->interval_s = hm_load32(fields[TAG_INTERVAL].data);
    return blob->interval_s > 0 ? HM_OK : HM_ERR_BLOB_INVALID;
}

/* Here and for products, strictly ascending numbers are what keeps a label from being used twice.
 */
static enum hm_error read_channels(struct hm_blob *blob, const struct hm_bytes *fields) {
    const struct hm_bytes *field = &fields[TAG_CHANNELS];
    blob->channel_count = field->length / CHANNEL_BYTES;
    if (blob->channel_count == 0 || field->length % CHANNEL_BYTES != 0) {
        return HM_ERR_BLOB_INVALID;
    }
    if (blob->channel_count > HM_MAX_CHANNELS) {
        return HM_ERR_BLOB_UNSUPPORTED;
    }
    for (size_t i = 0; i < blob->channel_count; i++) {
        const uint8_t *in = field->data + i * CHANNEL_BYTES;
        struct hm_channel *channel = &blob->channels[i];
        *channel = (struct hm_channel){hm_load16(in), hm_load16(in + 2), (int32_t)hm_load32(in + 4),
                                       (int32_t)hm_load32(in + 8)};
        if (channel->number >= MEASURED_CHANNELS || channel->minimum > channel->maximum ||
            (i > 0 && channel->number <= channel[-1].number)) {
            return HM_ERR_BLOB_INVALID;
        }
    }
    return HM_OK;
}

static bool find_channel(uint8_t *index, const struct hm_blob *blob, unsigned number) {
    for (*index = 0; *index < blob->channel_count; ++*index) {
        if (blob->channels[*index].number == number) {
            return true;
        }
    }
    return false;
}

static enum hm_error read_products(struct hm_blob *blob, const struct hm_bytes *fields) {
    const struct hm_bytes *field = &fields[TAG_PRODUCTS];
    blob->product_count = field->length / 2;
    if (field->length % 2 != 0 || blob->product_count > HM_MAX_PRODUCTS) {
        return HM_ERR_BLOB_INVALID;
    }
    for (size_t i = 0; i < blob->product_count; i++) {
        struct hm_product *product = &blob->products[i];
        product->number = hm_load16(field->data + 2 * i);
        unsigned pair = (unsigned)product->number - FIRST_PRODUCT; /* Huge if it is no product. */
        if (!find_channel(&product->left, blob, pair / MEASURED_CHANNELS) ||
            !find_channel(&product->right, blob, pair % MEASURED_CHANNELS) ||
            product->left > product->right || (i > 0 && product->number <= product[-1].number)) {
            return HM_ERR_BLOB_INVALID;
        }
    }
    return HM_OK;
}

#if HM_MULTIKEY

static enum hm_error read_public_key(struct hm_blob *blob, const struct hm_bytes *fields) {
    enum {
        TEST_SUITES_N_BYTES = 96, /* Only a deployment that is marked insecure has such an N. */
        NUMBERS = HM_TABLE_CONSTANTS + HM_COMB_TABLES * HM_TABLE_ENTRIES
    };
    const uint8_t *n = fields[TAG_N].data;
    size_t half = fields[TAG_N].length;
    if (fields[TAG_MODULUS].data != NULL) {
        return HM_ERR_BLOB_ENGINE;
    }
    if (half == 0 || fields[TAG_GENERATOR].length != 2 * half ||
        fields[TAG_VERIFIER].length != 64) {
        return HM_ERR_BLOB_INVALID;
    }
    if ((half != 256 && half != 384 && half != TEST_SUITES_N_BYTES) ||
        half > HM_MAX_MODULUS_BYTES) {
        return HM_ERR_BLOB_UNSUPPORTED;
    }
    blob->modulus = n;
    blob->modulus_bytes = 2 * half;
    blob->generator = fields[TAG_GENERATOR].data;
    blob->verifier = fields[TAG_VERIFIER].data;
    blob->table = fields[TAG_COMB].data;
    bool sound = fields[TAG_COMB].length == NUMBERS * blob->modulus_bytes && n[0] % 2 == 1 &&
                 n[half - 1] >= 0x80 && fields[TAG_COMB].data[0] % 2 == 1;
    return sound ? HM_OK : HM_ERR_BLOB_INVALID;
}

#else

static enum hm_error read_public_key(struct hm_blob *blob, const struct hm_bytes *fields) {
    const uint8_t *modulus = fields[TAG_MODULUS].data;
    size_t width = fields[TAG_MODULUS].length;
    if (width == 0 || fields[TAG_TABLE].length / HM_TABLE_ENTRIES != width) {
        return HM_ERR_BLOB_INVALID;
    }
    if ((width != 256 && width != 384) || width > HM_MAX_MODULUS_BYTES) {
        return HM_ERR_BLOB_UNSUPPORTED;
    }
    blob->modulus = modulus;
    blob->table = fields[TAG_TABLE].data;
    blob->modulus_bytes = width;
    return modulus[0] % 2 == 1 && modulus[width - 1] != 0 ? HM_OK : HM_ERR_BLOB_INVALID;
}

#endif

static enum hm_error read_broker(struct hm_blob *blob, const struct hm_bytes *fields) {
    const struct hm_bytes *broker = &fields[TAG_BROKER];
    if (broker->data != NULL) {
        if (broker->length < 2) {
            return HM_ERR_BLOB_INVALID;
        }
        blob->broker_port = hm_load16(broker->data);
        blob->broker_host = (struct hm_bytes){broker->data + 2, broker->length - 2};
    }
    blob->user_name = fields[TAG_USER_NAME];
    blob->password = fields[TAG_PASSWORD];
    if (blob->password.data != NULL && blob->user_name.data == NULL) {
        return HM_ERR_BLOB_INVALID; /* MQTT 3.1.1 has no password without a user name. */
    }
    bool fits = blob->broker_host.length <= HM_MAX_TEXT_BYTES &&
                blob->user_name.length <= HM_MAX_TEXT_BYTES &&
                blob->password.length <= HM_MAX_TEXT_BYTES;
    return fits ? HM_OK : HM_ERR_BLOB_UNSUPPORTED;
}

static enum hm_error read_input(struct hm_blob *blob, const struct hm_bytes *fields) {
    const struct hm_bytes *field = &fields[TAG_INPUT];
    if (field->data == NULL) {
        blob->input = (struct hm_input){HM_INPUT_P1, DEFAULT_HIGHEST_WATTS, 0};
        return HM_OK;
    }
    if (field->length != INPUT_BYTES) {
        return HM_ERR_BLOB_INVALID;
    }
    uint32_t kind = hm_load32(field->data);
    if (kind < HM_INPUT_P1 || kind > HM_INPUT_PULSES) {
        return HM_ERR_BLOB_UNSUPPORTED;
    }
    blob->input = (struct hm_input){(enum hm_input_kind)kind, hm_load32(field->data + 4),
                                    hm_load32(field->data + 8)};
    bool has_rate = kind != HM_INPUT_PULSES || blob->input.pulses_per_kwh > 0;
    return blob->input.highest_watts > 0 && has_rate ? HM_OK : HM_ERR_BLOB_INVALID;
}

enum hm_error hm_blob_parse(struct hm_blob *blob, const void *data, size_t capacity) {
    static enum hm_error (*const readers[])(struct hm_blob *, const struct hm_bytes *) = {
        read_identity, read_channels, read_products, read_public_key, read_broker, read_input};
    struct hm_bytes fields[TAG_LIMIT] = {{NULL, 0}};
    size_t length = 0;

    memset(blob, 0, sizeof *blob);
    if ((uintptr_t)data % ALIGNMENT != 0) {
        return HM_ERR_ARGUMENT;
    }
    enum hm_error error = check_header(data, capacity, &length);
    if (error == HM_OK) {
        error = split_fields(fields, data, length);
    }
    for (size_t i = 0; error == HM_OK && i < HM_COUNT(readers); i++) {
        error = readers[i](blob, fields);
    }
    return error;
}
