/* The Ziegler-Biersack-Littmark repulsion of the cores diverges, so it is not tabulated. */
#ifndef MLIP_KERNELS_ZBL_H
#define MLIP_KERNELS_ZBL_H

#include "kernels/edge.h"
#include "kernels/envelope.h"

#include <math.h>

/* An edge's half of its pair's scale Z_i Z_j / r f sum over k of share_k exp(-decay_k r / a). */
KERNEL_INLINE envelope_point screened_repulsion(const mlip_screening *form, const mlip_nucleus *i,
                                                const mlip_nucleus *j, double r, envelope_point f)
{
    double phi = 0, phi_derivative = 0;
    UNROLL
    for (int k = 0; k < 4; k++) {
        const double rate = form->decay[k] * (i->screening + j->screening);
        const double part = form->share[k] * exp(-rate * r);
        phi += part;
        phi_derivative -= rate * part;
    }
    const double coulomb = 0.5 * form->scale * i->charge * j->charge / r;
    const envelope_point found = {coulomb * phi * f.value,
                                  coulomb *
                                      ((phi_derivative - phi / r) * f.value + phi * f.derivative)};
    return found;
}

/* The term of the setting `zbl`, which also adds `seed` times its derivatives to the edges'. */
KERNEL_INLINE double zbl_energy(const mlip_graph_args *a, atom_share share, double seed)
{
    const int64_t atom = share.atom;
    const mlip_zbl *zbl = &a->zbl;
    if (zbl->power == 0)
        return 0;
    double energy = 0;
    FOR_EDGES (n, a, share) {
        const edge *e = (const edge *)a->edge + n;
        const mlip_species *i = &a->species[a->element[atom]];
        const mlip_species *j = &a->species[a->element[e->sender]];
        const double r = (double)e->length, reach = fmin(i->radius + j->radius, zbl->longest_reach);
        if (r >= reach)
            continue;
        envelope_point f = polynomial_envelope(r / reach, zbl->power);
        f.derivative /= reach;
        const envelope_point pair = screened_repulsion(&zbl->form, &i->nucleus, &j->nucleus, r, f);
        ((real *)a->edge_adjoint)[n * MLIP_N_HARMONICS] += (real)(seed * pair.derivative);
        energy += pair.value;
    }
    return sum_over(share, energy);
}

#endif
