// What the kernels ask of a back end, as far as CUDA and Kokkos agree: a lane is one thread's
// channel, and LANES threads side by side take neighbouring channels of one row. So their loads and
// atomic adds coalesce. core/cpu/lanes.h explains each name.
//
// The includer defines KERNEL_INLINE, UNROLL, real, LANES, atomic_add and lanes_run_together. If
// they do, all have to call swap_lanes at once, which gives each the number of the lane whose
// lane_number differs from its own in one bit. Otherwise each lane adds its own part of any sum.
#ifndef MLIP_KOKKOS_COMMON_LANES_H
#define MLIP_KOKKOS_COMMON_LANES_H

#define KERNEL KERNEL_INLINE
#define SIDE_BY_SIDE UNROLL
#define CONSTANT constexpr

using lane = real;

struct work_item {
    int64_t row;
    int first_channel, channel_step;
};

// Widths are whole numbers of lanes, so the threads of a group always loop together.
#define FOR_CHANNELS(c, item, width)                                                               \
    for (int c = (item).first_channel; (c) < (width); (c) += (item).channel_step) /* NOLINT */

// Group number `group` of a launch in which `parts` groups share each row's channels.
KERNEL_INLINE work_item item_of(int64_t first_row, int64_t group, int parts, int lane_index)
{
    return {first_row + group / parts, static_cast<int>(group % parts) * LANES + lane_index,
            parts * LANES};
}

inline int parts_for(int width)
{
    return width > LANES ? width / LANES : 1;
}

KERNEL_INLINE bool is_first_lane(work_item item)
{
    return item.first_channel == 0;
}

KERNEL_INLINE real real_sqrt(real x)
{
    return sqrt(x);
}

KERNEL_INLINE lane lane_first(int count, real x)
{
    return count > 0 ? x : 0;
}

KERNEL_INLINE lane lane_sqrt(lane x)
{
    return sqrt(x);
}

KERNEL_INLINE lane lane_exp_minus(lane x, int offset)
{
    return offset ? expm1(x) : exp(x);
}

KERNEL_INLINE lane lane_fill(real x)
{
    return x;
}

KERNEL_INLINE lane lane_load(const real *at)
{
    return *at;
}

KERNEL_INLINE void lane_store(real *at, lane x)
{
    *at = x;
}

// Other threads run while one waits for memory.
KERNEL_INLINE void read_soon(const void * /*at*/, size_t /*distance*/, size_t /*bytes*/)
{
}

KERNEL_INLINE void three_products(real rows[3][16], const real *with, real sum[3])
{
    sum[0] = sum[1] = sum[2] = 0;
    UNROLL
    for (int i = 0; i < 3 * 16; i++)
        sum[i / 16] += rows[i / 16][i % 16] * with[i % 16];
}

KERNEL_INLINE void lane_accumulate(real *at, lane x)
{
    atomic_add(at, x);
}

KERNEL_INLINE void accumulate(double *at, double x)
{
    atomic_add(at, x);
}

KERNEL_INLINE int32_t claim(int32_t *counter, int32_t count)
{
    return atomic_add(counter, count);
}

template <typename Number>
KERNEL_INLINE Number sum_of_lanes(Number x)
{
    UNROLL
    for (int bit = LANES / 2; bit > 0 && lanes_run_together; bit /= 2)
        x += swap_lanes(x, bit);
    return x;
}

KERNEL_INLINE void lane_sum_into(real *target, real x)
{
    x = sum_of_lanes(x);
    if (!lanes_run_together || lane_number() == 0)
        atomic_add(target, x);
}

// It has all lanes if they run together, and otherwise one.
struct atom_share {
    int64_t atom;
    int lane, n_lanes;
};

#define FOR_SHARE(k, share, first, count)                                                          \
    for (int64_t k = (first) + (share).lane, end_ = (k) - (share).lane + (count); (k) < end_;      \
         (k) += (share).n_lanes) /* NOLINT */

KERNEL_INLINE double sum_over(atom_share /*share*/, double x)
{
    return sum_of_lanes(x);
}

KERNEL_INLINE double product_over(atom_share /*share*/, double x)
{
    UNROLL
    for (int bit = LANES / 2; bit > 0 && lanes_run_together; bit /= 2)
        x *= swap_lanes(x, bit);
    return x;
}

KERNEL_INLINE void keep_in_order(atom_share share, bool keeps, int32_t value, int32_t *list,
                                 int32_t *count)
{
    int32_t total = keeps, before = 0; // within a group of lanes that doubles
    UNROLL
    for (int bit = 1; bit < LANES && lanes_run_together; bit *= 2) {
        const int32_t others = swap_lanes(total, bit);
        before += share.lane & bit ? others : 0;
        total += others;
    }
    if (keeps)
        list[*count + before] = value;
    *count += total;
}

// Registers cannot be indexed by edge, so each row's sums are made at once, and there is no limit.
enum { SUMS_STRIDE = 16 };

struct lane_sums {
    real *target;
    lane of[SUMS_STRIDE]; // the row that is open
};

KERNEL_INLINE int lane_sums_room(int /*columns*/)
{
    return 1 << 20;
}

KERNEL_INLINE void lane_sums_begin(lane_sums *sums, real *target, int /*rows*/, int /*columns*/)
{
    sums->target = target;
}

KERNEL_INLINE void lane_sums_add(lane_sums *sums, int64_t /*row*/, int column, lane x)
{
    sums->of[column] = x;
}

// With each swap, a lane gives away one half of the sums that it holds, and gets a part of the
// other half. So it ends with one of them, and the lanes add theirs in a single instruction.
template <int held, int bit>
KERNEL_INLINE void halve_sums(lane *x)
{
    if constexpr (held > 1) {
        const bool is_upper = lane_number() & bit;
        UNROLL
        for (int i = 0; i < held / 2; i++)
            x[i] = (is_upper ? x[i + held / 2] : x[i]) +
                   swap_lanes(is_upper ? x[i] : x[i + held / 2], bit);
    } else {
        x[0] += swap_lanes(x[0], bit);
    }
    if constexpr (bit > 1)
        halve_sums<(held + 1) / 2, bit / 2>(x);
}

KERNEL_INLINE void lane_sums_close_row(lane_sums *sums, int64_t row, int first, int end)
{
    const int count = 1 + end - first;
    real *target = sums->target + row * SUMS_STRIDE;
    lane x[SUMS_STRIDE];
    UNROLL
    for (int i = 0; i < SUMS_STRIDE; i++)
        x[i] = i >= count ? 0 : sums->of[i > 0 ? first + i - 1 : 0];
    if (!lanes_run_together) {
        for (int i = 0; i < count; i++)
            atomic_add(target + (i > 0 ? first + i - 1 : 0), x[i]);
        return;
    }
    const int held = count > 8 ? 16 : count > 4 ? 8 : count > 1 ? 4 : 1;
    held == 16  ? halve_sums<16, LANES / 2>(x)
    : held == 8 ? halve_sums<8, LANES / 2>(x)
    : held == 4 ? halve_sums<4, LANES / 2>(x)
                : halve_sums<1, LANES / 2>(x);
    const int own = lane_number() * held / LANES;
    if (lane_number() * held % LANES == 0 && own < count)
        atomic_add(target + (own > 0 ? first + own - 1 : 0), x[0]);
}

KERNEL_INLINE void lane_sums_end(lane_sums * /*sums*/)
{
}

#endif
