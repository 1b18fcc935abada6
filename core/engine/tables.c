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

static size_t count_marks(const mlip_tables *t, size_t n_pairs)
{
    return n_pairs * (size_t)t->grid.n_sides * (size_t)t->grid.intervals;
}

static void mark_all_intervals(mlip_tables *t, size_t n_pairs)
{
    const mlip_grid *grid = &t->grid;
    const int32_t last = grid->intervals - 1;
    const int32_t at_kink = grid->n_sides > 1 ? place_on_grid(grid, grid->kink).interval : last;
    int32_t *mark = t->marks.at;
    for (size_t pair = 0; pair < n_pairs; pair++)
        for (int side = 0; side < grid->n_sides; side++)
            for (int32_t k = 0; k <= last; k++)
                *mark++ = side ? k >= at_kink - 1 : k <= at_kink + 1;
}

static mlip_status mark_touched_intervals(mlip_engine *engine, size_t n_pairs, mlip_error *err)
{
    mlip_tables *t = &engine->tables;
    mlip_graph_args *args = &engine->graph.args;
    const size_t bytes = count_marks(t, n_pairs) * sizeof *t->marks.at;
    args->grid = t->grid;
    args->marks = mlip_reserve_zeros(&engine->pool, &t->device_marks, bytes);
    MLIP_TRY(mlip_pool_check(&engine->pool, err));
    mlip_graph_launch(engine, MLIP_KERNEL_mark_intervals, (mlip_seeds){0});
    engine->backend->download(engine->backend, t->marks.at, args->marks, bytes);
    return engine->backend->finish(engine->backend, err);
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

/* The senders that have a table of their own with this receiver lie below this element. */
static int end_of_senders(const mlip_program *program, int receiver)
{
    return program->tables.is_ordered ? program->n_elements : receiver + 1;
}

/* Numbers the pairs of the elements in use, and returns how many there are. */
static size_t number_pairs(mlip_tables *t, const mlip_program *program)
{
    const int n = program->n_elements;
    size_t count = 0;
    for (int i = 0; i < n; i++)
        for (int j = 0; j < end_of_senders(program, i); j++) {
            const int32_t number = t->is_in_use[i] && t->is_in_use[j] ? (int32_t)count++ : -1;
            t->pair_number.at[i * n + j] = number;
            if (!program->tables.is_ordered)
                t->pair_number.at[j * n + i] = number;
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
        for (int j = 0; j < end_of_senders(engine->program, i); j++)
            if (!is_by_pair || t->pair_number.at[i * n + j] >= 0)
                for (int side = 0; side < t->grid.n_sides; side++) {
                    if (!add_rows(engine, row,
                                  (mlip_sample){.element = {i, j}, .is_past_kink = side}))
                        return false;
                    row += t->grid.intervals;
                }
    return true;
}

/* For the elements in use, up to the marks. */
static mlip_status start_tables(mlip_engine *engine, size_t *n_pairs, mlip_error *err)
{
    const bool is_by_pair = engine->program->tables.is_by_pair;
    mlip_tables *t = &engine->tables;
    const size_t n = (size_t)engine->program->n_elements;
    t->are_whole = false;
    t->are_stale = true;
    if (!mlip_grow(&t->pair_number, n * n))
        return mlip_out_of_memory(err);
    *n_pairs = is_by_pair ? number_pairs(t, engine->program) : 1;
    t->grid = engine->program->tables.grid;
    t->grid.pair_number =
        mlip_stage(&engine->pool, &t->device_pair_number, is_by_pair ? t->pair_number.at : NULL,
                   n * n * sizeof(int32_t), false);
    const size_t count = count_marks(t, *n_pairs) + 1;
    return mlip_grow(&t->row, count) && mlip_grow(&t->marks, count) ? MLIP_OK
                                                                    : mlip_out_of_memory(err);
}

static mlip_status sample_marked_rows(mlip_engine *engine, size_t n_pairs, mlip_error *err)
{
    mlip_tables *t = &engine->tables;
    const size_t index = sizeof(int32_t), bytes = count_marks(t, n_pairs) * index;
    memcpy(t->row.at, t->marks.at, bytes);
    if (!add_all_rows(engine, engine->program->tables.is_by_pair))
        return mlip_out_of_memory(err);
    t->grid.row = mlip_stage(&engine->pool, &t->device_row, t->row.at, bytes, false);
    t->live_rows = mlip_stage(&engine->pool, &t->device_is_live, t->is_live.at,
                              (size_t)t->n_rows * index, false);
    MLIP_TRY(mlip_engine_reserve(engine, MLIP_RUN_PREPARE, err));
    return mlip_upload_sources(engine, MLIP_SEGMENT_SAMPLES, err);
}

static mlip_status choose_rows(mlip_engine *engine, bool whole, mlip_error *err)
{
    size_t n_pairs;
    MLIP_TRY(start_tables(engine, &n_pairs, err));
    if (whole)
        mark_all_intervals(&engine->tables, n_pairs);
    else
        MLIP_TRY(mark_touched_intervals(engine, n_pairs, err));
    MLIP_TRY(sample_marked_rows(engine, n_pairs, err));
    engine->tables.are_whole = whole;
    return MLIP_OK;
}

mlip_status mlip_tables_follow(mlip_engine *engine, const mlip_tables *other, mlip_error *err)
{
    mlip_tables *t = &engine->tables;
    size_t n_pairs;
    memcpy(t->is_in_use, other->is_in_use, sizeof t->is_in_use);
    MLIP_TRY(start_tables(engine, &n_pairs, err));
    memcpy(t->marks.at, other->marks.at, count_marks(t, n_pairs) * sizeof *t->marks.at);
    MLIP_TRY(sample_marked_rows(engine, n_pairs, err));
    mlip_engine_run(engine, MLIP_RUN_PREPARE, (mlip_seeds){0});
    return MLIP_OK;
}

/* A domain's elements come and go as atoms move, so it keeps those that it has had. */
static mlip_status serve_elements(mlip_engine *engine, mlip_error *err)
{
    mlip_tables *t = &engine->tables;
    const mlip_graph *g = &engine->graph;
    bool are_served = t->are_whole;
    int count = 0;
    for (int z = 0; z < engine->program->n_elements; z++) {
        are_served = are_served && (t->is_in_use[z] || !g->is_present[z]);
        count += g->is_present[z];
    }
    /* The tables of one frame serve again when its atoms have moved, unless the weights have. */
    const bool may_last = engine->mode == MLIP_EVALUATES && g->system.n_frames == 1;
    t->are_many = may_last && count > 1;
    if (are_served)
        return MLIP_OK;
    for (int z = 0; z < engine->program->n_elements; z++)
        t->is_in_use[z] = g->is_present[z] || (mlip_is_domain(g) && t->is_in_use[z]);
    return choose_rows(engine, mlip_is_domain(g) || (may_last && count <= MAX_WHOLE_ELEMENTS), err);
}

/* An imported model's one table may have so many knots that it overflows the cache by itself. */
static bool has_huge_table(const mlip_engine *engine)
{
    const mlip_program *program = engine->program;
    int widest = 0;
    for (const mlip_block *b = program->block; b < program->block + program->n_blocks; b++)
        widest = b->segment == MLIP_SEGMENT_TABLES && b->width > widest ? b->width : widest;
    return (size_t)widest * (size_t)engine->tables.n_rows * engine->backend->real_size > (size_t)3
                                                                                             << 20;
}

mlip_status mlip_tables_update(mlip_engine *engine, mlip_error *err)
{
    mlip_tables *t = &engine->tables;
    if (engine->program->tables.is_by_pair)
        MLIP_TRY(serve_elements(engine, err));
    else if (!t->are_whole) {
        MLIP_TRY(choose_rows(engine, true, err));
        t->are_many = engine->mode == MLIP_EVALUATES && has_huge_table(engine);
    }
    if (t->are_stale)
        mlip_engine_run(engine, MLIP_RUN_PREPARE, (mlip_seeds){0});
    if (t->are_stale && t->maker)
        MLIP_TRY(mlip_tables_refine(engine, err));
    t->are_stale = false;
    engine->graph.args.grid = t->grid;
    return MLIP_OK;
}
