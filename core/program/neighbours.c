/* The builder's calls that go between rows: elements, knots, atoms, their edges and their senders.
 */
#include "program/blocks.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static mlip_tensor embed(mlip_builder *b, mlip_tensor x, mlip_row_kind where)
{
    const mlip_tensor y = mlip_new_scalars(b, where, block_of(b, x, 0)->channels);
    mlip_add_op(b, MLIP_OP_embed, x, y)->n_gathered = 1;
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
        return embed(b, x, (mlip_row_kind){MLIP_SEGMENT_SENDERS, false});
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
    const mlip_tensor x = mlip_new_scalars(b, (mlip_row_kind){segment, false}, 0);
    like.segment = segment;
    like.source = source;
    *block_of(b, x, 0) = like;
    return x;
}

mlip_tensor mlip_tabulate(mlip_builder *b, mlip_tensor samples)
{
    const mlip_tensor table =
        new_like(b, *block_of(b, samples, 0), MLIP_SEGMENT_TABLES, MLIP_COMPUTED);
    mlip_add_op(b, MLIP_OP_spline, samples, table);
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
                sum = mlip_new_block(b, atoms_now(b), (mlip_irrep){to.l, to.parity, 0});
            list->path[list->count++] = (mlip_path){.in = (uint8_t)i,
                                                    .out = (uint8_t)list->sums.count,
                                                    .l1 = (uint8_t)from->l,
                                                    .l2 = (uint8_t)l2,
                                                    .l3 = (uint8_t)to.l,
                                                    .out_channel = block_of(b, sum, 0)->width,
                                                    .column = list->radial.width};
            mlip_add_part(b, block_of(b, sum, 0), from->channels);
            list->radial.part_power[list->radial.n_parts] = (uint8_t)l2;
            mlip_add_part(b, &list->radial, from->channels);
        }
    }
    list->sums = mlip_join(list->sums, sum);
}

static path_list list_paths(mlip_builder *b, mlip_tensor sent, const mlip_convolve_options *options)
{
    path_list list = {.radial = {.parity = 1}};
    for (int i = 0; i < options->target.count; i++)
        add_paths(b, sent, options, options->target.irrep[i], &list);
    return list;
}

/* The radial functions on the knots. */
static mlip_tensor sample_paths(mlip_builder *b, const mlip_convolve_options *options,
                                mlip_block parts)
{
    const mlip_tensor samples = new_like(b, parts, MLIP_SEGMENT_SAMPLES, MLIP_COMPUTED);
    mlip_add_linear(b, options->radial, samples, mlip_only(0, 0).irrep[0],
                    &(mlip_linear_options){.name = options->name, .divisor = options->divisor});
    if (!options->harmonics_are_solid)
        return samples;
    const mlip_tensor powers = new_like(b, parts, MLIP_SEGMENT_SAMPLES, MLIP_POWERS);
    const mlip_tensor product = new_like(b, parts, MLIP_SEGMENT_SAMPLES, MLIP_COMPUTED);
    mlip_add_op(b, MLIP_OP_multiply, mlip_join(samples, powers), product);
    return product;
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

static mlip_tensor add_convolution(mlip_builder *b, mlip_tensor sent, const path_list *list,
                                   mlip_tensor table)
{
    mlip_op *op = mlip_add_op(b, MLIP_OP_convolve, sent, list->sums);
    add_table(op, table);
    op->n_paths = list->count;
    memcpy(op->path, list->path, sizeof op->path);
    order_paths(op->path, op->n_paths);
    for (const mlip_path *path = op->path; path < op->path + op->n_paths; path++) {
        op->widest = MAX(op->widest, block_of(b, sent, path->in)->width);
        op->n_harmonics = MAX(op->n_harmonics, (path->l2 + 1) * (path->l2 + 1));
    }
    op->reads_elements = block_of(b, sent, 0)->segment == MLIP_SEGMENT_SENDERS && op->n_paths > 2 &&
                         op->n_paths == op->path[0].n_joined + 1;
    return list->sums;
}

mlip_tensor mlip_convolve(mlip_builder *b, mlip_tensor sent, mlip_convolve_options options)
{
    const path_list list = list_paths(b, sent, &options);
    return add_convolution(b, sent, &list,
                           options.name ? mlip_tabulate(b, sample_paths(b, &options, list.radial))
                                        : options.radial);
}

/* Paths from scalars have an output each. On the knots, each path's functions times x, mixed. */
static mlip_tensor mixed_samples(mlip_builder *b, mlip_tensor samples, mlip_tensor x,
                                 const mlip_linear_options *mix)
{
    const mlip_row_kind knots = {MLIP_SEGMENT_SAMPLES, false};
    const int channels = block_of(b, x, 0)->channels;
    mlip_tensor paths = {0}, mixed = {0};
    for (int i = 0; i < mix->irreps.count; i++) {
        paths = mlip_join(paths, mlip_new_scalars(b, knots, channels));
        mixed = mlip_join(mixed, mlip_new_scalars(b, knots, channels));
    }
    mlip_add_op(b, MLIP_OP_regroup, samples, paths);
    const mlip_tensor factor = embed(b, x, knots);
    for (int i = 0; i < paths.count; i++)
        mlip_add_linear(b, mlip_multiply(b, (mlip_tensor){1, {paths.block[i]}}, factor),
                        (mlip_tensor){1, {mixed.block[i]}}, mix->irreps.irrep[i], mix);
    return mlip_concatenate(b, mixed);
}

mlip_tensor mlip_mixed_messages(mlip_builder *b, mlip_tensor x, mlip_convolve_options options,
                                mlip_linear_options mix)
{
    const mlip_block *from = block_of(b, x, 0);
    if (from->segment != MLIP_SEGMENT_ELEMENTS || b->program->n_elements > 1 ||
        from->channels != mix.irreps.irrep[0].channels)
        return mlip_linear(b, mlip_convolve(b, mlip_send(b, x), options), mix);
    const mlip_tensor ones = mlip_send(b, mlip_ones(b, from->channels));
    const path_list list = list_paths(b, ones, &options);
    const mlip_tensor samples = mixed_samples(b, sample_paths(b, &options, list.radial), x, &mix);
    return add_convolution(b, ones, &list, mlip_tabulate(b, samples));
}

mlip_tensor mlip_lookup(mlip_builder *b, mlip_tensor table)
{
    const mlip_tensor y = mlip_new_scalars(b, edges_now(b), block_of(b, table, 0)->channels);
    add_table(mlip_add_op(b, MLIP_OP_lookup, (mlip_tensor){0}, y), table);
    return y;
}

mlip_tensor mlip_gather(mlip_builder *b, mlip_tensor sent, double scale, mlip_tensor own)
{
    const mlip_tensor in = mlip_join(sent, mlip_on_atoms(b, own));
    const mlip_tensor y = mlip_new_scalars(b, edges_now(b), block_of(b, in, 0)->channels);
    mlip_op *op = mlip_add_op(b, MLIP_OP_gather, in, y);
    op->scale = scale;
    op->n_gathered = sent.count;
    op->reads_edges = block_of(b, in, 0)->l > 0;
    return y;
}

mlip_tensor mlip_scatter(mlip_builder *b, mlip_tensor x)
{
    const mlip_tensor y = mlip_new_scalars(b, atoms_now(b), block_of(b, x, 0)->channels);
    mlip_add_op(b, MLIP_OP_scatter, x, y);
    return y;
}
