/* convolve: the tensor product with the harmonics, summed over an atom's edges. For each path
 * (l1, l2, l3) and channel, with Clebsch-Gordan coefficients C,
 *
 *   y_i[m3] = sum over m1, m2 of C[m1][m2][m3] sum over j of R(r_ij) h_j[m1] Y_l2,m2(r_ij).
 *
 * The edge loop only sums the outer product, in registers, and C is applied once per atom. Channels
 * are the outermost loop, so that all paths find one lane of the senders' features in the cache. */

#include "generated/clebsch_gordan.h"

/* The edge loop is compiled for each of these, to unroll it. */
typedef struct {
    int l1;
    int first_l2, last_l2; /* a path for each; see mlip_path.n_joined */
    bool is_diagonal;      /* it couples to l3 = 0, which needs only m1 = m2 */
} loop_shape;

#define EACH_L2(X, l1) X(l1, 0, 0, 0) X(l1, 1, 1, 0) X(l1, 2, 2, 0) X(l1, 3, 3, 0)
#define EACH_JOINED(X) X(0, 0, 1, 0) X(0, 0, 2, 0) X(0, 0, 3, 0)
#define EACH_DIAGONAL(X) X(1, 1, 1, 1) X(2, 2, 2, 1) X(3, 3, 3, 1)
#define EACH_LOOP(X)                                                                               \
    EACH_L2(X, 0) EACH_L2(X, 1) EACH_L2(X, 2) EACH_L2(X, 3) EACH_JOINED(X) EACH_DIAGONAL(X)
#define LOOP_NUMBER(l1, first_l2, last_l2, is_diagonal)                                            \
    (32 * (l1) + 8 * (first_l2) + 2 * (last_l2) + (is_diagonal))

static_assert((int)SUMS_STRIDE == (int)MLIP_N_HARMONICS, "a row of sums is an edge's adjoints");

KERNEL_INLINE int loop_number(const mlip_path *path)
{
    return LOOP_NUMBER(path->l1, path->l2, path->l2 + path->n_joined,
                       path->l1 > 0 && path->l3 == 0);
}

/* Where the outer products hold (m1, m2). Only paths from scalars are joined. */
KERNEL_INLINE int outer_index(const loop_shape s, int l2, int m1, int m2)
{
    return l2 * l2 - s.first_l2 * s.first_l2 + m1 * (2 * l2 + 1) + m2;
}

KERNEL_INLINE bool is_coupled(const loop_shape s, int m1, int m2)
{
    return !s.is_diagonal || m1 == m2;
}

/* Some of one receiver's edges. */
typedef struct {
    const edge *at;
    real *adjoint; /* [count][MLIP_N_HARMONICS] */
    int count;
} edge_run;

KERNEL_INLINE edge_run edges_from(const mlip_op_args *a, int64_t first, int count)
{
    const edge_run run = {(const edge *)a->edge + first,
                          (real *)a->edge_adjoint + first * MLIP_N_HARMONICS, count};
    return run;
}

/* The edges of a large system come from main memory, in bursts too short for the processor to
 * foresee. So the first pass over an atom's edges asks for those of the atoms after it. */
KERNEL_INLINE void fetch_ahead(const edge_run *run, int64_t k, const bool with_adjoints)
{
    const size_t ahead = 64;
    read_soon(&run->at[k], ahead * sizeof(edge), sizeof(edge));
    const size_t bytes = MLIP_N_HARMONICS * sizeof(real);
    if (with_adjoints)
        read_soon(&run->adjoint[k * MLIP_N_HARMONICS], ahead * bytes, bytes);
}

/* A block of all senders, from channel c on: this keeps its address arithmetic out of the loop. */
KERNEL_INLINE mlip_view view_from(const mlip_view *view, int c, int l)
{
    const mlip_view part = {view->data ? (real *)view->data + c : 0, 0, view->width, l};
    return part;
}

KERNEL_INLINE real tangent_of(const edge_run *run, int64_t k, int slot)
{
    return MLIP_DUAL ? run->adjoint[k * MLIP_N_HARMONICS + slot] : 0;
}

