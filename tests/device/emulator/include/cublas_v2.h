// As much of cuBLAS as kokkos/cuda uses. Its arguments go unchanged to the host's BLAS.
#ifndef TESTS_EMULATOR_CUBLAS_V2_H
#define TESTS_EMULATOR_CUBLAS_V2_H

#include <cuda_runtime.h>

#define CUBLAS_VER_MAJOR 0 // no real library has this number, so the search goes on to ours

enum cublasStatus_t { CUBLAS_STATUS_SUCCESS = 0, CUBLAS_STATUS_INVALID_VALUE = 7 };
enum cublasOperation_t { CUBLAS_OP_N, CUBLAS_OP_T };
enum cublasMath_t { CUBLAS_DEFAULT_MATH = 0, CUBLAS_TF32_TENSOR_OP_MATH = 3 };

struct cublasContext;
using cublasHandle_t = cublasContext *;

template <typename Real>
using cublas_gemm = cublasStatus_t(cublasHandle_t handle, cublasOperation_t op_a,
                                   cublasOperation_t op_b, int m, int n, int k, const Real *alpha,
                                   const Real *a, int lda, const Real *b, int ldb, const Real *beta,
                                   Real *c, int ldc);

extern "C" {
cublasStatus_t cublasCreate_v2(cublasHandle_t *handle);
cublasStatus_t cublasDestroy_v2(cublasHandle_t handle);
cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream);
cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode);
cublas_gemm<float> cublasSgemm_v2;
cublas_gemm<double> cublasDgemm_v2;
}

#endif
