/* A convolution whose senders' features depend only on their elements, as in a first layer. Then
 *
 *   y_i[lm] = sum over elements z of h_z sum over the table's rows k of T_l[k] rho_z[k][lm],
 *   rho_z[k][lm] = sum over the edges from z of B_k(r) Y_lm,
 *
 * where the density rho has no channels. A row takes under half the arithmetic of an edge, and an
 * atom's edges touch few rows, since they come in shells. It needs scratch memory for each atom, so
 * only a CPU goes this way. */
#ifndef MLIP_CPU_BY_KNOTS_H
#define MLIP_CPU_BY_KNOTS_H

#include "kernels/kernels.h"

enum { MOST_KINDS = 5, MOST_KNOTS = 128, HARMONIC_LANES = MLIP_N_HARMONICS / LANES };

/* An atom's edges from one element. */
typedef struct {
    int32_t element, sender; /* any one of them */
    int32_t first_knot;
    int n_rows;
    uint8_t row[MOST_KNOTS]; /* that they touch, counted from the first knot */
    /* rho, or going backward its adjoint. */
    lane of[MOST_KNOTS][PLANES][HARMONIC_LANES];
} kind;

typedef struct {
    edge_run run;
    int n_kinds;
    kind kind[MOST_KINDS];
} neighbourhood;

KERNEL_INLINE int l_of_slot(int slot)
{
    return (slot >= 1) + (slot >= 4) + (slot >= 9);
}

KERNEL_INLINE kind *kind_of(const mlip_op_args *a, neighbourhood *n, const edge *e)
{
    kind *found = n->kind;
    while (found < n->kind + n->n_kinds && found->element != a->element[e->sender])
        found++;
    return found;
}

/* Lists the rows that one element's edges touch, if they lie close enough together. The sums stay
 * in registers, since each edge waits for the last one's. */
KERNEL_INLINE bool find_rows(const mlip_op_args *a, const edge_run *run, kind *z)
{
    typedef unsigned __int128 row_set;
    const int32_t element = z->element;
    int32_t first = INT32_MAX, last = 0;
    for (const edge *e = run->at; e < run->at + run->count; e++)
        if (a->element[e->sender] == element) {
            first = e->knot < first ? e->knot : first;
            last = e->knot > last ? e->knot : last;
        }
    if (last - first + 4 > MOST_KNOTS)
        return false;
    row_set touched = 0;
    for (const edge *e = run->at; e < run->at + run->count; e++)
        touched |= (row_set)(a->element[e->sender] == element ? 15 : 0)
                   << ((e->knot - first) & (MOST_KNOTS - 1));
    int count = 0;
    for (int word = 0; word < 2; word++)
        for (uint64_t bits = (uint64_t)(touched >> 64 * word); bits; bits &= bits - 1)
            z->row[count++] = (uint8_t)(64 * word + __builtin_ctzll(bits));
    z->first_knot = first;
    z->n_rows = count;
    return true;
}

/* Returns whether the rows are few enough to pay. */
KERNEL_INLINE bool survey_edges(const mlip_op_args *a, int64_t atom, neighbourhood *n)
{
    n->run = edges_from(a, a->edges_of[atom].first, a->edges_of[atom].count);
    n->n_kinds = 0;
    int rows_left = 2 * n->run.count;
    for (int64_t k = 0, known = INT64_MIN; k < n->run.count; k++) {
        const edge *e = &n->run.at[k];
        fetch_ahead(&n->run, k, true);
        if (a->element[e->sender] == known)
            continue;
        known = a->element[e->sender];
        kind *z = kind_of(a, n, e);
        if (z < n->kind + n->n_kinds)
            continue;
        if (n->n_kinds++ == MOST_KINDS)
            return false;
        z->element = (int32_t)known;
        z->sender = e->sender;
        if (!find_rows(a, &n->run, z) || (rows_left -= z->n_rows) < 0)
            return false;
    }
    return n->n_kinds > 0;
}

/* All ones but for the harmonic of l = 0, in whose slot an edge's adjoints have its length's. */
KERNEL_INLINE lane past_first_slot(int part)
{
    return part > 0 ? lane_fill(1) : 1 - lane_first(1, 1);
}

KERNEL_INLINE void find_densities(const mlip_op_args *a, neighbourhood *n)
{
    for (kind *z = n->kind; z < n->kind + n->n_kinds; z++)
        for (int i = 0; i < z->n_rows; i++)
            __builtin_memset(z->of[z->row[i]], 0, sizeof *z->of);
    for (int64_t k = 0; k < n->run.count; k++) {
        const edge *e = &n->run.at[k];
        kind *z = n->n_kinds > 1 ? kind_of(a, n, e) : n->kind;
        lane(*rho)[PLANES][HARMONIC_LANES] = &z->of[e->knot - z->first_knot];
        UNROLL
        for (int part = 0; part < HARMONIC_LANES; part++) {
            const lane y = lane_load(e->harmonic + part * LANES);
            UNROLL
            for (int tap = 0; tap < 4; tap++)
                rho[tap][0][part] += e->basis[tap] * y;
            if (!MLIP_DUAL)
                continue;
            const lane tangent = lane_load(n->run.adjoint + k * MLIP_N_HARMONICS + part * LANES) *
                                 past_first_slot(part);
            UNROLL
            for (int tap = 0; tap < 4; tap++)
                rho[tap][PLANES - 1][part] +=
                    e->basis[tap] * tangent +
                    e->basis_derivative[tap] * tangent_of(&n->run, k, 0) * y;
        }
    }
}

