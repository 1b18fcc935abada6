/* SplitMix64: the same numbers from the same seed on every platform. */
#ifndef MLIP_SUPPORT_RANDOM_H
#define MLIP_SUPPORT_RANDOM_H

#include <math.h>
#include <stdint.h>

static inline uint64_t mlip_random_bits(uint64_t *state)
{
    uint64_t z = (*state += 0x9e3779b97f4a7c15U);
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31);
}

/* In [0, 1). */
static inline double mlip_random_uniform(uint64_t *state)
{
    return (double)(mlip_random_bits(state) >> 11) * 0x1p-53;
}

static inline double mlip_random_normal(uint64_t *state)
{
    const double radius = sqrt(-2 * log(1 - mlip_random_uniform(state)));
    return radius * cos(2 * M_PI * mlip_random_uniform(state));
}

#endif
