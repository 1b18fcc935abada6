#include "base/lapack.h"

#include "base/base.h"

void dgesv_(const int *n, const int *n_sides, double *a, const int *lda, int *pivot, double *b,
            const int *ldb, int *info);
void dgeqrf_(const int *m, const int *n, double *a, const int *lda, double *tau, double *work,
             const int *work_size, int *info);
void dorgqr_(const int *m, const int *n, const int *k, double *a, const int *lda, const double *tau,
             double *work, const int *work_size, int *info);
void dpotrf_(const char *triangle, const int *n, double *a, const int *lda, int *info, size_t);
void dtrtri_(const char *triangle, const char *diagonal, const int *n, double *a, const int *lda,
             int *info, size_t, size_t);

/* These are NULL unless the LAPACK that the program finds is OpenBLAS. */
__attribute__((weak)) int openblas_get_parallel(void);
__attribute__((weak)) void openblas_set_num_threads(int count);
__attribute__((weak)) int blas_thread_shutdown_(void);

/* OpenBLAS starts a thread for each core as it is loaded, and they spin on the cores of our own
 * threads and ranks. A build with OpenMP shares our threads, whose number must not change. */
__attribute__((constructor)) static void stop_openblas_threads(void)
{
    enum { USES_PTHREADS = 1 };
    if (!openblas_get_parallel || openblas_get_parallel() != USES_PTHREADS)
        return;
    openblas_set_num_threads(1);
    if (blas_thread_shutdown_)
        blas_thread_shutdown_();
}

void solve_linear(int n, double *matrix, double *x)
{
    int *pivot = allocate((size_t)n, sizeof *pivot), info;
    dgesv_(&n, &(int){1}, matrix, &n, pivot, x, &n, &info);
    free(pivot);
    if (info != 0)
        die("LAPACK's dgesv could not solve %d equations: its code is %d", n, info);
}

/* LAPACK reads columns, so to it this is the upper triangle. Fortran passes each text's length. */
void invert_cholesky(int n, double *matrix)
{
    int info;
    dpotrf_("U", &n, matrix, &n, &info, 1);
    if (info == 0)
        dtrtri_("U", "N", &n, matrix, &n, &info, 1, 1);
    if (info != 0)
        die("LAPACK could not factorise a covariance of %d features: its code is %d", n, info);
}

void orthonormalise(int n, double *vectors)
{
    double *tau = allocate(2 * (size_t)n, sizeof *tau), *work = tau + n;
    int info;
    dgeqrf_(&n, &n, vectors, &n, tau, work, &n, &info);
    if (info == 0)
        dorgqr_(&n, &n, &n, vectors, &n, tau, work, &n, &info);
    free(tau);
    if (info != 0)
        die("LAPACK could not orthonormalise %d vectors: its code is %d", n, info);
}
