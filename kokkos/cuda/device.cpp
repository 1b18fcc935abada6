// The CUDA back end: one GPU, one stream.
#include "common/device.h"
#include "cuda/blas.h"
#include "cuda/gpus.h"
#include "cuda/graphs.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <memory>

namespace mlip_cuda
{
namespace
{

bool wants_tf32()
{
    const char *value = std::getenv("MLIP_TF32");
    return value && std::string(value) == "1";
}

struct StreamDeleter {
    void operator()(cudaStream_t stream) const
    {
        cudaStreamDestroy(stream);
    }
};

class Device
{
  public:
    static constexpr int lanes = warp_size;
    static constexpr bool is_cuda = true;

    explicit Device(const mlip_device_request &request)
        : gpu(choose_gpu(request)), is_double(request.is_double),
          uses_tf32(wants_tf32() && !is_double)
    {
        const Using current(gpu);
        check(cudaSetDevice(gpu), "use the GPU");
        check(cudaGetDeviceProperties(&properties, gpu), "ask about the GPU");
        cudaStream_t created = nullptr;
        check(cudaStreamCreateWithFlags(&created, cudaStreamNonBlocking), "make a stream");
        own_stream.reset(created);
        stream = created;
        if (Blas::can_be_loaded())
            blas = std::make_unique<Blas>(uses_tf32);
    }

    std::string name() const
    {
        return "cuda:" + std::to_string(gpu) + " (" + properties.name +
               (uses_tf32 ? ", TF32)" : ")");
    }

    const char *remark() const
    {
        return blas ? "" : "; cuBLAS is not in LD_LIBRARY_PATH, so large products are slower";
    }

    // Below this, the launches that a library needs are estimated to cost more than it saves.
    double library_flop() const
    {
        const char *mflop = std::getenv("MLIP_CUBLAS_MFLOP");
        return !blas ? HUGE_VAL : mflop ? 1e6 * std::strtod(mflop, nullptr) : 1e9;
    }

    size_t tile_bytes() const
    {
        return std::min(mlip_device::gpu_tile_bytes, properties.totalGlobalMem / 32);
    }

    void *allocate(size_t bytes) const
    {
        const Using current(gpu);
        void *memory = nullptr;
        if (cudaMalloc(&memory, bytes) == cudaSuccess)
            return memory;
        cudaGetLastError(); // so that it is not blamed on a later call
        return nullptr;
    }

    void release(void *memory) const
    {
        const Using current(gpu);
        cudaStreamSynchronize(stream); // queued work may still use it
        cudaFree(memory);
    }

    void *allocate_pinned(size_t bytes) const
    {
        const Using current(gpu);
        void *memory = nullptr;
        check(cudaMallocHost(&memory, bytes), "pin memory");
        return memory;
    }

    void release_pinned(void *memory) const
    {
        const Using current(gpu);
        cudaStreamSynchronize(stream);
        cudaFreeHost(memory);
    }

    void upload(void *memory, const void *pinned, size_t bytes) const
    {
        start_copy(memory, pinned, bytes, cudaMemcpyHostToDevice);
    }

    void download(void *pinned, const void *memory, size_t bytes) const
    {
        start_copy(pinned, memory, bytes, cudaMemcpyDeviceToHost);
    }

    void copy(void *to, const void *from, size_t bytes) const
    {
        start_copy(to, from, bytes, cudaMemcpyDeviceToDevice);
    }

    void *stream_handle() const
    {
        return own_stream.get();
    }

    void use_stream(void *const *given)
    {
        stream = given ? static_cast<cudaStream_t>(*given) : own_stream.get();
    }

    // Returns whether they were replayed. A caller's stream might not allow a capture.
    bool run(const mlip_device::Commands &commands)
    {
        const Using current(gpu);
        cudaGraphExec_t graph =
            graphs.find(commands, own_stream.get(), [&] { issue(commands, own_stream.get()); });
        if (graph)
            check(cudaGraphLaunch(graph, stream), "launch a graph");
        else
            issue(commands, stream);
        return graph != nullptr;
    }

    void wait() const
    {
        const Using current(gpu);
        check(cudaStreamSynchronize(stream), "finish its work");
    }

  private:
    void start_copy(void *to, const void *from, size_t bytes, cudaMemcpyKind kind) const
    {
        const Using current(gpu);
        check(cudaMemcpyAsync(to, from, bytes, kind, stream), "copy");
    }

    void issue(const mlip_device::Commands &commands, cudaStream_t on) const
    {
        using mlip_device::Command;
        Launcher *const launchers[2][2] = {{float_plain, float_dual}, {double_plain, double_dual}};
        for (const Command &c : commands)
            if (c.kind == Command::kernel)
                launchers[is_double][c.dual](on, c.launch());
            else if (c.kind == Command::library_gemm)
                blas->gemm(on, c.args.gemm, is_double);
            else
                check(cudaMemsetAsync(c.args.memory, 0, static_cast<size_t>(c.count), on),
                      "clear memory");
    }

    int gpu;
    bool is_double, uses_tf32;
    cudaDeviceProp properties{};
    std::unique_ptr<CUstream_st, StreamDeleter> own_stream;
    cudaStream_t stream = nullptr; // that one, or the caller's
    std::unique_ptr<Blas> blas;    // null if there is no library
    Graphs graphs;
};

} // namespace
} // namespace mlip_cuda

mlip_status mlip_cuda_create(const mlip_device_request *request, mlip_backend **backend,
                             mlip_error *err)
{
    return mlip_device::Table<mlip_cuda::Device>::create(request, backend, err);
}
