/* Where the data end, an atom's energy goes over from the network's, N, to a fallback, B:
 *
 *   U = B + k l hold(N' - B) + (1 - k) top
 *   B = usual energy + repulsion + binding (1 - coordination / usual)^2 + stiffness excess^2
 *
 * The third term of B counts below the usual coordination, and ends at the lone atom. The last
 * counts above the usual crowding. k is a product of steps, one for each neighbour that is too
 * close and one for too much crowding, and l is a step for too little coordination. `top` is the
 * most that hold() gives, so the energy only rises as k falls.
 *
 * N' is N, except that an atom far outside the data cannot lie below its element's floor,
 * which their lowest frames set. That closes the holes that no distance or count would show. */
#ifndef MLIP_KERNELS_WALL_H
#define MLIP_KERNELS_WALL_H

#include "kernels/wall_shape.h"
#include "kernels/zbl.h"

/* The true ZBL, which fades out over the outer two thirds of its reach. */
KERNEL_INLINE envelope_point wall_repulsion(const mlip_wall *wall, int32_t own, int32_t other,
                                            double r)
{
    const mlip_screening universal = {
        14.399645, {0.18175, 0.50986, 0.28022, 0.02817}, {3.19980, 0.94229, 0.40290, 0.20162}};
    const double reach = wall_pair(wall, own, other)->reach;
    return screened_repulsion(&universal, &wall->element[own].nucleus,
                              &wall->element[other].nucleus, r, fade(r, reach / 3, reach));
}

/* What one of an atom's two sums does to its fallback and to its share. */
typedef struct {
    envelope_point energy, share;
} wall_effect;

KERNEL_INLINE wall_effect effect_of_coordination(const mlip_wall_element *z, double coordination)
{
    wall_effect effect = {{0, 0}, {1, 0}};
    if (coordination < z->usual_coordination) {
        const double lack = 1 - coordination / z->usual_coordination;
        effect.energy.value = z->binding * lack * lack;
        effect.energy.derivative = -2 * z->binding * lack / z->usual_coordination;
    }
    if (coordination < z->sparse)
        effect.share = fade(coordination, z->sparse, 0.4 * z->sparse);
    return effect;
}

KERNEL_INLINE wall_effect effect_of_crowding(const mlip_wall *wall, const mlip_wall_element *z,
                                             double crowding)
{
    const double excess = crowding > z->usual_crowding ? crowding - z->usual_crowding : 0;
    wall_effect effect = {{z->stiffness * excess * excess, 2 * z->stiffness * excess}, {1, 0}};
    if (crowding > wall->crowded)
        effect.share = fade(crowding, wall->crowded, 1.5 * wall->crowded);
    return effect;
}

/* Before the network runs, since its backward pass starts from the blend's weight. */
KERNEL_INLINE void start_blend(const mlip_graph_args *a, atom_share share)
{
    const int64_t atom = share.atom;
    const mlip_wall *wall = &a->wall;
    const int32_t own = a->element[atom];
    const mlip_wall_element *z = &wall->element[own];
    double open = 1, repulsion = 0, coordination = 0, crowding = 0;
    FOR_EDGES (n, a, share) {
        const edge *e = (const edge *)a->edge + n;
        const mlip_wall_pair *pair = wall_pair(wall, own, a->element[e->sender]);
        const double r = (double)e->length;
        coordination += coordination_of(pair, r, a->cutoff).value;
        crowding += crowding_of(r, a->cutoff).value;
        if (r >= pair->reach)
            continue;
        repulsion += wall_repulsion(wall, own, a->element[e->sender], r).value;
        if (r < pair->start)
            open *= fade(r, pair->start, wall_end(pair)).value;
    }
    open = product_over(share, open);
    repulsion = sum_over(share, repulsion);
    coordination = sum_over(share, coordination);
    crowding = sum_over(share, crowding);
    const double zbl = zbl_energy(a, share, 0);
    if (share.lane > 0)
        return;
    const wall_effect sparse = effect_of_coordination(z, coordination),
                      dense = effect_of_crowding(wall, z, crowding);
    const double fallback = z->usual_energy + repulsion + sparse.energy.value + dense.energy.value;
    mlip_blend *blend = &a->blend[atom];
    blend->open = open * dense.share.value;
    blend->share = blend->open * sparse.share.value;
    blend->fallback = fallback - zbl;
    blend->floor = z->floor - zbl;
    blend->lowest = z->lowest;
    blend->highest = z->highest;
    blend->coordination = coordination;
    blend->crowding = crowding;
}

/* A step's part in d(log k). Where the step has reached zero, k has no slope at all. */
KERNEL_INLINE double log_slope(envelope_point step)
{
    return step.value > 0 ? step.derivative / step.value : 0;
}

/* Adds of_fallback dB + of_log_k d(log k) + of_log_l d(log l) to the adjoints of the edges'
 * lengths. */
KERNEL_INLINE void add_wall_adjoints(const mlip_graph_args *a, atom_share share, double of_fallback,
                                     double of_log_k, double of_log_l)
{
    const int64_t atom = share.atom;
    const mlip_wall *wall = &a->wall;
    const int32_t own = a->element[atom];
    const mlip_wall_element *z = &wall->element[own];
    const wall_effect sparse = effect_of_coordination(z, a->blend[atom].coordination),
                      dense = effect_of_crowding(wall, z, a->blend[atom].crowding);
    const double of_coordination =
        of_fallback * sparse.energy.derivative + of_log_l * log_slope(sparse.share);
    const double of_crowding =
        of_fallback * dense.energy.derivative + of_log_k * log_slope(dense.share);
    FOR_EDGES (n, a, share) {
        const edge *e = (const edge *)a->edge + n;
        const mlip_wall_pair *pair = wall_pair(wall, own, a->element[e->sender]);
        const double r = (double)e->length;
        double sum = of_coordination * coordination_of(pair, r, a->cutoff).derivative +
                     of_crowding * crowding_of(r, a->cutoff).derivative;
        if (r < pair->reach)
            sum += of_fallback * wall_repulsion(wall, own, a->element[e->sender], r).derivative;
        if (r < pair->start)
            sum += of_log_k * log_slope(fade(r, pair->start, wall_end(pair)));
        ((real *)a->edge_adjoint)[n * MLIP_N_HARMONICS] += (real)sum;
    }
}

/* U less the term of `zbl`, which counts as part of N. Adds `seed` times the wall's derivatives. */
KERNEL_INLINE double blended_energy(const mlip_graph_args *a, atom_share share, double output,
                                    double seed)
{
    const mlip_blend *blend = &a->blend[share.atom];
    if (blend->weight == 1)
        return output;
    const double kept = blend->share > 0 ? blend->share * blend->held : 0;
    const double top = a->wall.element[a->element[share.atom]].top;
    if (a->force && blend->say != 1)
        add_wall_adjoints(a, share, seed * (1 - blend->say), seed * (kept - blend->open * top),
                          seed * kept);
    return blend->fallback + kept + (1 - blend->open) * top;
}

#endif
