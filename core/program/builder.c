/* The builder's calls that stay within a row. neighbours.c has the others. */
#include "program/blocks.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

/* Those of an op that maps each row of x to a row of its output. */
static mlip_row_kind rows_after(const mlip_builder *b, mlip_tensor x)
{
    const mlip_block *block = block_of(b, x, 0);
    if (mlip_segment_is_fixed(block->segment))
        return (mlip_row_kind){block->segment, false};
    return block->on_edges ? edges_now(b) : atoms_now(b);
}

void mlip_add_part(const mlip_builder *b, mlip_block *block, int channels)
{
    assert(block->n_parts < MLIP_MAX_PATHS);
    block->part_channels[block->n_parts++] = channels;
    block->channels += channels;
    block->width += mlip_padded(b->program, channels);
}

mlip_tensor mlip_new_block(mlip_builder *b, mlip_row_kind where, mlip_irrep irrep)
{
    assert(b->program->n_blocks < MLIP_MAX_PROGRAM_BLOCKS);
    const mlip_tensor x = {1, {b->program->n_blocks++}};
    *block_of(b, x, 0) = (mlip_block){
        .l = irrep.l, .parity = irrep.parity, .segment = where.segment, .on_edges = where.on_edges};
    if (irrep.channels > 0)
        mlip_add_part(b, block_of(b, x, 0), irrep.channels);
    return x;
}

mlip_tensor mlip_new_scalars(mlip_builder *b, mlip_row_kind where, int channels)
{
    return mlip_new_block(b, where, (mlip_irrep){0, 1, channels});
}

static mlip_irrep irrep_of(const mlip_builder *b, mlip_tensor x, int index)
{
    const mlip_block *block = block_of(b, x, index);
    return (mlip_irrep){block->l, block->parity, block->channels};
}

mlip_op *mlip_add_op(mlip_builder *b, mlip_op_kind kind, mlip_tensor in, mlip_tensor out)
{
    assert(b->program->n_ops < MLIP_MAX_OPS);
    mlip_op *op = &b->program->op[b->program->n_ops++];
    *op = (mlip_op){.kind = kind,
                    .saved = mlip_op_rows[kind].saved,
                    .segment = out.count ? block_of(b, out, 0)->segment : atoms_now(b).segment,
                    .n_in = in.count,
                    .n_out = out.count,
                    .channels = in.count ? block_of(b, in, in.count - 1)->channels : 0,
                    .scale = 1};
    memcpy(op->in, in.block, sizeof in.block);
    memcpy(op->out, out.block, sizeof out.block);
    return op;
}

static void add_parameter(mlip_builder *b, mlip_op *op, const char *name, const char *suffix,
                          bool by_element, int n_rows)
{
    mlip_program *program = b->program;
    const mlip_block *out = &program->block[op->out[0]];
    mlip_parameter *p = &program->parameter[program->n_parameters++];
    *p = (mlip_parameter){.by_element = by_element,
                          .has_row_for_each_element =
                              op->n_in > 0 && program->block[op->in[0]].source == MLIP_ONE_HOT,
                          .stack = by_element ? program->n_elements : 1,
                          .rows = n_rows,
                          .columns = out->channels,
                          .padded_rows =
                              op->kind == MLIP_OP_linear ? program->block[op->in[0]].width : n_rows,
                          .padded_columns = out->width,
                          .offset = program->n_weights,
                          .op = (int)(op - program->op)};
    snprintf(p->name, sizeof p->name, "%s%.39s%.8s", b->scope, name, suffix);
    program->n_weights += mlip_parameter_padded_size(p);
    program->n_real_weights += mlip_parameter_size(p);
    op->parameter = p;
}

/* ---- Irreps and parts ---- */

mlip_irreps mlip_only(int channels, int l)
{
    return (mlip_irreps){1, {{l, l % 2 ? -1 : 1, channels}}};
}

mlip_irreps mlip_natural(int channels, int max_l)
{
    mlip_irreps irreps = {.count = max_l + 1};
    for (int l = 0; l <= max_l; l++)
        irreps.irrep[l] = mlip_only(channels, l).irrep[0];
    return irreps;
}

mlip_irreps mlip_irreps_of(const mlip_builder *b, mlip_tensor x)
{
    mlip_irreps irreps = {.count = x.count};
    for (int i = 0; i < x.count; i++)
        irreps.irrep[i] = irrep_of(b, x, i);
    return irreps;
}

mlip_tensor mlip_part(const mlip_builder *b, mlip_tensor x, int l, int parity)
{
    for (int i = 0; i < x.count; i++)
        if (block_of(b, x, i)->l == l && block_of(b, x, i)->parity == parity)
            return (mlip_tensor){1, {x.block[i]}};
    return (mlip_tensor){0};
}

