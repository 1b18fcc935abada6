/* The loss's gradient, on the back end.
 *
 * Forces and virials are linear in g, the energy's gradient by the edge vectors. So the loss's
 * gradient is that of (dL/dE) E + t . g, with t = dL/dg held still; and t . g is the derivative of
 * E along t. A run on dual numbers, with t as the edges' tangent, finds the gradient of both parts.
 */
#include "train/fit.h"

#include "support/error.h"

#include <math.h>
#include <stdlib.h>

static size_t n_chunks(const mlip_fit *fit)
{
    return fit->engine->weights.count / MLIP_NORM_CHUNK;
}

mlip_status mlip_gradient_create(mlip_fit *fit, const mlip_model *start,
                                 const mlip_options *options, mlip_error *err)
{
    MLIP_TRY(mlip_engine_create_for(MLIP_TRAINS, start, options, &fit->engine, err));
    mlip_engine *engine = fit->engine;
    const size_t bytes = engine->weights.count * engine->backend->real_size;
    mlip_reserve(&engine->pool, &fit->chunk_squares, n_chunks(fit) * sizeof(double));
    for (int w = 0; w < engine->backend->workers; w++)
        mlip_reserve_zeros(&engine->pool, &engine->worker[w].weight_gradient, bytes);
    MLIP_TRY(mlip_pool_check(&engine->pool, err));
    fit->gradient_norm = NAN;
    fit->host_chunk_squares = malloc(n_chunks(fit) * sizeof(double));
    fit->host_gradient = calloc(engine->backend->on_host ? 1 : bytes, 1);
    if (!fit->host_chunk_squares || !fit->host_gradient)
        return mlip_out_of_memory(err);
    return MLIP_OK;
}

void mlip_gradient_destroy(mlip_fit *fit)
{
    mlip_engine_destroy(&fit->engine); /* its pool holds the fit's buffers too */
    free(fit->host_chunk_squares);
    free(fit->host_gradient);
}

static bool is_called(const mlip_parameter *weight, const char *name)
{
    const size_t length = strlen(name);
    return strncmp(weight->name, name, length) == 0 &&
           (weight->name[length] == '.' || weight->name[length] == '\0');
}

/* The plans then leave out whatever only led to those weights. */
mlip_status mlip_fit_freeze(mlip_fit *fit, const char *name, mlip_error *err)
{
    mlip_program *program = fit->engine->program;
    int n_named = 0, n_left = 0;
    for (int k = 0; k < program->n_parameters; k++) {
        const mlip_parameter *p = &program->parameter[k];
        n_named += is_called(p, name);
        n_left += !p->is_frozen && !is_called(p, name);
    }
    if (n_named == 0 || n_left == 0)
        return mlip_fail(err, MLIP_ERROR_INPUT,
                         n_named ? "freezing '%.80s' leaves nothing to train"
                                 : "the model has no weights called '%.80s'",
                         name);
    for (int k = 0; k < program->n_parameters; k++)
        program->parameter[k].is_frozen |= is_called(&program->parameter[k], name);
    mlip_plan_create(program, MLIP_RUN_GRADIENT, &fit->engine->plan[MLIP_RUN_GRADIENT]);
    mlip_plan_create(program, MLIP_RUN_DUAL_GRADIENT, &fit->engine->plan[MLIP_RUN_DUAL_GRADIENT]);
    return MLIP_OK;
}

static bool is_weighted(const mlip_system *system, const mlip_labels *labels, int label)
{
    for (int64_t f = 0; f < system->n_frames; f++)
        if (labels->weight[MLIP_N_LABELS * f + label] != 0)
            return true;
    return false;
}

/* Compares the predictions with the labels, and gives the seeds for the run that follows. */
static mlip_status find_loss(mlip_fit *fit, const mlip_labels *labels, double *squared_error,
                             mlip_seeds *seeds, mlip_error *err)
{
    mlip_engine *engine = fit->engine;
    mlip_pool *pool = &engine->pool;
    const mlip_system *s = &engine->graph.system;
    const size_t frames = (size_t)s->n_frames * sizeof(double);
    const size_t forces = (size_t)s->n_atoms * 3 * sizeof(double);
    const mlip_loss_args args = {
        .frame = engine->graph.args.frame,
        .force = engine->graph.args.force,
        .frame_sum = engine->graph.args.frame_sum,
        .energy_label = mlip_stage(pool, &fit->energy, labels->energy, frames, false),
        .force_label = mlip_stage(pool, &fit->force, labels->force, forces, false),
        .virial_label = mlip_stage(pool, &fit->virial, labels->virial, 6 * frames, false),
        .weight = mlip_stage(pool, &fit->weight, labels->weight, MLIP_N_LABELS * frames, false),
        .dipole_label = mlip_stage(pool, &fit->dipole, labels->dipole, 3 * frames, false),
        .scale = mlip_stage(pool, &fit->scale, labels->scale, MLIP_N_LABELS * frames, false),
        .atom_weight = mlip_stage(pool, &fit->atom_weight, labels->atom_weight, forces / 3, false),
        .form = {labels->form[0], labels->form[1], labels->form[2]},
        .delta = {labels->delta[0], labels->delta[1], labels->delta[2]},
        .is_dipole = engine->program->target == MLIP_OUTPUT_DIPOLE,
        .target_seed = mlip_reserve(pool, &fit->target_seed, 3 * frames),
        .force_seed = mlip_reserve(pool, &fit->force_seed, forces),
        .virial_seed = mlip_reserve(pool, &fit->virial_seed, 6 * frames),
        .squared_error = mlip_reserve_zeros(pool, &fit->squared_error, MLIP_N_LABELS * frames),
    };
    MLIP_TRY(mlip_pool_check(pool, err));

    mlip_backend *backend = engine->backend;
    const mlip_launch on_frames = {MLIP_KERNEL_frame_loss, .args = &args, .count = s->n_frames};
    const mlip_launch on_atoms = {MLIP_KERNEL_force_loss, .args = &args, .count = s->n_atoms};
    backend->launch(backend, &on_frames);
    if (args.force)
        backend->launch(backend, &on_atoms);
    *seeds = (mlip_seeds){.force = args.force_seed, .virial = args.virial_seed};
    seeds->output[engine->program->target] = args.target_seed;

    backend->download(backend, squared_error, args.squared_error, MLIP_N_LABELS * frames);
    MLIP_TRY(mlip_graph_finish(engine, err));
    for (int64_t i = 0; i < MLIP_N_LABELS * (int64_t)s->n_frames; i++)
        if (!isfinite(squared_error[i]))
            return mlip_fail(err, MLIP_ERROR_NOT_FINITE, "the loss is not finite");
    return MLIP_OK;
}

