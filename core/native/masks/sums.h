/* Pads and masks by slot, and sums of masks or of their products by group. */
#ifndef HM_SUMS_H
#define HM_SUMS_H

#include "pads.h"

typedef struct {
    uint32_t first, count;
} hm_run;

typedef struct {
    uint32_t first, count, group;
} hm_segment;

/* Runs, cut at the edges of segments, which ascend and do not overlap.
 * Where `segments` is NULL, each run is a group of its own. */
typedef struct {
    const hm_run *runs;
    size_t run_count;
    const hm_segment *segments;
    size_t segment_count;
} hm_layout;

/* A stream for each run. Its labels lie `lag` after the run's slots. */
typedef struct {
    const hm_stream *streams;
    int64_t lag;
} hm_factor;

/* Slots, of which each stream in turn has `counts[stream]`. */
typedef struct {
    const hm_stream *streams;
    const uint64_t *counts;
    size_t stream_count;
    const uint64_t *slots;
} hm_labels;

/* Each adds to `into`, wipes what it held, and returns the number of blocks that it hashed. */
size_t hm_by_slot(hm_word *into, const hm_labels *labels, bool masks, hm_permute *permute);
size_t hm_linear_sums(hm_word *into, const hm_layout *layout, hm_factor factor,
                      hm_permute *permute);
size_t hm_product_sums(hm_word *into, const hm_layout *layout, const hm_factor factors[2],
                       hm_permute *permute);

void hm_count_slots(uint64_t *into, const hm_layout *layout);

#endif
