/* The kernels' helpers that need no lanes, for host code that has to agree with them. */
#ifndef MLIP_KERNELS_HOST_H
#define MLIP_KERNELS_HOST_H

#define KERNEL_INLINE static inline

#include "kernels/envelope.h"
#include "kernels/loss_form.h"
#include "kernels/pairs.h"
#include "kernels/wall_shape.h"
#include "mlip/mlip.h"

/* For pair_in_reach. */
static inline mlip_graph_args mlip_pairs_on_host(const mlip_system *s, double cutoff)
{
    return (mlip_graph_args){.position = s->position,
                             .cell = s->cell,
                             .element = s->element,
                             .frame = s->frame,
                             .sender = s->sender,
                             .shift = s->shift,
                             .cutoff = cutoff};
}

#endif