static mlip_sums gradient_sums(const mlip_engine *engine)
{
    return (mlip_sums){.member = offsetof(mlip_worker, weight_gradient),
                       .count = engine->weights.count};
}

static void clear_gradient(mlip_fit *fit)
{
    mlip_clear_sums(fit->engine, gradient_sums(fit->engine));
    memset(fit->has_element, 0, sizeof fit->has_element);
}

mlip_status mlip_fit_start_gradient(mlip_fit *fit, const mlip_system *system,
                                    const mlip_labels *labels, double *squared_error,
                                    mlip_error *err)
{
    mlip_engine *engine = fit->engine;
    const bool adds = fit->is_summing;
    fit->is_summing = false;
    fit->gradient_norm = NAN;
    if (system->n_ghosts > 0 || system->halo)
        return mlip_fail(err, MLIP_ERROR_INPUT, "a system with ghosts cannot be trained on");
    const bool is_dual =
        is_weighted(system, labels, MLIP_FORCE) || is_weighted(system, labels, MLIP_VIRIAL);
    MLIP_TRY(mlip_predict(engine, system, is_dual ? MLIP_RUN_FORCES : MLIP_RUN_ENERGY,
                          &(mlip_request){0}, err));
    mlip_seeds seeds;
    MLIP_TRY(find_loss(fit, labels, squared_error, &seeds, err));
    if (is_dual)
        mlip_graph_launch(engine, MLIP_KERNEL_edge_tangents, seeds);

    const mlip_run run = is_dual ? MLIP_RUN_DUAL_GRADIENT : MLIP_RUN_GRADIENT;
    MLIP_TRY(mlip_engine_reserve(engine, run, err));
    if (!adds)
        clear_gradient(fit);
    for (int32_t i = 0; i < system->n_atoms; i++)
        if (system->element[i] >= 0)
            fit->has_element[system->element[i]] = true;
    mlip_engine_run(engine, run, seeds);
    engine->backend->submit(engine->backend); /* so that it runs beside the caller's next work */
    fit->is_summing = true;
    return MLIP_OK;
}

/* The other ranks are waiting, so a failing device must not keep this one from the sum. */
static mlip_status sum_over_ranks(mlip_fit *fit, const mlip_reducer *reducer, mlip_error *err)
{
    const mlip_engine *engine = fit->engine;
    mlip_backend *backend = engine->backend;
    void *gradient = engine->worker[0].weight_gradient.data;
    const size_t bytes = engine->weights.count * backend->real_size;
    const bool is_direct = backend->on_host || (backend->is_cuda && reducer->takes_cuda_memory);
    if (!is_direct)
        backend->download(backend, fit->host_gradient, gradient, bytes);
    const mlip_status status = backend->finish(backend, err);
    reducer->sum(is_direct ? gradient : fit->host_gradient, engine->weights.count,
                 backend->real_size == sizeof(double));
    if (!is_direct)
        backend->upload(backend, gradient, fit->host_gradient, bytes);
    return status;
}

mlip_status mlip_fit_finish_gradient(mlip_fit *fit, const mlip_reducer *reducer, double *norm,
                                     mlip_error *err)
{
    mlip_engine *engine = fit->engine;
    if (fit->is_summing)
        mlip_merge_sums(engine, gradient_sums(engine));
    else
        clear_gradient(fit);
    fit->reducer = reducer ? *reducer : (mlip_reducer){0};
    fit->is_summing = false;
    if (reducer)
        MLIP_TRY(sum_over_ranks(fit, reducer, err));
    mlip_backend *backend = engine->backend;
    const size_t bytes = n_chunks(fit) * backend->real_size;
    const mlip_array_args args = {.to = fit->chunk_squares.data,
                                  .from = engine->worker[0].weight_gradient.data,
                                  .columns = MLIP_NORM_CHUNK};
    backend->clear(backend, args.to, bytes);
    mlip_launch_shared(engine, (mlip_launch){.kernel = MLIP_KERNEL_square_sum,
                                             .args = &args,
                                             .count = (int64_t)n_chunks(fit),
                                             .width = backend->lanes});
    backend->download(backend, fit->host_chunk_squares, args.to, bytes);
    MLIP_TRY(backend->finish(backend, err));
    double sum = 0;
    for (size_t i = 0; i < n_chunks(fit); i++)
        sum += mlip_real_at(engine, fit->host_chunk_squares, i);
    *norm = sqrt(sum);
    fit->gradient_norm = *norm;
    if (!isfinite(*norm))
        return mlip_fail(err, MLIP_ERROR_NOT_FINITE, "the gradient of the loss is not finite");
    return MLIP_OK;
}