mlip_tensor mlip_join(mlip_tensor x, mlip_tensor y)
{
    assert(x.count + y.count <= MLIP_MAX_BLOCKS);
    for (int i = 0; i < y.count; i++)
        x.block[x.count++] = y.block[i];
    return x;
}

/* ---- Sources ---- */

static mlip_tensor new_source(mlip_builder *b, int segment, int channels, mlip_block_source source)
{
    const mlip_tensor x = mlip_new_scalars(b, (mlip_row_kind){segment, false}, channels);
    block_of(b, x, 0)->source = source;
    return x;
}

mlip_tensor mlip_one_hot(mlip_builder *b)
{
    return new_source(b, MLIP_SEGMENT_ELEMENTS, b->program->n_elements, MLIP_ONE_HOT);
}

mlip_tensor mlip_one_hot_of_pair(mlip_builder *b, bool of_sender)
{
    const mlip_tensor x = new_source(b, MLIP_SEGMENT_SAMPLES, b->program->n_elements, MLIP_ONE_HOT);
    block_of(b, x, 0)->variant = of_sender;
    return x;
}

mlip_tensor mlip_ones(mlip_builder *b, int channels)
{
    return new_source(b, MLIP_SEGMENT_ELEMENTS, channels, MLIP_ONES);
}

mlip_tensor mlip_on_knots(mlip_builder *b, int channels, mlip_function *function, int variant)
{
    const mlip_tensor x = new_source(b, MLIP_SEGMENT_SAMPLES, channels, MLIP_SAMPLED);
    block_of(b, x, 0)->function = function;
    block_of(b, x, 0)->variant = variant;
    return x;
}

/* ---- Within a row ---- */

mlip_op *mlip_add_linear(mlip_builder *b, mlip_tensor in, mlip_tensor out, mlip_irrep irrep,
                         const mlip_linear_options *options)
{
    const mlip_block *from = block_of(b, in, 0);
    const int stack = options->by_element ? b->program->n_elements : 1;
    const double scale =
        1 / sqrt((double)from->channels * stack) / (options->divisor != 0 ? options->divisor : 1);
    if (options->has_bias && irrep.l == 0 &&
        irrep.parity > 0) { /* scaled like one more row of the matrix */
        mlip_op *bias = mlip_add_op(b, MLIP_OP_bias, (mlip_tensor){0}, out);
        add_parameter(b, bias, options->name, ".bias", false, 1);
        bias->scale = scale;
    }
    const char suffix[] = {'.', (char)('0' + irrep.l), irrep.parity > 0 ? 'e' : 'o', '\0'};
    mlip_op *op = mlip_add_op(b, MLIP_OP_linear, in, out);
    add_parameter(b, op, options->name, suffix, options->by_element, from->channels);
    op->scale = scale;
    return op;
}

mlip_tensor mlip_linear(mlip_builder *b, mlip_tensor x, mlip_linear_options options)
{
    mlip_tensor y = {0};
    for (int i = 0; i < options.irreps.count; i++) {
        const mlip_irrep irrep = options.irreps.irrep[i];
        const mlip_tensor in = mlip_part(b, x, irrep.l, irrep.parity);
        mlip_tensor out = mlip_part(b, options.plus, irrep.l, irrep.parity);
        if (in.count && !out.count)
            out = mlip_new_block(b, rows_after(b, x), irrep);
        if (in.count)
            mlip_add_linear(b, in, out, irrep, &options);
        y = mlip_join(y, out);
    }
    return y;
}

mlip_tensor mlip_scale_by_element(mlip_builder *b, mlip_tensor scalar, const char *name)
{
    const mlip_tensor y = mlip_new_scalars(b, rows_after(b, scalar), 1);
    mlip_op *op = mlip_add_linear(b, scalar, y, irrep_of(b, y, 0),
                                  &(mlip_linear_options){.name = name, .by_element = true});
    b->program->parameter[b->program->n_parameters - 1].is_scale = true;
    op->scale = 0.25; /* a step of this one weight moves every force, so it has to be smaller */
    return y;
}

mlip_tensor mlip_constants(mlip_builder *b, mlip_tensor like, const char *name, bool start_at_one)
{
    const mlip_tensor y = mlip_new_scalars(b, rows_after(b, like), block_of(b, like, 0)->channels);
    add_parameter(b, mlip_add_op(b, MLIP_OP_bias, (mlip_tensor){0}, y), name, "", false, 1);
    b->program->parameter[b->program->n_parameters - 1].is_scale = start_at_one;
    return y;
}

mlip_tensor mlip_squares(mlip_builder *b, mlip_tensor x, double scale, mlip_tensor plus)
{
    const mlip_tensor y = plus.count ? plus : mlip_new_scalars(b, rows_after(b, x), 1);
    mlip_add_op(b, MLIP_OP_squares, x, y)->scale = scale;
    return y;
}

