/* Sums the outputs, forces and virials, in double. With g_ij = dE/d(r_ij) on each edge,
 * F_i += g_ij, F_j -= g_ij, and the virial W -= r_ij (x) g_ij, made symmetric. */
#ifndef MLIP_KERNELS_COLLECT_H
#define MLIP_KERNELS_COLLECT_H

#include "kernels/edges.h"

KERNEL_INLINE void collect_forces(const mlip_graph_args *a, atom_share share, double *frame_virial)
{
    /* Two loops halve the chain of results that wait for one another. */
    FOR_EDGES (k, a, share)
        sum_harmonic_adjoints((const edge *)a->edge + k, ((edge_adjoints *)a->edge_adjoint)[k].of);
    double force[3] = {0, 0, 0}, virial[6] = {0, 0, 0, 0, 0, 0};
    FOR_EDGES (k, a, share) {
        const edge *e = (const edge *)a->edge + k;
        real gradient[3];
        edge_gradient(e, ((const edge_adjoints *)a->edge_adjoint)[k].of, gradient);
        double g[3], v[3];
        for (int x = 0; x < 3; x++) {
            g[x] = (double)gradient[x];
            v[x] = (double)e->vector[x];
            force[x] += g[x];
            accumulate(&a->force[3 * (int64_t)e->sender + x], -g[x]);
            virial[x] -= v[x] * g[x];
        }
        virial[3] -= (v[0] * g[1] + v[1] * g[0]) / 2;
        virial[4] -= (v[0] * g[2] + v[2] * g[0]) / 2;
        virial[5] -= (v[1] * g[2] + v[2] * g[1]) / 2;
    }
    UNROLL
    for (int x = 0; x < 3; x++) {
        const double sum = sum_over(share, force[x]);
        if (share.lane == 0)
            accumulate(&a->force[3 * share.atom + x], sum);
    }
    UNROLL
    for (int k = 0; k < 6; k++) {
        const double sum = sum_over(share, virial[k]);
        if (share.lane == 0)
            accumulate(&frame_virial[k], sum);
        if (share.lane == 0 && a->atom_virial)
            a->atom_virial[6 * share.atom + k] = sum;
    }
}

/* U_i = network + reference + ZBL, or what the wall makes of that. The program's ops have left the
 * first and its derivatives. The others add `seed` times theirs to the edges' adjoints. Only the
 * first lane has the network's energy, and so the result. */
KERNEL_INLINE double energy_of_atom(const mlip_graph_args *a, atom_share share)
{
    const int64_t atom = share.atom;
    double seed = a->seeds.atom ? a->seeds.atom[atom] : 1;
    double network = share.lane == 0 ? a->output[MLIP_OUTPUT_ENERGY].of_atom[atom] : 0;
    if (a->blend) {
        network = blended_energy(a, share, network, seed);
        seed *= a->blend[atom].weight;
    }
    return network + a->species[a->element[atom]].reference_energy + zbl_energy(a, share, seed);
}

KERNEL void collect_atom(const mlip_graph_args *a, atom_share share)
{
    const int64_t atom = share.atom;
    const double energy = a->element[atom] < 0 ? 0 : energy_of_atom(a, share);
    double *frame_sum = a->frame_sum + MLIP_FRAME_SUMS * frame_of(a->frame, atom);
    if (a->force)
        collect_forces(a, share, frame_sum + MLIP_SUM_VIRIAL);
    if (share.lane > 0)
        return;
    a->output[MLIP_OUTPUT_ENERGY].of_atom[atom] = energy;
    for (int k = 0; k < MLIP_N_OUTPUTS; k++)
        for (int m = 0; m < a->output[k].size; m++)
            accumulate(&frame_sum[a->output[k].first_sum + m],
                       a->output[k].of_atom[a->output[k].size * atom + m]);
    accumulate(&frame_sum[MLIP_SUM_EDGES], a->edges_of[atom].count);
}

#endif
