/* Outputs, forces and virials of a system. */
#include "engine/engine.h"

#include "support/error.h"
#include "support/vector.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static mlip_sums result_sums(const mlip_graph *g)
{
    return (mlip_sums){.member = offsetof(mlip_worker, sums),
                       .count =
                           (size_t)g->system.n_frames * MLIP_FRAME_SUMS + 3 * (size_t)g->n_rows,
                       .is_double = true};
}

static mlip_status reserve_for_atoms(mlip_engine *engine, const mlip_request *request,
                                     mlip_error *err)
{
    mlip_pool *pool = &engine->pool;
    mlip_graph *g = &engine->graph;
    for (int w = 0; w < engine->backend->workers; w++)
        mlip_reserve(pool, &engine->worker[w].sums, result_sums(g).count * sizeof(double));
    const size_t virials = 6 * sizeof(double) * (size_t)g->system.n_atoms;
    g->args.atom_virial =
        request->result.atom_virial ? mlip_reserve(pool, &g->atom_virial, virials) : NULL;
    mlip_beyond_reserve(engine, &request->findings);
    if (!mlip_grow(&g->host_sums, (size_t)g->system.n_frames * MLIP_FRAME_SUMS))
        return mlip_out_of_memory(err);
    return mlip_pool_check(pool, err);
}

/* All at once, so that a refusal can give the whole size. */
static mlip_status reserve_for_edges(mlip_engine *engine, mlip_run run, mlip_error *err)
{
    mlip_graph *g = &engine->graph;
    const size_t bytes = (size_t)g->n_edge_rows * engine->backend->real_size;
    g->args.edge = mlip_reserve(&engine->pool, &g->edge, bytes * MLIP_EDGE_REALS);
    g->args.edge_adjoint = mlip_reserve(&engine->pool, &g->edge_adjoint, bytes * MLIP_N_HARMONICS);
    return mlip_engine_reserve(engine, run, err);
}

mlip_status mlip_predict(mlip_engine *engine, const mlip_system *system, mlip_run run,
                         const mlip_request *request, mlip_error *err)
{
    mlip_graph *g = &engine->graph;
    if (run == MLIP_RUN_FORCES && !engine->program->has_forces)
        return mlip_fail(err, MLIP_ERROR_INPUT,
                         "the model gives '%s', not an energy, so it has no forces or virial",
                         engine->settings.target_name);
    MLIP_TRY(mlip_system_take(engine, system, &request->extras, err));
    const mlip_seeds seeds = {.atom = mlip_stage(&engine->pool, &g->atom_seed, request->atom_seed,
                                                 (size_t)system->n_atoms * sizeof(double), false)};
    MLIP_TRY(reserve_for_atoms(engine, request, err));
    mlip_clear_sums(engine, result_sums(g));
    MLIP_TRY(mlip_graph_select(engine, err));
    MLIP_TRY(mlip_tables_update(engine, err));
    MLIP_TRY(reserve_for_edges(engine, run, err));
    mlip_graph_launch(engine, MLIP_KERNEL_form_edges, seeds);
    mlip_profile_mark(engine, "edges", false);
    mlip_engine_run(engine, run, seeds);

    g->args.frame_sum = engine->worker[0].sums.data;
    if (run == MLIP_RUN_FORCES)
        g->args.force = g->args.frame_sum + (size_t)system->n_frames * MLIP_FRAME_SUMS;
    mlip_graph_launch(engine, MLIP_KERNEL_collect_atom, seeds);
    mlip_merge_sums(engine, result_sums(g));
    mlip_profile_mark(engine, "edges", true);
    return MLIP_OK;
}

/* To the caller's array, wherever that is. */
static void hand_over(const mlip_engine *engine, double *to, const double *from, size_t count)
{
    mlip_backend *backend = engine->backend;
    if (to && count > 0)
        (engine->graph.on_device ? backend->copy : backend->download)(backend, to, from,
                                                                      count * sizeof *to);
}

static void start_results(mlip_engine *engine, const mlip_request *request)
{
    const mlip_graph *g = &engine->graph;
    const mlip_result *result = &request->result;
    const size_t n_atoms = (size_t)g->system.n_atoms;
    mlip_beyond_grade(engine, &request->findings);
    hand_over(engine, request->findings.grade, engine->beyond.grade.data, n_atoms);
    hand_over(engine, result->atom_energy, g->args.output[MLIP_OUTPUT_ENERGY].of_atom, n_atoms);
    hand_over(engine, result->atom_virial, g->args.atom_virial, 6 * n_atoms);
    hand_over(engine, result->force, g->args.force, 3 * (size_t)g->n_rows);
    engine->backend->download(engine->backend, g->host_sums.at, g->args.frame_sum,
                              (size_t)g->system.n_frames * MLIP_FRAME_SUMS * sizeof(double));
}

/* Returns whether they are all finite. Each edge's gradient is in a virial, so that covers the
 * forces too. */
