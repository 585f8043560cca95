#include "sums.h"

#include "pieces.h"

enum {
    PRODUCTS_PER_BATCH = 512,
};

/* Products that wait for their masks. A square has only a left one. */
typedef struct {
    hm_queue queues[2];
    hm_word masks[2][PRODUCTS_PER_BATCH];
    hm_word *sums[PRODUCTS_PER_BATCH];
    bool is_square[PRODUCTS_PER_BATCH];
    size_t count;
} batch;

static size_t finish(hm_queue *queue) {
    hm_flush(queue);
    const size_t hashed = queue->blocks_hashed;
    hm_wipe(queue, sizeof *queue);
    hm_wipe_stack();
    return hashed;
}

size_t hm_by_slot(hm_word *into, const hm_labels *labels, bool masks, hm_permute *permute) {
    hm_queue queue = {.permute = permute};
    const uint64_t *slot = labels->slots;
    for (size_t stream = 0; stream < labels->stream_count; stream++) {
        for (uint64_t left = labels->counts[stream]; left > 0; left--, slot++, into++) {
            if (masks) {
                hm_add_masks(&queue, labels->streams[stream], *slot, *slot + 1, into);
            } else {
                hm_add_pad(&queue, labels->streams[stream], *slot, into);
            }
        }
    }
    return finish(&queue);
}

size_t hm_linear_sums(hm_word *into, const hm_layout *layout, hm_factor factor,
                      hm_permute *permute) {
    hm_queue queue = {.permute = permute};
    const uint64_t lag = (uint64_t)factor.lag;
    for (size_t run = 0; run < layout->run_count; run++) {
        hm_cutter cutter = hm_cut(layout, run);
        for (hm_piece piece; hm_next_piece(&cutter, &piece);) {
            hm_add_masks(&queue, factor.streams[run], piece.first + lag, piece.end + lag,
                         &into[piece.group]);
        }
    }
    return finish(&queue);
}

static void multiply_out(batch *products) {
    hm_flush(&products->queues[0]);
    hm_flush(&products->queues[1]);
    for (size_t index = 0; index < products->count; index++) {
        const hm_word right = products->masks[!products->is_square[index]][index];
        hm_word_add(products->sums[index], hm_word_product(products->masks[0][index], right));
    }
    for (size_t side = 0; side < 2; side++) {
        hm_wipe(products->masks[side], products->count * sizeof(hm_word));
    }
    products->count = 0;
}

static void add_product(batch *products, const hm_factor factors[2], size_t run, uint64_t slot,
                        hm_word *sum) {
    const bool is_square = factors[0].lag == factors[1].lag &&
                           hm_same_stream(factors[0].streams[run], factors[1].streams[run]);
    const size_t index = products->count++;
    for (size_t side = 0; side < (is_square ? 1u : 2u); side++) {
        const uint64_t own = slot + (uint64_t)factors[side].lag;
        hm_add_masks(&products->queues[side], factors[side].streams[run], own, own + 1,
                     &products->masks[side][index]);
    }
    products->sums[index] = sum;
    products->is_square[index] = is_square;
    if (products->count == PRODUCTS_PER_BATCH) {
        multiply_out(products);
    }
}

size_t hm_product_sums(hm_word *into, const hm_layout *layout, const hm_factor factors[2],
                       hm_permute *permute) {
    batch products = {.queues = {{.permute = permute}, {.permute = permute}}};
    for (size_t run = 0; run < layout->run_count; run++) {
        hm_cutter cutter = hm_cut(layout, run);
        for (hm_piece piece; hm_next_piece(&cutter, &piece);) {
            for (uint64_t slot = piece.first; slot < piece.end; slot++) {
                add_product(&products, factors, run, slot, &into[piece.group]);
            }
        }
    }
    multiply_out(&products);
    return finish(&products.queues[0]) + finish(&products.queues[1]);
}

void hm_count_slots(uint64_t *into, const hm_layout *layout) {
    for (size_t run = 0; run < layout->run_count; run++) {
        hm_cutter cutter = hm_cut(layout, run);
        for (hm_piece piece; hm_next_piece(&cutter, &piece);) {
            into[piece.group] += piece.end - piece.first;
        }
    }
}
