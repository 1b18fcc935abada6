/* Dense linear algebra, from LAPACK. */
#ifndef TRAINER_BASE_LAPACK_H
#define TRAINER_BASE_LAPACK_H

/* Replaces x by the solution y of A y = x. `matrix` holds A column by column, and is overwritten.
 * A has to be regular. */
void solve_linear(int n, double *matrix, double *x);

/* Replaces the lower triangle of a positive definite A, row by row, by that of the inverse of L,
 * where A = L L^T. */
void invert_cholesky(int n, double *matrix);

/* An mlip_orthonormaliser. */
void orthonormalise(int n, double *vectors);

#endif