KERNEL_INLINE num density_at(const kind *z, int row, int slot)
{
    const real *rho = (const real *)z->of[row];
    return num_make(lane_fill(rho[slot]), lane_fill(rho[(PLANES - 1) * MLIP_N_HARMONICS + slot]));
}

/* Of the kind's first knot. */
KERNEL_INLINE int64_t coefficients_of(const mlip_op_args *a, const mlip_path *path, int c,
                                      const kind *z)
{
    return table_index(a->table_rows, path->column + c, z->first_knot);
}

/* The paths from `first_l` to `last_l`, which follow one another, for one lane of channels. */
KERNEL_INLINE void rows_forward(const mlip_op_args *a, int64_t atom, const neighbourhood *n, int c,
                                const int first_l, const int last_l)
{
    const mlip_path *path = a->op->path;
    const int first = first_l * first_l, end = (last_l + 1) * (last_l + 1);
    for (const kind *z = n->kind; z < n->kind + n->n_kinds; z++) {
        num sum[MLIP_N_HARMONICS];
        num_clear(sum, MLIP_N_HARMONICS);
        const real *table[MLIP_MAX_L + 1];
        UNROLL
        for (int l = first_l; l <= last_l; l++)
            table[l] = (const real *)a->weight + coefficients_of(a, &path[l], c, z);
        for (int i = 0; i < z->n_rows; i++) {
            const int row = z->row[i];
            UNROLL
            for (int slot = first; slot < end; slot++)
                sum[slot] =
                    num_add(num_weigh(lane_load(table[l_of_slot(slot)] + (int64_t)row * LANES),
                                      density_at(z, row, slot)),
                            sum[slot]);
        }
        const num h = num_load(&a->in[0], z->sender, 0, c);
        UNROLL
        for (int slot = first; slot < end; slot++) {
            const int l = l_of_slot(slot);
            const mlip_view *out = &a->out[path[l].out];
            const int m = slot - l * l, channel = path[l].out_channel + c;
            const num before = z > n->kind ? num_load(out, atom, m, channel) : num_zero();
            num_store(out, atom, m, channel, num_fma(h, sum[slot], before));
        }
    }
}

/* As many sums as stay in the registers. */
KERNEL_INLINE void forward_by_knots(const mlip_op_args *a, int64_t atom, neighbourhood *n,
                                    const int max_l)
{
    const int room = (MLIP_VECTOR_BYTES == 64 ? 28 : 14) / PLANES;
    const int split = room >= 16 ? 3 : room >= 9 ? 2 : 1;
    find_densities(a, n);
    for (int c = 0; c < a->op->widest; c += LANES) {
        rows_forward(a, atom, n, c, 0, split < max_l ? split : max_l);
        UNROLL
        for (int l = split + 1; l <= max_l; l++)
            rows_forward(a, atom, n, c, l, l);
    }
}

KERNEL_INLINE num output_adjoint(const mlip_op_args *a, int64_t atom, int c, int slot)
{
    const int l = l_of_slot(slot);
    const mlip_path *path = &a->op->path[l];
    return num_load(&a->out[path->out], atom, slot - l * l, path->out_channel + c);
}

enum { MOST_CHANNEL_LANES = 16 };

/* Adds what `n_lanes` of channels, from c on, give to the density's adjoint. */
KERNEL_INLINE void add_density_adjoints(const mlip_op_args *a, int64_t atom, kind *z, int c,
                                        int n_lanes, const int max_l)
{
    const int end = (max_l + 1) * (max_l + 1);
    lane seed[MOST_CHANNEL_LANES][MLIP_N_HARMONICS];
    for (int i = 0; i < n_lanes; i++) {
        const lane h = num_load(&a->in[0], z->sender, 0, c + i * LANES).value;
        UNROLL
        for (int slot = 0; slot < end; slot++)
            seed[i][slot] = h * output_adjoint(a, atom, c + i * LANES, slot).value;
    }
    const real *table[MLIP_MAX_L + 1];
    UNROLL
    for (int l = 0; l <= max_l; l++)
        table[l] = (const real *)a->weight + coefficients_of(a, &a->op->path[l], c, z);
    for (int k = 0; k < z->n_rows; k++) {
        UNROLL
        for (int first = 0; first < MLIP_N_HARMONICS; first += LANES) {
            lane sum[LANES] = {0};
            for (int64_t i = 0, at = z->row[k] * LANES; i < n_lanes;
                 i++, at += a->table_rows * LANES) {
                UNROLL
                for (int slot = first; slot < first + LANES; slot++)
                    if (slot < end)
                        sum[slot - first] += lane_load(table[l_of_slot(slot)] + at) * seed[i][slot];
            }
            lane *to = &z->of[z->row[k]][0][first / LANES];
            *to = c > 0 ? *to + sums_of(sum) : sums_of(sum);
        }
    }
}