mlip_tensor mlip_inverse_root(mlip_builder *b, mlip_tensor scalars, double epsilon)
{
    const mlip_tensor y = mlip_activate(b, scalars, MLIP_INVERSE_ROOT, 1);
    b->program->op[b->program->n_ops - 1].epsilon = epsilon;
    return y;
}

mlip_tensor mlip_concatenate(mlip_builder *b, mlip_tensor scalars)
{
    const mlip_tensor y = mlip_new_scalars(b, rows_after(b, scalars), 0);
    for (int i = 0; i < scalars.count; i++)
        mlip_add_part(b, block_of(b, y, 0), block_of(b, scalars, i)->channels);
    mlip_add_op(b, MLIP_OP_regroup, scalars, y);
    return y;
}

mlip_tensor mlip_activate(mlip_builder *b, mlip_tensor scalars, mlip_activation f, double scale)
{
    const mlip_tensor y = mlip_new_block(b, rows_after(b, scalars), irrep_of(b, scalars, 0));
    mlip_op *op = mlip_add_op(b, MLIP_OP_activate, scalars, y);
    op->activation = f;
    op->scale = scale;
    return y;
}

static mlip_tensor combine(mlip_builder *b, mlip_op_kind kind, mlip_tensor x, mlip_tensor y,
                           double scale)
{
    if (rows_after(b, x).segment != rows_after(b, y).segment) {
        x = mlip_on_atoms(b, x);
        y = mlip_on_atoms(b, y);
    }
    mlip_irrep irrep = irrep_of(b, x, 0);
    if (kind != MLIP_OP_add)
        irrep.parity *= block_of(b, y, 0)->parity;
    if (kind == MLIP_OP_inner)
        irrep.l = 0;
    const mlip_tensor out = mlip_new_block(b, rows_after(b, x), irrep);
    mlip_add_op(b, kind, mlip_join(x, y), out)->scale = scale;
    return out;
}

mlip_tensor mlip_add(mlip_builder *b, mlip_tensor x, mlip_tensor y)
{
    return x.count && y.count ? combine(b, MLIP_OP_add, x, y, 1) : mlip_join(x, y);
}

mlip_tensor mlip_subtract(mlip_builder *b, mlip_tensor x, mlip_tensor y)
{
    return combine(b, MLIP_OP_add, x, y, -1);
}

mlip_tensor mlip_multiply(mlip_builder *b, mlip_tensor x, mlip_tensor scalars)
{
    return combine(b, MLIP_OP_multiply, x, scalars, 1);
}

mlip_tensor mlip_inner(mlip_builder *b, mlip_tensor x, mlip_tensor y)
{
    return combine(b, MLIP_OP_inner, x, y, 1);
}

mlip_tensor mlip_contract(mlip_builder *b, mlip_tensor x, int degree, int max_out_l,
                          const char *name)
{
    const mlip_irreps irreps = mlip_natural(block_of(b, x, 0)->channels, max_out_l);
    mlip_tensor y = {0};
    for (int l = 0; l <= max_out_l; l++)
        y = mlip_join(y, mlip_new_block(b, atoms_now(b), irreps.irrep[l]));
    mlip_op *op = mlip_add_op(b, MLIP_OP_contract, x, y);
    op->terms = mlip_contraction_terms(max_out_l, degree, x.count - 1);
    op->n_terms = __builtin_popcountll(op->terms);
    add_parameter(b, op, name, "", true, op->n_terms);
    return y;
}

void mlip_output(mlip_builder *b, mlip_output_kind output, mlip_tensor x, double scale)
{
    mlip_op *op = mlip_add_op(b, MLIP_OP_output, x, (mlip_tensor){0});
    op->scale = scale;
    op->output = output;
    for (mlip_op *each = b->program->op; each <= op; each++)
        each->is_last = each == op;
    op->feature_width = mlip_padded(b->program, b->program->n_features);
    op->is_moment = mlip_output_rows[output].size == 3 && block_of(b, x, 0)->l == 0;
    b->program->has_output[output] = true;
    b->program->has_moments |= op->is_moment;
}

void mlip_record(mlip_builder *b, mlip_tensor x, int most)
{
    mlip_program *program = b->program;
    mlip_op *op = mlip_add_op(b, MLIP_OP_record, mlip_part(b, x, 0, 1), (mlip_tensor){0});
    op->channels = MIN(op->channels, most);
    op->first_feature = program->n_features;
    program->n_features += op->channels;
    for (mlip_op *each = program->op; each <= op; each++) {
        each->n_features = program->n_features;
        each->feature_width = mlip_padded(program, program->n_features);
    }
}
