/* Dense linear algebra, from LAPACK. */
#ifndef TRAINER_BASE_LAPACK_H
#define TRAINER_BASE_LAPACK_H

/* Replaces x by the solution y of A y = x. `matrix` holds A column by column, and is overwritten.
 * A has to be regular. */
void solve_linear(int n, double *matrix, double *x);

/* An mlip_orthonormaliser. */
void orthonormalise(int n, double *vectors);

#endif
