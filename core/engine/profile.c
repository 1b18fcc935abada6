/* Times each kind of op, counts its arithmetic, and measures the processor's peak. */
#include "mlip/profile.h"

#include "engine/engine.h"
#include "support/error.h"

#include <math.h>
#include <omp.h>
#include <stdlib.h>

/* Four products and their sum; and an exponential with its range reduction, and a quotient. */
enum { SPLINE_FLOP = 7, ACTIVATION_FLOP = 25 };

/* The Clebsch-Gordan coefficients are applied once per atom, and are left out. */
static double convolve_flop(const mlip_tile *tile, const mlip_op *op, double passes)
{
    double per_edge = 0;
    for (const mlip_path *path = op->path; path < op->path + op->n_paths; path++) {
        const int n1 = 2 * path->l1 + 1, n_pairs = path->l3 == 0 ? n1 : n1 * (2 * path->l2 + 1);
        const int forward = SPLINE_FLOP + n1 + (path->l2 == 0 ? 1 : 2) * n_pairs;
        per_edge += tile->engine->program->block[op->in[path->in]].channels *
                    (passes * forward + (passes - 1) * 2 * n1);
    }
    return per_edge * (double)tile->edges.count;
}

static double flop_of(const mlip_tile *tile, const mlip_op *op, bool backward)
{
    const mlip_block *block = tile->engine->program->block;
    const double edges = (double)tile->edges.count, passes = backward ? 2 : 1;
    const double n = (double)mlip_tile_span(tile, op->out[0]).count * block[op->out[0]].channels;
    const double m = 2 * block[op->in[0]].l + 1;
#define FLOP_OF_ROW(X, name, kernels, saved, flop) op->kind == MLIP_OP_##name ? (flop):
    return MLIP_OPS(FLOP_OF_ROW, ) 0; /* NOLINT(bugprone-branch-clone) */
}

/* The seconds since the last reading. */
static double lap(mlip_engine *engine)
{
    mlip_wait(engine->backend);
    const double before = engine->profiler.clock;
    engine->profiler.clock = omp_get_wtime();
    return engine->profiler.clock - before;
}

static void record(mlip_engine *engine, const char *op, bool is_backward, double flops)
{
    mlip_profile *profile = engine->profiler.profile;
    mlip_profile_row *row = profile->row, *end = row + profile->n_rows;
    while (row < end && (row->is_backward != is_backward || strcmp(row->op, op) != 0))
        row++;
    if (row == end)
        profile->row[profile->n_rows++] = (mlip_profile_row){op, is_backward, 0, 0};
    row->flops += flops;
    row->seconds += lap(engine);
}

void mlip_profile_mark(mlip_engine *engine, const char *name, bool is_backward)
{
    if (engine->profiler.profile)
        record(engine, name, is_backward, 0);
}

void mlip_profile_step(const mlip_tile *tile, const mlip_step *step)
{
    if (step->kind == MLIP_STEP_CLEAR_TILE) {
        record(tile->engine, "sums", true, 0);
        return;
    }
    const mlip_op *op = &tile->engine->program->op[step->target];
    const bool backward = step->kind == MLIP_STEP_BACKWARD;
    record(tile->engine, mlip_op_rows[op->kind].name, backward, flop_of(tile, op, backward));
}

/* The best of several launches, which grow until they are long enough to time. */
static mlip_status measure_peak(mlip_engine *engine, double *peak, mlip_error *err)
{
    enum { REPEATS = 2048, TRIES = 20 };
    const double long_enough = 0.005;
    mlip_backend *backend = engine->backend;
    const mlip_array_args args = {
        .to = mlip_reserve_zeros(&engine->pool, &engine->profiler.peak_sums,
                                 (size_t)backend->lanes * backend->real_size),
        .rows = REPEATS,
        .columns = backend->lanes};
    MLIP_TRY(mlip_pool_check(&engine->pool, err));
    mlip_launch launch = {
        .kernel = MLIP_KERNEL_multiply_adds, .args = &args, .count = 1, .width = backend->lanes};
    for (int tries = 0; tries < TRIES;) {
        lap(engine);
        backend->launch(backend, &launch);
        const double seconds = lap(engine);
        MLIP_TRY(backend->finish(backend, err));
        if (seconds < long_enough) {
            launch.count *= 2;
            continue;
        }
        *peak = fmax(*peak, 2.0 * REPEATS * MLIP_PEAK_CHAINS * backend->lanes *
                                (double)launch.count / seconds);
        tries++;
    }
    return MLIP_OK;
}

static void count_halo(const mlip_engine *engine, mlip_profile *profile)
{
    const mlip_plan *plan = &engine->plan[MLIP_RUN_FORCES];
    profile->halo_calls = 1; /* for the forces */
    profile->halo_bytes = 3 * sizeof(double);
    for (const mlip_step *step = plan->step; step < plan->step + plan->n_steps; step++)
        if (step->kind == MLIP_STEP_TO_GHOSTS || step->kind == MLIP_STEP_TO_OWNERS) {
            const mlip_block *block = &engine->program->block[step->target];
            profile->halo_calls++;
            profile->halo_bytes +=
                (size_t)(2 * block->l + 1) * block->channels * engine->backend->real_size;
        }
}

static mlip_status count_traffic(mlip_engine *engine, const mlip_system *system,
                                 const mlip_result *result, mlip_traffic *traffic, mlip_error *err)
{
    engine->backend->traffic = (mlip_traffic){0};
    MLIP_TRY(mlip_evaluate(engine, system, result, err));
    *traffic = engine->backend->traffic;
    return MLIP_OK;
}

static int slowest_first(const void *first, const void *second)
{
    const mlip_profile_row *x = first, *y = second;
    return (x->seconds < y->seconds) - (x->seconds > y->seconds);
}

mlip_status mlip_engine_profile(mlip_engine *engine, const mlip_system *system,
                                const mlip_result *result, int calls, mlip_profile *profile,
                                mlip_error *err)
{
    *profile = (mlip_profile){0};
    count_halo(engine, profile);
    MLIP_TRY(count_traffic(engine, system, result, &profile->traffic, err));
    MLIP_TRY(measure_peak(engine, &profile->peak, err));
    mlip_status status = MLIP_OK;
    engine->profiler.profile = profile;
    for (int call = 0; call < calls; call++) {
        status = mlip_evaluate(engine, system, result, err);
        if (status != MLIP_OK)
            break;
        mlip_profile_mark(engine, "results", false);
    }
    engine->profiler.profile = NULL;
    for (int i = 0; i < profile->n_rows; i++) {
        profile->row[i].seconds /= calls;
        profile->row[i].flops /= calls;
    }
    qsort(profile->row, (size_t)profile->n_rows, sizeof *profile->row, slowest_first);
    return status;
}
