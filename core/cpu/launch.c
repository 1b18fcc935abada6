/* Runs a kernel over its rows, on the calling thread. */
#include "cpu/lanes.h"
#include "cpu/variants.h"
#include "kernels/kernels.h"

/* A function for each kernel. `restrict` says that no store changes the arguments, so that they are
 * read once for all rows. */
#define LANE_LOOP(name, arguments)                                                                 \
    static __attribute__((noinline)) void name##_on_rows(const arguments *restrict args,           \
                                                         int64_t first, int64_t end)               \
    {                                                                                              \
        for (int64_t row = first; row < end; row++)                                                \
            name(args, (work_item){row});                                                          \
    }
MLIP_OP_KERNELS(LANE_LOOP)
#if !MLIP_DUAL
MLIP_PLAIN_LANE_KERNELS(LANE_LOOP)
#endif

#define LANE_CASE(name, arguments)                                                                 \
    case MLIP_KERNEL_##name:                                                                       \
        name##_on_rows(launch->args, first, end);                                                  \
        break;

/* The copy tells the compiler that no store changes the arguments, so that it can vectorise. */
#define SCALAR_CASE(name, arguments)                                                               \
    case MLIP_KERNEL_##name: {                                                                     \
        const arguments args = *(const arguments *)launch->args;                                   \
        for (int64_t i = first; i < end; i++)                                                      \
            name(&args, i);                                                                        \
        break;                                                                                     \
    }

mlip_cpu_launcher MLIP_ENTRY;

void MLIP_ENTRY(const mlip_launch *launch)
{
    const int64_t first = launch->first, end = first + launch->count;
    switch (launch->kernel) {
        MLIP_OP_KERNELS(LANE_CASE)
#if !MLIP_DUAL
        MLIP_PLAIN_LANE_KERNELS(LANE_CASE)
        MLIP_SCALAR_KERNELS(SCALAR_CASE)
#endif
    default:
        break;
    }
}
