/* Outputs, forces and virials of a system. */
#include "engine/engine.h"

#include "geometry/overlap.h"
#include "support/error.h"
#include "support/vector.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool all_finite(const double *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!isfinite(values[i]))
            return false;
    return true;
}

/* Edges are refused when they are too short, and when they have no length at all. */
static mlip_status report_bad_pair(const mlip_system *system, const int32_t pair[2],
                                   mlip_error *err)
{
    for (int i = 0; i < 2; i++)
        if (!all_finite(system->position + 3 * (size_t)pair[i], 3)) {
            (void)mlip_fail(err, 0, "a position is not finite");
            err->atom[0] = pair[i];
            return MLIP_ERROR_NOT_FINITE;
        }
    (void)mlip_fail(err, 0, "two atoms overlap: they are within %g angstrom", MLIP_OVERLAP);
    memcpy(err->atom, pair, sizeof err->atom);
    return MLIP_ERROR_OVERLAP;
}

/* All at once, so that a refusal can give the whole size. */
static mlip_status reserve_for_edges(mlip_engine *engine, mlip_run run, size_t n_sums,
                                     const mlip_request *request, mlip_error *err)
{
    mlip_pool *pool = &engine->pool;
    mlip_graph *g = &engine->graph;
    const size_t bytes = (size_t)g->n_edges * engine->backend->real_size;
    g->args.edge = mlip_reserve(pool, &g->edge, bytes * MLIP_EDGE_REALS);
    g->args.edge_adjoint = mlip_reserve(pool, &g->edge_adjoint, bytes * MLIP_N_HARMONICS);
    for (int w = 0; w < engine->backend->workers; w++)
        mlip_reserve(pool, &engine->worker[w].sums, n_sums * sizeof(double));
    const size_t virials = 6 * sizeof(double) * (size_t)g->system.n_atoms;
    g->args.atom_virial =
        request->result.atom_virial ? mlip_reserve(pool, &g->atom_virial, virials) : NULL;
    mlip_beyond_reserve(engine, &request->findings);
    return mlip_engine_reserve(engine, run, err);
}

mlip_status mlip_predict(mlip_engine *engine, const mlip_system *system, mlip_run run,
                         const mlip_request *request, mlip_error *err)
{
    int32_t overlap[2];
    if (run == MLIP_RUN_FORCES && !engine->program->has_forces)
        return mlip_fail(err, MLIP_ERROR_INPUT,
                         "the model gives '%s', not an energy, so it has no forces or virial",
                         engine->settings.target_name);
    MLIP_TRY(mlip_graph_count(engine, system, overlap, err));
    MLIP_TRY(mlip_tables_update(engine, system, err));
    const size_t n_frame_sums = (size_t)system->n_frames * MLIP_FRAME_SUMS;
    const mlip_sums sums = {.member = offsetof(mlip_worker, sums),
                            .count = n_frame_sums +
                                     3 * ((size_t)system->n_atoms + (size_t)system->n_ghosts),
                            .is_double = true};
    const mlip_seeds seeds = {.atom = mlip_stage(&engine->pool, &engine->graph.atom_seed,
                                                 request->atom_seed,
                                                 (size_t)system->n_atoms * sizeof(double), false)};
    MLIP_TRY(reserve_for_edges(engine, run, sums.count, request, err));
    mlip_graph_launch(engine, MLIP_KERNEL_form_edges, seeds);
    mlip_profile_mark(engine, "edges", false);
    mlip_engine_run(engine, run, seeds);

    engine->graph.args.frame_sum = engine->worker[0].sums.data;
    if (run == MLIP_RUN_FORCES)
        engine->graph.args.force = engine->graph.args.frame_sum + n_frame_sums;
    mlip_clear_sums(engine, sums);
    mlip_graph_launch(engine, MLIP_KERNEL_collect_atom, seeds);
    mlip_merge_sums(engine, sums);
    mlip_profile_mark(engine, "edges", true);
    return overlap[0] < 0 ? MLIP_OK : report_bad_pair(system, overlap, err);
}

static void download(const mlip_engine *engine, double *host, const double *memory, size_t count)
{
    if (host && count > 0)
        engine->backend->download(engine->backend, host, memory, count * sizeof *host);
}

/* Returns whether they are all finite. Each edge's gradient is in a virial, so that covers the
 * forces too. */
