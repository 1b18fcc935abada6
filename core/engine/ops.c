/* Runs one step on one tile: a linear op as GEMMs, any other as a kernel. */
#include "engine/engine.h"

/* A backward pass gets only the inputs that its row saves: the others may be long overwritten. */
static mlip_view input_view(const mlip_tile *tile, const mlip_op *op, int index, bool backward)
{
    mlip_view view = mlip_tile_view(tile, op->in[index], false);
    if (backward && !mlip_backward_reads_input(tile->plan, op))
        view.data = NULL;
    return view;
}

static size_t stride_of(const mlip_tile *tile, int block)
{
    return (size_t)mlip_plan_stride(tile->plan, &tile->engine->program->block[block]);
}

/* The tile's first row of a block; NULL if the plan has no such thing. */
static void *tile_rows(const mlip_tile *tile, int block, bool is_adjoint)
{
    const mlip_view view = mlip_tile_view(tile, block, is_adjoint);
    const size_t row = (size_t)(mlip_tile_span(tile, block).first - view.first_row);
    return mlip_reals_after(tile->engine, view.data, row * stride_of(tile, block));
}

static void *weights_in(const mlip_tile *tile, const mlip_buffer *buffer, const mlip_op *op)
{
    return op->parameter ? mlip_reals_after(tile->engine, buffer->data, op->parameter->offset)
                         : NULL;
}

static void *gradient_of(const mlip_tile *tile, const mlip_op *op)
{
    if (!mlip_plan_trains(tile->plan) || !mlip_op_learns(op))
        return NULL;
    return weights_in(tile, &tile->engine->worker[tile->worker].weight_gradient, op);
}

/* A map by element is a plain one if all atoms have one element, so a library can take it. */
static bool takes_one_matrix(const mlip_tile *tile, const mlip_op *op)
{
    return op->parameter->by_element && tile->segment != MLIP_SEGMENT_ELEMENTS &&
           tile->engine->graph.only_element >= 0;
}

static void *matrices_at(const mlip_tile *tile, const mlip_op *op, void *stack)
{
    const size_t element =
        takes_one_matrix(tile, op) ? (size_t)tile->engine->graph.only_element : 0;
    return mlip_reals_after(tile->engine, stack,
                            element * op->parameter->padded_rows * op->parameter->padded_columns);
}

static const int32_t *elements_of(const mlip_tile *tile, const mlip_op *op)
{
    if (!op->parameter->by_element || takes_one_matrix(tile, op))
        return NULL;
    const int32_t *element = tile->segment == MLIP_SEGMENT_ELEMENTS
                                 ? tile->engine->weights.each_element.data
                                 : tile->engine->graph.args.element;
    return element + tile->rows.first;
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
    const mlip_gemm gemm = {
        .m = mlip_tile_span(tile, to).count * rows_per_atom,
        .n = out->width,
        .k = in->width,
        .a = tile_rows(tile, from, backward),
        .b = matrices_at(
            tile, op,
            weights_in(tile, backward ? &engine->weights.transposed : &engine->weights.value, op)),
        .c = tile_rows(tile, to, backward),
        .lda = in->width,
        .ldb = out->width,
        .ldc = out->width,
        .scale = op->scale,
        .adds = step->adds,
        .element = elements_of(tile, op),
        .rows_per_atom = rows_per_atom,
    };
    if (gemm.c)
        engine->backend->gemm(engine->backend, &gemm);
}

/* adj(W) += x^T adj(y). Of dual numbers only its tangent is wanted, which has two terms:
 * value(x)^T tangent(adj(y)) + tangent(x)^T value(adj(y)). */
static void add_matrix_gradient(const mlip_tile *tile, const mlip_op *op)
{
    mlip_engine *engine = tile->engine;
    const mlip_block *in = &engine->program->block[op->in[0]];
    const int64_t planes = mlip_plan_planes(tile->plan, tile->segment);
    const int64_t m = in->width, n = op->parameter->padded_columns;
    const void *x = input_view(tile, op, 0, true).data ? tile_rows(tile, op->in[0], false) : NULL;
    for (int64_t plane = 0; plane < planes; plane++) {
        const mlip_gemm gemm = {
            .m = m,
            .n = n,
            .k = mlip_tile_span(tile, op->in[0]).count * (2 * in->l + 1),
            .a = mlip_reals_after(engine, x, plane * m),
            .b = mlip_reals_after(engine, tile_rows(tile, op->out[0], true),
                                  (planes - 1 - plane) * n),
            .c = matrices_at(tile, op, gradient_of(tile, op)),
            .lda = planes * m,
            .ldb = planes * n,
            .ldc = n,
            .scale = op->scale,
            .adds = true,
            .transpose_a = true,
            .element = elements_of(tile, op),
            .rows_per_atom = 2 * in->l + 1,
        };
        engine->backend->gemm(engine->backend, &gemm);
    }
}

