// Holds back a device's work, so that small jobs can share a launch, and so that work which comes
// again can be replayed as a whole.
#ifndef MLIP_KOKKOS_COMMON_QUEUE_H
#define MLIP_KOKKOS_COMMON_QUEUE_H

#include "kernels/backend.h"

#include <vector>

namespace mlip_device
{

// Plain bytes with no stray ones, so that two can be compared.
struct Command {
    enum Kind : int32_t { kernel, library_gemm, clear } kind;
    mlip_kernel which;
    int32_t dual, width;
    int64_t first, count; // of a clear, the count is its bytes
    union {
        mlip_gemm gemm;
        void *memory;
        char bytes[512];
    } args;

    mlip_launch launch() const
    {
        return {which, dual != 0, &args, first, count, width};
    }
};

using Commands = std::vector<Command>;

class Queue
{
  public:
    // GEMMs that could share a launch go to the library instead if they have that many FLOP.
    Queue(int lane_count, size_t real_bytes, double library_flop);

    void launch(const mlip_launch &work);
    void gemm(const mlip_gemm &args);
    void clear(void *memory, size_t bytes);
    // All that has come since the last call.
    const Commands &take();

  private:
    Command &append(Command::Kind kind);
    void append_clear(void *memory, size_t bytes);
    void add_job(const mlip_gemm &job);
    bool must_follow(const mlip_gemm &later, const mlip_gemm &earlier) const;
    int64_t count_items(const mlip_gemm &job) const;
    void share_a_launch();
    void close_jobs();

    int lanes;
    size_t real_size;
    double least_library_flop;
    std::vector<mlip_gemm> jobs; // independent of one another; a clear has no A, and n words
    Commands commands, taken;
};

} // namespace mlip_device

#endif