static bool report_frames(mlip_engine *engine, const mlip_result *result)
{
    mlip_graph *g = &engine->graph;
    const size_t n_frames = (size_t)g->system.n_frames;
    const mlip_output_kind target = engine->program->target;
    g->n_edges = 0;
    for (size_t f = 0; f < n_frames; f++) {
        const double *sum = g->host_sums.at + f * MLIP_FRAME_SUMS;
        const double *value = sum + mlip_output_rows[target].first_sum;
        g->n_edges += (int64_t)sum[MLIP_SUM_EDGES];
        if (result->energy) /* the target, or its length if it is a vector */
            result->energy[f] = mlip_output_rows[target].size == 1 ? *value : mlip_length(value);
        if (result->virial)
            memcpy(result->virial + 6 * f, sum + MLIP_SUM_VIRIAL, 6 * sizeof *sum);
        if (result->dipole)
            memcpy(result->dipole + 3 * f, sum + MLIP_SUM_DIPOLE, 3 * sizeof *sum);
    }
    return mlip_all_finite(g->host_sums.at, n_frames * MLIP_FRAME_SUMS);
}

/* Of an array of the back end's; -1 if there is none, or no room to look. */
static int32_t first_not_finite(const mlip_engine *engine, const double *memory, size_t per_atom)
{
    const size_t n_atoms = (size_t)engine->graph.system.n_atoms;
    double *values = memory ? calloc(per_atom * n_atoms + 1, sizeof *values) : NULL;
    if (!values)
        return -1;
    engine->backend->download(engine->backend, values, memory, per_atom * n_atoms * sizeof *values);
    mlip_wait(engine->backend);
    size_t i = 0;
    while (i < n_atoms && mlip_all_finite(values + per_atom * i, per_atom))
        i++;
    free(values);
    return i < n_atoms ? (int32_t)i : -1;
}

static mlip_status report_not_finite(const mlip_engine *engine, mlip_error *err)
{
    const mlip_graph_args *found = &engine->graph.args;
    (void)mlip_fail(err, 0, "the model gives an energy or force that is not finite");
    err->atom[0] = first_not_finite(engine, found->output[MLIP_OUTPUT_ENERGY].of_atom, 1);
    if (err->atom[0] < 0)
        err->atom[0] = first_not_finite(engine, found->force, 3);
    return MLIP_ERROR_NOT_FINITE;
}

mlip_status mlip_evaluate_once(mlip_engine *engine, const mlip_system *system,
                               const mlip_request *request, mlip_error *err)
{
    const mlip_result *result = &request->result;
    const bool goes_back = result->force || result->virial || result->atom_virial;
    MLIP_TRY(
        mlip_predict(engine, system, goes_back ? MLIP_RUN_FORCES : MLIP_RUN_ENERGY, request, err));
    start_results(engine, request);
    const mlip_status status = mlip_graph_finish(engine, err);
    if (status == MLIP_ERROR_DEVICE)
        return status;
    const bool is_finite = report_frames(engine, result);
    MLIP_TRY(mlip_beyond_report(engine, &request->findings, err));
    const mlip_rows forces = {.data = result->force,
                              .row = request->extras.image_of,
                              .is_double = true,
                              .lines = 1,
                              .count = 3,
                              .stride = 3};
    if (result->force && system->halo)
        system->halo->to_owners(system->halo->context, &forces);
    return status != MLIP_OK || is_finite ? status : report_not_finite(engine, err);
}

static mlip_status evaluate(mlip_engine *engine, const mlip_system *system,
                            const mlip_request *request, mlip_error *err)
{
    if (request->findings.grade && !engine->beyond.map.data)
        return mlip_fail(err, MLIP_ERROR_INPUT, "the model has no grade");
    if (request->findings.features && engine->beyond.map.data)
        return mlip_fail(err, MLIP_ERROR_INPUT, "a model with a grade does not give its features");
    return request->result.centroid_virial ? mlip_evaluate_centroid(engine, system, request, err)
                                           : mlip_evaluate_once(engine, system, request, err);
}

mlip_status mlip_survey(mlip_engine *engine, const mlip_system *system, const mlip_result *result,
                        const mlip_findings *findings, mlip_error *err)
{
    return evaluate(engine, system, &(mlip_request){.result = *result, .findings = *findings}, err);
}

mlip_status mlip_evaluate_with(mlip_engine *engine, const mlip_system *system,
                               const mlip_result *result, const mlip_extras *extras,
                               mlip_error *err)
{
    mlip_backend *backend = engine->backend;
    const mlip_request request = {
        .result = *result, .findings.grade = extras->grade, .extras = *extras};
    if (extras->on_device)
        backend->use_stream(backend, &extras->stream);
    const mlip_status status = evaluate(engine, system, &request, err);
    if (extras->on_device)
        backend->use_stream(backend, NULL);
    return status;
}

mlip_status mlip_evaluate(mlip_engine *engine, const mlip_system *system, const mlip_result *result,
                          mlip_error *err)
{
    return mlip_evaluate_with(engine, system, result, &(mlip_extras){0}, err);
}
