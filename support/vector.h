/* Vectors of three doubles. */
#ifndef MLIP_SUPPORT_VECTOR_H
#define MLIP_SUPPORT_VECTOR_H

#include <math.h>

static inline double mlip_dot(const double a[3], const double b[3])
{
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

static inline double mlip_length(const double a[3])
{
    return sqrt(mlip_dot(a, a));
}

static inline void mlip_cross(const double a[3], const double b[3], double out[3])
{
    out[0] = a[1] * b[2] - a[2] * b[1];
    out[1] = a[2] * b[0] - a[0] * b[2];
    out[2] = a[0] * b[1] - a[1] * b[0];
}

/* The signed volume that three vectors span. */
static inline double mlip_triple(const double a[3], const double b[3], const double c[3])
{
    double normal[3];
    mlip_cross(b, c, normal);
    return mlip_dot(a, normal);
}

#endif
