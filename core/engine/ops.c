/* Runs one step on one tile: a linear op as matrix products, any other as a kernel. */
#include "engine/engine.h"

static const struct {
    mlip_kernel forward, backward;
} kernels[] = {
    [MLIP_OP_EMBED] = {MLIP_KERNEL_embed_forward, MLIP_KERNEL_embed_backward},
    [MLIP_OP_ACTIVATE] = {MLIP_KERNEL_activate_forward, MLIP_KERNEL_activate_backward},
    [MLIP_OP_SPLINE] = {MLIP_KERNEL_spline_forward, MLIP_KERNEL_spline_backward},
    [MLIP_OP_CONVOLVE] = {MLIP_KERNEL_convolve_forward, MLIP_KERNEL_convolve_backward},
    [MLIP_OP_CONTRACT] = {MLIP_KERNEL_contract_forward, MLIP_KERNEL_contract_backward},
    [MLIP_OP_OUTPUT] = {MLIP_KERNEL_output_forward, MLIP_KERNEL_output_backward},
};

/* The tile's first row of a block; NULL if the plan has no such thing. */
static void *tile_rows(const mlip_tile *tile, int block, bool is_adjoint)
{
    const mlip_view view = mlip_tile_view(tile, block, is_adjoint);
    const size_t offset = (size_t)(tile->first_row - view.first_row) * (size_t)view.pitch;
    return view.data ? mlip_reals_after(tile->engine, view.data, offset) : NULL;
}

static void *weights_in(const mlip_tile *tile, const mlip_buffer *buffer, const mlip_op *op)
{
    return mlip_reals_after(tile->engine, buffer->data, op->weight.offset);
}

static void *gradient_of(const mlip_tile *tile, const mlip_op *op)
{
    if (!mlip_plan_trains(tile->plan))
        return NULL;
    return weights_in(tile, &tile->engine->worker[tile->worker].weight_gradient, op);
}

static const int32_t *elements_of(const mlip_tile *tile, const mlip_op *op)
{
    if (!op->weight.by_element)
        return NULL;
    const int32_t *element = tile->segment == MLIP_SEGMENT_ELEMENTS
                                 ? tile->engine->each_element.data
                                 : tile->engine->graph.element;
    return element + tile->first_row;
}

/* A linear op treats each component and each plane alike, so they are all rows of one matrix. */
static void apply_matrix(const mlip_tile *tile, const mlip_step *step)
{
    mlip_engine *engine = tile->engine;
    const mlip_op *op = &engine->program->op[step->target];
    const bool backward = step->kind == MLIP_STEP_BACKWARD;
    const int from = backward ? op->out[0] : op->in[0], to = backward ? op->in[0] : op->out[0];
    const mlip_block *in = &engine->program->block[from], *out = &engine->program->block[to];
    const int rows_per_atom = (2 * in->l + 1) * mlip_plan_planes(tile->plan, tile->segment);
    const mlip_product product = {
        .m = tile->n_rows * rows_per_atom,
        .n = out->width,
        .k = in->width,
        .a = tile_rows(tile, from, backward),
        .b = weights_in(tile, backward ? &engine->transposed : &engine->weight, op),
        .c = tile_rows(tile, to, backward),
        .a_pitch = in->width,
        .b_pitch = out->width,
        .c_pitch = out->width,
        .scale = op->scale,
        .adds = step->adds,
        .element = elements_of(tile, op),
        .rows_per_atom = rows_per_atom,
    };
    if (product.c)
        engine->backend->multiply(engine->backend, &product);
}

