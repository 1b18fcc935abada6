#include "engine/builder.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static mlip_block *block_of(const mlip_builder *b, mlip_tensor x, int index)
{
    return &b->program->block[x.block[index]];
}

static int current_segment(const mlip_builder *b)
{
    return b->program->n_segments - 1;
}

/* The segment of an op that maps each row of x to a row of its output. */
static int segment_after(const mlip_builder *b, mlip_tensor x)
{
    const int made_in = block_of(b, x, 0)->segment;
    return mlip_segment_is_fixed(made_in) ? made_in : current_segment(b);
}

static void add_part(const mlip_builder *b, mlip_block *block, int channels)
{
    assert(block->n_parts < MLIP_MAX_PATHS);
    block->part_channels[block->n_parts++] = channels;
    block->channels += channels;
    block->width += mlip_padded(b->program, channels);
}

/* Appends a new block to x. With no channels, its parts are added later. */
static mlip_block *add_block(mlip_builder *b, mlip_tensor *x, int segment, mlip_irrep irrep)
{
    assert(b->program->n_blocks < MLIP_MAX_PROGRAM_BLOCKS && x->count < MLIP_MAX_BLOCKS);
    x->block[x->count] = b->program->n_blocks++;
    mlip_block *block = block_of(b, *x, x->count++);
    *block = (mlip_block){.l = irrep.l, .parity = irrep.parity, .segment = segment};
    if (irrep.channels > 0)
        add_part(b, block, irrep.channels);
    return block;
}

static mlip_tensor new_scalars(mlip_builder *b, int segment, int channels)
{
    mlip_tensor x = {0};
    add_block(b, &x, segment, (mlip_irrep){0, 1, channels});
    return x;
}

static mlip_tensor find_irrep(const mlip_builder *b, mlip_tensor x, mlip_irrep irrep)
{
    for (int i = 0; i < x.count; i++)
        if (block_of(b, x, i)->l == irrep.l && block_of(b, x, i)->parity == irrep.parity)
            return (mlip_tensor){1, {x.block[i]}};
    return (mlip_tensor){0};
}

static mlip_op *add_op(mlip_builder *b, mlip_op_kind kind, mlip_tensor in, mlip_tensor out)
{
    assert(b->program->n_ops < MLIP_MAX_OPS);
    mlip_op *op = &b->program->op[b->program->n_ops++];
    op->kind = kind;
    op->segment = out.count ? block_of(b, out, 0)->segment : current_segment(b);
    op->n_in = in.count;
    op->n_out = out.count;
    memcpy(op->in, in.block, sizeof in.block);
    memcpy(op->out, out.block, sizeof out.block);
    return op;
}

static void add_weight(mlip_builder *b, mlip_op *op, const char *name, bool by_element, int rows,
                       int padded_rows)
{
    const mlip_block *out = &b->program->block[op->out[0]];
    mlip_weight *w = &op->weight;
    *w = (mlip_weight){.by_element = by_element,
                       .stack = by_element ? b->program->n_elements : 1,
                       .rows = rows,
                       .columns = out->channels,
                       .padded_rows = padded_rows,
                       .padded_columns = out->width,
                       .offset = b->program->n_weights};
    snprintf(w->name, sizeof w->name, "%s%.31s", b->scope, name);
    b->program->n_weights += (size_t)w->stack * (size_t)padded_rows * (size_t)out->width;
}

static mlip_op *add_linear(mlip_builder *b, mlip_tensor in, mlip_tensor out, const char *name,
                           bool by_element)
{
    const mlip_block *from = block_of(b, in, 0);
    char full_name[48];
    snprintf(full_name, sizeof full_name, "%s.%d%c", name, from->l, from->parity > 0 ? 'e' : 'o');
    mlip_op *op = add_op(b, MLIP_OP_LINEAR, in, out);
    add_weight(b, op, full_name, by_element, from->channels, from->width);
    op->scale = 1 / sqrt((double)from->channels * op->weight.stack);
    return op;
}

mlip_shape mlip_natural(int channels, int max_l)
{
    mlip_shape shape = {.count = max_l + 1};
    for (int l = 0; l <= max_l; l++)
        shape.irrep[l] = (mlip_irrep){l, l % 2 ? -1 : 1, channels};
    return shape;
}

mlip_tensor mlip_one_hot(mlip_builder *b)
{
    const mlip_tensor x = new_scalars(b, MLIP_SEGMENT_ELEMENTS, b->program->n_elements);
    block_of(b, x, 0)->source = MLIP_ONE_HOT;
    return x;
}

mlip_tensor mlip_radial_basis(mlip_builder *b, int count)
{
    const mlip_tensor x = new_scalars(b, MLIP_SEGMENT_SAMPLES, count);
    block_of(b, x, 0)->source = MLIP_RADIAL_BASIS;
    return x;
}

