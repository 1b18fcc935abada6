/* The arithmetic of SOAP, on a list of tiles at once. train/soap.c puts the calls in order.
 * Rows are padded with zeros to MLIP_SOAP_PADDED(columns), on every back end alike. */
#ifndef MLIP_KERNELS_SOAP_H
#define MLIP_KERNELS_SOAP_H

#include "kernels/arguments.h"

KERNEL_INLINE real *soap_matrix(const mlip_soap_args *a, int64_t tile, int matrix)
{
    const int64_t room = (int64_t)MLIP_SOAP_SIDE * MLIP_SOAP_SIDE;
    if (matrix < MLIP_SOAP_TURN)
        return (real *)a->state + a->tile[tile].state[matrix];
    if (matrix < MLIP_SOAP_WORK)
        return (real *)a->turn + (2 * tile + matrix - MLIP_SOAP_TURN) * room;
    return (real *)a->work + (MLIP_SOAP_N_WORK * tile + matrix - MLIP_SOAP_WORK) * room;
}

/* out = factor * gradient + keep * weights, in the tile's real rows and columns. Takes one row of a
 * tile. */
KERNEL_INLINE void soap_gather(const mlip_soap_args *a, int64_t index)
{
    const int64_t tile = index / MLIP_SOAP_SIDE, row = index % MLIP_SOAP_SIDE;
    const mlip_soap_tile *t = &a->tile[tile];
    const int n = t->size[1], padded = MLIP_SOAP_PADDED(n);
    if (row >= t->size[0])
        return;
    const int64_t start = t->weight + a->slot[t->first_slot[0] + row];
    const real *gradient = (const real *)a->gradient + start, *weight = (real *)a->weight + start;
    const int32_t *slot = a->slot + t->first_slot[1];
    real *to = soap_matrix(a, tile, a->out) + row * padded;
    for (int c = 0; c < n; c++)
        to[c] = (real)a->factor * gradient[slot[c]] + (real)a->keep * weight[slot[c]];
    for (int c = n; c < padded; c++)
        to[c] = 0;
}

/* weights = keep * weights - in. Takes one row of a tile. */
KERNEL_INLINE void soap_scatter(const mlip_soap_args *a, int64_t index)
{
    const int64_t tile = index / MLIP_SOAP_SIDE, row = index % MLIP_SOAP_SIDE;
    const mlip_soap_tile *t = &a->tile[tile];
    const int n = t->size[1];
    if (row >= t->size[0])
        return;
    real *to = (real *)a->weight + t->weight + a->slot[t->first_slot[0] + row];
    const int32_t *slot = a->slot + t->first_slot[1];
    const real *from = soap_matrix(a, tile, a->in) + row * MLIP_SOAP_PADDED(n);
    for (int c = 0; c < n; c++)
        to[slot[c]] = (real)a->keep * to[slot[c]] - from[c];
}

/* out = in, or its transpose. With `whitens`, row k is divided by the root of `other`[k][k], as a
 * share of the first and largest entry of that diagonal. Takes one row of a tile. */
KERNEL_INLINE void soap_copy(const mlip_soap_args *a, int64_t index)
{
    const int64_t tile = index / MLIP_SOAP_SIDE, row = index % MLIP_SOAP_SIDE;
    const int m = a->tile[tile].size[a->rows], n = a->tile[tile].size[a->columns];
    const int64_t padded_m = MLIP_SOAP_PADDED(m), padded_n = MLIP_SOAP_PADDED(n);
    if (row >= m)
        return;
    real factor = 1;
    const real *moment = soap_matrix(a, tile, a->other);
    const real own = a->whitens ? moment[row * (padded_m + 1)] : 0; /* may be rounded below 0 */
    if (a->whitens && moment[0] > 0)
        factor = 1 / real_sqrt((own > 0 ? own : 0) / moment[0] + (real)a->factor);
    const real *from = soap_matrix(a, tile, a->in);
    real *to = soap_matrix(a, tile, a->out) + row * padded_n;
    if (a->transposes)
        for (int c = 0; c < n; c++)
            to[c] = factor * from[c * padded_m + row];
    else
        for (int c = 0; c < n; c++)
            to[c] = factor * from[row * padded_n + c];
    for (int c = n; c < padded_n; c++)
        to[c] = 0;
}

/* sum[i] = the sum over k of x[k][i] y[k], or of x[k][i] y[k]^2. */
KERNEL_INLINE void soap_patch(const real *x, int64_t x_step, const real *y, int64_t y_step,
                              int depth, const bool squares, lane *sum)
{
    for (int k = 0; k < depth; k++, x += x_step, y += y_step) {
        const lane y_k = squares ? lane_load(y) * lane_load(y) : lane_load(y);
        UNROLL
        for (int i = 0; i < MLIP_PATCH_ROWS; i++)
            sum[i] += x[i] * y_k;
    }
}

/* out = keep * out + (1 - keep) in^T other. Takes a patch of a tile's rows. */
KERNEL void soap_product(const mlip_soap_args *a, work_item item)
{
    const int64_t tile = item.row / MLIP_SOAP_PATCHES;
    const int64_t first = item.row % MLIP_SOAP_PATCHES * MLIP_PATCH_ROWS;
    const int32_t *size = a->tile[tile].size;
    const int m = size[a->rows], n = size[a->columns], depth = size[a->depth];
    const int64_t padded_m = MLIP_SOAP_PADDED(m), padded_n = MLIP_SOAP_PADDED(n);
    if (first >= m)
        return;
    const real *x = soap_matrix(a, tile, a->in) + first, *y = soap_matrix(a, tile, a->other);
    real *to = soap_matrix(a, tile, a->out) + first * padded_n;
    const real keep = (real)a->keep;
    FOR_CHANNELS (c, item, n) {
        lane sum[MLIP_PATCH_ROWS] = {0};
        if (a->squares)
            soap_patch(x, padded_m, y + c, padded_n, depth, true, sum);
        else
            soap_patch(x, padded_m, y + c, padded_n, depth, false, sum);
        UNROLL
        for (int i = 0; i < MLIP_PATCH_ROWS; i++) {
            real *at = to + i * padded_n + c;
            if (first + i < m)
                lane_store(at, keep == 0 ? sum[i] : keep * lane_load(at) + (1 - keep) * sum[i]);
        }
    }
}

/* Adam, which replaces the gradient `in` by its step. Takes a patch of a tile's rows. */
KERNEL void soap_adam(const mlip_soap_args *a, work_item item)
{
    const int64_t tile = item.row / MLIP_SOAP_PATCHES;
    const int64_t first = item.row % MLIP_SOAP_PATCHES * MLIP_PATCH_ROWS;
    const mlip_soap_tile t = a->tile[tile];
    real *gradient = soap_matrix(a, tile, a->in);
    real *mean = soap_matrix(a, tile, MLIP_SOAP_MEAN);
    real *variance = soap_matrix(a, tile, MLIP_SOAP_VARIANCE);
    for (int64_t row = first; row < first + MLIP_PATCH_ROWS && row < t.size[0]; row++)
        FOR_CHANNELS (c, item, t.size[1]) {
            const int64_t at = row * MLIP_SOAP_PADDED(t.size[1]) + c;
            const lane g = lane_load(gradient + at);
            lane m = lane_load(mean + at), v = lane_load(variance + at);
            m += (real)(1 - a->beta1) * (g - m);
            v += (real)(1 - a->beta2) * (g * g - v);
            lane_store(mean + at, m);
            lane_store(variance + at, v);
            lane_store(gradient + at, (real)t.step * m / (lane_sqrt(v) + (real)t.epsilon));
        }
}

#endif
