/* Runs a kernel over its rows, on the calling thread. */
#include "cpu/lanes.h"

#include "cpu/by_knots.h"
#include "cpu/variants.h"
#include "kernels/kernels.h"

#include <limits.h>

static inline bool is_convolution(mlip_kernel kernel)
{
    return kernel >= MLIP_KERNEL_convolve_forward && kernel <= MLIP_KERNEL_convolve_gradient;
}

/* A function for each kernel. `restrict` says that no store changes the arguments. From a copy the
 * compiler also works out the strides once for all rows, but that slows a convolution down. */
#define LANE_LOOP(name, arguments)                                                                 \
    static __attribute__((noinline)) void name##_on_rows(const arguments *restrict args,           \
                                                         int64_t first, int64_t end,               \
                                                         int first_channel, int end_channel)       \
    {                                                                                              \
        const arguments copy = *args;                                                              \
        const arguments *used = is_convolution(MLIP_KERNEL_##name) ? args : &copy;                 \
        for (int64_t row = first; row < end; row++)                                                \
            name(used, (work_item){row, first_channel, end_channel});                              \
    }
MLIP_OP_KERNELS(LANE_LOOP)
#if !MLIP_DUAL
MLIP_PLAIN_LANE_KERNELS(LANE_LOOP)
#endif

#define LANE_CASE(name, arguments)                                                                 \
    case MLIP_KERNEL_##name:                                                                       \
        name##_on_rows(launch->args, first, end, 0, INT_MAX);                                      \
        break;

/* The copy tells the compiler that no store changes the arguments, so that it can vectorise. */
#define SCALAR_CASE(name, arguments)                                                               \
    case MLIP_KERNEL_##name: {                                                                     \
        const arguments args = *(const arguments *)launch->args;                                   \
        for (int64_t i = first; i < end; i++)                                                      \
            name(&args, i);                                                                        \
        break;                                                                                     \
    }

#define ATOM_CASE(name, arguments)                                                                 \
    case MLIP_KERNEL_##name: {                                                                     \
        const arguments args = *(const arguments *)launch->args;                                   \
        for (int64_t i = first; i < end; i++)                                                      \
            name(&args, (atom_share){i, 0, 1});                                                    \
        break;                                                                                     \
    }

/* The lowest of the launch's elements above `element`; INT_MAX if there is none. */
static int next_element(const mlip_launch *launch, const int32_t *element_of, int element)
{
    int next = INT_MAX;
    for (int64_t row = launch->first; row < launch->first + launch->count; row++)
        if (element_of[row] > element && element_of[row] < next)
            next = element_of[row];
    return next;
}

/* The tables of all pairs of elements overflow the cache. One slice of the channels, of the tables
 * that one element receives from, stays there while that element's atoms take their turns. */
static void convolve_by_slices(const mlip_launch *launch)
{
    enum { SLICE = 128 / sizeof(real) };
    const mlip_op_args *args = launch->args;
    const bool is_forward = launch->kernel == MLIP_KERNEL_convolve_forward;
    for (int c = 0; c < args->op->widest; c += SLICE)
        for (int z = next_element(launch, args->element, INT_MIN); z < INT_MAX;
             z = next_element(launch, args->element, z))
            for (int64_t row = launch->first; row < launch->first + launch->count; row++)
                if (args->element[row] == z)
                    (is_forward ? convolve_forward_on_rows
                                : convolve_backward_on_rows)(args, row, row + 1, c, c + SLICE);
}

/* Returns the first row that is left to do. One atom that does not suit the way by knots speaks for
 * the rest of its tile. */
static int64_t start_by_knots(const mlip_launch *launch)
{
    const mlip_op_args *args = launch->args;
    int64_t row = launch->first;
    if (is_convolution(launch->kernel) && args->op->reads_elements)
        while (row < launch->first + launch->count && convolve_by_knots(args, launch->kernel, row))
            row++;
    return row;
}

mlip_cpu_launcher MLIP_ENTRY;

void MLIP_ENTRY(const mlip_launch *whole)
{
    mlip_launch rest = *whole, *launch = &rest;
    rest.first = start_by_knots(whole);
    rest.count -= rest.first - whole->first;
    const bool convolves = launch->kernel == MLIP_KERNEL_convolve_forward ||
                           launch->kernel == MLIP_KERNEL_convolve_backward;
    if (convolves && !MLIP_DUAL && ((const mlip_op_args *)launch->args)->has_many_tables) {
        convolve_by_slices(launch);
        return;
    }
    const int64_t first = launch->first, end = first + launch->count;
    switch (launch->kernel) {
        MLIP_OP_KERNELS(LANE_CASE)
#if !MLIP_DUAL
        MLIP_PLAIN_LANE_KERNELS(LANE_CASE)
        MLIP_ATOM_KERNELS(ATOM_CASE)
        MLIP_SCALAR_KERNELS(SCALAR_CASE)
#endif
    default:
        break;
    }
}
