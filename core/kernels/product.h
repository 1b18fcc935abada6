/* The matrix product, for a device that has no library for it, or whose library cannot choose a
 * matrix by element. A work item takes one span of A's rows: an atom's, where elements matter. */
#ifndef MLIP_KERNELS_PRODUCT_H
#define MLIP_KERNELS_PRODUCT_H

#include "kernels/arguments.h"

/* C[i][c] = sum over k of a[i * a_row + k * a_step] b[k][c], for up to MLIP_PATCH_ROWS rows. */
typedef struct {
    const real *a, *b;
    real *c;
    int64_t a_row, a_step, rows, depth;
} patch;

KERNEL_INLINE void multiply_patch(const mlip_product *p, const patch *part, int c)
{
    lane sum[MLIP_PATCH_ROWS];
    UNROLL
    for (int i = 0; i < MLIP_PATCH_ROWS; i++)
        sum[i] = lane_fill(0);
    for (int64_t k = 0; k < part->depth; k++) {
        const lane b = lane_load(part->b + k * p->b_pitch + c);
        UNROLL
        for (int i = 0; i < MLIP_PATCH_ROWS; i++)
            if (i < part->rows)
                sum[i] += part->a[i * part->a_row + k * part->a_step] * b;
    }
    UNROLL
    for (int i = 0; i < MLIP_PATCH_ROWS; i++) {
        if (i >= part->rows)
            continue;
        real *at = part->c + i * p->c_pitch + c;
        const lane scaled = (real)p->scale * sum[i];
        if (p->transpose_a) /* other spans add to the same gradient */
            lane_accumulate(at, scaled);
        else
            lane_store(at, p->adds ? lane_load(at) + scaled : scaled);
    }
}

/* mlip_product_launch gives its rows. */
KERNEL void product_patch(const mlip_product *p, work_item item)
{
    const int64_t span_rows = MLIP_PRODUCT_SPAN(p), patches = MLIP_PATCHES_IN_SPAN(p);
    const int64_t span = item.row / patches, first = span * span_rows;
    const int64_t offset = item.row % patches * MLIP_PATCH_ROWS;
    const int64_t element = p->element && p->element[span] > 0 ? p->element[span] : 0;
    const int64_t left = (p->transpose_a ? p->k : p->m) - first;
    const int64_t count = left < span_rows ? left : span_rows;
    const real *a = (const real *)p->a + first * p->a_pitch, *b = (const real *)p->b;
    real *c = (real *)p->c;
    const patch gradient = {a + offset,
                            b + first * p->b_pitch,
                            c + (element * p->m + offset) * p->c_pitch,
                            1,
                            p->a_pitch,
                            p->m - offset,
                            count};
    const patch ordinary = {a + offset * p->a_pitch,
                            b + element * p->k * p->b_pitch,
                            c + (first + offset) * p->c_pitch,
                            p->a_pitch,
                            1,
                            count - offset,
                            p->k};
    const patch part = p->transpose_a ? gradient : ordinary;
    FOR_CHANNELS (channel, item, p->n)
        multiply_patch(p, &part, channel);
}

#endif