/* sum + x Y[l2][m2]. The one harmonic of l = 0 is 1, and its slot holds the length's tangent. */
KERNEL_INLINE num add_times_harmonic(num sum, num x, const edge_run *run, int64_t k, int l2, int m2)
{
    if (l2 == 0)
        return num_add(x, sum);
    const int slot = l2 * l2 + m2;
    return num_fma(
        x, num_make(lane_fill(run->at[k].harmonic[slot]), lane_fill(tangent_of(run, k, slot))),
        sum);
}

/* Where in the table each path of a loop has channel c, indexed by l2. */
KERNEL_INLINE void find_columns(const mlip_op_args *a, const mlip_path *path, int c,
                                const loop_shape s, int64_t *column)
{
    UNROLL
    for (int l2 = s.first_l2; l2 <= s.last_l2; l2++)
        column[l2] = table_index(a->table_rows, path[l2 - s.first_l2].column + c, 0);
}

KERNEL_INLINE void load_sender(const mlip_view *in, const edge *e, const loop_shape s, num *h)
{
    UNROLL
    for (int m1 = 0; m1 <= 2 * s.l1; m1++)
        h[m1] = num_load(in, e->sender, m1, 0);
}

KERNEL_INLINE void add_outer_product(num *outer, num radial, const num *h, const edge_run *run,
                                     int64_t k, const loop_shape s, const int l2)
{
    UNROLL
    for (int m1 = 0; m1 <= 2 * s.l1; m1++) {
        const num sent = num_mul(radial, h[m1]);
        UNROLL
        for (int m2 = 0; m2 <= 2 * l2; m2++) {
            num *sum = &outer[outer_index(s, l2, m1, m2)];
            if (is_coupled(s, m1, m2))
                *sum = add_times_harmonic(*sum, sent, run, k, l2, m2);
        }
    }
}

/* Some shapes leave a path no choice, and that spares the compiler the other coefficients. */
KERNEL_INLINE int l3_of(const mlip_path *path, const loop_shape s, const int l2)
{
    return s.is_diagonal ? 0 : s.l1 == 0 ? l2 : l2 == 0 ? s.l1 : path->l3;
}

KERNEL_INLINE void store_coupled(const mlip_op_args *a, int64_t atom, const mlip_path *path, int c,
                                 const loop_shape s, const int l2, const num *outer)
{
    const int l3 = l3_of(path, s, l2);
    const mlip_view to = a->out[path->out];
    const int channel = path->out_channel + c;
    num out[MAX_M];
    num_clear(out, MAX_M);
    couple(s.l1, l2, l3, &outer[outer_index(s, l2, 0, 0)], out);
    UNROLL
    for (int m3 = 0; m3 < MAX_M; m3++)
        if (m3 <= 2 * l3)
            num_store(&to, atom, m3, channel, out[m3]);
}

KERNEL_INLINE void loop_forward(const mlip_op_args *a, int64_t atom, const mlip_path *path, int c,
                                const edge_run *run, const loop_shape s)
{
    const mlip_view in = view_from(&a->in[path->in], c, s.l1);
    const real *table = (const real *)a->weight;
    const bool is_first_pass = c == 0 && path == a->op->path;
    int64_t column[MLIP_MAX_L + 1];
    find_columns(a, path, c, s, column);
    num outer[MAX_M * MAX_M], h[MAX_M];
    num_clear(outer, outer_index(s, s.last_l2, 2 * s.l1 + 1, 0));
    for (int64_t k = 0; k < run->count; k++) {
        const edge *e = &run->at[k];
        if (is_first_pass)
            fetch_ahead(run, k, MLIP_DUAL);
        load_sender(&in, e, s, h);
        UNROLL
        for (int l2 = s.first_l2; l2 <= s.last_l2; l2++) {
            const real *coefficient = table + column[l2] + (int64_t)e->knot * LANES;
            add_outer_product(outer, table_value(coefficient, e, tangent_of(run, k, 0)), h, run, k,
                              s, l2);
        }
    }
    UNROLL
    for (int l2 = s.first_l2; l2 <= s.last_l2; l2++)
        store_coupled(a, atom, &path[l2 - s.first_l2], c, s, l2, outer);
}

