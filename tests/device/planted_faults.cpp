// Small kernels on the launcher's own lanes, each right or with one fault planted. The argument
// names the fault; the emulator has to catch it, and to pass "none".
#include "cuda/launch.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <vector>

namespace
{

#include "cuda/lanes.h"

enum Fault {
    none,
    missing_atomic,
    skipped_shuffle,
    host_read,
    host_pointer,
    overrun,
    misaligned,
    pageable,
    unwritten,
    huge_block
};
const char *const fault_names[] = {"none",         "missing-atomic", "skipped-shuffle", "host-read",
                                   "host-pointer", "overrun",        "misaligned",      "pageable",
                                   "unwritten",    "huge-block"};

constexpr int n_rows = 12;

KERNEL_INLINE void accumulate_double(const void *at, real *sum)
{
    lane_accumulate(sum, static_cast<real>(*static_cast<const double *>(at)));
}

// Sums the columns of x into sums[0..LANES), and all of it into sums[LANES].
__global__ void sum_rows(Fault fault, const real *x, real *sums)
{
    const int thread = static_cast<int>(blockIdx.x * 128 + threadIdx.x), c = thread % LANES;
    const lane value = lane_load(x + thread + (fault == overrun));
    if (fault == misaligned)
        accumulate_double(x + 1, sums);
    if (fault == missing_atomic)
        lane_store(sums + c, lane_load(sums + c) + value);
    else
        lane_accumulate(sums + c, value);
    if (fault != skipped_shuffle || thread != 77)
        lane_sum_into(sums + LANES, value);
}

real total_with(Fault fault)
{
    using mlip_cuda::check;
    const std::vector<real> ones(n_rows * LANES, 1);
    const size_t bytes = ones.size() * sizeof(real), sum_bytes = (LANES + 1) * sizeof(real);
    cudaLaunchConfig_t config{n_rows / 4, fault == huge_block ? 2048U : 128U, nullptr};
    void *x = nullptr, *sums = nullptr, *pinned = nullptr;
    check(cudaStreamCreateWithFlags(&config.stream, cudaStreamNonBlocking), "make a stream");
    check(cudaMalloc(&x, bytes), "allocate");
    check(cudaMalloc(&sums, sum_bytes), "allocate");
    check(cudaMallocHost(&pinned, bytes), "pin");
    real *found = std::copy(ones.begin(), ones.end(), static_cast<real *>(pinned)) - ones.size();
    check(cudaMemcpyAsync(x, fault == pageable ? ones.data() : found, bytes, cudaMemcpyHostToDevice,
                          config.stream),
          "copy");
    if (fault != unwritten)
        check(cudaMemsetAsync(sums, 0, sum_bytes, config.stream), "clear");
    check(cudaLaunchKernelEx(&config, sum_rows, fault,
                             fault == host_pointer ? ones.data() : static_cast<real *>(x),
                             static_cast<real *>(sums)),
          "launch");
    check(cudaMemcpyAsync(found, sums, sum_bytes, cudaMemcpyDeviceToHost, config.stream), "copy");
    check(cudaStreamSynchronize(config.stream), "wait");
    return found[5] + (fault == host_read ? static_cast<real *>(sums) : found)[LANES];
}

} // namespace

int main(int argc, char **argv)
{
    try {
        for (int fault = none; fault <= huge_block && argc == 2; fault++)
            if (std::string(argv[1]) == fault_names[fault])
                std::printf("total %g\n",
                            static_cast<double>(total_with(static_cast<Fault>(fault))));
    } catch (const std::exception &cause) {
        std::puts(cause.what());
    }
    return 0;
}
