// From a launch to its kernel. The includer defines launch_lanes and launch_scalars, templates over
// a kernel and its arguments, and a type `queue` for whatever they need.
#ifndef MLIP_KOKKOS_COMMON_DISPATCH_H
#define MLIP_KOKKOS_COMMON_DISPATCH_H

// An atom kernel as a lane kernel or, where the lanes take turns, as a scalar one.
template <typename Kernel>
struct on_atom {
    using args = typename Kernel::args;
    KERNEL_MEMBER static void run(const args *a, work_item item)
    {
        Kernel::run(a, atom_share{item.row, item.first_channel, LANES});
    }
    KERNEL_MEMBER static void run(const args *a, int64_t atom)
    {
        Kernel::run(a, atom_share{atom, 0, 1});
    }
};

template <typename Kernel>
void launch_atoms(queue &on, const mlip_launch &launch)
{
    if constexpr (lanes_run_together)
        launch_lanes<on_atom<Kernel>>(on, launch);
    else
        launch_scalars<on_atom<Kernel>>(on, launch);
}

// A type for each kernel, which also gives it a readable name in a profiler.
#define MLIP_WRAP(name, arguments)                                                                 \
    struct name##_kernel {                                                                         \
        using args = arguments;                                                                    \
        template <typename Item>                                                                   \
        KERNEL_MEMBER static void run(const args *a, Item item)                                    \
        {                                                                                          \
            name(a, item);                                                                         \
        }                                                                                          \
    };

MLIP_OP_KERNELS(MLIP_WRAP)
#if !MLIP_DUAL
MLIP_PLAIN_LANE_KERNELS(MLIP_WRAP)
MLIP_ATOM_KERNELS(MLIP_WRAP)
MLIP_SCALAR_KERNELS(MLIP_WRAP)
MLIP_WRAP(do_jobs, mlip_jobs)
#endif

#define MLIP_LANE_CASE(name, arguments)                                                            \
    case MLIP_KERNEL_##name:                                                                       \
        return launch_lanes<name##_kernel>(on, launch);
#define MLIP_ATOM_CASE(name, arguments)                                                            \
    case MLIP_KERNEL_##name:                                                                       \
        return launch_atoms<name##_kernel>(on, launch);
#define MLIP_SCALAR_CASE(name, arguments)                                                          \
    case MLIP_KERNEL_##name:                                                                       \
        return launch_scalars<name##_kernel>(on, launch);

inline void dispatch(queue &on, const mlip_launch &launch)
{
    switch (launch.kernel) {
        MLIP_OP_KERNELS(MLIP_LANE_CASE)
#if !MLIP_DUAL
        MLIP_PLAIN_LANE_KERNELS(MLIP_LANE_CASE)
        MLIP_SCALAR_KERNELS(MLIP_SCALAR_CASE)
        MLIP_ATOM_KERNELS(MLIP_ATOM_CASE)
        MLIP_LANE_CASE(do_jobs, mlip_jobs)
#endif
    default:
        break;
    }
}

#endif