#define FORWARD_CASE(...)                                                                          \
    case LOOP_NUMBER(__VA_ARGS__): {                                                               \
        const loop_shape shape = {__VA_ARGS__};                                                    \
        loop_forward(a, item.row, path, c, &run, shape);                                           \
        break;                                                                                     \
    }

KERNEL void convolve_forward(const mlip_op_args *a, work_item item)
{
    const edge_run run = edges_from(a, a->edges_of[item.row].first, a->edges_of[item.row].count);
    FOR_CHANNELS (c, item, a->op->widest)
        for (const mlip_path *path = a->op->path; path < a->op->path + a->op->n_paths;
             path += 1 + path->n_joined)
            if (c < a->in[path->in].width)
                switch (loop_number(path)) {
                    EACH_LOOP(FORWARD_CASE)
                }
}

KERNEL_INLINE void load_outer_adjoint(const mlip_op_args *a, int64_t atom, const mlip_path *path,
                                      int c, const loop_shape s, const int l2, num *outer_adjoint)
{
    const int l3 = l3_of(path, s, l2);
    num out[MAX_M], *own = &outer_adjoint[outer_index(s, l2, 0, 0)];
    UNROLL
    for (int m3 = 0; m3 < MAX_M; m3++)
        out[m3] = m3 <= 2 * l3 ? num_load(&a->out[path->out], atom, m3, path->out_channel + c)
                               : num_zero();
    num_clear(own, (2 * s.l1 + 1) * (2 * l2 + 1));
    couple_backward(s.l1, l2, l3, out, own);
}

/* Adds the adjoint of h to `received`, and returns that of the radial function. */
KERNEL_INLINE num path_backward(const num *outer_adjoint, num radial, const num *h, num *received,
                                const edge_run *run, int64_t k, const loop_shape s, const int l2)
{
    num radial_adjoint = num_zero();
    UNROLL
    for (int m1 = 0; m1 <= 2 * s.l1; m1++) {
        num sent_adjoint = num_zero();
        UNROLL
        for (int m2 = 0; m2 <= 2 * l2; m2++)
            if (is_coupled(s, m1, m2))
                sent_adjoint = add_times_harmonic(
                    sent_adjoint, outer_adjoint[outer_index(s, l2, m1, m2)], run, k, l2, m2);
        radial_adjoint = num_fma(sent_adjoint, h[m1], radial_adjoint);
        received[m1] = num_fma(radial, sent_adjoint, received[m1]);
    }
    return radial_adjoint;
}

KERNEL_INLINE void add_harmonic_adjoints(lane_sums *sums, int64_t k, const num *outer_adjoint,
                                         lane radial, const num *h, const loop_shape s,
                                         const int l2)
{
    UNROLL
    for (int m2 = 0; m2 <= 2 * l2; m2++) {
        lane sum = num_zero().value;
        UNROLL
        for (int m1 = 0; m1 <= 2 * s.l1; m1++)
            if (is_coupled(s, m1, m2))
                sum += outer_adjoint[outer_index(s, l2, m1, m2)].value * (radial * h[m1].value);
        lane_sums_add(sums, k, l2 * l2 + m2, sum);
    }
}