mlip_tensor mlip_linear(mlip_builder *b, mlip_tensor x, mlip_linear_options options)
{
    mlip_tensor y = {0};
    for (int i = 0; i < options.shape.count; i++) {
        const mlip_irrep irrep = options.shape.irrep[i];
        const mlip_tensor in = find_irrep(b, x, irrep), sum = find_irrep(b, options.plus, irrep);
        if (sum.count)
            y.block[y.count++] = sum.block[0];
        else if (in.count)
            add_block(b, &y, segment_after(b, x), irrep);
        if (!in.count)
            continue;
        mlip_op *op = add_linear(b, in, find_irrep(b, y, irrep), options.name, options.by_element);
        if (options.divisor != 0)
            op->scale /= options.divisor;
    }
    return y;
}

mlip_tensor mlip_silu(mlip_builder *b, mlip_tensor scalars, double scale)
{
    const mlip_tensor y =
        new_scalars(b, segment_after(b, scalars), block_of(b, scalars, 0)->channels);
    add_op(b, MLIP_OP_ACTIVATE, scalars, y)->scale = scale;
    return y;
}

static mlip_tensor embed(mlip_builder *b, mlip_tensor x, int segment)
{
    const mlip_tensor y = new_scalars(b, segment, block_of(b, x, 0)->channels);
    add_op(b, MLIP_OP_EMBED, x, y);
    return y;
}

mlip_tensor mlip_on_atoms(mlip_builder *b, mlip_tensor x)
{
    if (x.count == 0 || block_of(b, x, 0)->segment != MLIP_SEGMENT_ELEMENTS)
        return x;
    return embed(b, x, current_segment(b));
}

mlip_tensor mlip_send(mlip_builder *b, mlip_tensor x)
{
    if (block_of(b, x, 0)->segment == MLIP_SEGMENT_ELEMENTS)
        return embed(b, x, MLIP_SEGMENT_SENDERS);
    for (int i = 0; i < x.count; i++)
        block_of(b, x, i)->has_halo = true;
    b->program->n_segments++;
    return x;
}

/* Appends each path from `sent` into the irrep, and its block to `sums` if there is any. */
static void add_paths(mlip_builder *b, mlip_op *op, mlip_tensor sent, int max_l, mlip_irrep to,
                      mlip_tensor *sums, mlip_block *radial)
{
    mlip_block *sum = NULL;
    for (int i = 0; i < sent.count; i++) {
        const mlip_block *from = block_of(b, sent, i);
        for (int l2 = abs(from->l - to.l); l2 <= from->l + to.l && l2 <= max_l; l2++) {
            if (from->parity * (l2 % 2 ? -1 : 1) != to.parity)
                continue;
            if (!sum)
                sum = add_block(b, sums, current_segment(b), (mlip_irrep){to.l, to.parity, 0});
            op->path[op->n_paths++] = (mlip_path){.in = (uint8_t)i,
                                                  .out = (uint8_t)(sums->count - 1),
                                                  .l1 = (uint8_t)from->l,
                                                  .l2 = (uint8_t)l2,
                                                  .l3 = (uint8_t)to.l,
                                                  .out_channel = sum->width,
                                                  .column = radial->width};
            add_part(b, sum, from->channels);
            add_part(b, radial, from->channels);
        }
    }
}

mlip_tensor mlip_convolve(mlip_builder *b, mlip_tensor sent, int max_l, mlip_shape target,
                          mlip_tensor radial, const char *name)
{
    const mlip_tensor samples = new_scalars(b, MLIP_SEGMENT_SAMPLES, 0);
    mlip_tensor sums = {0};
    mlip_op paths = {0};
    for (int i = 0; i < target.count; i++)
        add_paths(b, &paths, sent, max_l, target.irrep[i], &sums, block_of(b, samples, 0));

    add_linear(b, radial, samples, name, false);
    const mlip_tensor table = new_scalars(b, MLIP_SEGMENT_TABLES, block_of(b, samples, 0)->width);
    add_op(b, MLIP_OP_SPLINE, samples, table);

    mlip_op *op = add_op(b, MLIP_OP_CONVOLVE, sent, sums);
    op->in[op->n_in++] = table.block[0];
    op->n_paths = paths.n_paths;
    memcpy(op->path, paths.path, sizeof op->path);
    return sums;
}

mlip_tensor mlip_contract(mlip_builder *b, mlip_tensor x, int degree, int max_out_l,
                          const char *name)
{
    const mlip_shape shape = mlip_natural(block_of(b, x, 0)->channels, max_out_l);
    mlip_tensor y = {0};
    for (int l = 0; l <= max_out_l; l++)
        add_block(b, &y, current_segment(b), shape.irrep[l]);
    mlip_op *op = add_op(b, MLIP_OP_CONTRACT, x, y);
    op->terms = mlip_contraction_terms(max_out_l, degree, x.count - 1);
    const int n_terms = __builtin_popcountll(op->terms);
    add_weight(b, op, name, true, n_terms, n_terms);
    return y;
}

void mlip_output(mlip_builder *b, mlip_tensor scalar, double scale)
{
    add_op(b, MLIP_OP_OUTPUT, scalar, (mlip_tensor){0})->scale = scale;
}
