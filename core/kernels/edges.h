/* Forms the edges from positions and pairs, and goes between their vectors and what ops read: the
 * length r, and the harmonics of the direction u. Each kernel takes one receiver.
 *
 *   dE/d(vector) = adj(r) u + (1 - u u^T) / r sum over l, m of adj(Y_lm) grad Y_lm(u) */
#ifndef MLIP_KERNELS_EDGES_H
#define MLIP_KERNELS_EDGES_H

#include "geometry/overlap.h"
#include "kernels/edge.h"
#include "kernels/harmonics.h"
#include "kernels/pairs.h"
#include "kernels/wall.h"

KERNEL void count_edges(const mlip_graph_args *a, int64_t atom)
{
    int32_t count = 0;
    const int64_t end = a->element[atom] < 0 ? 0 : a->first_pair[atom + 1];
    for (int64_t pair = a->first_pair[atom]; pair < end; pair++) {
        double vector[3], length2;
        count += pair_in_reach(a, atom, pair, vector, &length2);
        if (!(length2 >= MLIP_OVERLAP * MLIP_OVERLAP) && a->element[a->sender[pair]] >= 0 &&
            claim(&a->overlaps->count, 1) == 0) {
            a->overlaps->atom[0] = (int32_t)atom;
            a->overlaps->atom[1] = a->sender[pair];
        }
    }
    a->first_edge[atom + 1] = count;
}

/* Below the first knot, the functions continue as straight lines. */
KERNEL_INLINE void find_splines(const mlip_graph_args *a, double length, edge *e)
{
    const int32_t own = a->element[e->receiver], other = a->element[e->sender];
    const envelope_point seen = seen_length(&a->wall, own, other, length);
    const grid_place place = place_on_grid(&a->grid, seen.value);
    e->knot = a->grid.row[grid_entry(&a->grid, own, other, seen.value, place.interval)];
    const real t = place.within > 0 ? (real)place.within : 0, s = 1 - t;
    const real below = place.within > 0 ? 0 : (real)place.within;
    const real sixth = (real)(1.0 / 6), half = (real)0.5;
    const real value[4] = {sixth * s * s * s, sixth * ((3 * t - 6) * t * t + 4),
                           sixth * ((3 * s - 6) * s * s + 4), sixth * t * t * t};
    const real derivative[4] = {-half * s * s, half * (3 * t - 4) * t, -half * (3 * s - 4) * s,
                                half * t * t};
    for (int k = 0; k < 4; k++) {
        e->basis[k] = value[k] + below * derivative[k];
        e->basis_derivative[k] = derivative[k] * (real)(place.rate * seen.derivative);
    }
}

KERNEL_INLINE void direction_of(const edge *e, real unit[3])
{
    const real inverse = 1 / e->length;
    for (int x = 0; x < 3; x++)
        unit[x] = e->vector[x] * inverse;
}

KERNEL_INLINE void find_harmonics(edge *e)
{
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
    const int64_t first = a->first_edge[atom], count = a->first_edge[atom + 1] - first;
    edge *e = (edge *)a->edge + first;
    const edge *end = e + count;
    for (int64_t pair = a->first_pair[atom]; pair < a->first_pair[atom + 1]; pair++) {
        if (e == end)
            break;
        double vector[3], length2;
        if (pair_in_reach(a, atom, pair, vector, &length2)) {
            e->sender = a->sender[pair];
            e->receiver = (int32_t)atom;
            const double length = sqrt(length2);
            find_splines(a, length, e);
            /* An overlap is reported later. Until then, keep NaN from spreading to other ranks. */
            e->length = (real)(length < MLIP_OVERLAP ? MLIP_OVERLAP : length);
            for (int x = 0; x < 3; x++)
                e->vector[x] = (real)vector[x];
            e++;
        }
    }
    /* A second loop halves the chain of results that wait for one another. */
    for (int64_t k = first; k < first + count; k++)
        find_harmonics((edge *)a->edge + k);
    real *adjoint = (real *)a->edge_adjoint + first * MLIP_N_HARMONICS;
    for (int64_t k = 0; k < count * MLIP_N_HARMONICS; k++)
        adjoint[k] = 0;
    for (int k = 0; k < MLIP_N_OUTPUTS; k++)
        for (int m = 0; m < a->output[k].size; m++)
            a->output[k].of_atom[a->output[k].size * atom + m] = 0;
    if (a->blend && a->element[atom] >= 0)
        start_blend(a, atom);
}

/* The energy's derivative by the edge's vector, from those by its length and harmonics. */
KERNEL_INLINE void edge_gradient(const edge *e, const real *adjoint, real gradient[3])
{
    real unit[3], angular[3] = {0, 0, 0};
    harmonic h[MLIP_N_HARMONICS];
    direction_of(e, unit);
    harmonics(unit, h);
    UNROLL
    for (int l = 1; l <= MLIP_MAX_L; l++) { /* three short sums do not wait for one another */
        real part[3] = {(real)-0.0, (real)-0.0, (real)-0.0};
        UNROLL
        for (int m = l * l; m < (l + 1) * (l + 1); m++) {
            part[0] += adjoint[m] * h[m].x;
            part[1] += adjoint[m] * h[m].y;
            part[2] += adjoint[m] * h[m].z;
        }
        for (int x = 0; x < 3; x++)
            angular[x] += part[x];
    }
    const real along = angular[0] * unit[0] + angular[1] * unit[1] + angular[2] * unit[2];
    const real inverse = 1 / e->length;
    for (int x = 0; x < 3; x++)
        gradient[x] = adjoint[0] * unit[x] + (angular[x] - along * unit[x]) * inverse;
}

/* The transpose of edge_gradient: the tangents of length and harmonics, from that of the vector. */
KERNEL_INLINE void edge_tangent(const edge *e, const real tangent[3], real *tangents)
{
    real unit[3], angular[3];
    harmonic h[MLIP_N_HARMONICS];
    direction_of(e, unit);
    harmonics(unit, h);
    const real along = tangent[0] * unit[0] + tangent[1] * unit[1] + tangent[2] * unit[2];
    for (int x = 0; x < 3; x++)
        angular[x] = (tangent[x] - along * unit[x]) / e->length;
    tangents[0] = along;
    UNROLL
    for (int m = 1; m < MLIP_N_HARMONICS; m++)
        tangents[m] = h[m].x * angular[0] + h[m].y * angular[1] + h[m].z * angular[2];
}

/* Gives each edge's vector the tangent d(loss)/d(its gradient): the transpose of collect_atom. */
KERNEL void edge_tangents(const mlip_graph_args *a, int64_t atom)
{
    const double *w = a->seeds.virial + 6 * frame_of(a->frame, atom);
    const double strain[3][3] = {
        {w[0], w[3] / 2, w[4] / 2}, {w[3] / 2, w[1], w[5] / 2}, {w[4] / 2, w[5] / 2, w[2]}};
    for (int64_t k = a->first_edge[atom]; k < a->first_edge[atom + 1]; k++) {
        const edge *e = (const edge *)a->edge + k;
        real tangent[3];
        for (int x = 0; x < 3; x++) {
            double sum = a->seeds.force[3 * atom + x] - a->seeds.force[3 * (int64_t)e->sender + x];
            for (int y = 0; y < 3; y++)
                sum -= strain[x][y] * (double)e->vector[y];
            tangent[x] = (real)sum;
        }
        edge_tangent(e, tangent, (real *)a->edge_adjoint + k * MLIP_N_HARMONICS);
    }
}

#endif
