#include "program/builder.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* The rows of a block. */
typedef struct {
    int segment;
    bool on_edges;
} rows;

static mlip_block *block_of(const mlip_builder *b, mlip_tensor x, int index)
{
    return &b->program->block[x.block[index]];
}

static rows atoms_now(const mlip_builder *b)
{
    return (rows){b->program->n_segments - 1, false};
}

static rows edges_now(const mlip_builder *b)
{
    return (rows){b->program->n_segments - 1, true};
}

/* Those of an op that maps each row of x to a row of its output. */
static rows rows_after(const mlip_builder *b, mlip_tensor x)
{
    const mlip_block *block = block_of(b, x, 0);
    if (mlip_segment_is_fixed(block->segment))
        return (rows){block->segment, false};
    return block->on_edges ? edges_now(b) : atoms_now(b);
}

static void add_part(const mlip_builder *b, mlip_block *block, int channels)
{
    assert(block->n_parts < MLIP_MAX_PATHS);
    block->part_channels[block->n_parts++] = channels;
    block->channels += channels;
    block->width += mlip_padded(b->program, channels);
}

/* With no channels, its parts are added later. */
static mlip_tensor new_block(mlip_builder *b, rows where, mlip_irrep irrep)
{
    assert(b->program->n_blocks < MLIP_MAX_PROGRAM_BLOCKS);
    const mlip_tensor x = {1, {b->program->n_blocks++}};
    *block_of(b, x, 0) = (mlip_block){
        .l = irrep.l, .parity = irrep.parity, .segment = where.segment, .on_edges = where.on_edges};
    if (irrep.channels > 0)
        add_part(b, block_of(b, x, 0), irrep.channels);
    return x;
}

static mlip_tensor new_scalars(mlip_builder *b, rows where, int channels)
{
    return new_block(b, where, (mlip_irrep){0, 1, channels});
}

static mlip_irrep irrep_of(const mlip_builder *b, mlip_tensor x, int index)
{
    const mlip_block *block = block_of(b, x, index);
    return (mlip_irrep){block->l, block->parity, block->channels};
}

static mlip_op *add_op(mlip_builder *b, mlip_op_kind kind, mlip_tensor in, mlip_tensor out)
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
    const mlip_tensor x = new_scalars(b, (rows){segment, false}, channels);
    block_of(b, x, 0)->source = source;
    return x;
}

mlip_tensor mlip_one_hot(mlip_builder *b)
{
    return new_source(b, MLIP_SEGMENT_ELEMENTS, b->program->n_elements, MLIP_ONE_HOT);
}

mlip_tensor mlip_ones(mlip_builder *b)
{
    return new_source(b, MLIP_SEGMENT_ELEMENTS, 1, MLIP_ONES);
}

mlip_tensor mlip_on_knots(mlip_builder *b, int channels, mlip_function *function, int variant)
{
    const mlip_tensor x = new_source(b, MLIP_SEGMENT_SAMPLES, channels, MLIP_SAMPLED);
    block_of(b, x, 0)->function = function;
    block_of(b, x, 0)->variant = variant;
    return x;
}

/* ---- Within a row ---- */

static mlip_op *add_linear(mlip_builder *b, mlip_tensor in, mlip_tensor out,
                           const mlip_linear_options *options)
{
    const mlip_block *from = block_of(b, in, 0);
    const int stack = options->by_element ? b->program->n_elements : 1;
    const double scale =
        1 / sqrt((double)from->channels * stack) / (options->divisor != 0 ? options->divisor : 1);
    if (options->has_bias) { /* scaled like one more row of the matrix */
        mlip_op *bias = add_op(b, MLIP_OP_bias, (mlip_tensor){0}, out);
        add_parameter(b, bias, options->name, ".bias", false, 1);
        bias->scale = scale;
    }
    const char irrep[] = {'.', (char)('0' + from->l), from->parity > 0 ? 'e' : 'o', '\0'};
    mlip_op *op = add_op(b, MLIP_OP_linear, in, out);
    add_parameter(b, op, options->name, irrep, options->by_element, from->channels);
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
            out = new_block(b, rows_after(b, x), irrep);
        if (in.count)
            add_linear(b, in, out, &options);
        y = mlip_join(y, out);
    }
    return y;
}

mlip_tensor mlip_scale_by_element(mlip_builder *b, mlip_tensor scalar, const char *name)
{
    const mlip_tensor y = new_scalars(b, rows_after(b, scalar), 1);
    mlip_op *op =
        add_linear(b, scalar, y, &(mlip_linear_options){.name = name, .by_element = true});
    b->program->parameter[b->program->n_parameters - 1].is_scale = true;
    op->scale = 0.25; /* a step of this one weight moves every force, so it has to be smaller */
    return y;
}

