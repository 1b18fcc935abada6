// Compiled for the same cards as the kernels, and far smaller to load.
#include "cuda/launch.h"

namespace
{

__global__ void nothing()
{
}

} // namespace

cudaError_t mlip_cuda::find_code()
{
    cudaFuncAttributes attributes;
    return cudaFuncGetAttributes(&attributes, nothing);
}
