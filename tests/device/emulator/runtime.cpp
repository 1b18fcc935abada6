#include "emulator.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

using Work = std::vector<std::function<void()>>;

struct CUgraph_st {
    Work work;
};

struct CUgraphExec_st {
    Work work;
};

struct CUstream_st {
    int device;
    Work queue;
    cudaGraph_t capture;
};

namespace emulator
{
namespace
{

constexpr unsigned max_block_threads = 1024, max_blocks = 0x7fffffff;

std::mutex one_at_a_time;
thread_local int current_device;
thread_local bool is_capturing;
bool is_gpu_0_open;
std::map<const char *, size_t> pinned; // with their sizes

bool is_too_old(const char *what)
{
    const char *which = std::getenv("MLIP_EMULATED_TOO_OLD");
    return which && std::strcmp(which, what) == 0;
}

void forbid_in_capture()
{
    if (is_capturing)
        fault("a wait, a copy or an allocation while a graph is being recorded");
}

void require_pinned(const void *memory, size_t bytes)
{
    const char *first = static_cast<const char *>(memory);
    auto block = pinned.upper_bound(first);
    if (block == pinned.begin() || (--block, first + bytes > block->first + block->second))
        fault("a copy from or to host memory that is not pinned");
}

int device_count()
{
    const char *count = std::getenv("MLIP_EMULATED_GPUS");
    return count ? static_cast<int>(std::strtol(count, nullptr, 10)) : 1;
}

} // namespace

void fault(const char *cause)
{
    std::fprintf(stderr, "emulated GPU: %s\n", cause);
    std::_Exit(70);
}

Counts &counts()
{
    static Counts so_far;
    return so_far;
}

void enqueue(cudaStream_t stream, std::function<void()> work)
{
    if (!stream)
        fault("work went to the default stream");
    if (stream->device != current_device)
        fault("work went to a stream of a GPU that is not the current one");
    (stream->capture ? stream->capture->work : stream->queue).push_back(std::move(work));
}

} // namespace emulator

using namespace emulator;

const char *cudaGetErrorString(cudaError_t error)
{
    const char *const texts[] = {"no error",
                                 "invalid argument",
                                 "out of memory",
                                 "invalid configuration argument",
                                 "no CUDA-capable device is detected",
                                 "invalid device ordinal",
                                 "unspecified launch failure",
                                 "CUDA driver version is insufficient",
                                 "invalid device function",
                                 "no kernel image is available"};
    return texts[error];
}

cudaError_t cudaGetLastError()
{
    return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *version)
{
    *version = is_too_old("driver") ? 12040 : device_count() > 0 ? CUDART_VERSION : 0;
    return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes * /*attributes*/, void (* /*kernel*/)())
{
    return is_too_old("card") ? cudaErrorNoKernelImageForDevice : cudaSuccess;
}

// These two are the driver's.
extern "C" int cuDeviceGet(int *device, int ordinal)
{
    *device = ordinal;
    return 0;
}

extern "C" int cuDevicePrimaryCtxGetState(int device, unsigned * /*flags*/, int *is_active)
{
    *is_active = device != 0 || is_gpu_0_open;
    return 0;
}

cudaError_t cudaGetDeviceCount(int *count)
{
    if (is_too_old("driver"))
        return cudaErrorInsufficientDriver;
    *count = device_count();
    return *count > 0 ? cudaSuccess : cudaErrorNoDevice;
}

cudaError_t cudaGetDevice(int *device)
{
    *device = current_device;
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int device)
{
    if (device < 0 || device >= device_count())
        return cudaErrorInvalidDevice;
    current_device = device;
    is_gpu_0_open |= device == 0;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int /*device*/)
{
    *properties = {"emulated", memory_size(), 7, 5};
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned /*flags*/)
{
    *stream = new CUstream_st{current_device, {}, nullptr};
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    cudaStreamSynchronize(stream);
    delete stream;
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    const std::lock_guard<std::mutex> lock(one_at_a_time);
    forbid_in_capture();
    if (stream->queue.empty())
        return cudaSuccess;
    counts().waits++;
    set_memory_open(true);
    for (const auto &work : stream->queue)
        work();
    set_memory_open(false);
    stream->queue.clear();
    return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/)
{
    forbid_in_capture();
    is_capturing = true;
    stream->capture = new CUgraph_st;
    return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph)
{
    is_capturing = false;
    *graph = std::exchange(stream->capture, nullptr);
    return *graph ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *ready, cudaGraph_t graph,
                                          unsigned long long /*flags*/)
{
    *ready = new CUgraphExec_st{graph->work};
    return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t ready, cudaStream_t stream)
{
    enqueue(stream, [all = ready->work] {
        counts().graphs++;
        counts().launches_in_graphs += all.size();
        for (const auto &work : all)
            work();
    });
    return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph)
{
    delete graph;
    return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t ready)
{
    delete ready;
    return cudaSuccess;
}

cudaError_t cudaMallocHost(void **memory, size_t bytes)
{
    const std::lock_guard<std::mutex> lock(one_at_a_time);
    forbid_in_capture();
    counts().allocations++;
    *memory = std::malloc(bytes);
    pinned[static_cast<char *>(*memory)] = bytes;
    return cudaSuccess;
}

cudaError_t cudaFreeHost(void *memory)
{
    const std::lock_guard<std::mutex> lock(one_at_a_time);
    pinned.erase(static_cast<char *>(memory));
    std::free(memory);
    return cudaSuccess;
}

cudaError_t cudaMalloc(void **memory, size_t bytes)
{
    const std::lock_guard<std::mutex> lock(one_at_a_time);
    forbid_in_capture();
    counts().allocations++;
    *memory = allocate(bytes);
    return *memory ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t cudaFree(void *memory)
{
    const std::lock_guard<std::mutex> lock(one_at_a_time);
    release(memory);
    return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void *memory, int value, size_t bytes, cudaStream_t stream)
{
    enqueue(stream, [=] {
        counts().launches++;
        require_on_device(memory, bytes);
        std::memset(memory, value, bytes);
    });
    return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    forbid_in_capture();
    enqueue(stream, [=] {
        (kind == cudaMemcpyHostToDevice ? require_pinned : require_on_device)(from, bytes);
        (kind == cudaMemcpyDeviceToHost ? require_pinned : require_on_device)(to, bytes);
        counts().bytes_up += kind == cudaMemcpyHostToDevice ? bytes : 0;
        counts().bytes_down += kind == cudaMemcpyDeviceToHost ? bytes : 0;
        counts().launches += kind == cudaMemcpyDeviceToDevice;
        std::memcpy(to, from, bytes);
    });
    return cudaSuccess;
}

cudaError_t emulator_launch(const cudaLaunchConfig_t &config, void (*thread)(const void *),
                            const void *parameters, size_t bytes)
{
    const dim3 grid = config.gridDim, block = config.blockDim;
    if (grid.x < 1 || grid.x > max_blocks || block.x < 1 || block.x > max_block_threads ||
        bytes > max_parameter_bytes)
        return cudaErrorInvalidConfiguration;
    if (grid.y * grid.z * block.y * block.z != 1 || block.x % 32 != 0)
        fault("only one-dimensional launches of whole warps are emulated");
    const char *first = static_cast<const char *>(parameters);
    enqueue(config.stream, [config, thread, copy = std::vector<char>(first, first + bytes)] {
        counts().launches++;
        run_grid(config, thread, copy.data(), copy.size());
    });
    return cudaSuccess;
}
