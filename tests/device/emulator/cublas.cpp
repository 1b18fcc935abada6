// As much of cuBLAS as kokkos/cuda uses, with the numbers of its header.
#include "emulator.h"

#include <array>

enum cublasStatus_t { CUBLAS_STATUS_SUCCESS = 0, CUBLAS_STATUS_INVALID_VALUE = 7 };
enum cublasOperation_t { CUBLAS_OP_N, CUBLAS_OP_T };
enum cublasMath_t { CUBLAS_DEFAULT_MATH = 0, CUBLAS_TF32_TENSOR_OP_MATH = 3 };

// The Fortran interface, which is column-major like cuBLAS.
template <typename Real>
using host_gemm = void(const char *op_a, const char *op_b, const int *m, const int *n, const int *k,
                       const Real *alpha, const Real *a, const int *lda, const Real *b,
                       const int *ldb, const Real *beta, Real *c, const int *ldc);
extern "C" host_gemm<float> sgemm_;
extern "C" host_gemm<double> dgemm_;

struct cublasContext {
    cudaStream_t stream = nullptr;
};
using cublasHandle_t = cublasContext *;

namespace
{

template <typename Real>
struct Matrix {
    const Real *data;
    int rows, columns, leading; // as stored

    Matrix(const Real *at, cublasOperation_t op, int m, int n, int ld)
        : data(at), rows(op == CUBLAS_OP_N ? m : n), columns(op == CUBLAS_OP_N ? n : m), leading(ld)
    {
    }
};

template <typename Real>
cublasStatus_t gemm(host_gemm<Real> *host, cublasHandle_t handle, cublasOperation_t op_a,
                    cublasOperation_t op_b, int m, int n, int k, Real alpha, const Real *a, int lda,
                    const Real *b, int ldb, Real beta, Real *c, int ldc)
{
    const std::array<Matrix<Real>, 3> matrices{
        {{a, op_a, m, k, lda}, {b, op_b, k, n, ldb}, {c, CUBLAS_OP_N, m, n, ldc}}};
    for (const auto &x : matrices)
        if (x.rows < 1 || x.columns < 1 || x.leading < x.rows)
            return CUBLAS_STATUS_INVALID_VALUE;
    emulator::enqueue(handle->stream, [=] {
        emulator::counts().launches++;
        emulator::counts().library_products++;
        for (const auto &x : matrices)
            emulator::require_on_device(x.data, sizeof(Real) *
                                                    ((x.columns - size_t{1}) * x.leading + x.rows));
        host(op_a == CUBLAS_OP_N ? "N" : "T", op_b == CUBLAS_OP_N ? "N" : "T", &m, &n, &k, &alpha,
             a, &lda, b, &ldb, &beta, c, &ldc);
    });
    return CUBLAS_STATUS_SUCCESS;
}

} // namespace

extern "C" {

cublasStatus_t cublasCreate_v2(cublasHandle_t *handle)
{
    *handle = new cublasContext;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle)
{
    delete handle;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream)
{
    handle->stream = stream;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t /*handle*/, cublasMath_t mode)
{
    emulator::counts().tf32_requests += mode == CUBLAS_TF32_TENSOR_OP_MATH;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSgemm_v2(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                              int m, int n, int k, const float *alpha, const float *a, int lda,
                              const float *b, int ldb, const float *beta, float *c, int ldc)
{
    return gemm(sgemm_, handle, op_a, op_b, m, n, k, *alpha, a, lda, b, ldb, *beta, c, ldc);
}

cublasStatus_t cublasDgemm_v2(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                              int m, int n, int k, const double *alpha, const double *a, int lda,
                              const double *b, int ldb, const double *beta, double *c, int ldc)
{
    return gemm(dgemm_, handle, op_a, op_b, m, n, k, *alpha, a, lda, b, ldb, *beta, c, ldc);
}
}
