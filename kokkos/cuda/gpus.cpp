#include "cuda/gpus.h"

#include "support/error.h"

#include <dlfcn.h>

namespace mlip_cuda
{
namespace
{

// The runtime cannot be asked this without opening a context, so the driver is.
bool is_gpu_0_in_use()
{
    static void *const driver = dlopen(MLIP_CUDA_DRIVER, RTLD_LAZY | RTLD_LOCAL);
    if (!driver)
        return false;
    static auto *const device_of =
        reinterpret_cast<int (*)(int *, int)>(dlsym(driver, "cuDeviceGet"));
    static auto *const state_of = reinterpret_cast<int (*)(int, unsigned *, int *)>(
        dlsym(driver, "cuDevicePrimaryCtxGetState"));
    int device = 0, is_active = 0;
    unsigned flags = 0;
    return device_of && state_of && device_of(&device, 0) == 0 &&
           state_of(device, &flags, &is_active) == 0 && is_active;
}

std::string version_of(int number)
{
    return std::to_string(number / 1000) + "." + std::to_string(number % 1000 / 10);
}

// Empty if there is no driver, or if it has no card.
std::string why_none(cudaError_t status)
{
    int driver = 0;
    cudaDriverGetVersion(&driver);
    if (driver == 0 || status == cudaSuccess || status == cudaErrorNoDevice)
        return "";
    if (status == cudaErrorInsufficientDriver)
        return "the driver serves CUDA " + version_of(driver) + ", and mlip was built with CUDA " +
               version_of(CUDART_VERSION) + "; update the driver, or build with an older toolkit";
    return std::string("CUDA says: ") + cudaGetErrorString(status);
}

// Any other failure is left for the device's first real call to report.
std::string why_unsuited(int gpu)
{
    const Using current(gpu);
    const cudaError_t status = find_code();
    cudaGetLastError();
    cudaDeviceProp card{};
    if ((status != cudaErrorNoKernelImageForDevice && status != cudaErrorInvalidDeviceFunction) ||
        cudaGetDeviceProperties(&card, gpu) != cudaSuccess)
        return "";
    return std::string("this build has no code for the ") + card.name +
           "; build with -DCMAKE_CUDA_ARCHITECTURES=" +
           std::to_string(10 * card.major + card.minor);
}

struct Choice {
    int gpu; // -1 for none
    std::string obstacle;
};

// Under `srun --gpus-per-task=1` each rank sees one GPU, and the remainder gives it that one.
Choice look_for_gpu(const mlip_device_request &request)
{
    int count = 0;
    const cudaError_t status = cudaGetDeviceCount(&count);
    if (status != cudaSuccess || count == 0)
        return {-1, why_none(status)};
    if (request.gpu >= count)
        return {-1, "the GPUs are numbered from 0 to " + std::to_string(count - 1)};
    const int gpu = request.gpu >= 0 ? request.gpu : request.node_rank % count;
    const std::string obstacle = why_unsuited(gpu);
    return {obstacle.empty() ? gpu : -1, obstacle};
}

} // namespace

Using::Using(int gpu) : wanted(gpu)
{
    if (cudaGetDevice(&before) == cudaSuccess && before != wanted)
        cudaSetDevice(wanted);
}

// Number 0 is current until somebody chooses. Going back to it would then open a context on it.
Using::~Using()
{
    if (before != wanted && (before != 0 || is_gpu_0_in_use()))
        cudaSetDevice(before);
}

int choose_gpu(const mlip_device_request &request)
{
    const Choice choice = look_for_gpu(request);
    if (choice.gpu < 0)
        throw std::runtime_error("the device cuda was asked for, but there is no usable GPU" +
                                 (choice.obstacle.empty() ? "" : " (" + choice.obstacle + ")") +
                                 "; choose the device cpu, or leave it unset");
    return choice.gpu;
}

} // namespace mlip_cuda

bool mlip_cuda_has_gpu(const mlip_device_request *request, mlip_error *obstacle)
{
    const mlip_cuda::Choice choice = mlip_cuda::look_for_gpu(*request);
    (void)mlip_fail(obstacle, MLIP_ERROR_DEVICE, "%s", choice.obstacle.c_str());
    return choice.gpu >= 0;
}
