/* An atom's grade is its Mahalanobis distance from the training atoms of its element. A GEMM has
 * mapped its features, and this takes their length. */
#ifndef MLIP_KERNELS_GRADE_H
#define MLIP_KERNELS_GRADE_H

#include "kernels/arguments.h"

#include <math.h>

KERNEL void grade_atom(const mlip_grade_args *a, int64_t atom)
{
    a->grade[atom] = 0;
    if (a->element[atom] < 0)
        return;
    const real *mapped = (const real *)a->mapped + atom * a->width;
    const real *offset = (const real *)a->offset + (int64_t)a->element[atom] * a->width;
    double squares = 0;
    for (int c = 0; c < a->width; c++)
        squares += (double)(mapped[c] + offset[c]) * (double)(mapped[c] + offset[c]);
    /* The network sees no further than the wall, so its features understate what lies beyond. */
    const double weight = a->blend ? a->blend[atom].weight : 1;
    a->grade[atom] = fmax(sqrt(squares), weight < 1 ? 10 - 7 * weight : 0.0);
}

#endif
