/* All that is stored about an edge: r_ij = r_j - r_i, B_k(|r_ij|) and Y_lm(r_ij). None of it
 * depends on the channel. */
#ifndef MLIP_KERNELS_EDGE_H
#define MLIP_KERNELS_EDGE_H

#include "kernels/arguments.h"

/* Aligned, so that a GPU reads four numbers at a time. */
typedef struct __attribute__((aligned(16))) {
    int32_t sender, receiver; /* the sender's row, which for an image is its original's */
    int32_t knot;             /* the row of the first of the four coefficients in reach */
    int32_t padding[sizeof(real) - 3];
    real basis[4], basis_derivative[4]; /* their B-splines at this length, and d/d(length) */
    real vector[3], length;             /* from the receiver to the sender, angstrom */
    real harmonic[MLIP_N_HARMONICS];    /* of the direction; indexed l * l + m */
} edge;

static_assert(sizeof(edge) == MLIP_EDGE_REALS * sizeof(real), "the engine sizes edges by this");

typedef struct __attribute__((aligned(16))) {
    real of[MLIP_N_HARMONICS]; /* see mlip_graph_args.edge_adjoint */
} edge_adjoints;

/* Visits the edges of an atom kernel's share, by their numbers. */
#define FOR_EDGES(k, a, share)                                                                     \
    FOR_SHARE (k, share, (a)->edges_of[(share).atom].first, (a)->edges_of[(share).atom].count)

#endif