/* input^T adjoint. For dual numbers, its tangent: each plane of one meets the other's other. */
static void add_matrix_gradient(const mlip_tile *tile, const mlip_op *op)
{
    mlip_engine *engine = tile->engine;
    const mlip_block *in = &engine->program->block[op->in[0]];
    const int64_t planes = mlip_plan_planes(tile->plan, tile->segment);
    const int64_t m = in->width, n = op->weight.padded_columns;
    for (int64_t plane = 0; plane < planes; plane++) {
        const mlip_product product = {
            .m = m,
            .n = n,
            .k = tile->n_rows * (2 * in->l + 1),
            .a = mlip_reals_after(engine, tile_rows(tile, op->in[0], false), plane * m),
            .b = mlip_reals_after(engine, tile_rows(tile, op->out[0], true),
                                  (planes - 1 - plane) * n),
            .c = gradient_of(tile, op),
            .a_pitch = planes * m,
            .b_pitch = planes * n,
            .c_pitch = n,
            .scale = op->scale,
            .adds = true,
            .transpose_a = true,
            .element = elements_of(tile, op),
            .rows_per_atom = 2 * in->l + 1,
        };
        engine->backend->multiply(engine->backend, &product);
    }
}

static void describe_convolution(const mlip_tile *tile, const mlip_op *op, mlip_op_args *args)
{
    const int table = op->in[op->n_in - 1];
    args->table = mlip_tile_view(tile, table, false).data;
    args->table_adjoint = mlip_tile_view(tile, table, true).data;
    args->range = tile->engine->graph.range;
    args->edge = tile->engine->graph.edge;
    args->edge_slope = tile->engine->graph.edge_slope;
    for (; args->n_paths < op->n_paths; args->n_paths++)
        args->path[args->n_paths] = op->path[args->n_paths];
}

static mlip_kernel kernel_of(const mlip_tile *tile, const mlip_op *op, bool backward)
{
    if (backward && op->kind == MLIP_OP_CONVOLVE && mlip_plan_trains(tile->plan))
        return MLIP_KERNEL_convolve_gradient;
    return backward ? kernels[op->kind].backward : kernels[op->kind].forward;
}

static void launch_op(const mlip_tile *tile, const mlip_op *op, bool backward)
{
    mlip_engine *engine = tile->engine;
    mlip_op_args args = {
        .n_in = op->n_in - (op->kind == MLIP_OP_CONVOLVE),
        .n_out = op->n_out,
        .scale = op->scale,
        .element = engine->graph.element,
        .weight = weights_in(tile, &engine->weight, op),
        .weight_gradient = gradient_of(tile, op),
        .terms = op->terms,
        .n_terms = op->weight.rows,
        .n_knots = tile->plan->n_knots,
        .atom_energy = engine->graph.atom_energy,
        .energy_seed = mlip_plan_trains(tile->plan) ? engine->energy_seed : NULL,
        .frame = engine->graph.frame,
    };
    for (int i = 0; i < args.n_in; i++) {
        args.in[i] = mlip_tile_view(tile, op->in[i], false);
        args.in_adjoint[i] = mlip_tile_view(tile, op->in[i], true);
    }
    for (int i = 0; i < args.n_out; i++)
        args.out[i] = mlip_tile_view(tile, op->out[i], backward);
    if (op->kind == MLIP_OP_CONVOLVE)
        describe_convolution(tile, op, &args);

    const mlip_launch launch = {
        .kernel = kernel_of(tile, op, backward),
        .dual = mlip_plan_planes(tile->plan, tile->segment) == 2,
        .args = &args,
        .first = tile->first_row,
        .count = tile->n_rows,
        .width = args.in[0].width,
    };
    engine->backend->launch(engine->backend, &launch);
}

void mlip_tile_run(const mlip_tile *tile, const mlip_step *step)
{
    mlip_backend *backend = tile->engine->backend;
    if (step->kind == MLIP_STEP_CLEAR_TILE) {
        const size_t reals = (size_t)tile->n_rows * mlip_tile_view(tile, step->target, true).pitch;
        backend->clear(backend, tile_rows(tile, step->target, true), reals * backend->real_size);
        return;
    }
    const mlip_op *op = &tile->engine->program->op[step->target];
    const bool backward = step->kind == MLIP_STEP_BACKWARD;
    if (op->kind != MLIP_OP_LINEAR) {
        launch_op(tile, op, backward);
        return;
    }
    if (backward && mlip_plan_trains(tile->plan))
        add_matrix_gradient(tile, op);
    apply_matrix(tile, step);
}
