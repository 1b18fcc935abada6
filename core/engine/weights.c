/* Moves weights and constants between a model and the back end, where they are padded. */
#include "engine/engine.h"

#include "geometry/elements.h"
#include "model/model.h"
#include "support/error.h"

#include <math.h>
#include <stdlib.h>

static void set_real(const mlip_engine *engine, void *array, size_t index, double value)
{
    if (engine->backend->real_size == sizeof(float))
        ((float *)array)[index] = (float)value;
    else
        ((double *)array)[index] = value;
}

/* Copies one op's weights from `plain` to `padded`, or from `padded` to `unpadded`. */
static void copy_tensor(const mlip_engine *engine, const mlip_op *op, void *padded,
                        const double *plain, double *unpadded)
{
    const mlip_program *program = engine->program;
    const mlip_weight *w = &op->weight;
    const mlip_block *in = &program->block[op->in[0]], *out = &program->block[op->out[0]];
    size_t index = 0;
    for (size_t matrix = 0; matrix < (size_t)w->stack; matrix++)
        for (int row = 0; row < w->rows; row++) {
            const int slot = op->kind == MLIP_OP_LINEAR ? mlip_channel_slot(program, in, row) : row;
            const size_t start = w->offset + (matrix * w->padded_rows + slot) * w->padded_columns;
            for (int column = 0; column < w->columns; column++, index++) {
                const size_t at = start + (size_t)mlip_channel_slot(program, out, column);
                if (plain)
                    set_real(engine, padded, at, plain[index]);
                if (unpadded)
                    unpadded[index] = mlip_real_at(engine, padded, at);
            }
        }
}

mlip_status mlip_weights_upload(mlip_engine *engine, const mlip_model *model, void *to,
                                mlip_error *err)
{
    void *padded = calloc(engine->weight_reals, engine->backend->real_size);
    if (!padded)
        return mlip_out_of_memory(err);
    for (int k = 0; k < engine->program->n_ops; k++)
        copy_tensor(engine, &engine->program->op[k], padded,
                    model->weight + model->program->op[k].weight.offset, NULL);
    engine->backend->upload(engine->backend, to, padded,
                            engine->weight_reals * engine->backend->real_size);
    free(padded);
    return MLIP_OK;
}

mlip_status mlip_weights_download(mlip_engine *engine, const void *from, mlip_model *model,
                                  mlip_error *err)
{
    bool fits = model->program->n_ops == engine->program->n_ops;
    for (int k = 0; k < engine->program->n_ops && fits; k++)
        fits = mlip_weight_count(&model->program->op[k].weight) ==
               mlip_weight_count(&engine->program->op[k].weight);
    if (!fits)
        return mlip_fail(err, MLIP_ERROR_INPUT, "the model has another shape than the weights");

    const size_t bytes = engine->weight_reals * engine->backend->real_size;
    void *padded = malloc(bytes);
    if (!padded)
        return mlip_out_of_memory(err);
    engine->backend->download(engine->backend, padded, from, bytes);
    for (int k = 0; k < engine->program->n_ops; k++)
        copy_tensor(engine, &engine->program->op[k], padded, NULL,
                    model->weight + model->program->op[k].weight.offset);
    free(padded);
    return engine->backend->finish(engine->backend, err);
}

/* Bessel function n + 1, times the polynomial envelope, where spline.h takes a sample. */
static double radial_basis(const mlip_settings *s, int sample, int n)
{
    const double r = fabs(s->table_start + (sample - 2) * mlip_table_step(s));
    const double x = fmin(r / s->cutoff, 1), p = s->envelope_power;
    const double frequency = (n + 1) * M_PI / s->cutoff;
    const double envelope =
        1 - pow(x, p) * ((p + 1) * (p + 2) / 2 - p * (p + 2) * x + p * (p + 1) / 2 * x * x);
    return sqrt(2 / s->cutoff) * (r > 1e-12 ? sin(frequency * r) / r : frequency) * envelope;
}

