/* The layout of radial tables. The four coefficients that an edge needs lie side by side. */
#ifndef MLIP_KERNELS_TABLE_H
#define MLIP_KERNELS_TABLE_H

#include "kernels/arguments.h"

/* On a CPU the column is a multiple of LANES; a thread of a GPU names its own. */
KERNEL_INLINE int64_t table_index(int32_t n_knots, int column, int64_t knot)
{
    const int within = column & (LANES - 1);
    return (int64_t)(column - within) * n_knots + knot * LANES + within;
}

#endif
