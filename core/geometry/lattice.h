/* A well-shaped basis for a frame's lattice, so that binning works for any cell. */
#ifndef MLIP_GEOMETRY_LATTICE_H
#define MLIP_GEOMETRY_LATTICE_H

#include "mlip/mlip.h"

typedef struct {
    /* Short, nearly orthogonal lattice vectors; open directions get unit normals. */
    double vector[3][3];
    double dual[3][3];    /* dual[k] . x is the coordinate of x along vector[k] */
    double in_cell[3][3]; /* whole numbers: vector[k] = sum of in_cell[k][j] * frame->cell[j] */
} mlip_lattice;

mlip_status mlip_lattice_reduce(const mlip_frame *frame, mlip_lattice *lattice, mlip_error *err);

#endif
