/* What all optimisers share: their named state, clipping, and the weights' moving average. */
#include "train/fit.h"

#include "kernels/host.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

mlip_status mlip_state_add(mlip_fit *fit, const char *name, mlip_state_kind kind, size_t count,
                           mlip_error *err)
{
    mlip_engine *engine = fit->engine;
    const bool is_on_host = kind == MLIP_STATE_ON_HOST;
    mlip_state *state = calloc(1, sizeof *state + (is_on_host ? count * sizeof(double) : 0));
    if (!state)
        return mlip_out_of_memory(err);
    *state = (mlip_state){.name = name, .kind = kind, .count = count, .next = fit->state};
    fit->state = state;
    if (!is_on_host)
        mlip_reserve_zeros(&engine->pool, &state->buffer, count * engine->backend->real_size);
    return mlip_pool_check(&engine->pool, err);
}

void *mlip_state_data(const mlip_fit *fit, const char *name)
{
    for (mlip_state *state = fit->state; state; state = state->next)
        if (strcmp(state->name, name) == 0)
            return state->kind == MLIP_STATE_ON_HOST ? state->on_host : state->buffer.data;
    return NULL;
}

static mlip_status set_up(mlip_fit *fit, const mlip_model *start, const mlip_options *options,
                          mlip_error *err)
{
    MLIP_TRY(mlip_gradient_create(fit, start, options, err));
    MLIP_TRY(fit->optimiser->add_state(fit, err));
    MLIP_TRY(
        mlip_state_add(fit, "average", MLIP_STATE_LIKE_WEIGHTS, fit->engine->weights.count, err));
    return mlip_fit_import(fit, MLIP_FIT_AVERAGE, start, err);
}

mlip_status mlip_fit_create_with(const mlip_optimiser *optimiser, const mlip_model *start,
                                 const mlip_options *options, mlip_fit **fit, mlip_error *err)
{
    *fit = calloc(1, sizeof **fit);
    if (!*fit)
        return mlip_out_of_memory(err);
    (*fit)->optimiser = optimiser;
    const mlip_status status = set_up(*fit, start, options, err);
    if (status != MLIP_OK)
        mlip_fit_destroy(fit);
    return status;
}

mlip_status mlip_fit_create(const mlip_model *start, const mlip_options *options, mlip_fit **fit,
                            mlip_error *err)
{
    return mlip_fit_create_with(&mlip_adamw, start, options, fit, err);
}

void mlip_fit_destroy(mlip_fit **fit)
{
    if (!*fit)
        return;
    mlip_gradient_destroy(*fit);
    if ((*fit)->optimiser->destroy)
        (*fit)->optimiser->destroy(*fit);
    while ((*fit)->state) {
        mlip_state *state = (*fit)->state;
        (*fit)->state = state->next;
        free(state);
    }
    free(*fit);
    *fit = NULL;
}

mlip_engine_info mlip_fit_describe(const mlip_fit *fit)
{
    return mlip_engine_describe(fit->engine);
}

double mlip_loss_value(mlip_loss_form form, double delta, const double *errors, int count)
{
    return loss_value(form, delta, errors, count);
}

/* One launch for each range of weights between two frozen tensors. */
void mlip_launch_on_unfrozen(mlip_fit *fit, mlip_kernel kernel, const void *args)
{
    mlip_engine *engine = fit->engine;
    const mlip_program *program = engine->program;
    mlip_launch launch = {.kernel = kernel, .args = args};
    for (int k = 0; k < program->n_parameters; k++) {
        const mlip_parameter *w = &program->parameter[k];
        if (!w->is_frozen)
            continue;
        launch.count = (int64_t)w->offset - launch.first;
        mlip_launch_shared(engine, launch);
        launch.first = (int64_t)(w->offset + mlip_parameter_padded_size(w));
    }
    launch.count = (int64_t)program->n_weights - launch.first;
    mlip_launch_shared(engine, launch);
}

mlip_status mlip_fit_update(mlip_fit *fit, const mlip_update *update, mlip_error *err)
{
    mlip_engine *engine = fit->engine;
    if (!isfinite(fit->gradient_norm))
        return mlip_fail(err, MLIP_ERROR_INPUT, "there is no finished gradient to apply");
    if (update->step < 1)
        return mlip_fail(err, MLIP_ERROR_INPUT, "steps are counted from 1");
    const bool clips = update->max_norm > 0 && fit->gradient_norm > update->max_norm;
    MLIP_TRY(
        fit->optimiser->step(fit, update, clips ? update->max_norm / fit->gradient_norm : 1, err));
    const mlip_average_args args = {mlip_state_data(fit, "average"), engine->weights.value.data,
                                    update->average_decay};
    mlip_launch_on_unfrozen(fit, MLIP_KERNEL_moving_average, &args);
    fit->gradient_norm = NAN;
    mlip_weights_changed(engine);
    engine->backend->submit(engine->backend);
    return MLIP_OK;
}

static mlip_status find_part(const mlip_fit *fit, mlip_fit_part part, void **memory,
                             mlip_error *err)
{
    void *const parts[] = {fit->engine->weights.value.data, mlip_state_data(fit, "average"),
                           mlip_state_data(fit, "mean"), mlip_state_data(fit, "variance"),
                           fit->engine->worker[0].weight_gradient.data};
    *memory = parts[part];
    return *memory ? MLIP_OK
                   : mlip_fail(err, MLIP_ERROR_INPUT, "%s has no moments shaped like the weights",
                               fit->optimiser->name);
}

mlip_status mlip_fit_export(mlip_fit *fit, mlip_fit_part part, mlip_model *model, mlip_error *err)
{
    void *memory;
    MLIP_TRY(find_part(fit, part, &memory, err));
    MLIP_TRY(mlip_model_set_grade(model, NULL, err));
    return mlip_weights_download(fit->engine, memory, model, err);
}

mlip_status mlip_fit_import(mlip_fit *fit, mlip_fit_part part, const mlip_model *model,
                            mlip_error *err)
{
    void *memory;
    MLIP_TRY(find_part(fit, part, &memory, err));
    MLIP_TRY(mlip_weights_upload(fit->engine, model, memory, err));
    if (part == MLIP_FIT_WEIGHTS)
        mlip_weights_changed(fit->engine);
    return fit->engine->backend->finish(fit->engine->backend, err);
}
