#include "program/program.h"

#include "generated/term_list.h"

#define PLUS_ONE(...) +1 /* NOLINT(bugprone-macro-parentheses) */
#define DESCRIBE_OP(X, op, kernels, saved, flop)                                                   \
    [MLIP_OP_##op] = {.name = #op, saved, 0 kernels(PLUS_ONE, op), kernels(X, op)},
const mlip_op_row mlip_op_rows[] = {MLIP_OPS(DESCRIBE_OP, MLIP_KERNEL_ID)};

int mlip_channel_slot(const mlip_program *program, const mlip_block *block, int channel)
{
    int slot = 0;
    for (int part = 0; channel >= block->part_channels[part]; part++) {
        channel -= block->part_channels[part];
        slot += mlip_padded(program, block->part_channels[part]);
    }
    return slot + channel;
}

#define DESCRIBE_TERM(index, l, degree, highest_l, products) {l, degree, highest_l, products},
static const struct {
    int out_l, degree, highest_l, products;
} terms[] = {MLIP_TERMS_0(DESCRIBE_TERM) MLIP_TERMS_1(DESCRIBE_TERM) MLIP_TERMS_2(DESCRIBE_TERM)};
enum { N_TERMS = sizeof terms / sizeof *terms };

uint64_t mlip_contraction_terms(int max_out_l, int max_degree, int max_in_l)
{
    uint64_t chosen = 0;
    for (int t = 0; t < N_TERMS; t++)
        if (terms[t].out_l <= max_out_l && terms[t].degree <= max_degree &&
            terms[t].highest_l <= max_in_l)
            chosen |= (uint64_t)1 << t;
    return chosen;
}

int mlip_products(const mlip_op *contraction)
{
    int count = 0;
    for (int t = 0; t < N_TERMS; t++)
        if (contraction->terms >> t & 1)
            count += terms[t].products + 2 * terms[t].out_l + 1;
    return count;
}

/* A linear op carries its own 1 / sqrt(inputs). In a contraction, as in MACE, the terms of one
 * degree and output share a unit weight. */
double mlip_initial_spread(const mlip_op *op, size_t index)
{
    if (op->kind != MLIP_OP_contract)
        return 1;
    size_t row = index / (size_t)op->parameter->columns % (size_t)op->parameter->rows;
    int own = 0, siblings = 0;
    while (!(op->terms >> own & 1) || row-- > 0)
        own++;
    for (int t = 0; t < N_TERMS; t++)
        siblings += (op->terms >> t & 1) && terms[t].out_l == terms[own].out_l &&
                    terms[t].degree == terms[own].degree;
    return 1.0 / siblings;
}

int mlip_row_slot(const mlip_program *program, const mlip_parameter *p, int row)
{
    const mlip_op *op = &program->op[p->op];
    return op->kind == MLIP_OP_linear ? mlip_channel_slot(program, &program->block[op->in[0]], row)
                                      : row;
}

int mlip_column_slot(const mlip_program *program, const mlip_parameter *p, int column)
{
    return mlip_channel_slot(program, &program->block[program->op[p->op].out[0]], column);
}
