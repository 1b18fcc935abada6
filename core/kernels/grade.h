/* An atom's grade is its Mahalanobis distance from the training atoms of its element. The op
 * `record` has mapped its features, so that is the length of their row. */
#ifndef MLIP_KERNELS_GRADE_H
#define MLIP_KERNELS_GRADE_H

#include "kernels/arguments.h"

#include <math.h>

/* Of two rows of whole lanes. Two sums halve the wait for each addition. */
KERNEL_INLINE double row_product(const real *x, const real *y, int width)
{
    real even = 0, odd = 0;
    for (int c = 0; c < width; c += 2) {
        even += x[c] * y[c];
        odd += x[c + 1] * y[c + 1];
    }
    return (double)(even + odd);
}

KERNEL_INLINE double feature_distance(const void *features, int64_t atom, int width)
{
    const real *row = (const real *)features + atom * width;
    return sqrt(row_product(row, row, width));
}

KERNEL void grade_atom(const mlip_grade_args *a, int64_t atom)
{
    a->grade[atom] = 0;
    if (a->element[atom] < 0)
        return;
    /* The network sees no further than the wall, so its features understate what lies beyond. */
    const double say = a->blend ? a->blend[atom].say : 1;
    a->grade[atom] =
        fmax(feature_distance(a->features, atom, a->width), say < 1 ? 10 - 7 * say : 0.0);
}

#endif
