/* What the kernels ask of a back end, for a CPU: a lane is a vector register of channels.
 * The build sets MLIP_REAL and MLIP_VECTOR_BYTES. Each thread adds into buffers of its own, so an
 * accumulating add is an ordinary one. */
#ifndef MLIP_CPU_LANES_H
#define MLIP_CPU_LANES_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KERNEL KERNEL_INLINE
#ifdef __NO_INLINE__ /* a debugging build, which would take minutes over the unrolled code */
#define KERNEL_INLINE static inline
#define UNROLL
#else
#define KERNEL_INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 64")
#endif

/* Before a short loop over numbers of one edge, which a CPU takes in a vector. */
#define SIDE_BY_SIDE _Pragma("GCC unroll 1")
#define CONSTANT static const /* a kernel's own table */

typedef MLIP_REAL real;
typedef real lane __attribute__((vector_size(MLIP_VECTOR_BYTES)));
enum { LANES = MLIP_VECTOR_BYTES / sizeof(real) };

typedef struct {
    int64_t row;
    int first_channel, end_channel; /* all of them, but in a convolution that goes by slices */
} work_item;

/* Visits the item's share of `width` channels, a lane at a time. */
#define FOR_CHANNELS(c, item, width)                                                               \
    for (int c = (item).first_channel; /* NOLINT(bugprone-macro-parentheses) */                    \
         (c) < (width) && (c) < (item).end_channel; (c) += LANES)

/* True for exactly one lane of a row, which does the work that has no channels. */
KERNEL_INLINE bool is_first_lane(work_item item)
{
    return item.first_channel == 0;
}

KERNEL_INLINE real real_sqrt(real x)
{
    return sizeof(real) == sizeof(float) ? (real)sqrtf((float)x) : (real)sqrt((double)x);
}

KERNEL_INLINE lane lane_fill(real x)
{
    return x - (lane){0}; /* unlike + 0, this is exact for -0, so it costs no instruction */
}

KERNEL_INLINE lane lane_load(const real *at)
{
    return *(const lane *)at;
}

KERNEL_INLINE void lane_store(real *at, lane x)
{
    *(lane *)at = x;
}

/* A hint that `bytes` will be needed, `distance` bytes after `at`. They need not exist. */
KERNEL_INLINE void read_soon(const void *at, size_t distance, size_t bytes)
{
    enum { CACHE_LINE = 64 };
    UNROLL
    for (size_t line = 0; line < bytes; line += CACHE_LINE)
        __builtin_prefetch((const char *)at + distance + line, 0, 2);
}

/* What a comparison of lanes gives: whole numbers as wide as the reals, with all bits set or none.
 */
typedef __typeof__((lane){0} < (lane){0}) lane_bits;

KERNEL_INLINE lane lane_choose(lane_bits is_first, lane first, lane second)
{
    return (lane)((is_first & (lane_bits)first) | (~is_first & (lane_bits)second));
}

/* x in the first `count` channels, and zero in the rest. */
KERNEL_INLINE lane lane_first(int count, real x)
{
    lane index = lane_fill(0);
    UNROLL
    for (int i = 0; i < LANES; i++)
        index[i] = (real)i;
    return lane_choose(index < (real)count, lane_fill(x), lane_fill(0));
}

KERNEL_INLINE lane lane_sqrt(lane x)
{
    for (int i = 0; i < LANES; i++)
        x[i] = real_sqrt(x[i]);
    return x;
}

/* e^x - offset, where an offset of 1 keeps the digits near x = 0. In floats e^x = power (1 + rest):
 * 2^n, and e^r with |r| below ln(2) / 2, where Taylor's series is within rounding. Arguments beyond
 * 80 either way count as 80, and NaN stays NaN. */