mlip_tensor mlip_activate(mlip_builder *b, mlip_tensor scalars, mlip_activation f, double scale)
{
    const mlip_tensor y = new_block(b, rows_after(b, scalars), irrep_of(b, scalars, 0));
    mlip_op *op = add_op(b, MLIP_OP_activate, scalars, y);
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
    const mlip_tensor out = new_block(b, rows_after(b, x), irrep);
    add_op(b, kind, mlip_join(x, y), out)->scale = scale;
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
        y = mlip_join(y, new_block(b, atoms_now(b), irreps.irrep[l]));
    mlip_op *op = add_op(b, MLIP_OP_contract, x, y);
    op->terms = mlip_contraction_terms(max_out_l, degree, x.count - 1);
    op->n_terms = __builtin_popcountll(op->terms);
    add_parameter(b, op, name, "", true, op->n_terms);
    return y;
}

void mlip_output(mlip_builder *b, mlip_output_kind output, mlip_tensor x, double scale)
{
    mlip_op *op = add_op(b, MLIP_OP_output, x, (mlip_tensor){0});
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
    mlip_op *op = add_op(b, MLIP_OP_record, mlip_part(b, x, 0, 1), (mlip_tensor){0});
    op->channels = MIN(op->channels, most);
    op->first_feature = program->n_features;
    program->n_features += op->channels;
    for (mlip_op *each = program->op; each <= op; each++) {
        each->n_features = program->n_features;
        each->feature_width = mlip_padded(program, program->n_features);
    }
}

/* ---- Between rows ---- */

static mlip_tensor embed(mlip_builder *b, mlip_tensor x, rows where)
{
    const mlip_tensor y = new_scalars(b, where, block_of(b, x, 0)->channels);
    add_op(b, MLIP_OP_embed, x, y)->n_gathered = 1;
    return y;
}

mlip_tensor mlip_on_atoms(mlip_builder *b, mlip_tensor x)
{
    if (x.count == 0 || block_of(b, x, 0)->segment != MLIP_SEGMENT_ELEMENTS)
        return x;
    return embed(b, x, atoms_now(b));
}

mlip_tensor mlip_send(mlip_builder *b, mlip_tensor x)
{
    if (block_of(b, x, 0)->segment == MLIP_SEGMENT_ELEMENTS)
        return embed(b, x, (rows){MLIP_SEGMENT_SENDERS, false});
    mlip_program *program = b->program;
    for (int i = 0; i < x.count; i++) {
        mlip_block *block = block_of(b, x, i);
        const size_t components = 2 * (size_t)block->l + 1;
        block->has_halo = true;
        program->n_segments += block->segment == atoms_now(b).segment;
        program->halo_numbers = MAX(program->halo_numbers, components * block->channels);
        program->halo_width = MAX(program->halo_width, components * block->width);
    }
    return x;
}

/* A new block on knots with the same parts as this one. */
static mlip_tensor new_like(mlip_builder *b, mlip_block like, int segment, mlip_block_source source)
{
    const mlip_tensor x = new_scalars(b, (rows){segment, false}, 0);
    like.segment = segment;
    like.source = source;
    *block_of(b, x, 0) = like;
    return x;
}

mlip_tensor mlip_tabulate(mlip_builder *b, mlip_tensor samples)
{
    const mlip_tensor table =
        new_like(b, *block_of(b, samples, 0), MLIP_SEGMENT_TABLES, MLIP_COMPUTED);
    add_op(b, MLIP_OP_spline, samples, table);
    return table;
}

/* The paths of a convolution, with a part of `radial` and of one of the sums for each. */
typedef struct {
    int count;
    mlip_path path[MLIP_MAX_PATHS];
    mlip_block radial;
    mlip_tensor sums;
} path_list;

static void add_paths(mlip_builder *b, mlip_tensor sent, const mlip_convolve_options *options,
                      mlip_irrep to, path_list *list)
{
    mlip_tensor sum = {0};
    for (int i = 0; i < sent.count; i++) {
        const mlip_block *from = block_of(b, sent, i);
        for (int l2 = abs(from->l - to.l); l2 <= from->l + to.l; l2++) {
            const int parity = l2 % 2 && !options->harmonics_are_even ? -1 : 1;
            if (l2 > options->max_l || from->parity * parity != to.parity)
                continue;
            if (!sum.count)
                sum = new_block(b, atoms_now(b), (mlip_irrep){to.l, to.parity, 0});
            list->path[list->count++] = (mlip_path){.in = (uint8_t)i,
                                                    .out = (uint8_t)list->sums.count,
                                                    .l1 = (uint8_t)from->l,
                                                    .l2 = (uint8_t)l2,
                                                    .l3 = (uint8_t)to.l,
                                                    .out_channel = block_of(b, sum, 0)->width,
                                                    .column = list->radial.width};
            add_part(b, block_of(b, sum, 0), from->channels);
            list->radial.part_power[list->radial.n_parts] = (uint8_t)l2;
            add_part(b, &list->radial, from->channels);
        }
    }
    list->sums = mlip_join(list->sums, sum);
}