static mlip_status upload_constant(mlip_engine *engine, int index, mlip_error *err)
{
    const mlip_block *block = &engine->program->block[index];
    const mlip_tile whole = {.engine = engine, .plan = &engine->plan[MLIP_RUN_PREPARE]};
    const int rows = mlip_fixed_rows(engine->program, whole.plan, block->segment);
    const size_t count = (size_t)rows * (size_t)block->width;
    void *values = calloc(count, engine->backend->real_size);
    if (!values)
        return mlip_out_of_memory(err);
    for (int row = 0; row < rows; row++)
        for (int c = 0; c < block->channels; c++)
            set_real(engine, values, (size_t)row * block->width + c,
                     block->source == MLIP_ONE_HOT ? row == c
                                                   : radial_basis(&engine->settings, row, c));
    engine->backend->upload(engine->backend, mlip_tile_view(&whole, index, false).data, values,
                            count * engine->backend->real_size);
    free(values);
    return MLIP_OK;
}

static mlip_status upload_species(mlip_engine *engine, mlip_error *err)
{
    const double zbl_length = 0.4543 * 0.529; /* angstrom */
    const mlip_settings *s = &engine->settings;
    mlip_species species[MLIP_MAX_ATOMIC_NUMBER] = {0};
    int32_t each_element[MLIP_MAX_ATOMIC_NUMBER] = {0};
    for (int i = 0; i < s->n_elements; i++) {
        const int z = s->atomic_number[i];
        species[i] = (mlip_species){s->reference_energy[i], z, pow(z, 0.3) / zbl_length,
                                    mlip_covalent_radius(z)};
        each_element[i] = i;
    }
    mlip_reserve(&engine->pool, &engine->species, sizeof species);
    mlip_reserve(&engine->pool, &engine->each_element, sizeof each_element);
    MLIP_TRY(mlip_pool_check(&engine->pool, err));
    engine->backend->upload(engine->backend, engine->species.data, species, sizeof species);
    engine->backend->upload(engine->backend, engine->each_element.data, each_element,
                            sizeof each_element);
    return MLIP_OK;
}

mlip_status mlip_weights_load(mlip_engine *engine, const mlip_model *model, mlip_error *err)
{
    engine->weight_reals = (engine->program->n_weights / MLIP_NORM_CHUNK + 1) * MLIP_NORM_CHUNK;
    const size_t bytes = engine->weight_reals * engine->backend->real_size;
    mlip_reserve(&engine->pool, &engine->weight, bytes);
    mlip_reserve(&engine->pool, &engine->transposed, bytes);
    MLIP_TRY(mlip_engine_reserve(engine, MLIP_RUN_PREPARE, err));
    MLIP_TRY(upload_species(engine, err));
    MLIP_TRY(mlip_weights_upload(engine, model, engine->weight.data, err));
    for (int b = 0; b < engine->program->n_blocks; b++)
        if (engine->program->block[b].source != MLIP_COMPUTED)
            MLIP_TRY(upload_constant(engine, b, err));
    MLIP_TRY(mlip_weights_prepare(engine, err));
    return engine->backend->finish(engine->backend, err);
}

/* Workers take whole matrices in turn: sharing one would have them write to the same cache lines.
 */
static void transpose_share(mlip_engine *engine, int worker, const void *context)
{
    (void)context;
    for (int k = worker; k < engine->program->n_ops; k += engine->backend->workers) {
        const mlip_weight *w = &engine->program->op[k].weight;
        if (engine->program->op[k].kind != MLIP_OP_LINEAR)
            continue;
        const mlip_array_args args = {
            .to = mlip_reals_after(engine, engine->transposed.data, w->offset),
            .from = mlip_reals_after(engine, engine->weight.data, w->offset),
            .rows = w->padded_rows,
            .columns = w->padded_columns};
        engine->backend->launch(engine->backend,
                                &(mlip_launch){.kernel = MLIP_KERNEL_transpose,
                                               .args = &args,
                                               .count = (int64_t)w->stack * w->padded_rows});
    }
}

mlip_status mlip_weights_prepare(mlip_engine *engine, mlip_error *err)
{
    mlip_on_each_worker(engine, transpose_share, NULL);
    return mlip_engine_run(engine, MLIP_RUN_PREPARE, err);
}
