// Work that has come before is captured as a CUDA graph, and replayed from then on. A graph is
// found by all the bytes of its commands, so none can be stale.
#ifndef MLIP_KOKKOS_CUDA_GRAPHS_H
#define MLIP_KOKKOS_CUDA_GRAPHS_H

#include "common/queue.h"
#include "cuda/launch.h"

#include <functional>
#include <list>
#include <memory>

namespace mlip_cuda
{

class Graphs
{
  public:
    // Null unless the commands have come often enough. `issue` puts them on the stream.
    cudaGraphExec_t find(const mlip_device::Commands &commands, cudaStream_t stream,
                         const std::function<void()> &issue);

  private:
    struct Destroy {
        void operator()(cudaGraphExec_t graph) const
        {
            cudaGraphExecDestroy(graph);
        }
    };
    struct Entry {
        mlip_device::Commands commands;
        int times = 0;
        std::unique_ptr<CUgraphExec_st, Destroy> graph;
    };

    std::list<Entry> recent; // the latest first
};

} // namespace mlip_cuda

#endif
