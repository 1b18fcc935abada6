/* A device's own GEMM, C = scale A B or C += scale A^T B, and its clears. One launch does several.
 * A library takes over where they are large, unless their matrices go by element.
 *
 * A work item has one lane's worth of the columns of MLIP_PATCH_ROWS rows of C. For a gradient it
 * sums over one span of A's rows. Where elements matter, it takes those that it meets in turn. */
#ifndef MLIP_KERNELS_GEMM_H
#define MLIP_KERNELS_GEMM_H

#include "kernels/arguments.h"

/* Widths are whole lanes, so A can be read four numbers at a time. */
typedef struct __attribute__((aligned(16))) {
    real of[4];
} quad;

KERNEL_INLINE int32_t element_of_row(const mlip_small_job *p, int32_t row)
{
    const int32_t element = p->element ? p->element[row / p->rows_per_atom] : 0;
    return element > 0 ? element : 0;
}

/* The lowest element above `last` among those rows of A; INT32_MAX if there is none. */
KERNEL_INLINE int32_t next_element_in(const mlip_small_job *p, int32_t first, int32_t end,
                                      int32_t last)
{
    if (!p->element)
        return last < 0 ? 0 : INT32_MAX;
    int32_t next = INT32_MAX;
    for (int32_t row = first; row < end; row++) {
        const int32_t element = element_of_row(p, row);
        next = element > last && element < next ? element : next;
    }
    return next;
}

/* Rows beyond the last repeat it, which keeps conditions out of the inner loop. */
KERNEL_INLINE void product_patch(const mlip_small_job *p, int32_t first, int32_t end, int c,
                                 int32_t element)
{
    const real *b = (const real *)p->b + (int64_t)element * p->k * p->ldb + c;
    const quad *a[MLIP_PATCH_ROWS];
    lane sum[MLIP_PATCH_ROWS] = {0};
    UNROLL
    for (int i = 0; i < MLIP_PATCH_ROWS; i++) {
        const int64_t row = first + i < end ? first + i : end - 1;
        a[i] = (const quad *)((const real *)p->a + row * p->lda);
    }
    for (int k = 0; k < p->k / 4; k++) {
        lane b_k[4];
        UNROLL
        for (int j = 0; j < 4; j++, b += p->ldb)
            b_k[j] = lane_load(b);
        UNROLL
        for (int i = 0; i < MLIP_PATCH_ROWS; i++) {
            const quad a_k = a[i][k];
            UNROLL
            for (int j = 0; j < 4; j++)
                sum[i] += a_k.of[j] * b_k[j];
        }
    }
    UNROLL
    for (int i = 0; i < MLIP_PATCH_ROWS; i++) {
        if (first + i >= end || element_of_row(p, first + i) != element)
            continue;
        real *at = (real *)p->c + (int64_t)(first + i) * p->ldc + c;
        const lane scaled = (real)p->scale * sum[i];
        lane_store(at, p->adds ? lane_load(at) + scaled : scaled);
    }
}

/* Rows `first` to `end` of A and B, into those of C from `top` on. Other spans add there too. */
KERNEL_INLINE void gradient_patch(const mlip_small_job *p, int32_t first, int32_t end, int32_t top,
                                  int c, int32_t element)
{
    lane sum[MLIP_PATCH_ROWS] = {0};
    for (int64_t row = first; row < end; row++) {
        if (element_of_row(p, (int32_t)row) != element)
            continue;
        const lane b = lane_load((const real *)p->b + row * p->ldb + c);
        UNROLL
        for (int i = 0; i < MLIP_PATCH_ROWS; i += 4) {
            const int32_t column = top + i < p->m ? top + i : top;
            const quad a = *(const quad *)((const real *)p->a + row * p->lda + column);
            UNROLL
            for (int j = 0; j < 4; j++)
                sum[i + j] += a.of[j] * b;
        }
    }
    UNROLL
    for (int i = 0; i < MLIP_PATCH_ROWS; i++)
        if (top + i < p->m)
            lane_accumulate((real *)p->c + ((int64_t)element * p->m + top + i) * p->ldc + c,
                            (real)p->scale * sum[i]);
}

KERNEL_INLINE void gemm_item(const mlip_small_job *p, int32_t index, int lane_index)
{
    const int32_t slices = p->n / LANES, patches = (p->m + MLIP_PATCH_ROWS - 1) / MLIP_PATCH_ROWS;
    const int c = index % slices * LANES + lane_index;
    const int32_t top = index / slices % patches * MLIP_PATCH_ROWS;
    const int32_t first = p->transpose_a ? index / slices / patches * MLIP_GRADIENT_SPAN : top;
    const int32_t most = p->transpose_a ? (int)MLIP_GRADIENT_SPAN : (int)MLIP_PATCH_ROWS;
    const int32_t rows = p->transpose_a ? p->k : p->m;
    const int32_t end = first + most < rows ? first + most : rows;
    for (int32_t element = next_element_in(p, first, end, -1); element < INT32_MAX;
         element = next_element_in(p, first, end, element))
        if (p->transpose_a)
            gradient_patch(p, first, end, top, c, element);
        else
            product_patch(p, first, end, c, element);
}

KERNEL_INLINE void clear_item(const mlip_small_job *p, int32_t index, int lane_index)
{
    const int32_t first = index * MLIP_CLEAR_WORDS;
    for (int32_t i = first + lane_index; i < first + MLIP_CLEAR_WORDS && i < p->n; i += LANES)
        ((int32_t *)p->c)[i] = 0;
}

/* Its launch is one lane wide. */
KERNEL void do_jobs(const mlip_jobs *jobs, work_item item)
{
    int k = 0;
    while (item.row >= jobs->job[k].end_item)
        k++;
    const mlip_small_job job = jobs->job[k];
    const int32_t index = (int32_t)item.row - (k > 0 ? jobs->job[k - 1].end_item : 0);
    if (job.a)
        gemm_item(&job, index, item.first_channel);
    else
        clear_item(&job, index, item.first_channel);
}

#endif
