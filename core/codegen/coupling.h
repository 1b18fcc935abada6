/* Clebsch-Gordan coefficients in e3nn's real basis. */
#ifndef MLIP_CODEGEN_COUPLING_H
#define MLIP_CODEGEN_COUPLING_H

#include <stdbool.h>

enum { MAX_L = 3, MAX_M = 2 * MAX_L + 1, MAX_WIDE_M = 4 * MAX_L + 1 };

/* out[m3] = sum of c[m1][m2][m3] x[m1] y[m2]. The squares sum to 2 l3 + 1, and the first entry
 * that is not zero is positive. Any l may be up to 2 MAX_L. */
typedef struct {
    double c[MAX_WIDE_M][MAX_WIDE_M][MAX_WIDE_M];
} coupling;

bool couples(int l1, int l2, int l3);
void coupling_compute(int l1, int l2, int l3, coupling *out);
bool is_zero(double coefficient); /* but for rounding */

#endif
