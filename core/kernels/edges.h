/* Forms the edges from positions and pairs. Each kernel takes one receiver. */
#ifndef MLIP_KERNELS_EDGES_H
#define MLIP_KERNELS_EDGES_H

#include "kernels/edge.h"
#include "kernels/harmonics.h"

#include <math.h>

KERNEL_INLINE int64_t frame_of(const int32_t *frame, int64_t atom)
{
    return frame ? frame[atom] : 0;
}

/* Whether the pair is within the cutoff, or has no finite length. Subtracts in double: 1000
 * angstrom from the origin, floats are 6e-5 angstrom apart. */
KERNEL_INLINE bool pair_in_reach(const mlip_graph_args *a, int64_t receiver, int64_t pair,
                                 double vector[3], double *length2)
{
    const int64_t sender = a->sender[pair];
    for (int x = 0; x < 3; x++)
        vector[x] = a->position[3 * sender + x] - a->position[3 * receiver + x];
    if (a->shift) {
        const double *cell = a->cell + 9 * frame_of(a->frame, receiver);
        const int32_t *shift = a->shift + 3 * pair;
        for (int x = 0; x < 3; x++)
            vector[x] += shift[0] * cell[x] + shift[1] * cell[3 + x] + shift[2] * cell[6 + x];
    }
    *length2 = vector[0] * vector[0] + vector[1] * vector[1] + vector[2] * vector[2];
    return !(*length2 >= a->cutoff * a->cutoff) & (a->element[sender] >= 0);
}

/* Claims room for the atom's edges. Where the room lies does not change any sum. */
KERNEL void count_edges(const mlip_graph_args *a, int64_t atom)
{
    int32_t count = 0;
    const int64_t end = a->element[atom] < 0 ? 0 : a->first_pair[atom + 1];
    for (int64_t pair = a->first_pair[atom]; pair < end; pair++) {
        double vector[3], length2;
        count += pair_in_reach(a, atom, pair, vector, &length2);
        if (!(length2 >= MLIP_OVERLAP * MLIP_OVERLAP) && a->element[a->sender[pair]] >= 0 &&
            claim(&a->census->n_overlaps, 1) == 0) {
            a->census->overlap[0] = (int32_t)atom;
            a->census->overlap[1] = a->sender[pair];
        }
    }
    a->range[atom].count = count;
    a->range[atom].first = claim(&a->census->n_edges, count);
}

/* Below the first knot, the functions continue as straight lines. */
KERNEL_INLINE void place_on_grid(const mlip_graph_args *a, double length, edge *e)
{
    const double place = (length - a->table_start) / a->table_step;
    const int32_t knot = place > 0 ? (int32_t)place : 0;
    e->knot = knot < a->table_intervals ? knot : a->table_intervals - 1;
    const real t = place > 0 ? (real)(place - e->knot) : 0, s = 1 - t;
    const real below = place > 0 ? 0 : (real)place, sixth = (real)(1.0 / 6), half = (real)0.5;
    const real value[4] = {sixth * s * s * s, sixth * ((3 * t - 6) * t * t + 4),
                           sixth * ((3 * s - 6) * s * s + 4), sixth * t * t * t};
    const real slope[4] = {-half * s * s, half * (3 * t - 4) * t, -half * (3 * s - 4) * s,
                           half * t * t};
    for (int k = 0; k < 4; k++) {
        e->basis[k] = value[k] + below * slope[k];
        e->basis_slope[k] = slope[k] * (real)(1 / a->table_step);
    }
}

KERNEL_INLINE void direction_of(const edge *e, real unit[3])
{
    const real inverse = 1 / e->length;
    for (int x = 0; x < 3; x++)
        unit[x] = e->vector[x] * inverse;
}

