/* embed: gives each atom the row of its element; an absent atom gets zeros. */
#ifndef MLIP_KERNELS_EMBED_H
#define MLIP_KERNELS_EMBED_H

#include "kernels/number.h"

KERNEL void embed_forward(const mlip_op_args *a, work_item item)
{
    const int32_t element = a->element[item.row];
    FOR_CHANNELS (c, item, a->out[0].width) {
        const lane x = element < 0 ? lane_fill(0) : lane_load(view_at(&a->in[0], element, 0, c));
        num_store(&a->out[0], item.row, 0, c, num_make(x, lane_fill(0)));
    }
}

KERNEL void embed_backward(const mlip_op_args *a, work_item item)
{
    const int32_t element = a->element[item.row];
    if (element < 0)
        return;
    FOR_CHANNELS (c, item, a->out[0].width)
        lane_accumulate(view_at(&a->in_adjoint[0], element, 0, c),
                        num_gradient(num_load(&a->out[0], item.row, 0, c)));
}

#endif
