/* Walks over the parts of runs that lie inside segments, without storing them. */
#ifndef HM_PIECES_H
#define HM_PIECES_H

#include "sums.h"

typedef struct {
    uint64_t first, end;
    size_t group;
} hm_piece;

typedef struct {
    hm_piece rest; /* of the run */
    const hm_segment *segment, *beyond;
} hm_cutter;

static inline uint64_t hm_segment_end(const hm_segment *segment) {
    return (uint64_t)segment->first + segment->count;
}

static inline hm_cutter hm_cut(const hm_layout *layout, size_t run) {
    const uint64_t first = layout->runs[run].first;
    hm_cutter cutter = {{first, first + layout->runs[run].count, run}, NULL, NULL};
    if (layout->segments != NULL) {
        size_t low = 0, high = layout->segment_count;
        while (low < high) {
            const size_t middle = low + (high - low) / 2;
            if (hm_segment_end(&layout->segments[middle]) <= first) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        cutter.segment = layout->segments + low;
        cutter.beyond = layout->segments + layout->segment_count;
    }
    return cutter;
}

static inline bool hm_next_piece(hm_cutter *cutter, hm_piece *piece) {
    *piece = cutter->rest;
    const hm_segment *segment = cutter->segment;
    if (segment == NULL) {
        cutter->rest.first = cutter->rest.end;
        return piece->first < piece->end;
    }
    if (segment == cutter->beyond || segment->first >= piece->end) {
        return false;
    }
    if (segment->first > piece->first) {
        piece->first = segment->first;
    }
    if (hm_segment_end(segment) < piece->end) {
        piece->end = hm_segment_end(segment);
    }
    piece->group = segment->group;
    cutter->segment++;
    return true;
}

#endif
