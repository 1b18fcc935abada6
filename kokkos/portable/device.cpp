// The Kokkos back end, on whatever execution space is that Kokkos's default.
#include "common/device.h"
#include "portable/launch.h"

#include <cmath>
#include <cstdlib>
#include <cstring>
#include <stdexcept>

#include <dlfcn.h>

// Kokkos 4.0 to 4.3 keep a GPU's state in inline variables, of which a plugin gets empty copies.
#if defined(MLIP_SHARES_KOKKOS) && KOKKOS_VERSION >= 40000 && KOKKOS_VERSION < 40400
static_assert(!mlip_kokkos::is_gpu, "sharing a Kokkos for a GPU needs its version 4.4 or later");
#endif

namespace mlip_kokkos
{
namespace
{

int count_gpus()
{
    int count = 0;
#if defined(KOKKOS_ENABLE_CUDA)
    if (cudaGetDeviceCount(&count) != cudaSuccess)
        count = 0;
#elif defined(KOKKOS_ENABLE_HIP)
    if (hipGetDeviceCount(&count) != hipSuccess)
        count = 0;
#endif
    return count;
}

// A static Kokkos of our own is hidden. A shared one cannot be: the loader gives us the host
// program's instead, if that has one, and another version's classes have other layouts.
void check_whose_kokkos()
{
#ifdef MLIP_KOKKOS_LIBRARY
    Dl_info info{};
    char ours[4096], found[4096];
    if (dladdr(reinterpret_cast<void *>(&Kokkos::is_initialized), &info) &&
        realpath(info.dli_fname, found) && realpath(MLIP_KOKKOS_LIBRARY, ours) &&
        std::strcmp(ours, found) != 0)
        throw std::runtime_error(std::string("this program already uses the Kokkos in ") + found +
                                 ", but mlip was built with " + ours +
                                 "; build it against that Kokkos, or against a static one");
#endif
}

// Kokkos cannot start twice, so it runs until the process ends.
void start_kokkos(const mlip_device_request &request)
{
    check_whose_kokkos();
    if (Kokkos::is_initialized())
        return;
    const int gpus = count_gpus();
    if (gpus == 0 && is_gpu) // Kokkos itself would abort
        throw std::runtime_error(
            "the device kokkos was built for a GPU, but there is no usable one; "
            "choose the device cpu, or leave it unset");
#if KOKKOS_VERSION >= 30700
    Kokkos::InitializationSettings settings;
    settings.set_disable_warnings(true);
    if (is_gpu)
        settings.set_device_id(request.node_rank % gpus);
    if (request.threads > 0)
        settings.set_num_threads(request.threads);
#else
    Kokkos::InitArguments settings;
    settings.disable_warnings = true;
    settings.device_id = is_gpu ? request.node_rank % gpus : -1;
    settings.num_threads = request.threads > 0 ? request.threads : -1;
#endif
    Kokkos::initialize(settings);
    std::atexit([] {
        if (Kokkos::is_initialized())
            Kokkos::finalize();
    });
}

using Memory = Space::memory_space;
#if KOKKOS_VERSION >= 40100
using Pinned = Kokkos::SharedHostPinnedSpace;
#else
using Pinned = Kokkos::HostSpace;
#endif
template <typename Byte, typename Where>
using Bytes = Kokkos::View<Byte *, Where, Kokkos::MemoryTraits<Kokkos::Unmanaged>>;

// An execution space cannot be made before Kokkos has started.
struct Started {
    explicit Started(const mlip_device_request &request)
    {
        start_kokkos(request);
    }
};

class Device : Started
{
  public:
    static constexpr int lanes = lane_count;
    static constexpr bool is_cuda = false;

    explicit Device(const mlip_device_request &request)
        : Started(request), is_double(request.is_double)
    {
    }

    static std::string name()
    {
        return std::string("kokkos (") + Space::name() + ")";
    }

    static const char *remark()
    {
        return "";
    }

    static double library_flop()
    {
        return HUGE_VAL;
    }

    size_t tile_bytes() const
    {
        return is_gpu ? mlip_device::gpu_tile_bytes : (size_t{256} << 10) * space.concurrency();
    }

    static void *allocate(size_t bytes)
    {
        try {
            return Kokkos::kokkos_malloc<Memory>("mlip", bytes);
        } catch (const std::exception &) {
            return nullptr;
        }
    }

    void release(void *memory) const
    {
        if (!Kokkos::is_initialized()) // the host program has shut it down
            return;
        space.fence();
        Kokkos::kokkos_free<Memory>(memory);
    }

    static void *allocate_pinned(size_t bytes)
    {
        return Kokkos::kokkos_malloc<Pinned>("mlip", bytes);
    }

    void release_pinned(void *memory) const
    {
        if (!memory || !Kokkos::is_initialized())
            return;
        space.fence();
        Kokkos::kokkos_free<Pinned>(memory);
    }

    void upload(void *memory, const void *pinned, size_t bytes) const
    {
        start_copy<Memory, Pinned>(memory, pinned, bytes);
    }

    void download(void *pinned, const void *memory, size_t bytes) const
    {
        start_copy<Pinned, Memory>(pinned, memory, bytes);
    }

    void copy(void *to, const void *from, size_t bytes) const
    {
        start_copy<Memory, Memory>(to, from, bytes);
    }

    static void *stream_handle()
    {
        return nullptr;
    }

    // A caller that shares this Kokkos shares its default execution space too.
    static void use_stream(void *const * /*given*/)
    {
    }

    // Returns whether they were replayed.
    bool run(const mlip_device::Commands &commands) const
    {
        Launcher *const launchers[2][2] = {{float_plain, float_dual}, {double_plain, double_dual}};
        for (const mlip_device::Command &c : commands)
            if (c.kind == mlip_device::Command::kernel)
                launchers[is_double][c.dual](space, c.launch());
            else
                Kokkos::deep_copy(
                    space,
                    Bytes<int32_t, Memory>(static_cast<int32_t *>(c.args.memory), c.count / 4), 0);
        return false;
    }

    void wait() const
    {
        space.fence();
    }

  private:
    template <typename To, typename From>
    void start_copy(void *to, const void *from, size_t bytes) const
    {
        Kokkos::deep_copy(space, Bytes<char, To>(static_cast<char *>(to), bytes),
                          Bytes<const char, From>(static_cast<const char *>(from), bytes));
    }

    bool is_double;
    Space space;
};

} // namespace
} // namespace mlip_kokkos

bool mlip_kokkos_has_gpu()
{
    return mlip_kokkos::count_gpus() > 0;
}

mlip_status mlip_kokkos_create(const mlip_device_request *request, mlip_backend **backend,
                               mlip_error *err)
{
    return mlip_device::Table<mlip_kokkos::Device>::create(request, backend, err);
}
