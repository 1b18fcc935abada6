/* Chooses the rows of the radial tables, and has them filled.
 *
 * Interval k of a table needs the coefficients of its rows k to k + 3, and so the samples of rows k
 * to k + 5. Row s is sampled two steps before knot s. Whole tables last through dynamics. But a
 * model with a table for each pair of elements would fill gigabytes for a batch of mixed frames, so
 * that gets only the rows that its edges touch. */
#include "engine/engine.h"

#include "kernels/host.h"
#include "support/error.h"

enum { ROWS_OF_INTERVAL = 6, MAX_WHOLE_ELEMENTS = 8 };

static double knot_length(const mlip_grid *grid, int knot)
{
    return grid->is_logarithmic ? grid->start * exp(knot * grid->step)
                                : fabs(grid->start + knot * grid->step);
}

/* Until the rows are numbered, tables->row says whether each interval is in use. */

static void use_all_intervals(mlip_tables *t, const mlip_grid *grid, size_t n_pairs)
{
    const int32_t last = grid->intervals - 1;
    const int32_t at_kink = grid->n_sides > 1 ? place_on_grid(grid, grid->kink).interval : last;
    int32_t *is_used = t->row.at;
    for (size_t pair = 0; pair < n_pairs; pair++)
        for (int side = 0; side < grid->n_sides; side++)
            for (int32_t k = 0; k <= last; k++)
                *is_used++ = side ? k >= at_kink - 1 : k <= at_kink + 1;
}

/* A device may round a length differently, so a length near a knot takes both intervals. */
static void use_touched_intervals(mlip_engine *engine, const mlip_system *s, const mlip_grid *grid)
{
    const double margin = 1e-9;
    const mlip_graph_args on_host = mlip_pairs_on_host(s, engine->settings.cutoff + margin);
    for (int32_t i = 0; i < s->n_atoms; i++)
        for (int64_t pair = s->first_pair[i]; pair < s->first_pair[i + 1]; pair++) {
            double vector[3], length2;
            if (s->element[i] < 0 || !pair_in_reach(&on_host, i, pair, vector, &length2))
                continue;
            const int32_t own = s->element[i], other = s->element[s->sender[pair]];
            const double seen =
                seen_length(&engine->beyond.host_wall, own, other, sqrt(length2)).value;
            for (int sign = -1; sign <= 1; sign += 2) {
                const double length = seen + sign * margin;
                engine->tables.row.at[grid_entry(grid, own, other, length,
                                                 place_on_grid(grid, length).interval)] = true;
            }
        }
}

/* Appends the rows of one table, and turns its marks into their numbers. */
static bool add_rows(mlip_engine *engine, int32_t *row, mlip_sample sample)
{
    mlip_tables *t = &engine->tables;
    const mlip_table_layout *layout = &engine->program->tables;
    const int intervals = t->grid.intervals;
    const size_t most = (size_t)t->n_rows + (size_t)intervals + ROWS_OF_INTERVAL;
    if (most > INT32_MAX || !mlip_grow(&t->sample, most) || !mlip_grow(&t->is_live, most))
        return false;
    for (int k = 0, rows_to_go = 0; k < intervals + ROWS_OF_INTERVAL; k++) {
        if (k < intervals && row[k]) {
            row[k] = t->n_rows;
            rows_to_go = ROWS_OF_INTERVAL;
        }
        if (rows_to_go == 0)
            continue;
        sample.r = knot_length(&t->grid, k - 2);
        if (t->grid.n_sides == 1)
            sample.is_past_kink = sample.r > layout->kink;
        t->sample.at[t->n_rows] = sample;
        /* With its last three coefficients zero, a spline fades as the cube at the cutoff. */
        t->is_live.at[t->n_rows++] = rows_to_go > 2 && (k < intervals || !layout->fades);
        rows_to_go--;
    }
    return true;
}

/* Numbers the unordered pairs of the elements in use, and returns how many there are. */
static size_t number_pairs(mlip_tables *t, int n_elements)
{
    size_t count = 0;
    for (int i = 0; i < n_elements; i++)
        for (int j = 0; j <= i; j++) {
            const int32_t number = t->is_in_use[i] && t->is_in_use[j] ? (int32_t)count++ : -1;
            t->pair_number.at[i * n_elements + j] = number;
            t->pair_number.at[j * n_elements + i] = number;
        }
    return count;
}

