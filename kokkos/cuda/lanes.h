// Lanes for CUDA: the 32 threads of a warp. Include this within an unnamed namespace.
#ifndef MLIP_KOKKOS_CUDA_LANES_H
#define MLIP_KOKKOS_CUDA_LANES_H

#define KERNEL_MEMBER __device__ __forceinline__
#define KERNEL_INLINE static KERNEL_MEMBER
#ifdef __CUDACC__
#define UNROLL _Pragma("unroll")
#else
#define UNROLL _Pragma("GCC unroll 64")
#endif

using real = MLIP_REAL;
enum { LANES = mlip_cuda::warp_size };

template <typename Number>
KERNEL_INLINE Number atomic_add(Number *at, Number x)
{
    return atomicAdd(at, x);
}

constexpr bool lanes_run_together = true;

KERNEL_INLINE int lane_number()
{
    return static_cast<int>(threadIdx.x % LANES);
}

template <typename Number>
KERNEL_INLINE Number swap_lanes(Number x, int bit)
{
    return __shfl_xor_sync(0xffffffffU, x, bit);
}

#include "common/lanes.h"

#endif
