/* output: adds scale * (channel 0 of a scalar block) to the atom's energy. Backward, it plants the
 * seed. */
#ifndef MLIP_KERNELS_OUTPUT_H
#define MLIP_KERNELS_OUTPUT_H

#include "kernels/number.h"

KERNEL void output_forward(const mlip_op_args *a, work_item item)
{
    if (is_first_lane(item))
        a->atom_energy[item.row] += a->scale * (double)*view_at(&a->in[0], item.row, 0, 0);
}

KERNEL void output_backward(const mlip_op_args *a, work_item item)
{
    if (!is_first_lane(item) || a->element[item.row] < 0)
        return;
    const double seed = a->energy_seed ? a->energy_seed[a->frame ? a->frame[item.row] : 0] : 1;
    real *adjoint = view_at(&a->in_adjoint[0], item.row, 0, 0);
    /* A dual run is seeded with 1 + epsilon * d(loss)/d(energy). */
    adjoint[0] += (real)(MLIP_DUAL ? a->scale : a->scale * seed);
    if (MLIP_DUAL)
        adjoint[a->in_adjoint[0].width] += (real)(a->scale * seed);
}

#endif
