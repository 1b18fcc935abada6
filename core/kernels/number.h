/* `num`, the number that ops are written over: a lane, or a dual lane, value + epsilon * tangent.
 * With epsilon^2 = 0, f(x + epsilon t) = f(x) + epsilon f'(x) t. In memory a tangent lies `width`
 * reals after its value. */
#ifndef MLIP_KERNELS_NUMBER_H
#define MLIP_KERNELS_NUMBER_H

#include "kernels/arguments.h"

enum { PLANES = 1 + MLIP_DUAL, MAX_M = 2 * MLIP_MAX_L + 1 };

/* A plain build never reads the tangent, so the compiler drops all work on it. */
typedef struct {
    lane value, tangent;
} num;

KERNEL_INLINE num num_make(lane value, lane tangent)
{
    const num x = {value, MLIP_DUAL ? tangent : lane_fill(0)};
    return x;
}

/* Unlike + 0, adding -0 changes no number. So a sum that starts from it costs no first addition. */
KERNEL_INLINE num num_zero(void)
{
    return num_make(lane_fill((real)-0.0), lane_fill((real)-0.0));
}

/* The part of an adjoint that belongs in the loss's gradient. */
KERNEL_INLINE lane num_gradient(num x)
{
    return MLIP_DUAL ? x.tangent : x.value;
}

KERNEL_INLINE num num_add(num a, num b)
{
    return num_make(a.value + b.value, a.tangent + b.tangent);
}

KERNEL_INLINE num num_mul(num a, num b)
{
    return num_make(a.value * b.value, a.value * b.tangent + a.tangent * b.value);
}

/* a * b + c */
KERNEL_INLINE num num_fma(num a, num b, num c)
{
    return num_make(a.value * b.value + c.value,
                    a.value * b.tangent + (a.tangent * b.value + c.tangent));
}

/* Weights and constants have no tangent. */
KERNEL_INLINE num num_weigh(lane weight, num x)
{
    return num_make(weight * x.value, weight * x.tangent);
}

KERNEL_INLINE num num_times(real constant, num x)
{
    return num_make(constant * x.value, constant * x.tangent);
}

KERNEL_INLINE num num_axpy(real constant, num x, num y)
{
    return num_add(num_times(constant, x), y);
}

KERNEL_INLINE void num_clear(num *x, int count)
{
    UNROLL
    for (int i = 0; i < count; i++)
        x[i] = num_zero();
}

/* The address of channel c of component m. */
KERNEL_INLINE real *view_at(const mlip_view *view, int64_t row, int m, int c)
{
    const int32_t component = PLANES * view->width, stride = (2 * view->l + 1) * component;
    return (real *)view->data + (row - view->first_row) * stride + (int64_t)m * component + c;
}

KERNEL_INLINE num num_load(const mlip_view *view, int64_t row, int m, int c)
{
    const real *at = view_at(view, row, m, c);
    return num_make(lane_load(at), MLIP_DUAL ? lane_load(at + view->width) : lane_fill(0));
}

/* A block's only scalar, in every lane. */
KERNEL_INLINE num num_of_single(const mlip_view *view, int64_t row)
{
    const real *at = view_at(view, row, 0, 0);
    return num_make(lane_fill(at[0]), lane_fill(MLIP_DUAL ? at[view->width] : 0));
}

KERNEL_INLINE void num_store(const mlip_view *view, int64_t row, int m, int c, num x)
{
    real *at = view_at(view, row, m, c);
    lane_store(at, x.value);
    if (MLIP_DUAL)
        lane_store(at + view->width, x.tangent);
}

/* Adds to the work item's own row. */
KERNEL_INLINE void num_increase(const mlip_view *view, int64_t row, int m, int c, num x)
{
    num_store(view, row, m, c, num_add(num_load(view, row, m, c), x));
}

/* Adds to a row that other work items may be adding to. */
KERNEL_INLINE void num_accumulate(const mlip_view *view, int64_t row, int m, int c, num x)
{
    real *at = view_at(view, row, m, c);
    lane_accumulate(at, x.value);
    if (MLIP_DUAL)
        lane_accumulate(at + view->width, x.tangent);
}

#endif
