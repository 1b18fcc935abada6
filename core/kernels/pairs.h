/* A pair's vector, r_ij = r_j - r_i + shift . cell, and its place among the tables' knots,
 * (r - start) / step or log(r / start) / step. The host needs these too. */
#ifndef MLIP_KERNELS_PAIRS_H
#define MLIP_KERNELS_PAIRS_H

#include "kernels/arguments.h"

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

typedef struct {
    int32_t interval;
    double within; /* from 0 to 1; below the first knot, negative and linear in the length */
    double rate;   /* its derivative by the length */
} grid_place;

KERNEL_INLINE grid_place place_on_grid(const mlip_grid *grid, double length)
{
    const bool is_inside = length > grid->start;
    const double rate =
        grid->is_logarithmic ? 1 / (grid->step * (is_inside ? length : grid->start)) : grid->rate;
    const double place = grid->is_logarithmic && is_inside ? log(length / grid->start) / grid->step
                                                           : (length - grid->start) * rate;
    const int32_t whole = is_inside ? (int32_t)place : 0;
    const int32_t interval = whole < grid->intervals ? whole : grid->intervals - 1;
    const grid_place found = {interval, place - interval, rate};
    return found;
}

/* The index into grid->row. */
KERNEL_INLINE int64_t grid_entry(const mlip_grid *grid, int32_t receiver_element,
                                 int32_t sender_element, double length, int32_t interval)
{
    const int64_t pair =
        grid->pair_number ? grid->pair_number[receiver_element * grid->n_elements + sender_element]
                          : 0;
    return (pair * grid->n_sides + (length > grid->kink)) * grid->intervals + interval;
}

#endif
