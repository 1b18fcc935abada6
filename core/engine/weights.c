/* Moves weights and constants between a model and the back end, where they are padded. */
#include "engine/engine.h"

#include "model/model.h"
#include "support/error.h"

#include <math.h>
#include <stdlib.h>

/* Copies one parameter between the model's `plain` numbers and the engine's padded array. */
static void copy_parameter(const mlip_engine *engine, const mlip_parameter *w, double *plain,
                           void *padded, bool to_padded)
{
    const mlip_program *program = engine->program;
    for (size_t matrix = 0; matrix < (size_t)w->stack; matrix++)
        for (int row = 0; row < w->rows; row++) {
            const int slot = mlip_row_slot(program, w, row);
            const size_t start = w->offset + (matrix * w->padded_rows + slot) * w->padded_columns;
            for (int column = 0; column < w->columns; column++, plain++) {
                const size_t at = start + (size_t)mlip_column_slot(program, w, column);
                if (to_padded)
                    mlip_set_real(engine, padded, at, *plain);
                else
                    *plain = mlip_real_at(engine, padded, at);
            }
        }
}

/* One of `to` and `from` is the back end's array, and the other is NULL. */
static mlip_status transfer(mlip_engine *engine, const mlip_model *model, void *to,
                            const void *from, mlip_error *err)
{
    const mlip_parameter *own = engine->program->parameter, *given = model->program->parameter;
    const int count = engine->program->n_parameters;
    bool fits = model->program->n_parameters == count;
    for (int k = 0; k < count; k++)
        fits &= mlip_parameter_size(&given[k]) == mlip_parameter_size(&own[k]);
    if (!fits)
        return mlip_fail(err, MLIP_ERROR_INPUT, "the model has another shape than the weights");

    const size_t bytes = engine->weights.count * engine->backend->real_size;
    void *padded = calloc(bytes, 1);
    if (!padded)
        return mlip_out_of_memory(err);
    if (from) {
        engine->backend->download(engine->backend, padded, from, bytes);
        mlip_wait(engine->backend);
    }
    for (int k = 0; k < count; k++)
        copy_parameter(engine, &own[k], model->weight + given[k].offset, padded, to != NULL);
    if (to)
        engine->backend->upload(engine->backend, to, padded, bytes);
    free(padded);
    return engine->backend->finish(engine->backend, err);
}

mlip_status mlip_weights_upload(mlip_engine *engine, const mlip_model *model, void *to,
                                mlip_error *err)
{
    return transfer(engine, model, to, NULL, err);
}

mlip_status mlip_weights_download(mlip_engine *engine, const void *from, mlip_model *model,
                                  mlip_error *err)
{
    return transfer(engine, model, NULL, from, err);
}

/* `values` has room for the block's channels. */
static void fill_source(const mlip_engine *engine, const mlip_block *block, int64_t row,
                        double *values)
{
    if (block->source == MLIP_SAMPLED) {
        block->function(&engine->settings, &engine->tables.sample.at[row], block->variant, values);
        return;
    }
    const bool is_of_pair = block->source == MLIP_ONE_HOT && block->segment == MLIP_SEGMENT_SAMPLES;
    const int64_t element =
        is_of_pair ? engine->tables.sample.at[row].element[block->variant] : row;
    for (int part = 0; part < block->n_parts; part++) {
        const double power = block->source == MLIP_POWERS
                                 ? pow(engine->tables.sample.at[row].r, block->part_power[part])
                                 : 1;
        for (int c = 0; c < block->part_channels[part]; c++)
            *values++ = block->source == MLIP_ONE_HOT ? element == c : power;
    }
}

