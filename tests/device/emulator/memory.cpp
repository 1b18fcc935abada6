// Kernels are compiled with -fsanitize=thread, which puts a call before each of their loads and
// stores. They are not linked with that sanitizer: the calls arrive here.
#include "emulator.h"

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <map>

#include <dlfcn.h>
#include <sys/mman.h>

namespace emulator
{
namespace
{

constexpr size_t word = 4, gap = 256;

// Who last wrote and read a word. Each launch takes fresh tags, so older ones mean "nobody".
struct Shadow {
    uint32_t writer, reader;
};
constexpr uint32_t unallocated = 0, untouched = 1;

char *heap;
Shadow *shadow;
size_t heap_bytes, heap_used;
std::map<size_t, size_t> blocks; // offset -> bytes

struct {
    uint32_t many = 2; // the launch's first tag: several readers, or atomic writers
    uint32_t next = 2, thread = 0;
} watch;

// Outside a launch, and on other threads of the host, this covers every address.
struct Range {
    uintptr_t first = 0, bytes = UINTPTR_MAX;
};
thread_local __attribute__((tls_model("initial-exec"))) Range unwatched;

struct sigaction earlier_handler;

void on_segfault(int /*signal*/, siginfo_t *info, void * /*context*/)
{
    if (is_device_address(info->si_addr))
        fault("host code touched device memory");
    sigaction(SIGSEGV, &earlier_handler, nullptr); // the access runs again, and meets that one
}

void *map_memory(size_t bytes, int protection)
{
    void *memory =
        mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        fault("no room for the emulated memory");
    return memory;
}

void start()
{
    heap_bytes = memory_size();
    heap = static_cast<char *>(map_memory(heap_bytes, PROT_NONE));
    shadow = static_cast<Shadow *>(
        map_memory(heap_bytes / word * sizeof(Shadow), PROT_READ | PROT_WRITE));
    struct sigaction handler = {};
    handler.sa_sigaction = on_segfault;
    handler.sa_flags = SA_SIGINFO;
    sigaction(SIGSEGV, &handler, &earlier_handler);
}

// Constants and threadIdx lie in the program's own image.
__attribute__((noinline)) void require_static(const void *at)
{
    static uintptr_t known_pages[64];
    const uintptr_t page = reinterpret_cast<uintptr_t>(at) / 4096;
    if (known_pages[page % 64] == page && page != 0)
        return;
    Dl_info info;
    if (!dladdr(at, &info))
        fault("a kernel touched host memory");
    known_pages[page % 64] = page;
}

enum class Access { read, write, atomic };

template <Access kind>
inline void note_word(Shadow &s)
{
    // Most reads repeat one that has been checked, and any write since would have been a fault.
    if (kind == Access::read && __builtin_expect(s.reader == watch.many, 1))
        return;
    const auto is_other = [](uint32_t tag) { return tag >= watch.many && tag != watch.thread; };
    if (s.writer == unallocated)
        fault("a kernel went outside its allocation");
    const bool both_atomic = kind == Access::atomic && s.writer == watch.many;
    if ((is_other(s.writer) && !both_atomic) || (kind != Access::read && is_other(s.reader)))
        fault("a race: two threads use one address, one writes, and not both are atomic");
    if (kind == Access::read)
        s.reader = is_other(s.reader) ? watch.many : watch.thread;
    else
        s.writer = kind == Access::atomic ? watch.many : watch.thread;
}

template <Access kind>
inline void note(const void *at, size_t bytes)
{
    const uintptr_t address = reinterpret_cast<uintptr_t>(at);
    if (address - unwatched.first < unwatched.bytes)
        return;
    const uintptr_t offset = address - reinterpret_cast<uintptr_t>(heap);
    if (offset >= heap_bytes)
        return require_static(at);
    const size_t words = (offset % word + bytes + word - 1) / word;
    for (size_t w = 0; w < words; w++)
        note_word<kind>(shadow[offset / word + w]);
}

void mark(size_t offset, size_t bytes, uint32_t tag)
{
    std::fill_n(shadow + offset / word, (bytes + word - 1) / word, Shadow{tag, 0});
}

} // namespace

size_t memory_size()
{
    const char *mebibytes = std::getenv("MLIP_EMULATED_MIB");
    return (mebibytes ? std::strtoul(mebibytes, nullptr, 10) : 1024) << 20;
}

bool is_device_address(const void *memory)
{
    return reinterpret_cast<uintptr_t>(memory) - reinterpret_cast<uintptr_t>(heap) < heap_bytes;
}

void *allocate(size_t bytes)
{
    if (!heap)
        start();
    size_t offset = gap;
    for (const auto &[first, size] : blocks) {
        if (offset + bytes + gap <= first)
            break;
        offset = (first + size + 2 * gap - 1) / gap * gap;
    }
    if (bytes > heap_bytes || offset + bytes + gap > heap_bytes)
        return nullptr;
    blocks[offset] = bytes;
    heap_used = std::max(heap_used, offset + bytes + gap);
    mark(offset, bytes, untouched);

    const size_t page = offset / 4096 * 4096;
    mprotect(heap + page, offset + bytes - page, PROT_READ | PROT_WRITE);
    std::memset(heap + offset, 0xff, bytes); // NaN as a float or a double, and -1 as an index
    mprotect(heap + page, offset + bytes - page, PROT_NONE);
    return heap + offset;
}

void release(void *memory)
{
    const auto block = blocks.find(static_cast<char *>(memory) - heap);
    if (block == blocks.end())
        fault("cudaFree of something that is not allocated");
    mark(block->first, block->second, unallocated);
    blocks.erase(block);
}

void set_memory_open(bool is_open)
{
    mprotect(heap, heap_used, is_open ? PROT_READ | PROT_WRITE : PROT_NONE);
}

void require_on_device(const void *memory, size_t bytes)
{
    const size_t offset = reinterpret_cast<uintptr_t>(memory) - reinterpret_cast<uintptr_t>(heap);
    auto block = blocks.upper_bound(offset);
    if (block == blocks.begin() || (--block, offset + bytes > block->first + block->second))
        fault("a copy or a matrix lies outside device memory");
}

void watch_launch(size_t n_threads, uintptr_t own_memory, size_t own_bytes)
{
    if (n_threads >= UINT32_MAX - watch.next)
        fault("too many threads have run to tell them apart");
    watch.many = watch.next;
    watch.next += n_threads + 1;
    unwatched = {own_memory, own_bytes};
}

void end_watch()
{
    unwatched = {};
}

void set_watched_thread(size_t thread)
{
    watch.thread = watch.many + 1 + thread;
}

void note_atomic(const void *at, size_t bytes)
{
    if (!is_device_address(at) || reinterpret_cast<uintptr_t>(at) % bytes != 0)
        fault("an atomic add outside device memory, or misaligned");
    note<Access::atomic>(at, bytes);
}

} // namespace emulator

