#include "cuda/graphs.h"

#include <algorithm>
#include <cstring>

namespace mlip_cuda
{
namespace
{

// A step with a halo has a graph between each two exchanges, and some steps ask for more results.
constexpr size_t most_entries = 32;
// Making a graph costs as much as launching its kernels a few times.
constexpr int times_to_capture = 3;
constexpr size_t fewest_commands = 4;

cudaGraphExec_t capture(cudaStream_t stream, const std::function<void()> &issue)
{
    cudaGraph_t graph = nullptr;
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "record a graph");
    try {
        issue();
    } catch (...) {
        cudaStreamEndCapture(stream, &graph); // a stream that is recording could not be waited for
        cudaGraphDestroy(graph);
        throw;
    }
    check(cudaStreamEndCapture(stream, &graph), "record a graph");
    cudaGraphExec_t ready = nullptr;
    const cudaError_t status = cudaGraphInstantiateWithFlags(&ready, graph, 0);
    cudaGraphDestroy(graph);
    check(status, "make a graph");
    return ready;
}

} // namespace

cudaGraphExec_t Graphs::find(const mlip_device::Commands &commands, cudaStream_t stream,
                             const std::function<void()> &issue)
{
    if (commands.size() < fewest_commands)
        return nullptr;
    const auto same = std::find_if(recent.begin(), recent.end(), [&](const Entry &entry) {
        const void *known = entry.commands.data(), *given = commands.data();
        return entry.commands.size() == commands.size() &&
               std::memcmp(known, given, commands.size() * sizeof commands[0]) == 0;
    });
    if (same != recent.end())
        recent.splice(recent.begin(), recent, same);
    else
        recent.emplace_front().commands = commands;
    if (recent.size() > most_entries)
        recent.pop_back();
    Entry &entry = recent.front();
    if (!entry.graph && ++entry.times == times_to_capture)
        entry.graph.reset(capture(stream, issue));
    return entry.graph.get();
}

} // namespace mlip_cuda