static mlip_status upload_source(mlip_engine *engine, int index, mlip_error *err)
{
    const mlip_block *block = &engine->program->block[index];
    const int64_t rows = block->segment == MLIP_SEGMENT_SAMPLES ? engine->tables.n_rows
                                                                : engine->program->n_elements;
    const size_t count = (size_t)rows * (size_t)block->width;
    /* Tables by pair are sampled at each step of training, so this memory is kept. */
    if (!mlip_grow(&engine->tables.scratch, count + (size_t)block->channels))
        return mlip_out_of_memory(err);
    double *values = engine->tables.scratch.at;
    void *padded = memset(values + block->channels, 0, count * engine->backend->real_size);
    for (int64_t row = 0; row < rows; row++) {
        fill_source(engine, block, row, values);
        for (int c = 0; c < block->channels; c++)
            mlip_set_real(engine, padded,
                          (size_t)row * block->width + mlip_channel_slot(engine->program, block, c),
                          values[c]);
    }
    engine->backend->upload(engine->backend, mlip_fixed_block(engine, index), padded,
                            count * engine->backend->real_size);
    return MLIP_OK;
}

mlip_status mlip_upload_sources(mlip_engine *engine, int segment, mlip_error *err)
{
    for (int b = 0; b < engine->program->n_blocks; b++)
        if (engine->program->block[b].source != MLIP_COMPUTED &&
            engine->program->block[b].segment == segment)
            MLIP_TRY(upload_source(engine, b, err));
    return MLIP_OK;
}

/* So that one launch can transpose all matrices. */
static mlip_status list_matrix_rows(mlip_engine *engine, mlip_error *err)
{
    const mlip_program *program = engine->program;
    mlip_matrix_row *list =
        malloc((program->n_weights / (size_t)program->lanes + 1) * sizeof *list);
    if (!list)
        return mlip_out_of_memory(err);
    size_t count = 0;
    for (const mlip_parameter *w = program->parameter;
         w < program->parameter + program->n_parameters; w++) {
        const int64_t rows = w->padded_rows, columns = w->padded_columns,
                      first = (int64_t)w->offset;
        const bool is_matrix = program->op[w->op].kind == MLIP_OP_linear;
        for (int64_t i = 0; i < (is_matrix ? w->stack * rows : 0); i++)
            list[count++] =
                (mlip_matrix_row){first + i * columns, first + i / rows * rows * columns + i % rows,
                                  w->padded_rows, w->padded_columns};
    }
    mlip_reserve_copy(&engine->pool, &engine->weights.matrix_rows, list, count * sizeof *list);
    engine->weights.n_matrix_rows = (int64_t)count;
    free(list);
    return MLIP_OK;
}

mlip_status mlip_weights_load(mlip_engine *engine, const mlip_model *model, mlip_error *err)
{
    const mlip_program *program = engine->program;
    mlip_engine_weights *w = &engine->weights;
    mlip_pool *pool = &engine->pool;
    w->count = (program->n_weights / MLIP_NORM_CHUNK + 1) * MLIP_NORM_CHUNK;
    mlip_reserve(pool, &w->value, w->count * engine->backend->real_size);
    mlip_reserve(pool, &w->transposed, w->count * engine->backend->real_size);
    int32_t each_element[MLIP_MAX_ATOMIC_NUMBER];
    for (int i = 0; i < MLIP_MAX_ATOMIC_NUMBER; i++)
        each_element[i] = i;
    mlip_reserve_copy(pool, &w->each_element, each_element, sizeof each_element);
    mlip_reserve_copy(pool, &w->species, program->species, sizeof program->species);
    mlip_reserve_copy(pool, &w->op, program->op, (size_t)program->n_ops * sizeof(mlip_op));
    MLIP_TRY(list_matrix_rows(engine, err));
    MLIP_TRY(mlip_engine_reserve(engine, MLIP_RUN_PREPARE, err)); /* which checks the pool */
    MLIP_TRY(mlip_weights_upload(engine, model, engine->weights.value.data, err));
    MLIP_TRY(mlip_upload_sources(engine, MLIP_SEGMENT_ELEMENTS, err));
    mlip_weights_changed(engine);
    return engine->backend->finish(engine->backend, err);
}

void mlip_weights_changed(mlip_engine *engine)
{
    const mlip_engine_weights *w = &engine->weights;
    const mlip_transpose_args args = {w->transposed.data, w->value.data, w->matrix_rows.data};
    mlip_launch_shared(
        engine,
        (mlip_launch){.kernel = MLIP_KERNEL_transpose, .args = &args, .count = w->n_matrix_rows});
    engine->tables.are_stale = true;
}
