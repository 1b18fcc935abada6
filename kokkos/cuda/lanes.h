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

// Every lane of the warp has to call this.
KERNEL_INLINE void lane_sum_into(real *target, real x)
{
    UNROLL
    for (unsigned distance = LANES / 2; distance > 0; distance /= 2)
        x += __shfl_down_sync(0xffffffffU, x, distance);
    if (threadIdx.x % LANES == 0)
        atomicAdd(target, x);
}

#include "common/lanes.h"

#endif
