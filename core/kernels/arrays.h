/* Kernels over flat arrays: to += from, to = from^T, to[i] += |from[i]|^2, and copies of rows. */
#ifndef MLIP_KERNELS_ARRAYS_H
#define MLIP_KERNELS_ARRAYS_H

#include "kernels/arguments.h"

KERNEL_INLINE void add_reals(const mlip_array_args *a, int64_t i)
{
    ((real *)a->to)[i] += ((const real *)a->from)[i];
}

KERNEL_INLINE void add_doubles(const mlip_array_args *a, int64_t i)
{
    ((double *)a->to)[i] += ((const double *)a->from)[i];
}

KERNEL_INLINE void transpose(const mlip_transpose_args *a, int64_t index)
{
    const mlip_matrix_row row = a->row[index];
    for (int64_t column = 0; column < row.columns; column++)
        ((real *)a->to)[row.to + column * row.rows] = ((const real *)a->from)[row.from + column];
}

/* Adds the sum of each row's squares to one number of an array. */
KERNEL void square_sum(const mlip_array_args *a, work_item item)
{
    lane sum = lane_fill(0);
    FOR_CHANNELS (c, item, a->columns) {
        const lane x = lane_load((const real *)a->from + item.row * a->columns + c);
        sum += x * x;
    }
    lane_sum_into((real *)a->to + item.row, sum);
}

/* Does `rows` multiply-adds in each of several independent chains, to measure the peak. Its input
 * keeps the compiler from knowing the result. */
KERNEL void multiply_adds(const mlip_array_args *a, work_item item)
{
    FOR_CHANNELS (c, item, a->columns) {
        const lane half = lane_fill((real)0.5 + 1 / (real)a->rows);
        lane x[MLIP_PEAK_CHAINS], sum = lane_fill(0);
        UNROLL
        for (int i = 0; i < MLIP_PEAK_CHAINS; i++)
            x[i] = lane_fill((real)(item.row + c + i));
        for (int32_t k = 0; k < a->rows; k++) {
            UNROLL
            for (int i = 0; i < MLIP_PEAK_CHAINS; i++)
                x[i] = x[i] * half + half;
        }
        UNROLL
        for (int i = 0; i < MLIP_PEAK_CHAINS; i++)
            sum += x[i];
        lane_accumulate((real *)a->to + c, sum);
    }
}

/* Copies rows of a block to a dense array, for the halo, and back. */
KERNEL void gather_rows(const mlip_array_args *a, work_item item)
{
    const real *from = (const real *)a->from + (int64_t)a->index[item.row] * a->columns;
    FOR_CHANNELS (c, item, a->columns)
        lane_store((real *)a->to + item.row * a->columns + c, lane_load(from + c));
}

KERNEL void scatter_rows(const mlip_array_args *a, work_item item)
{
    real *to = (real *)a->to + (int64_t)a->index[item.row] * a->columns;
    FOR_CHANNELS (c, item, a->columns)
        lane_store(to + c, lane_load((const real *)a->from + item.row * a->columns + c));
}

#endif