KERNEL_INLINE lane lane_exp_minus(lane x, const int offset)
{
    if (sizeof(real) == sizeof(double)) {
        for (int i = 0; i < LANES; i++)
            x[i] = (real)(offset ? expm1((double)x[i]) : exp((double)x[i]));
        return x;
    }
    x = lane_choose(x < -80, lane_fill(-80), lane_choose(x > 80, lane_fill(80), x));
    /* Adding 1.5 * 2^23 rounds to a whole number, and leaves it in the lowest bits. */
    const real rounder = 12582912 + 127; /* and the exponent's bias with it */
    const lane rounded = x * (real)M_LOG2E + rounder, n = rounded - rounder;
    const real ln2_high = (real)0.693359375, ln2_low = (real)(M_LN2 - 0.693359375);
    const lane r = x - n * ln2_high - n * ln2_low;
    const lane r2 = r * r; /* in pairs of terms, which do not wait for one another */
    const lane high =
        ((real)(1 / 24.) + (real)(1 / 120.) * r) + ((real)(1 / 720.) + (real)(1 / 5040.) * r) * r2;
    const lane rest = (r + ((real)0.5 + (real)(1 / 6.) * r) * r2) + high * (r2 * r2);
    const lane power = (lane)(((lane_bits)rounded & 255) << 23);
    return power * rest + (power - (real)offset);
}

/* Entry i is b's if i has the bit `of_b`, and otherwise a's; either way the one at i ^ flip. GCC
 * finds the shuffles only if told. */
KERNEL_INLINE lane shuffled(lane a, lane b, const int of_b, const int flip)
{
#if defined(__GNUC__) && !defined(__clang__)
    lane_bits index = (lane_bits)lane_fill(0);
    UNROLL
    for (int i = 0; i < LANES; i++)
        index[i] = i;
    return __builtin_shuffle(a, b, (((index & of_b) != 0) & LANES) + (index ^ flip));
#else
    lane x = a;
    UNROLL
    for (int i = 0; i < LANES; i++)
        x[i] = (i & of_b ? b : a)[i ^ flip];
    return x;
#endif
}

/* Sums the entries that differ in one bit of their index: a's where it is clear, and b's where it
 * is set. AVX2 has cheap blends, and no shuffle of two whole registers. */
KERNEL_INLINE lane pair_sums(lane a, lane b, const int bit)
{
    const lane crossed = shuffled(b, a, bit, 0);
    return shuffled(a, b, bit, 0) + (MLIP_VECTOR_BYTES == 64 ? shuffled(a, b, bit, bit)
                                                             : shuffled(crossed, crossed, 0, bit));
}

KERNEL_INLINE void lane_sum_into(real *target, lane x)
{
    UNROLL
    for (int half = LANES / 2; half > 0; half /= 2)
        x += shuffled(x, x, 0, half);
    *target += x[0];
}

KERNEL_INLINE lane unaligned_lane(const real *at)
{
    lane x;
    __builtin_memcpy(&x, at, sizeof x);
    return x;
}

/* The scalar products of three rows of sixteen numbers with one. */
KERNEL_INLINE void three_products(real rows[3][16], const real *with, real sum[3])
{
    lane x[3] = {0};
    UNROLL
    for (int i = 0; i < 3 * 16; i += LANES)
        x[i / 16] += unaligned_lane(&rows[i / 16][i % 16]) * lane_load(with + i % 16);
    if (LANES < 4) {
        for (int i = 0; i < 3; i++)
            sum[i] = x[i][0] + x[i][1];
        return;
    }
    lane all = pair_sums(pair_sums(x[0], x[1], 1), x[2] + shuffled(x[2], x[2], 0, 1), 2 % LANES);
    UNROLL
    for (int bit = 4; bit < LANES; bit *= 2)
        all += shuffled(all, all, 0, bit);
    for (int i = 0; i < 3; i++)
        sum[i] = all[i % LANES];
}

KERNEL_INLINE void lane_accumulate(real *at, lane x)
{
    *(lane *)at += x;
}

KERNEL_INLINE void accumulate(double *at, double x)
{
    *at += x;
}