static mlip_kernel kernel_of(const mlip_tile *tile, const mlip_op *op, bool backward)
{
    const mlip_op_row *row = &mlip_op_rows[op->kind];
    if (!backward)
        return row->forward;
    return row->n_kernels == 3 && mlip_plan_trains(tile->plan) ? row->gradient : row->backward;
}

static void launch_op(const mlip_tile *tile, const mlip_step *step)
{
    const int index = step->target;
    const bool backward = step->kind == MLIP_STEP_BACKWARD;
    mlip_engine *engine = tile->engine;
    const mlip_op *op = &engine->program->op[index];
    const mlip_graph_args *graph = &engine->graph.args;
    mlip_op_args args = {
        .op = (const mlip_op *)engine->weights.op.data + index,
        .element = mlip_segment_is_fixed(tile->segment) ? NULL : graph->element,
        .weight = weights_in(tile, &engine->weights.value, op),
        .weight_gradient = gradient_of(tile, op),
        .is_live = engine->tables.live_rows,
        .table_rows = engine->tables.n_rows,
        .has_many_tables = engine->tables.are_many,
        .finds_forces = tile->plan->run == MLIP_RUN_FORCES,
        .adds = step->adds,
        .edges_of = graph->edges_of,
        .edge = graph->edge,
        .edge_adjoint = graph->edge_adjoint,
        .atom_output = graph->output[op->output].of_atom,
        .centred = engine->graph.centred,
        .seed = tile->seeds->output[op->output],
        .atom_seed = tile->seeds->atom,
        .frame = graph->frame,
        .blend = graph->blend,
        .features =
            op->kind == MLIP_OP_record || engine->beyond.has_floor ? engine->graph.features : NULL,
    };
    const int n_blocks = op->n_in - op->reads_table;
    for (int i = 0; i < n_blocks; i++) {
        args.in[i] = input_view(tile, op, i, backward);
        args.in_adjoint[i] = mlip_tile_view(tile, op->in[i], true);
    }
    if (op->kind == MLIP_OP_record)
        args.weight = engine->beyond.map.data;
    if (op->reads_table) {
        args.weight = input_view(tile, op, n_blocks, backward).data;
        args.weight_gradient = mlip_tile_view(tile, op->in[n_blocks], true).data;
    }
    for (int i = 0; i < op->n_out; i++)
        args.out[i] = mlip_tile_view(tile, op->out[i], backward);

    const mlip_span span = op->n_out ? mlip_tile_span(tile, op->out[0]) : tile->rows;
    const mlip_launch launch = {
        .kernel = kernel_of(tile, op, backward),
        .dual = mlip_plan_planes(tile->plan, tile->segment) == 2,
        .args = &args,
        .first = span.first,
        .count = span.count,
        .width = n_blocks ? args.in[0].width : args.out[0].width,
    };
    engine->backend->launch(engine->backend, &launch);
}

void mlip_tile_run(const mlip_tile *tile, const mlip_step *step)
{
    mlip_backend *backend = tile->engine->backend;
    if (step->kind == MLIP_STEP_CLEAR_TILE) {
        const size_t reals =
            (size_t)mlip_tile_span(tile, step->target).count * stride_of(tile, step->target);
        backend->clear(backend, tile_rows(tile, step->target, true), reals * backend->real_size);
        return;
    }
    const mlip_op *op = &tile->engine->program->op[step->target];
    const bool backward = step->kind == MLIP_STEP_BACKWARD;
    if (op->kind == MLIP_OP_record && !mlip_beyond_records(tile->engine, backward))
        return;
    if (op->kind != MLIP_OP_linear) {
        launch_op(tile, step);
        return;
    }
    if (backward && gradient_of(tile, op))
        add_matrix_gradient(tile, op);
    apply_matrix(tile, step);
}