static mlip_tensor table_of_paths(mlip_builder *b, const mlip_convolve_options *options,
                                  mlip_block parts)
{
    const mlip_tensor samples = new_like(b, parts, MLIP_SEGMENT_SAMPLES, MLIP_COMPUTED);
    add_linear(b, options->radial, samples,
               &(mlip_linear_options){.name = options->name, .divisor = options->divisor});
    if (!options->harmonics_are_solid)
        return mlip_tabulate(b, samples);
    const mlip_tensor powers = new_like(b, parts, MLIP_SEGMENT_SAMPLES, MLIP_POWERS);
    const mlip_tensor product = new_like(b, parts, MLIP_SEGMENT_SAMPLES, MLIP_COMPUTED);
    add_op(b, MLIP_OP_multiply, mlip_join(samples, powers), product);
    return mlip_tabulate(b, product);
}

static int by_input_and_harmonic(const void *first, const void *second)
{
    const mlip_path *x = first, *y = second;
    return x->in != y->in ? x->in - y->in : x->l2 != y->l2 ? x->l2 - y->l2 : x->column - y->column;
}

/* Paths that read the same block follow one another. Those from scalars need so few registers that
 * they can share one loop over the edges. */
static void order_paths(mlip_path *path, int count)
{
    qsort(path, (size_t)count, sizeof *path, by_input_and_harmonic);
    for (mlip_path *first = path, *next = path + 1; next < path + count; next++)
        if (first->l1 == 0 && first->l2 == 0 && next->in == first->in &&
            next->l2 == first->n_joined + 1)
            first->n_joined++;
        else
            first = next;
}

static void add_table(mlip_op *op, mlip_tensor table)
{
    op->in[op->n_in++] = table.block[0];
    op->n_gathered = op->n_in;
    op->reads_table = true;
    op->reads_edges = true;
}

mlip_tensor mlip_convolve(mlip_builder *b, mlip_tensor sent, mlip_convolve_options options)
{
    path_list list = {.radial = {.parity = 1}};
    for (int i = 0; i < options.target.count; i++)
        add_paths(b, sent, &options, options.target.irrep[i], &list);

    const mlip_tensor table =
        options.name ? table_of_paths(b, &options, list.radial) : options.radial;
    mlip_op *op = add_op(b, MLIP_OP_convolve, sent, list.sums);
    add_table(op, table);
    op->n_paths = list.count;
    memcpy(op->path, list.path, sizeof op->path);
    order_paths(op->path, op->n_paths);
    for (const mlip_path *path = op->path; path < op->path + op->n_paths; path++) {
        op->widest = MAX(op->widest, block_of(b, sent, path->in)->width);
        op->n_harmonics = MAX(op->n_harmonics, (path->l2 + 1) * (path->l2 + 1));
    }
    return list.sums;
}

mlip_tensor mlip_lookup(mlip_builder *b, mlip_tensor table)
{
    const mlip_tensor y = new_scalars(b, edges_now(b), block_of(b, table, 0)->channels);
    add_table(add_op(b, MLIP_OP_lookup, (mlip_tensor){0}, y), table);
    return y;
}

mlip_tensor mlip_gather(mlip_builder *b, mlip_tensor sent, double scale, mlip_tensor own)
{
    const mlip_tensor in = mlip_join(sent, mlip_on_atoms(b, own));
    const mlip_tensor y = new_scalars(b, edges_now(b), block_of(b, in, 0)->channels);
    mlip_op *op = add_op(b, MLIP_OP_gather, in, y);
    op->scale = scale;
    op->n_gathered = sent.count;
    op->reads_edges = block_of(b, in, 0)->l > 0;
    return y;
}

mlip_tensor mlip_scatter(mlip_builder *b, mlip_tensor x)
{
    const mlip_tensor y = new_scalars(b, atoms_now(b), block_of(b, x, 0)->channels);
    add_op(b, MLIP_OP_scatter, x, y);
    return y;
}
