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

KERNEL void check_senders(const mlip_graph_args *a, atom_share share)
{
    const int64_t first = a->first_pair[share.atom];
    bool has_strays = false;
    FOR_SHARE (pair, share, first, a->first_pair[share.atom + 1] - first)
        has_strays |= (uint32_t)a->sender[pair] >= (uint32_t)a->n_senders;
    if (has_strays)
        claim(&a->faults->n_strays, 1);
}

KERNEL_INLINE bool is_edge(const mlip_graph_args *a, int64_t atom, int64_t pair)
{
    double vector[3], length2;
    const bool is_in_reach = pair_in_reach(a, atom, pair, vector, &length2);
    if (!(length2 >= MLIP_OVERLAP * MLIP_OVERLAP) && a->element[a->sender[pair]] >= 0 &&
        claim(&a->faults->n_overlaps, 1) == 0) {
        a->faults->atom[0] = (int32_t)atom;
        a->faults->atom[1] = a->sender[pair];
    }
    return is_in_reach;
}

/* Only this kernel decides which pairs are edges, since another might round a length differently.
 * It gives the atom's edges the places of its first pairs. */
KERNEL void select_edges(const mlip_graph_args *a, atom_share share)
{
    const int64_t first = a->first_pair[share.atom];
    const int64_t end = a->element[share.atom] < 0 ? first : a->first_pair[share.atom + 1];
    int32_t count = 0;
    for (int64_t start = first; start < end; start += share.n_lanes) { /* the lanes stay together */
        const int64_t pair = start + share.lane;
        keep_in_order(share, pair < end && is_edge(a, share.atom, pair), (int32_t)pair,
                      a->kept_pair + first, &count);
    }
    const mlip_edge_span span = {(int32_t)first, count};
    if (share.lane == 0)
        a->edges_of[share.atom] = span;
}

/* The pair that became edge k. */
KERNEL_INLINE int64_t pair_of_edge(const mlip_graph_args *a, int64_t atom, int64_t k)
{
    return a->kept_pair[a->first_pair[atom] + k - a->edges_of[atom].first];
}

/* Counts the edges in each interval of the radial tables. One that is near a knot takes both. */
KERNEL void mark_intervals(const mlip_graph_args *a, atom_share share)
{
    FOR_EDGES (k, a, share) {
        const int64_t pair = pair_of_edge(a, share.atom, k);
        const int32_t own = a->element[share.atom], other = a->element[a->sender[pair]];
        double vector[3], length2;
        pair_in_reach(a, share.atom, pair, vector, &length2);
        const double seen = seen_length(&a->wall, own, other, sqrt(length2)).value;
        for (int sign = -1; sign <= 1; sign += 2) {
            const double length = seen + sign * 1e-9;
            const int32_t interval = place_on_grid(&a->grid, length).interval;
            claim(&a->marks[grid_entry(&a->grid, own, other, length, interval)], 1);
        }
    }
}

/* Below the first knot, the functions continue as straight lines. */
KERNEL_INLINE void find_splines(const mlip_graph_args *a, double length, edge *e)
{
    const int32_t own = a->element[e->receiver], other = a->element[e->sender];
    const envelope_point seen = seen_length(&a->wall, own, other, length);
    const grid_place place = place_on_grid(&a->grid, seen.value);
    e->knot = a->grid.row[grid_entry(&a->grid, own, other, seen.value, place.interval)];
    /* The four B-splines and their derivatives, by powers of t. */
    CONSTANT real cubic[4][8] = {{1, 4, 1, 0, -3, 0, 3, 0},
                                 {-3, 0, 3, 0, 6, -12, 6, 0},
                                 {3, -6, 3, 0, -3, 9, -9, 3},
                                 {-1, 3, -3, 1, 0, 0, 0, 0}};
    CONSTANT real is_derivative[8] = {0, 0, 0, 0, 1, 1, 1, 1};
    const real within = (real)place.within, t = within > 0 ? within : 0;
    const real sixth = (real)(1.0 / 6), rate = (real)(place.rate * seen.derivative / 6);
    real found[8];
    SIDE_BY_SIDE
    for (int k = 0; k < 8; k++)
        found[k] = (((cubic[3][k] * t + cubic[2][k]) * t + cubic[1][k]) * t + cubic[0][k]) *
                   (is_derivative[k] * rate + (1 - is_derivative[k]) * sixth);
    /* The derivatives must cancel exactly, or every channel would leak its value into its slope. So
     * they are rounded to digits that they share. */
    const real rounder = 16 * rate;
    real *derivative = e->basis_derivative;
    UNROLL
    for (int k = 0; k < 4; k++) {
        e->basis[k] = found[k] + (within - t) * sixth * cubic[1][k];
        derivative[k] = (found[4 + k] + rounder) - rounder;
    }
    derivative[3] = -(derivative[0] + derivative[1] + derivative[2]);
}

KERNEL_INLINE void direction_of(const edge *e, real unit[3])
{
    const real inverse = 1 / e->length;
    for (int x = 0; x < 3; x++)
        unit[x] = e->vector[x] * inverse;
}

