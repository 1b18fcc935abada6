#include "common/queue.h"

#include <algorithm>
#include <cstring>

namespace mlip_device
{
namespace
{

constexpr size_t word = 4;
// A kernel of ours clears this much in about the time that a launch takes.
constexpr size_t most_shared_bytes = size_t{8} << 20;

struct Extent {
    uintptr_t first, bytes;

    bool meets(const Extent &other) const
    {
        return first < other.first + other.bytes && other.first < first + bytes;
    }
};

Extent extent(const void *matrix, int64_t rows, int64_t columns, int64_t stride, size_t size)
{
    return {reinterpret_cast<uintptr_t>(matrix),
            matrix ? static_cast<size_t>((rows - 1) * stride + columns) * size : 0};
}

int64_t parts_of(int64_t count, int64_t each)
{
    return (count + each - 1) / each;
}

size_t size_of_arguments(mlip_kernel kernel)
{
#define MLIP_SIZE(name, arguments) sizeof(arguments),
    constexpr size_t sizes[] = {MLIP_KERNELS(MLIP_SIZE) sizeof(mlip_jobs)};
    return sizes[kernel];
}

} // namespace

Queue::Queue(int lane_count, size_t real_bytes, double library_flop)
    : lanes(lane_count), real_size(real_bytes), least_library_flop(library_flop)
{
}

Command &Queue::append(Command::Kind kind)
{
    Command &command = commands.emplace_back();
    std::memset(&command, 0, sizeof command);
    command.kind = kind;
    return command;
}

void Queue::append_clear(void *memory, size_t bytes)
{
    Command &command = append(Command::clear);
    command.args.memory = memory;
    command.count = static_cast<int64_t>(bytes);
}

void Queue::launch(const mlip_launch &work)
{
    close_jobs();
    Command &command = append(Command::kernel);
    command.which = work.kernel;
    command.dual = work.dual;
    command.width = work.width;
    command.first = work.first;
    command.count = work.count;
    std::memcpy(&command.args, work.args, size_of_arguments(work.kernel));
}

// Of a stack of matrices by element, the first stands for all: nothing else lies within a stack.
// Two gradients may add to the same matrix, since their additions are atomic.
bool Queue::must_follow(const mlip_gemm &later, const mlip_gemm &earlier) const
{
    const auto written = [&](const mlip_gemm &p) {
        return extent(p.c, p.m, p.n, p.ldc, p.a ? real_size : word);
    };
    const auto reads = [&](const mlip_gemm &p, const Extent &memory) {
        const Extent a = p.transpose_a ? extent(p.a, p.k, p.m, p.lda, real_size)
                                       : extent(p.a, p.m, p.k, p.lda, real_size);
        return a.meets(memory) || extent(p.b, p.k, p.n, p.ldb, real_size).meets(memory);
    };
    return reads(later, written(earlier)) || reads(earlier, written(later)) ||
           (written(later).meets(written(earlier)) && !(later.transpose_a && earlier.transpose_a));
}

void Queue::add_job(const mlip_gemm &job)
{
    const auto comes_first = [&](const mlip_gemm &earlier) { return must_follow(job, earlier); };
    if (jobs.size() == MLIP_MAX_JOBS || std::any_of(jobs.begin(), jobs.end(), comes_first))
        close_jobs();
    jobs.push_back(job);
}

void Queue::gemm(const mlip_gemm &args)
{
    add_job(args);
}

// Everything that the engine clears is made of whole words.
void Queue::clear(void *memory, size_t bytes)
{
    if (bytes > most_shared_bytes) {
        close_jobs();
        append_clear(memory, bytes);
        return;
    }
    mlip_gemm job{};
    job.c = memory;
    job.m = 1;
    job.n = static_cast<int64_t>(bytes / word);
    add_job(job);
}

// As kernels/gemm.h cuts it up.
int64_t Queue::count_items(const mlip_gemm &job) const
{
    if (!job.a)
        return parts_of(job.n, MLIP_CLEAR_WORDS);
    const int64_t spans = job.transpose_a ? parts_of(job.k, MLIP_GRADIENT_SPAN) : 1;
    return spans * parts_of(job.m, MLIP_PATCH_ROWS) * (job.n / lanes);
}

// A tile's sizes are far below 2^31.
void Queue::share_a_launch()
{
    const auto small = [](int64_t number) { return static_cast<int32_t>(number); };
    mlip_jobs all{};
    mlip_small_job *next = all.job;
    int64_t n_items = 0;
    for (const mlip_gemm &p : jobs) {
        n_items += count_items(p);
        *next++ = {p.a,
                   p.b,
                   p.c,
                   p.element,
                   p.scale,
                   small(p.m),
                   small(p.n),
                   small(p.k),
                   small(p.lda),
                   small(p.ldb),
                   small(p.ldc),
                   small(n_items),
                   static_cast<int16_t>(p.rows_per_atom),
                   p.adds,
                   p.transpose_a};
    }
    Command &command = append(Command::kernel);
    command.which = MLIP_KERNEL_do_jobs;
    command.width = lanes;
    command.count = n_items;
    std::memcpy(&command.args, &all, sizeof all);
}

void Queue::close_jobs()
{
    const auto is_ours = [](const mlip_gemm &p) { return !p.a || p.element; };
    double flop = 0;
    for (const mlip_gemm &p : jobs)
        flop += is_ours(p) ? 0 : 2.0 * static_cast<double>(p.m * p.n * p.k);
    if (flop >= least_library_flop) {
        const auto others = std::stable_partition(jobs.begin(), jobs.end(), is_ours);
        for (auto p = others; p != jobs.end(); ++p)
            std::memcpy(&append(Command::library_gemm).args, &*p, sizeof *p);
        jobs.erase(others, jobs.end());
    }
    if (!jobs.empty())
        share_a_launch();
    jobs.clear();
}

const Commands &Queue::take()
{
    close_jobs();
    taken.swap(commands);
    commands.clear();
    return taken;
}

} // namespace mlip_device