/* Adds to a counter that all threads share, and returns what it held before. */
KERNEL_INLINE int32_t claim(int32_t *counter, int32_t count)
{
    return __atomic_fetch_add(counter, count, __ATOMIC_RELAXED);
}

/* The lanes of an atom kernel take the atom's edges or pairs in turn. A CPU has just one. */
typedef struct {
    int64_t atom;
    int lane, n_lanes;
} atom_share;

#define FOR_SHARE(k, share, first, count)                                                          \
    for (int64_t k = (first), end_ = (k) + (count); (k) < end_; (k)++) /* NOLINT */

/* All lanes have to call these three together, and all get the result. */
KERNEL_INLINE double sum_over(atom_share share, double x)
{
    (void)share;
    return x;
}

KERNEL_INLINE double product_over(atom_share share, double x)
{
    (void)share;
    return x;
}

/* Appends the values that are kept to a list, in the order of the lanes. The list has room for the
 * others too, which spares a CPU a branch that it could not foresee. */
KERNEL_INLINE void keep_in_order(atom_share share, bool keeps, int32_t value, int32_t *list,
                                 int32_t *count)
{
    (void)share;
    list[*count] = value;
    *count += keeps;
}

/* Many sums across lanes, for `columns` of each row of a matrix with SUMS_STRIDE columns. Each has
 * been added to its target by the time of lane_sums_end. A CPU keeps whole lanes until then, few
 * enough to stay in the first-level cache. */
enum { SUMS_STRIDE = 16, SUMS_ROOM = 32 * 1024 / MLIP_VECTOR_BYTES };

typedef struct {
    lane partial[SUMS_ROOM];
    real *target;
    int rows, columns;
} lane_sums;

/* The most rows. */
KERNEL_INLINE int lane_sums_room(int columns)
{
    return SUMS_ROOM / columns;
}

KERNEL_INLINE void lane_sums_begin(lane_sums *sums, real *target, int rows, int columns)
{
    sums->target = target;
    sums->rows = rows;
    sums->columns = columns;
    for (int first = 0; first < rows * columns; first += LANES) {
        UNROLL
        for (int i = 0; i < LANES; i++)
            sums->partial[first + i] = lane_fill(0);
    }
}

KERNEL_INLINE void lane_sums_add(lane_sums *sums, int64_t row, int column, lane x)
{
    sums->partial[row * sums->columns + column] += x;
}

/* Says that column 0 and those from `first` to before `end` have each been added to once since the
 * last such call, and no others. A GPU sums them together then. */
KERNEL_INLINE void lane_sums_close_row(lane_sums *sums, int64_t row, int first, int end)
{
    (void)sums, (void)row, (void)first, (void)end;
}

/* A tree of pair_sums turns LANES lanes into one lane of their sums. */
KERNEL_INLINE lane sums_of(const lane *lanes)
{
    lane x[LANES];
    UNROLL
    for (int i = 0; i < LANES; i++)
        x[i] = lanes[i];
    UNROLL
    for (int step = 0; step < __builtin_ctz(LANES); step++) {
        UNROLL
        for (int i = 0; i < LANES; i += 2 << step)
            x[i] = pair_sums(x[i], x[i + (1 << step)], 1 << step);
    }
    return x[0];
}

KERNEL_INLINE void lane_sums_end(lane_sums *sums)
{
    for (int first = 0; first < sums->rows * sums->columns; first += LANES)
        sums->partial[first / LANES] = sums_of(&sums->partial[first]);
    for (int64_t row = 0; row < sums->rows; row++)
        for (int c = 0; c < SUMS_STRIDE; c += LANES) {
            lane sum; /* it runs on into the next rows */
            __builtin_memcpy(&sum, (const real *)sums->partial + row * sums->columns + c,
                             sizeof sum);
            lane_accumulate(sums->target + row * SUMS_STRIDE + c,
                            lane_choose(lane_first(sums->columns - c, 1) > 0, sum, lane_fill(0)));
        }
}

#endif
