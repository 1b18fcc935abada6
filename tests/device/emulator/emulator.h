// The emulator's parts. A fault ends the process with "emulated GPU: " and its cause.
//
//   runtime.cpp   Work is queued until the host waits for it, as on a stream. Launch limits hold.
//                 Copies need pinned memory, and read it only in their turn. Graphs are replayed.
//   memory.cpp    Fresh memory is NaN, and unreadable from host code. Each access of a kernel is
//                 watched: for bounds, alignment, host pointers, and for races that an atomic
//                 should settle.
//   threads.cpp   Warps run in a random order, and all lanes of one have to reach each shuffle.
//   cublas.cpp    Hands GEMMs to the host's BLAS.
//
// MLIP_EMULATED_GPUS (1) and MLIP_EMULATED_MIB (1024) set how many cards there are, and their
// memory. MLIP_EMULATED_TOO_OLD may be "driver" or "card".
#ifndef TESTS_EMULATOR_EMULATOR_H
#define TESTS_EMULATOR_EMULATOR_H

#include <cuda_runtime.h>

#include <functional>

namespace emulator
{

constexpr size_t max_parameter_bytes = 4096;

[[noreturn]] void fault(const char *cause);

// What the host has asked for so far.
struct Counts {
    size_t launches, allocations, waits, bytes_up, bytes_down, tf32_requests;
    size_t graphs, launches_in_graphs, library_products;
    size_t shuffles, atomics; // instructions of a warp: the most that any of its lanes makes
};
Counts &counts();

void enqueue(cudaStream_t stream, std::function<void()> work);

size_t memory_size();
void *allocate(size_t bytes);
void release(void *memory);
void set_memory_open(bool is_open);
void require_on_device(const void *memory, size_t bytes);
bool is_device_address(const void *memory);

// Between these two, accesses are those of kernel threads, numbered from 0 within the launch.
// The range is their own memory, which is not watched.
void watch_launch(size_t n_threads, uintptr_t own_memory, size_t own_bytes);
void end_watch();
void set_watched_thread(size_t thread);
void note_atomic(const void *at, size_t bytes);

void run_grid(const cudaLaunchConfig_t &config, void (*thread)(const void *),
              const void *parameters, size_t bytes);

} // namespace emulator

#endif