static bool download_frames(const mlip_engine *engine, const mlip_result *result)
{
    enum { AT_ONCE = 128 };
    double sums[AT_ONCE][MLIP_FRAME_SUMS] = {{0}};
    const size_t n_frames = (size_t)engine->graph.system.n_frames;
    const mlip_output_kind target = engine->program->target;
    bool is_finite = true;
    for (size_t f = 0; f < n_frames; f++) {
        if (f % AT_ONCE == 0)
            download(engine, sums[0], engine->graph.args.frame_sum + f * MLIP_FRAME_SUMS,
                     (n_frames - f < AT_ONCE ? n_frames - f : AT_ONCE) * MLIP_FRAME_SUMS);
        const double *sum = sums[f % AT_ONCE], *value = sum + mlip_output_rows[target].first_sum;
        is_finite = is_finite && all_finite(sum, MLIP_FRAME_SUMS);
        if (result->energy) /* the target, or its length if it is a vector */
            result->energy[f] = mlip_output_rows[target].size == 1 ? *value : mlip_length(value);
        if (result->virial)
            memcpy(result->virial + 6 * f, sum + MLIP_SUM_VIRIAL, 6 * sizeof *sum);
        if (result->dipole)
            memcpy(result->dipole + 3 * f, sum + MLIP_SUM_DIPOLE, 3 * sizeof *sum);
    }
    return is_finite;
}

static int32_t first_not_finite(const double *values, int32_t n_atoms, size_t per_atom)
{
    for (int32_t i = 0; i < n_atoms; i++)
        if (values && !all_finite(values + per_atom * (size_t)i, per_atom))
            return i;
    return -1;
}

mlip_status mlip_evaluate_once(mlip_engine *engine, const mlip_system *system,
                               const mlip_request *request, mlip_error *err)
{
    const mlip_result *result = &request->result;
    const bool goes_back = result->force || result->virial || result->atom_virial;
    const mlip_run run = goes_back ? MLIP_RUN_FORCES : MLIP_RUN_ENERGY;
    const mlip_status status = mlip_predict(engine, system, run, request, err);
    if (status != MLIP_OK && status != MLIP_ERROR_OVERLAP && status != MLIP_ERROR_NOT_FINITE)
        return status;

    const size_t n_atoms = (size_t)system->n_atoms;
    const mlip_graph_args *found = &engine->graph.args;
    const bool is_finite = download_frames(engine, result);
    download(engine, result->atom_energy, found->output[MLIP_OUTPUT_ENERGY].of_atom, n_atoms);
    download(engine, result->atom_virial, found->atom_virial, 6 * n_atoms);
    download(engine, result->force, found->force, 3 * (n_atoms + (size_t)system->n_ghosts));
    MLIP_TRY(mlip_beyond_report(engine, &request->findings, err));
    MLIP_TRY(engine->backend->finish(engine->backend, err));
    const mlip_rows forces = {
        .data = result->force, .is_double = true, .lines = 1, .count = 3, .stride = 3};
    if (result->force && system->halo)
        system->halo->to_owners(system->halo->context, &forces);
    if (status != MLIP_OK || is_finite)
        return status;

    (void)mlip_fail(err, 0, "the model gives an energy or force that is not finite");
    err->atom[0] = first_not_finite(result->atom_energy, system->n_atoms, 1);
    if (err->atom[0] < 0)
        err->atom[0] = first_not_finite(result->force, system->n_atoms, 3);
    return MLIP_ERROR_NOT_FINITE;
}

mlip_status mlip_survey(mlip_engine *engine, const mlip_system *system, const mlip_result *result,
                        const mlip_findings *findings, mlip_error *err)
{
    if (findings->grade && !engine->beyond.map.data)
        return mlip_fail(err, MLIP_ERROR_INPUT, "the model has no grade");
    if (findings->features && engine->beyond.map.data)
        return mlip_fail(err, MLIP_ERROR_INPUT, "a model with a grade does not give its features");
    const mlip_request request = {*result, *findings, NULL};
    return result->centroid_virial ? mlip_evaluate_centroid(engine, system, &request, err)
                                   : mlip_evaluate_once(engine, system, &request, err);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): it is filled through the findings */
mlip_status mlip_evaluate_graded(mlip_engine *engine, const mlip_system *system,
                                 const mlip_result *result, double *grade, mlip_error *err)
{
    return mlip_survey(engine, system, result, &(mlip_findings){.grade = grade}, err);
}

mlip_status mlip_evaluate(mlip_engine *engine, const mlip_system *system, const mlip_result *result,
                          mlip_error *err)
{
    return mlip_evaluate_graded(engine, system, result, NULL, err);
}
