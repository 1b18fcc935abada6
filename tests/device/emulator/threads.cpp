// Each lane of a warp has a stack of its own. It runs until it ends or comes to a shuffle, and then
// the next lane has its turn.
#include "emulator.h"

#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstring>
#include <numeric>
#include <random>
#include <vector>

#include <ucontext.h>

dim3 threadIdx, blockIdx;

namespace emulator
{
namespace
{

constexpr unsigned warp_size = 32;
// More than any kernel needs, and such that the stacks' tops fall into different sets of the cache.
constexpr size_t stack_bytes = (size_t{96} << 10) + 1088;

struct Lane {
    jmp_buf place;
    bool has_ended;
    int bits;                    // of the shuffle that it waits in
    std::array<double, 2> offer; // by turns, since a lane may offer again before another has read
    size_t n_shuffles, n_atomics;
};

// One range holds the lanes' stacks and the parameters, which are not watched.
struct {
    alignas(64) char stack[warp_size][stack_bytes];
    char parameters[max_parameter_bytes];
} own_memory;

struct {
    std::array<Lane, warp_size> lanes;
    unsigned running;
    void (*thread)(const void *);
    jmp_buf scheduler;
} warp;

// swapcontext would make a system call at each turn.
// NOLINTBEGIN(cert-err52-cpp): no frame is left, so nothing needs unwinding
__attribute__((noinline)) void switch_to(jmp_buf next, jmp_buf from)
{
    if (!_setjmp(from))
        _longjmp(next, 1);
}

[[noreturn]] void serve_as_lane()
{
    Lane &self = warp.lanes[warp.running];
    while (true) {
        switch_to(warp.scheduler, self.place);
        warp.thread(own_memory.parameters);
        self.has_ended = true;
    }
}

__attribute__((noinline)) void start_lane()
{
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {own_memory.stack[warp.running], 0, stack_bytes};
    makecontext(&context, serve_as_lane, 0);
    if (!_setjmp(warp.scheduler))
        setcontext(&context);
}
// NOLINTEND(cert-err52-cpp)

void run_warp(size_t first_thread, unsigned block_threads)
{
    blockIdx.x = first_thread / block_threads;
    for (Lane &lane : warp.lanes) {
        lane.has_ended = false;
        lane.n_shuffles = lane.n_atomics = 0;
    }
    const Lane &first = warp.lanes[0];
    size_t n_atomics = 0;
    while (!first.has_ended)
        for (warp.running = 0; warp.running < warp_size; warp.running++) {
            Lane &lane = warp.lanes[warp.running];
            threadIdx.x = first_thread % block_threads + warp.running;
            set_watched_thread(first_thread + warp.running);
            switch_to(lane.place, warp.scheduler);
            if (lane.has_ended != first.has_ended || (!lane.has_ended && lane.bits != first.bits))
                fault("a lane skipped a shuffle that the rest of its warp made");
            n_atomics = std::max(n_atomics, lane.n_atomics);
        }
    counts().shuffles += first.n_shuffles;
    counts().atomics += n_atomics;
}

template <typename Number>
Number add_atomically(Number *at, Number value)
{
    note_atomic(at, sizeof *at);
    warp.lanes[warp.running].n_atomics++;
    const Number before = *at;
    *at += value;
    return before;
}

} // namespace

void run_grid(const cudaLaunchConfig_t &config, void (*thread)(const void *),
              const void *parameters, size_t bytes)
{
    // NOLINTNEXTLINE(cert-msc32-c,cert-msc51-cpp): one seed, so that a fault can be found again
    static std::minstd_rand random;
    std::vector<size_t> order(size_t{config.gridDim.x} * config.blockDim.x / warp_size);
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), random);

    if (!warp.thread)
        for (warp.running = 0; warp.running < warp_size; warp.running++)
            start_lane();
    warp.thread = thread;
    std::memcpy(own_memory.parameters, parameters, bytes);
    watch_launch(order.size() * warp_size, reinterpret_cast<uintptr_t>(&own_memory),
                 sizeof own_memory);
    for (const size_t index : order)
        run_warp(index * warp_size, config.blockDim.x);
    end_watch();
}

} // namespace emulator

// NOLINTNEXTLINE(bugprone-reserved-identifier): CUDA's own name
double __shfl_xor_sync(unsigned mask, double value, int bits)
{
    using namespace emulator;
    if (mask != 0xffffffffU)
        fault("only shuffles of a whole warp are emulated");
    const unsigned own = warp.running;
    Lane &lane = warp.lanes[own];
    const size_t turn = lane.n_shuffles++ % 2;
    lane.bits = bits;
    lane.offer[turn] = value;
    switch_to(warp.scheduler, lane.place);
    return warp.lanes[own ^ bits].offer[turn];
}

float atomicAdd(float *at, float value)
{
    return emulator::add_atomically(at, value);
}

double atomicAdd(double *at, double value)
{
    return emulator::add_atomically(at, value);
}

int atomicAdd(int *at, int value)
{
    return emulator::add_atomically(at, value);
}
