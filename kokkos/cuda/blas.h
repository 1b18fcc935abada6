// GEMMs by cuBLAS. The library is loaded only once a GPU is in use, so the build does not need it,
// and the same binary starts on a node without it.
#ifndef MLIP_KOKKOS_CUDA_BLAS_H
#define MLIP_KOKKOS_CUDA_BLAS_H

#include "cuda/launch.h"

namespace mlip_cuda
{

class Blas
{
  public:
    static bool can_be_loaded();

    explicit Blas(bool allows_tf32);
    Blas(const Blas &) = delete;
    Blas &operator=(const Blas &) = delete;
    ~Blas();
    void gemm(cudaStream_t stream, const mlip_gemm &args, bool is_double); // not by element

  private:
    void *handle = nullptr;
};

} // namespace mlip_cuda

#endif