KERNEL_INLINE void loop_backward(const mlip_op_args *a, int64_t atom, const mlip_path *path, int c,
                                 const edge_run *run, lane_sums *sums, const bool trains,
                                 const loop_shape s)
{
    const mlip_view in = view_from(&a->in[path->in], c, s.l1),
                    in_adjoint = view_from(&a->in_adjoint[path->in], c, s.l1);
    const real *table = (const real *)a->weight;
    real *table_adjoint = (real *)a->weight_gradient;
    const bool is_first_pass = c == 0 && path == a->op->path;
    int64_t column[MLIP_MAX_L + 1];
    find_columns(a, path, c, s, column);
    num outer_adjoint[MAX_M * MAX_M], h[MAX_M], received[MAX_M];
    UNROLL
    for (int l2 = s.first_l2; l2 <= s.last_l2; l2++)
        load_outer_adjoint(a, atom, &path[l2 - s.first_l2], c, s, l2, outer_adjoint);
    for (int64_t k = 0; k < run->count; k++) {
        const edge own = run->at[k], *e = &own;
        if (is_first_pass)
            fetch_ahead(run, k, true);
        lane length_adjoint = num_zero().value;
        load_sender(&in, e, s, h);
        num_clear(received, MAX_M);
        UNROLL
        for (int l2 = s.first_l2; l2 <= s.last_l2; l2++) {
            const int64_t at = column[l2] + (int64_t)e->knot * LANES;
            const lane derivative = interpolate(table + at, e->basis_derivative);
            const num radial =
                num_make(interpolate(table + at, e->basis), derivative * tangent_of(run, k, 0));
            const num radial_adjoint =
                path_backward(outer_adjoint, radial, h, received, run, k, s, l2);
            length_adjoint += radial_adjoint.value * derivative;
            if (trains && table_adjoint)
                add_table_gradient(table_adjoint + at, e, tangent_of(run, k, 0), radial_adjoint);
            if (!trains && l2 > 0)
                add_harmonic_adjoints(sums, k, outer_adjoint, radial.value, h, s, l2);
        }
        UNROLL
        for (int m1 = 0; m1 <= 2 * s.l1; m1++)
            if (in_adjoint.data)
                num_accumulate(&in_adjoint, e->sender, m1, 0, received[m1]);
        if (!trains) {
            lane_sums_add(sums, k, 0, length_adjoint);
            lane_sums_close_row(sums, k, s.first_l2 > 0 ? s.first_l2 * s.first_l2 : 1,
                                (s.last_l2 + 1) * (s.last_l2 + 1));
        }
    }
}

#define BACKWARD_CASE(...)                                                                         \
    case LOOP_NUMBER(__VA_ARGS__): {                                                               \
        const loop_shape shape = {__VA_ARGS__};                                                    \
        loop_backward(a, item.row, path, c, &run, &sums, trains, shape);                           \
        break;                                                                                     \
    }

/* The edges' adjoints are summed across lanes once for all paths and channels, as many edges at a
 * time as lane_sums holds. */
KERNEL_INLINE void paths_backward(const mlip_op_args *a, work_item item, const bool trains)
{
    const int32_t first = a->edges_of[item.row].first, count = a->edges_of[item.row].count;
    const int room = lane_sums_room(a->op->n_harmonics), n_runs = (count + room - 1) / room;
    const int most = trains || n_runs < 2 ? count : (count + n_runs - 1) / n_runs;
    lane_sums sums;
    for (int done = 0; done < count; done += most) {
        const int left = count - done;
        const edge_run run = edges_from(a, first + done, left < most ? left : most);
        lane_sums_begin(&sums, run.adjoint, trains ? 0 : run.count, a->op->n_harmonics);
        FOR_CHANNELS (c, item, a->op->widest)
            for (const mlip_path *path = a->op->path; path < a->op->path + a->op->n_paths;
                 path += 1 + path->n_joined)
                if (c < a->in[path->in].width)
                    switch (loop_number(path)) {
                        EACH_LOOP(BACKWARD_CASE)
                    }
        lane_sums_end(&sums);
    }
}

/* A run that finds forces wants the edges' adjoints. It is never dual. */
KERNEL void convolve_backward(const mlip_op_args *a, work_item item)
{
    if (!MLIP_DUAL)
        paths_backward(a, item, false);
}

/* A run that trains wants the table's adjoint instead. */
KERNEL void convolve_gradient(const mlip_op_args *a, work_item item)
{
    paths_backward(a, item, true);
}

#undef FORWARD_CASE
#undef BACKWARD_CASE