static bool add_all_rows(mlip_engine *engine, bool is_by_pair)
{
    mlip_tables *t = &engine->tables;
    const int n = is_by_pair ? engine->program->n_elements : 1;
    int32_t *row = t->row.at;
    t->n_rows = 0;
    for (int i = 0; i < n; i++)
        for (int j = 0; j <= i; j++)
            if (!is_by_pair || t->pair_number.at[i * n + j] >= 0)
                for (int side = 0; side < t->grid.n_sides; side++) {
                    if (!add_rows(engine, row,
                                  (mlip_sample){.element = {i, j}, .is_past_kink = side}))
                        return false;
                    row += t->grid.intervals;
                }
    return true;
}

static mlip_status choose_rows(mlip_engine *engine, const mlip_system *system, bool whole,
                               mlip_error *err)
{
    const bool is_by_pair = engine->program->tables.is_by_pair;
    mlip_tables *t = &engine->tables;
    const size_t n_elements = (size_t)engine->program->n_elements, index = sizeof(int32_t);
    t->are_whole = false;
    t->are_stale = true;
    if (!mlip_grow(&t->pair_number, n_elements * n_elements))
        return mlip_out_of_memory(err);
    t->grid = engine->program->tables.grid;
    mlip_grid grid = t->grid; /* with arrays on the host */
    grid.pair_number = is_by_pair ? t->pair_number.at : NULL;
    const size_t n_pairs = is_by_pair ? number_pairs(t, (int)n_elements) : 1;
    const size_t n_entries = n_pairs * (size_t)grid.n_sides * (size_t)grid.intervals;
    if (!mlip_grow(&t->row, n_entries))
        return mlip_out_of_memory(err);
    memset(t->row.at, 0, n_entries * index);
    if (whole)
        use_all_intervals(t, &grid, n_pairs);
    else
        use_touched_intervals(engine, system, &grid);
    if (!add_all_rows(engine, is_by_pair))
        return mlip_out_of_memory(err);

    mlip_pool *pool = &engine->pool;
    t->grid.pair_number = mlip_stage(pool, &t->device_pair_number, grid.pair_number,
                                     n_elements * n_elements * index, false);
    t->grid.row = mlip_stage(pool, &t->device_row, t->row.at, n_entries * index, false);
    t->live_rows =
        mlip_stage(pool, &t->device_is_live, t->is_live.at, (size_t)t->n_rows * index, false);
    MLIP_TRY(mlip_engine_reserve(engine, MLIP_RUN_PREPARE, err));
    MLIP_TRY(mlip_upload_sources(engine, MLIP_SEGMENT_SAMPLES, err));
    t->are_whole = whole;
    return MLIP_OK;
}

/* A rank's elements come and go as atoms move, so with a halo it keeps those that it has had. */
static mlip_status serve_elements(mlip_engine *engine, const mlip_system *system, mlip_error *err)
{
    mlip_tables *t = &engine->tables;
    bool is_present[MLIP_MAX_ATOMIC_NUMBER] = {false}, are_served = t->are_whole;
    for (int32_t i = 0; i < system->n_atoms + system->n_ghosts; i++)
        if (system->element[i] >= 0)
            is_present[system->element[i]] = true;
    int count = 0;
    for (int z = 0; z < engine->program->n_elements; z++) {
        are_served = are_served && (t->is_in_use[z] || !is_present[z]);
        count += is_present[z];
    }
    /* The tables of one frame serve again when its atoms have moved, unless the weights have. */
    const bool may_last = engine->mode == MLIP_EVALUATES && system->n_frames == 1;
    t->are_many = may_last && count > 1;
    if (are_served)
        return MLIP_OK;
    for (int z = 0; z < engine->program->n_elements; z++)
        t->is_in_use[z] = is_present[z] || (system->halo && t->is_in_use[z]);
    return choose_rows(engine, system, system->halo || (may_last && count <= MAX_WHOLE_ELEMENTS),
                       err);
}

mlip_status mlip_tables_update(mlip_engine *engine, const mlip_system *system, mlip_error *err)
{
    mlip_tables *t = &engine->tables;
    if (engine->program->tables.is_by_pair)
        MLIP_TRY(serve_elements(engine, system, err));
    else if (!t->are_whole)
        MLIP_TRY(choose_rows(engine, system, true, err));
    if (t->are_stale)
        mlip_engine_run(engine, MLIP_RUN_PREPARE, (mlip_seeds){0});
    if (t->are_stale && t->maker)
        MLIP_TRY(mlip_tables_refine(engine, err));
    t->are_stale = false;
    engine->graph.args.grid = t->grid;
    return MLIP_OK;
}
