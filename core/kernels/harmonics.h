/* Real spherical harmonics to l = 3 as e3nn has them: y is the polar axis, and the sum over m of
 * Y_lm^2 is 2 l + 1. On the unit sphere each is a scale times three planes, a x + b y + c z + d. So
 * all sixteen take the same few steps, side by side. */
#ifndef MLIP_KERNELS_HARMONICS_H
#define MLIP_KERNELS_HARMONICS_H

#include "kernels/arguments.h"

/* The value, and a gradient whose part along the direction means nothing. Callers use one or the
 * other, and the compiler drops the rest. */
typedef struct {
    real value[MLIP_N_HARMONICS], gradient[3][MLIP_N_HARMONICS];
} harmonics;

#define R3 ((real)1.7320508075688772)
#define R5 ((real)2.2360679774997898)
#define R7 ((real)2.6457513110645907)
#define R8 ((real)2.8284271247461903)

KERNEL_INLINE void find_harmonics(const real unit[3], harmonics *y)
{
    CONSTANT real scale[MLIP_N_HARMONICS] = {1,
                                             R3,
                                             R3,
                                             R3,
                                             R3 * R5,
                                             R3 * R5,
                                             R5 / 2,
                                             R3 * R5,
                                             R3 * R5 / 2,
                                             R5 * R7 / R8,
                                             R3 * R5 * R7,
                                             R3 * R7 / R8,
                                             R7 / 2,
                                             R3 * R7 / R8,
                                             R3 * R5 * R7 / 2,
                                             R5 * R7 / R8};
    /* clang-format off */
    CONSTANT real plane[3][4][MLIP_N_HARMONICS] = {
    /*  l = 0   l = 1      l = 2               l = 3 */
        {{0,    1, 0, 0,   1, 1,  0, 0,  0,     1, 1,  1,   0,  0,  0,   0},  /* x */
         {0,    0, 1, 0,   0, 0,  0, 1,  0,     0, 0,  0,   1,  0,  1,   0},  /* y */
         {0,    0, 0, 1,   0, 0,  0, 0,  0,     0, 0,  0,   0,  1,  0,   1},  /* z */
         {1,    0, 0, 0,   0, 0,  1, 0,  1,     0, 0,  0,   0,  0,  0,   0}}, /* 1 */
        {{0,    0, 0, 0,   0, 0,  0, 0, -1,    -1, 0,  0,   0,  0, -1, -R3},
         {0,    0, 0, 0,   0, 1, R3, 0,  0,     0, 1, R5,  R5, R5,  0,   0},
         {0,    0, 0, 0,   1, 0,  0, 1,  1,    R3, 0,  0,   0,  0,  1,   1},
         {1,    1, 1, 1,   0, 0, -1, 0,  0,     0, 0, -1, -R3, -1,  0,   0}},
        {{0,    0, 0, 0,   0, 0,  0, 0,  1,     1, 0,  0,   0,  0,  1,  R3},
         {0,    0, 0, 0,   0, 0, R3, 0,  0,     0, 0, R5,  R5, R5,  0,   0},
         {0,    0, 0, 0,   0, 0,  0, 0,  1,    R3, 1,  0,   0,  0,  1,   1},
         {1,    1, 1, 1,   1, 1,  1, 1,  0,     0, 0,  1,  R3,  1,  0,   0}}};
    /* clang-format on */
    SIDE_BY_SIDE
    for (int m = 0; m < MLIP_N_HARMONICS; m++) {
        real p[3];
        UNROLL
        for (int k = 0; k < 3; k++)
            p[k] = plane[k][3][m] + plane[k][0][m] * unit[0] + plane[k][1][m] * unit[1] +
                   plane[k][2][m] * unit[2];
        const real others[3] = {scale[m] * p[1] * p[2], scale[m] * p[0] * p[2],
                                scale[m] * p[0] * p[1]};
        y->value[m] = others[2] * p[2];
        UNROLL
        for (int x = 0; x < 3; x++)
            y->gradient[x][m] = plane[0][x][m] * others[0] + plane[1][x][m] * others[1] +
                                plane[2][x][m] * others[2];
    }
}

#undef R3
#undef R5
#undef R7
#undef R8

#endif