KERNEL_INLINE void form_edge(const mlip_graph_args *a, const double vector[3], double length,
                             edge *e)
{
    place_on_grid(a, length, e);
    /* An overlap is reported later. Until then, keep NaN from spreading to other ranks. */
    e->length = (real)(length < MLIP_OVERLAP ? MLIP_OVERLAP : length);
    for (int x = 0; x < 3; x++)
        e->vector[x] = (real)vector[x];
    real unit[3];
    harmonic h[MLIP_N_HARMONICS];
    direction_of(e, unit);
    harmonics(unit, h);
    UNROLL
    for (int m = 0; m < MLIP_N_HARMONICS; m++)
        e->harmonic[m] = h[m].value;
}

/* Also starts the sums that belong to the atom and its edges. */
KERNEL void form_edges(const mlip_graph_args *a, int64_t atom)
{
    const mlip_edge_range range = a->range[atom];
    edge *e = (edge *)a->edge + range.first;
    const edge *end = e + range.count;
    for (int64_t pair = a->first_pair[atom]; e < end && pair < a->first_pair[atom + 1]; pair++) {
        double vector[3], length2;
        if (pair_in_reach(a, atom, pair, vector, &length2)) {
            e->sender = a->sender[pair];
            form_edge(a, vector, sqrt(length2), e++);
        }
    }
    real *slope = (real *)a->edge_slope + (int64_t)range.first * MLIP_N_HARMONICS;
    for (int k = 0; k < range.count * MLIP_N_HARMONICS; k++)
        slope[k] = 0;
    a->atom_energy[atom] = 0;
}

/* The energy's derivative by the edge's vector, from those by its length and harmonics. */
KERNEL_INLINE void edge_gradient(const edge *e, const real *slope, real gradient[3])
{
    real unit[3], turn[3] = {0, 0, 0};
    harmonic h[MLIP_N_HARMONICS];
    direction_of(e, unit);
    harmonics(unit, h);
    UNROLL
    for (int m = 1; m < MLIP_N_HARMONICS; m++) {
        turn[0] += slope[m] * h[m].x;
        turn[1] += slope[m] * h[m].y;
        turn[2] += slope[m] * h[m].z;
    }
    const real along = turn[0] * unit[0] + turn[1] * unit[1] + turn[2] * unit[2];
    const real inverse = 1 / e->length;
    for (int x = 0; x < 3; x++)
        gradient[x] = slope[0] * unit[x] + (turn[x] - along * unit[x]) * inverse;
}

/* The transpose of edge_gradient: the tangents of length and harmonics, from that of the vector. */
KERNEL_INLINE void edge_tangent(const edge *e, const real tangent[3], real *slope)
{
    real unit[3], turn[3];
    harmonic h[MLIP_N_HARMONICS];
    direction_of(e, unit);
    harmonics(unit, h);
    const real along = tangent[0] * unit[0] + tangent[1] * unit[1] + tangent[2] * unit[2];
    for (int x = 0; x < 3; x++)
        turn[x] = (tangent[x] - along * unit[x]) / e->length;
    slope[0] = along;
    UNROLL
    for (int m = 1; m < MLIP_N_HARMONICS; m++)
        slope[m] = h[m].x * turn[0] + h[m].y * turn[1] + h[m].z * turn[2];
}

/* Gives each edge's vector the tangent d(loss)/d(its gradient): the transpose of collect_atom. */
KERNEL void edge_tangents(const mlip_graph_args *a, int64_t atom)
{
    const mlip_edge_range range = a->range[atom];
    const double *w = a->virial_seed + 6 * frame_of(a->frame, atom);
    const double strain[3][3] = {
        {w[0], w[3] / 2, w[4] / 2}, {w[3] / 2, w[1], w[5] / 2}, {w[4] / 2, w[5] / 2, w[2]}};
    for (int64_t k = range.first; k < range.first + range.count; k++) {
        const edge *e = (const edge *)a->edge + k;
        real tangent[3];
        for (int x = 0; x < 3; x++) {
            double sum = a->force_seed[3 * atom + x] - a->force_seed[3 * (int64_t)e->sender + x];
            for (int y = 0; y < 3; y++)
                sum -= strain[x][y] * (double)e->vector[y];
            tangent[x] = (real)sum;
        }
        edge_tangent(e, tangent, (real *)a->edge_slope + k * MLIP_N_HARMONICS);
    }
}

#endif
