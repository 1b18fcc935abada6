// Choosing a GPU, without disturbing the host program's choice.
#ifndef MLIP_KOKKOS_CUDA_GPUS_H
#define MLIP_KOKKOS_CUDA_GPUS_H

#include "cuda/launch.h"

namespace mlip_cuda
{

// Makes a GPU current for one call. The host program may be using another on the same thread.
class Using
{
  public:
    explicit Using(int gpu);
    Using(const Using &) = delete;
    Using &operator=(const Using &) = delete;
    ~Using();

  private:
    int wanted, before = 0;
};

// Throws, with the cause, if there is none that can run the kernels.
int choose_gpu(const mlip_device_request &request);

} // namespace mlip_cuda

#endif
