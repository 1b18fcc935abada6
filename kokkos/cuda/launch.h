// launch.cu is compiled once for each precision and number type, under the name MLIP_ENTRY.
#ifndef MLIP_KOKKOS_CUDA_LAUNCH_H
#define MLIP_KOKKOS_CUDA_LAUNCH_H

#include "kernels/backend.h"

#include <cuda_runtime.h>

#include <stdexcept>
#include <string>

namespace mlip_cuda
{

constexpr int warp_size = 32;

using Launcher = void(cudaStream_t stream, const mlip_launch &launch);
Launcher float_plain, float_dual, double_plain, double_dual;

cudaError_t find_code(); // for the current GPU

inline void check(cudaError_t status, const char *action)
{
    if (status != cudaSuccess)
        throw std::runtime_error(std::string("cannot ") + action + ": " +
                                 cudaGetErrorString(status));
}

} // namespace mlip_cuda

#endif
