/* The layout of radial tables. The four coefficients that an edge needs lie side by side. */
#ifndef MLIP_KERNELS_TABLE_H
#define MLIP_KERNELS_TABLE_H

#include "kernels/arguments.h"

/* `column` is a multiple of LANES. */
KERNEL_INLINE int64_t table_index(int32_t n_knots, int column, int64_t knot)
{
    return (int64_t)column * n_knots + knot * LANES;
}

#endif
