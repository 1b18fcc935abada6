/* activate: scale * SiLU of each channel of a scalar block. */
#ifndef MLIP_KERNELS_ACTIVATE_H
#define MLIP_KERNELS_ACTIVATE_H

#include "kernels/number.h"

typedef struct {
    lane value, slope, curvature;
} activation;

KERNEL_INLINE activation silu(lane x, real scale)
{
    const lane sigmoid = 1 / (1 + lane_exp(-x)), rest = 1 - sigmoid, scaled = scale * sigmoid;
    const activation f = {scaled * x, scaled * (1 + x * rest),
                          scaled * rest * (2 + x * (rest - sigmoid))};
    return f;
}

KERNEL void activate_forward(const mlip_op_args *a, work_item item)
{
    FOR_CHANNELS (c, item, a->in[0].width) {
        const num x = num_load(&a->in[0], item.row, 0, c);
        const activation f = silu(x.value, (real)a->scale);
        num_store(&a->out[0], item.row, 0, c, num_make(f.value, f.slope * x.tangent));
    }
}

KERNEL void activate_backward(const mlip_op_args *a, work_item item)
{
    FOR_CHANNELS (c, item, a->in[0].width) {
        const num x = num_load(&a->in[0], item.row, 0, c);
        const activation f = silu(x.value, (real)a->scale);
        const num slope = num_make(f.slope, f.curvature * x.tangent);
        num_increase(&a->in_adjoint[0], item.row, 0, c,
                     num_mul(slope, num_load(&a->out[0], item.row, 0, c)));
    }
}

#endif