// NOLINTBEGIN(bugprone-reserved-identifier): the compiler chooses these names
#define HOOK(name, kind, bytes)                                                                    \
    void __tsan_##name(void *at)                                                                   \
    {                                                                                              \
        emulator::note<emulator::Access::kind>(at, bytes);                                         \
    }
#define ALIGNED_HOOK(name, kind, bytes)                                                            \
    void __tsan_##name(void *at)                                                                   \
    {                                                                                              \
        if (reinterpret_cast<uintptr_t>(at) % (bytes) != 0 && emulator::is_device_address(at))     \
            emulator::fault("a misaligned load or store");                                         \
        emulator::note<emulator::Access::kind>(at, bytes);                                         \
    }
#define HOOKS(bytes)                                                                               \
    ALIGNED_HOOK(read##bytes, read, bytes)                                                         \
    HOOK(unaligned_read##bytes, read, bytes)                                                       \
    ALIGNED_HOOK(write##bytes, write, bytes) HOOK(unaligned_write##bytes, write, bytes)

extern "C" {
HOOKS(1)
HOOKS(2)
HOOKS(4)
HOOKS(8)
HOOKS(16)

void __tsan_read_range(void *at, size_t bytes)
{
    emulator::note<emulator::Access::read>(at, bytes);
}

void __tsan_write_range(void *at, size_t bytes)
{
    emulator::note<emulator::Access::write>(at, bytes);
}

void __tsan_init()
{
}
void __tsan_func_entry(void * /*caller*/)
{
}
void __tsan_func_exit()
{
}
void __tsan_vptr_update(void * /*at*/, void * /*value*/)
{
}
}
// NOLINTEND(bugprone-reserved-identifier)
