// Runs a kernel through Kokkos: a team member and its vector lanes for each row and part of its
// channels, or a thread for each index.
#include "portable/launch.h"
#include "mlip/fit.h"

#include <assert.h>
#include <math.h>

namespace
{

#define KERNEL_MEMBER KOKKOS_FORCEINLINE_FUNCTION
#define KERNEL_INLINE static KERNEL_MEMBER
#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
#define MLIP_ON_GPU
#define UNROLL _Pragma("unroll")
#elif defined(__CUDACC__) || defined(__HIPCC__)
#define UNROLL
#else
#define UNROLL _Pragma("GCC unroll 64")
#endif

using real = MLIP_REAL;
enum { LANES = mlip_kokkos::lane_count };

template <typename Number>
KERNEL_INLINE Number atomic_add(Number *at, Number x)
{
    return Kokkos::atomic_fetch_add(at, x);
}

// Kokkos has no portable way for vector lanes to talk. On a GPU they run together, and threadIdx.x
// numbers them.
constexpr bool lanes_run_together = mlip_kokkos::is_gpu;

KERNEL_INLINE int lane_number()
{
#ifdef MLIP_ON_GPU
    return static_cast<int>(threadIdx.x);
#else
    return 0;
#endif
}

template <typename Number>
KERNEL_INLINE Number swap_lanes(Number x, [[maybe_unused]] int bit)
{
#if defined(__CUDA_ARCH__)
    return __shfl_xor_sync(0xffffffffU, x, bit);
#elif defined(MLIP_ON_GPU)
    return __shfl_xor(x, bit, LANES);
#else
    return x;
#endif
}

#include "common/lanes.h"

#include "kernels/gemm.h"
#include "kernels/kernels.h"

using queue = const mlip_kokkos::Space;

constexpr int team_size = mlip_kokkos::is_gpu ? 4 : 1;
using Teams = Kokkos::TeamPolicy<mlip_kokkos::Space, Kokkos::LaunchBounds<team_size * LANES, 1>>;

template <typename Kernel>
struct OnLanes {
    typename Kernel::args args;
    int64_t first, groups;
    int parts;

    KOKKOS_INLINE_FUNCTION void operator()(const Teams::member_type &team) const
    {
        const int64_t group =
            static_cast<int64_t>(team.league_rank()) * team_size + team.team_rank();
        if (group < groups)
            Kokkos::parallel_for(Kokkos::ThreadVectorRange(team, static_cast<int>(LANES)),
                                 [&](int lane_index) {
                                     Kernel::run(&args, item_of(first, group, parts, lane_index));
                                 });
    }
};

template <typename Kernel>
struct OnThreads {
    typename Kernel::args args;

    KOKKOS_INLINE_FUNCTION void operator()(int64_t index) const
    {
        Kernel::run(&args, index);
    }
};

template <typename Kernel>
void launch_lanes(queue &space, const mlip_launch &launch)
{
    const int parts = parts_for(launch.width);
    const OnLanes<Kernel> work{*static_cast<const typename Kernel::args *>(launch.args),
                               launch.first, launch.count * parts, parts};
    const int league_size = static_cast<int>((work.groups + team_size - 1) / team_size);
    // Kokkos counts its own fields too against its 512 bytes, unless it has this hint.
    const auto light = Kokkos::Experimental::WorkItemProperty::HintLightWeight;
    const Teams teams(space, league_size, team_size, LANES);
    Kokkos::parallel_for("mlip", Kokkos::Experimental::require(teams, light), work);
}

template <typename Kernel>
void launch_scalars(queue &space, const mlip_launch &launch)
{
    using Range = Kokkos::RangePolicy<mlip_kokkos::Space, Kokkos::IndexType<int64_t>>;
    Kokkos::parallel_for(
        "mlip", Range(space, launch.first, launch.first + launch.count),
        OnThreads<Kernel>{*static_cast<const typename Kernel::args *>(launch.args)});
}

#include "common/dispatch.h"

} // namespace

void mlip_kokkos::MLIP_ENTRY(const Space &space, const mlip_launch &launch)
{
    dispatch(space, launch);
}
