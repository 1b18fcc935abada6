// swapcontext makes a system call at each switch, so it only starts the coroutines, and _longjmp
// switches between them. The fortified version of that refuses to change stacks.
#undef _FORTIFY_SOURCE

#include "emulator.h"

#include <algorithm>
#include <array>
#include <csetjmp>
#include <numeric>
#include <random>
#include <vector>

#include <ucontext.h>

dim3 threadIdx, blockIdx;

namespace emulator
{
namespace
{

constexpr unsigned warp_size = 32, n_warps = 32; // resident at once, from several blocks
constexpr size_t stack_bytes = size_t{96} << 10;

struct Lane {
    jmp_buf resume;
    bool is_done;
    double value;      // what it offers to a shuffle, and then what it gets
    unsigned distance; // of that shuffle
};

struct Warp {
    std::array<Lane, warp_size> lanes;
    size_t first_thread; // in the grid
};

struct {
    std::vector<Warp> warps;
    std::vector<char> stacks;
    jmp_buf scheduler;
    Lane *running = nullptr;
    void (*thread)(const void *) = nullptr;
    const void *parameters = nullptr;
    std::minstd_rand random; // the same seed each time, so that a fault can be found again
} grid;

__attribute__((noinline)) void suspend()
{
    if (!_setjmp(grid.running->resume))
        _longjmp(grid.scheduler, 1);
}

__attribute__((noinline)) void resume(Lane &lane)
{
    grid.running = &lane;
    if (!_setjmp(grid.scheduler))
        _longjmp(lane.resume, 1);
}

void run_threads_for_ever()
{
    for (;;) {
        grid.running->is_done = true;
        suspend();
        grid.thread(grid.parameters);
    }
}

__attribute__((noinline)) void start_lane(Lane &lane, char *stack, size_t bytes)
{
    ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = stack;
    context.uc_stack.ss_size = bytes;
    makecontext(&context, run_threads_for_ever, 0);
    grid.running = &lane;
    if (!_setjmp(grid.scheduler))
        setcontext(&context);
}

void start_lanes()
{
    grid.warps.resize(n_warps);
    grid.stacks.resize(stack_bytes * n_warps * warp_size);
    for (size_t i = 0; i < size_t{n_warps} * warp_size; i++) // staggered, to spread over the cache
        start_lane(grid.warps[i / warp_size].lanes[i % warp_size], &grid.stacks[i * stack_bytes],
                   stack_bytes - i % 61 * 192);
}

// Takes each lane to its next shuffle or to its end. Returns whether the warp goes on.
bool advance(Warp &warp, unsigned block_threads)
{
    const unsigned start = grid.random(), stride = grid.random() | 1; // odd, so it visits all 32
    unsigned n_done = 0;
    blockIdx.x = warp.first_thread / block_threads;
    const unsigned first_in_block = warp.first_thread % block_threads;
    for (unsigned k = 0; k < warp_size; k++) {
        const unsigned index = (start + k * stride) % warp_size;
        threadIdx.x = first_in_block + index;
        set_watched_thread(warp.first_thread + index);
        warp.lanes[index].is_done = false;
        resume(warp.lanes[index]);
        n_done += warp.lanes[index].is_done;
    }
    if (n_done == warp_size)
        return false;
    const unsigned distance = warp.lanes[0].distance;
    for (unsigned i = 0; i < warp_size; i++) {
        if (n_done > 0 || warp.lanes[i].distance != distance)
            fault("a lane skipped a shuffle that the rest of its warp made");
        if (i + distance < warp_size)
            warp.lanes[i].value = warp.lanes[i + distance].value;
    }
    return true;
}

template <typename Number>
Number add_atomically(Number *at, Number value)
{
    note_atomic(at, sizeof *at);
    const Number before = *at;
    *at += value;
    return before;
}

} // namespace

void run_grid(const cudaLaunchConfig_t &config, void (*thread)(const void *),
              const void *parameters)
{
    if (grid.warps.empty())
        start_lanes();
    grid.thread = thread;
    grid.parameters = parameters;
    std::vector<size_t> waiting(size_t{config.gridDim.x} * config.blockDim.x / warp_size);
    std::iota(waiting.begin(), waiting.end(), 0);
    std::shuffle(waiting.begin(), waiting.end(), grid.random);
    std::vector<Warp *> idle, busy;
    for (Warp &warp : grid.warps)
        idle.push_back(&warp);

    watch_launch(waiting.size() * warp_size, grid.stacks.data(), grid.stacks.size());
    while (!waiting.empty() || !busy.empty()) {
        for (; !waiting.empty() && !idle.empty(); waiting.pop_back(), idle.pop_back()) {
            busy.push_back(idle.back());
            busy.back()->first_thread = waiting.back() * warp_size;
        }
        std::swap(busy[grid.random() % busy.size()], busy.back());
        bool goes_on = true;
        for (unsigned turns = 1 + grid.random() % 256; turns > 0 && goes_on; turns--)
            goes_on = advance(*busy.back(), config.blockDim.x);
        if (!goes_on) {
            idle.push_back(busy.back());
            busy.pop_back();
        }
    }
    end_watch();
}

} // namespace emulator

// NOLINTNEXTLINE(bugprone-reserved-identifier): CUDA's own name
double __shfl_down_sync(unsigned mask, double value, unsigned distance)
{
    if (mask != 0xffffffffU)
        emulator::fault("only shuffles of a whole warp are emulated");
    emulator::Lane &lane = *emulator::grid.running;
    lane.value = value;
    lane.distance = distance;
    emulator::suspend();
    return lane.value;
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