KERNEL_INLINE void store_harmonics(edge *e)
{
    real unit[3];
    harmonics y;
    direction_of(e, unit);
    find_harmonics(unit, &y);
    SIDE_BY_SIDE
    for (int m = 0; m < MLIP_N_HARMONICS; m++)
        e->harmonic[m] = y.value[m];
}

KERNEL_INLINE void form_edge(const mlip_graph_args *a, int64_t atom, int64_t pair, edge *e)
{
    double vector[3], length2;
    pair_in_reach(a, atom, pair, vector, &length2);
    const double length = sqrt(length2);
    e->sender = a->image_of ? a->image_of[a->sender[pair]] : a->sender[pair];
    e->receiver = (int32_t)atom;
    for (size_t i = 0; i < sizeof e->padding / sizeof *e->padding; i++)
        e->padding[i] = 0; /* wide loads read it */
    find_splines(a, length, e);
    /* An overlap is reported later. Until then, keep NaN from spreading to other ranks. */
    e->length = (real)(length < MLIP_OVERLAP ? MLIP_OVERLAP : length);
    for (int x = 0; x < 3; x++)
        e->vector[x] = (real)vector[x];
}

/* Also starts the sums that belong to the atom and its edges. */
KERNEL void form_edges(const mlip_graph_args *a, atom_share share)
{
    FOR_EDGES (k, a, share)
        form_edge(a, share.atom, pair_of_edge(a, share.atom, k), (edge *)a->edge + k);
    /* A second loop halves the chain of results that wait for one another. */
    FOR_EDGES (k, a, share) {
        const edge_adjoints zeros = {{0}};
        store_harmonics((edge *)a->edge + k);
        ((edge_adjoints *)a->edge_adjoint)[k] = zeros;
    }
    for (int k = 0; k < MLIP_N_OUTPUTS; k++)
        FOR_SHARE (m, share, a->output[k].size * share.atom, a->output[k].size)
            a->output[k].of_atom[m] = 0;
    if (a->blend && a->element[share.atom] >= 0)
        start_blend(a, share);
}

/* Puts the harmonics' part of the gradient in the place of their first three adjoints. */
KERNEL_INLINE void sum_harmonic_adjoints(const edge *e, real *adjoint)
{
    real unit[3], angular[3];
    harmonics y;
    direction_of(e, unit);
    find_harmonics(unit, &y);
    three_products(y.gradient, adjoint, angular); /* the first harmonic has no gradient */
    for (int x = 0; x < 3; x++)
        adjoint[1 + x] = angular[x];
}

/* After that: the energy's derivative by the edge's vector. */
KERNEL_INLINE void edge_gradient(const edge *e, const real *adjoint, real gradient[3])
{
    real unit[3];
    direction_of(e, unit);
    const real *angular = adjoint + 1, inverse = 1 / e->length;
    const real along = angular[0] * unit[0] + angular[1] * unit[1] + angular[2] * unit[2];
    for (int x = 0; x < 3; x++)
        gradient[x] = adjoint[0] * unit[x] + (angular[x] - along * unit[x]) * inverse;
}

/* The transpose of those two: the tangents of length and harmonics, from that of the vector. */
KERNEL_INLINE void edge_tangent(const edge *e, const real tangent[3], real *tangents)
{
    real unit[3], angular[3];
    harmonics y;
    direction_of(e, unit);
    find_harmonics(unit, &y);
    const real along = tangent[0] * unit[0] + tangent[1] * unit[1] + tangent[2] * unit[2];
    for (int x = 0; x < 3; x++)
        angular[x] = (tangent[x] - along * unit[x]) / e->length;
    SIDE_BY_SIDE
    for (int m = 0; m < MLIP_N_HARMONICS; m++)
        tangents[m] = y.gradient[0][m] * angular[0] + y.gradient[1][m] * angular[1] +
                      y.gradient[2][m] * angular[2];
    tangents[0] = along;
}

/* Gives each edge's vector the tangent d(loss)/d(its gradient): the transpose of collect_atom. */
KERNEL void edge_tangents(const mlip_graph_args *a, atom_share share)
{
    const int64_t atom = share.atom;
    const double *w = a->seeds.virial + 6 * frame_of(a->frame, atom);
    const double strain[3][3] = {
        {w[0], w[3] / 2, w[4] / 2}, {w[3] / 2, w[1], w[5] / 2}, {w[4] / 2, w[5] / 2, w[2]}};
    FOR_EDGES (k, a, share) {
        const edge *e = (const edge *)a->edge + k;
        real tangent[3];
        for (int x = 0; x < 3; x++) {
            double sum = a->seeds.force[3 * atom + x] - a->seeds.force[3 * (int64_t)e->sender + x];
            for (int y = 0; y < 3; y++)
                sum -= strain[x][y] * (double)e->vector[y];
            tangent[x] = (real)sum;
        }
        edge_tangent(e, tangent, ((edge_adjoints *)a->edge_adjoint)[k].of);
    }
}

#endif
