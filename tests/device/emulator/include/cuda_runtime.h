// As much of CUDA as kokkos/cuda uses, on the host, and far stricter than a GPU. The launcher's own
// sources are compiled against this, unchanged. emulator.h says what it catches.
#ifndef TESTS_EMULATOR_CUDA_RUNTIME_H
#define TESTS_EMULATOR_CUDA_RUNTIME_H

#include <cstddef>
#include <cstdint>
#include <tuple>

#define CUDART_VERSION 99000 // no real cuBLAS has this number, so the search goes on to ours

// NOLINTBEGIN(bugprone-reserved-identifier): CUDA's own names
#define __global__
#define __device__
#define __grid_constant__
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(...)

double __shfl_xor_sync(unsigned mask, double value, int bits);
template <typename Number> // a double holds any float or int exactly
Number __shfl_xor_sync(unsigned mask, Number value, int bits)
{
    return static_cast<Number>(__shfl_xor_sync(mask, static_cast<double>(value), bits));
}
// NOLINTEND(bugprone-reserved-identifier)

float atomicAdd(float *at, float value);
double atomicAdd(double *at, double value);
int atomicAdd(int *at, int value);

struct dim3 {
    unsigned x, y, z;
    constexpr dim3(unsigned nx = 1, unsigned ny = 1, unsigned nz = 1) : x(nx), y(ny), z(nz)
    {
    }
};
extern dim3 threadIdx, blockIdx;

enum cudaError_t {
    cudaSuccess,
    cudaErrorInvalidValue,
    cudaErrorMemoryAllocation,
    cudaErrorInvalidConfiguration,
    cudaErrorNoDevice,
    cudaErrorInvalidDevice,
    cudaErrorLaunchFailure,
    cudaErrorInsufficientDriver,
    cudaErrorInvalidDeviceFunction,
    cudaErrorNoKernelImageForDevice
};
enum cudaMemcpyKind {
    cudaMemcpyHostToDevice = 1,
    cudaMemcpyDeviceToHost,
    cudaMemcpyDeviceToDevice
};
enum cudaStreamCaptureMode { cudaStreamCaptureModeThreadLocal = 1 };
enum { cudaStreamNonBlocking = 1 };

struct CUstream_st;
using cudaStream_t = CUstream_st *;
struct CUgraph_st;
using cudaGraph_t = CUgraph_st *;
struct CUgraphExec_st;
using cudaGraphExec_t = CUgraphExec_st *;
struct cudaFuncAttributes {
};

struct cudaDeviceProp {
    char name[256];
    size_t totalGlobalMem;
    int major, minor;
};

struct cudaLaunchConfig_t {
    dim3 gridDim, blockDim;
    cudaStream_t stream;
};

const char *cudaGetErrorString(cudaError_t error);
cudaError_t cudaGetLastError();
cudaError_t cudaDriverGetVersion(int *version);
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes, void (*kernel)());
cudaError_t cudaGetDeviceCount(int *count);
cudaError_t cudaGetDevice(int *device);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int device);
cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode);
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph);
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *ready, cudaGraph_t graph,
                                          unsigned long long flags);
cudaError_t cudaGraphLaunch(cudaGraphExec_t ready, cudaStream_t stream);
cudaError_t cudaGraphDestroy(cudaGraph_t graph);
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t ready);
cudaError_t cudaMallocHost(void **memory, size_t bytes);
cudaError_t cudaFreeHost(void *memory);
cudaError_t cudaMalloc(void **memory, size_t bytes);
cudaError_t cudaFree(void *memory);
cudaError_t cudaMemsetAsync(void *memory, int value, size_t bytes, cudaStream_t stream);
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream);

// Copies the parameters, and queues a call of `thread` on that copy for each thread of the grid.
cudaError_t emulator_launch(const cudaLaunchConfig_t &config, void (*thread)(const void *),
                            const void *parameters, size_t bytes);

template <typename... Parameters, typename... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t *config, void (*kernel)(Parameters...),
                               const Arguments &...arguments)
{
    struct Call {
        void (*kernel)(Parameters...);
        std::tuple<Parameters...> parameters;
    } const call{kernel, {arguments...}};
    const auto thread = [](const void *copy) {
        const auto *own = static_cast<const Call *>(copy);
        std::apply(own->kernel, own->parameters);
    };
    return emulator_launch(*config, thread, &call, sizeof call);
}

#endif
