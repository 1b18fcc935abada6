/* contract: MACE's symmetric contraction. Block l of the input and of the output holds l. In each
 * channel, y_lm = sum over terms t of w[element][t] P_t,lm(x), where P_t is a product of up to
 * three factors x_l'm', coupled to l by Clebsch-Gordan coefficients. */

#include "generated/term_list.h"
#include "generated/terms.h"

enum { MAX_OUT_M = 5 };

KERNEL_INLINE int64_t first_weight(const mlip_op_args *a, int64_t atom, int c)
{
    const int64_t element = a->element[atom] < 0 ? 0 : a->element[atom]; /* x is zero if absent */
    return element * a->op->n_terms * a->in[0].width + c;
}

KERNEL_INLINE void load_harmonic_blocks(const mlip_op_args *a, int64_t atom, int c, num *x)
{
    UNROLL
    for (int l = 0; l <= MLIP_MAX_L; l++) {
        UNROLL
        for (int m = 0; m <= 2 * l; m++)
            x[l * l + m] = l < a->op->n_in ? num_load(&a->in[l], atom, m, c) : num_zero();
    }
}

KERNEL_INLINE void add_term(int l, lane weight, const num *term, num *sum)
{
    UNROLL
    for (int m = 0; m <= 2 * l; m++)
        sum[m] = num_add(num_weigh(weight, term[m]), sum[m]);
}

KERNEL_INLINE void store_output(const mlip_op_args *a, int64_t atom, int c, int l, num *sum)
{
    UNROLL
    for (int m = 0; m <= 2 * l; m++) {
        if (l < a->op->n_out)
            num_store(&a->out[l], atom, m, c, sum[m]);
        sum[m] = num_zero();
    }
}

#define FORWARD_TERM(index, l, ...)                                                                \
    if (terms >> (index)&1) {                                                                      \
        term_##index(x, term);                                                                     \
        add_term(l, lane_load(weight), term, sum);                                                 \
        weight += a->in[0].width;                                                                  \
    }

KERNEL void contract_forward(const mlip_op_args *a, work_item item)
{
    const uint64_t terms = a->op->terms;
    FOR_CHANNELS (c, item, a->in[0].width) {
        const real *weight = (const real *)a->weight + first_weight(a, item.row, c);
        num x[MLIP_N_HARMONICS], term[MAX_OUT_M], sum[MAX_OUT_M];
        load_harmonic_blocks(a, item.row, c, x);
        num_clear(sum, MAX_OUT_M);
        MLIP_TERMS_0(FORWARD_TERM)
        store_output(a, item.row, c, 0, sum);
        MLIP_TERMS_1(FORWARD_TERM)
        store_output(a, item.row, c, 1, sum);
        MLIP_TERMS_2(FORWARD_TERM)
        store_output(a, item.row, c, 2, sum);
    }
}

KERNEL_INLINE void seed_term(const mlip_op_args *a, int64_t atom, int c, int l, int64_t weight,
                             num *term_adjoint)
{
    const lane w = lane_load((const real *)a->weight + weight);
    UNROLL
    for (int m = 0; m <= 2 * l; m++)
        term_adjoint[m] = num_weigh(w, num_load(&a->out[l], atom, m, c));
}

KERNEL_INLINE void add_weight_gradient(const mlip_op_args *a, int64_t atom, int c, int l,
                                       int64_t weight, const num *term)
{
    if (!a->weight_gradient)
        return;
    num sum = num_zero();
    UNROLL
    for (int m = 0; m <= 2 * l; m++)
        sum = num_fma(term[m], num_load(&a->out[l], atom, m, c), sum);
    lane_accumulate((real *)a->weight_gradient + weight, num_gradient(sum));
}

#define BACKWARD_TERM(index, l, ...)                                                               \
    if (terms >> (index)&1) {                                                                      \
        seed_term(a, item.row, c, l, weight, term_adjoint);                                        \
        term_##index##_backward(x, term, term_adjoint, x_adjoint);                                 \
        add_weight_gradient(a, item.row, c, l, weight, term);                                      \
        weight += a->in[0].width;                                                                  \
    }

KERNEL void contract_backward(const mlip_op_args *a, work_item item)
{
    const uint64_t terms = a->op->terms;
    FOR_CHANNELS (c, item, a->in[0].width) {
        int64_t weight = first_weight(a, item.row, c);
        num x[MLIP_N_HARMONICS], x_adjoint[MLIP_N_HARMONICS];
        num term[MAX_OUT_M], term_adjoint[MAX_OUT_M];
        load_harmonic_blocks(a, item.row, c, x);
        num_clear(x_adjoint, MLIP_N_HARMONICS);
        MLIP_TERMS_0(BACKWARD_TERM)
        MLIP_TERMS_1(BACKWARD_TERM)
        MLIP_TERMS_2(BACKWARD_TERM)
        UNROLL
        for (int l = 0; l <= MLIP_MAX_L; l++) {
            UNROLL
            for (int m = 0; m <= 2 * l; m++) {
                if (l >= a->op->n_in || !a->in_adjoint[l].data)
                    continue;
                if (a->adds)
                    num_increase(&a->in_adjoint[l], item.row, m, c, x_adjoint[l * l + m]);
                else
                    num_store(&a->in_adjoint[l], item.row, m, c, x_adjoint[l * l + m]);
            }
        }
    }
}

#undef FORWARD_TERM
#undef BACKWARD_TERM
