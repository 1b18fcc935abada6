/* MACE's form of the Ziegler-Biersack-Littmark core repulsion. It diverges, so it is not tabulated.
 */
#ifndef MLIP_KERNELS_ZBL_H
#define MLIP_KERNELS_ZBL_H

#include "kernels/arguments.h"

#include <math.h>

/* One directed edge's half of the pair's energy, and its derivative by r. An envelope of the given
 * power ends it at the sum of the covalent radii, or at the cutoff if that comes first. */
KERNEL_INLINE double zbl_energy(const mlip_species *i, const mlip_species *j, int power,
                                double cutoff, double r, double *slope)
{
    const double x = r / fmin(i->covalent_radius + j->covalent_radius, cutoff), p = power;
    *slope = 0;
    if (x >= 1)
        return 0;

    const double share[4] = {0.1818, 0.5099, 0.2802, 0.02817};
    const double decay[4] = {3.2, 0.9423, 0.4028, 0.2016};
    double screened = 0, screened_slope = 0;
    UNROLL
    for (int k = 0; k < 4; k++) {
        const double rate = decay[k] * (i->screening + j->screening);
        const double part = share[k] * exp(-rate * r);
        screened += part;
        screened_slope -= rate * part;
    }

    double xp = 1;
    for (int k = 0; k < power; k++)
        xp *= x;
    const double envelope =
        1 - xp * ((p + 1) * (p + 2) / 2 - p * (p + 2) * x + p * (p + 1) / 2 * x * x);
    const double envelope_slope = -p * (p + 1) * (p + 2) / 2 * xp * (1 - x) * (1 - x) / r;
    const double coulomb = 0.5 * 14.3996 * i->atomic_number * j->atomic_number / r;
    *slope = coulomb * ((screened_slope - screened / r) * envelope + screened * envelope_slope);
    return coulomb * screened * envelope;
}

#endif