KERNEL_INLINE void backward_by_knots(const mlip_op_args *a, int64_t atom, neighbourhood *n,
                                     const int max_l)
{
    for (kind *z = n->kind; z < n->kind + n->n_kinds; z++)
        for (int c = 0; c < a->op->widest; c += MOST_CHANNEL_LANES * LANES) {
            const int left = (a->op->widest - c) / LANES;
            add_density_adjoints(a, atom, z, c,
                                 left < MOST_CHANNEL_LANES ? left : MOST_CHANNEL_LANES, max_l);
        }
    for (int64_t k = 0; k < n->run.count; k++) {
        const edge *e = &n->run.at[k];
        const kind *z = n->n_kinds > 1 ? kind_of(a, n, e) : n->kind;
        const lane(*of)[PLANES][HARMONIC_LANES] = &z->of[e->knot - z->first_knot];
        lane of_harmonics[HARMONIC_LANES] = {0}, of_length = {0};
        UNROLL
        for (int part = 0; part < HARMONIC_LANES; part++) {
            lane slope = {0};
            UNROLL
            for (int tap = 0; tap < 4; tap++) {
                of_harmonics[part] += e->basis[tap] * of[tap][0][part];
                slope += e->basis_derivative[tap] * of[tap][0][part];
            }
            of_length += slope * lane_load(e->harmonic + part * LANES);
        }
        real sum = 0;
        lane_sum_into(&sum, of_length);
        of_harmonics[0][0] = sum;
        UNROLL
        for (int part = 0; part < HARMONIC_LANES; part++)
            lane_accumulate(n->run.adjoint + k * MLIP_N_HARMONICS + part * LANES,
                            of_harmonics[part]);
    }
}

/* One path and one lane of channels. Returns its part of the adjoint of h. */
KERNEL_INLINE num rows_gradient(const mlip_op_args *a, int64_t atom, const kind *z, int c,
                                const int l)
{
    const int64_t first = coefficients_of(a, &a->op->path[l], c, z);
    const num h = num_load(&a->in[0], z->sender, 0, c);
    real *table_adjoint = a->weight_gradient;
    num seed[MAX_M], received = num_zero();
    UNROLL
    for (int m = 0; m <= 2 * l; m++)
        seed[m] = output_adjoint(a, atom, c, l * l + m);
    for (int i = 0; i < z->n_rows; i++) {
        const int row = z->row[i];
        const int64_t at = first + (int64_t)row * LANES;
        num sum = num_zero();
        UNROLL
        for (int m = 0; m <= 2 * l; m++)
            sum = num_fma(seed[m], density_at(z, row, l * l + m), sum);
        received = num_add(num_weigh(lane_load((const real *)a->weight + at), sum), received);
        if (table_adjoint)
            lane_accumulate(table_adjoint + at, num_gradient(num_mul(sum, h)));
    }
    return received;
}

/* The senders' adjoints are summed by element in the end, so any one of them may take a kind's. */
KERNEL_INLINE void gradient_by_knots(const mlip_op_args *a, int64_t atom, neighbourhood *n,
                                     const int max_l)
{
    find_densities(a, n);
    for (const kind *z = n->kind; z < n->kind + n->n_kinds; z++)
        for (int c = 0; c < a->op->widest; c += LANES) {
            num received = num_zero();
            UNROLL
            for (int l = 0; l <= max_l; l++)
                received = num_add(received, rows_gradient(a, atom, z, c, l));
            if (a->in_adjoint[0].data)
                num_accumulate(&a->in_adjoint[0], z->sender, 0, c, received);
        }
}

KERNEL_INLINE void run_by_knots(const mlip_op_args *a, mlip_kernel kernel, int64_t atom,
                                neighbourhood *n, const int max_l)
{
    if (kernel == MLIP_KERNEL_convolve_forward)
        forward_by_knots(a, atom, n, max_l);
    else if (kernel == MLIP_KERNEL_convolve_gradient)
        gradient_by_knots(a, atom, n, max_l);
    else if (!MLIP_DUAL)
        backward_by_knots(a, atom, n, max_l);
}

/* Returns false, with nothing done, where the atom is better taken edge by edge. */
static __attribute__((noinline)) bool convolve_by_knots(const mlip_op_args *restrict a,
                                                        mlip_kernel kernel, int64_t atom)
{
    neighbourhood n;
    if (!survey_edges(a, atom, &n))
        return false;
    if (a->op->n_paths == 4)
        run_by_knots(a, kernel, atom, &n, 3);
    else
        run_by_knots(a, kernel, atom, &n, 2);
    return true;
}

#endif
