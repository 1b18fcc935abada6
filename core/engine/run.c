/* Carries out a plan: finds room for its arenas, and takes the tiles through its stages. */
#include "engine/engine.h"

#include "support/error.h"

/* Fewer rows starve the matrix products; this is also a whole number of their patches. */
enum { TILE_STEP = 12 };

static int64_t tile_capacity(const mlip_engine *engine, const mlip_plan *plan)
{
    const size_t row_bytes = (plan->arena_size[MLIP_ARENA_TILE] + 1) * engine->backend->real_size;
    const int64_t fit = (int64_t)(engine->backend->tile_bytes / row_bytes) / TILE_STEP * TILE_STEP;
    const int64_t rows = fit > TILE_STEP ? fit : TILE_STEP;
    return rows < engine->system.n_atoms ? rows : engine->system.n_atoms;
}

static int64_t segment_rows(const mlip_engine *engine, const mlip_plan *plan, int segment)
{
    if (mlip_segment_is_fixed(segment))
        return mlip_fixed_rows(engine->program, plan, segment);
    return engine->system.n_atoms + (segment == MLIP_SEGMENT_SENDERS ? engine->system.n_ghosts : 0);
}

/* What an arena's offsets and size are multiplied by. */
static size_t arena_rows(const mlip_engine *engine, mlip_arena arena, int64_t capacity)
{
    switch (arena) {
    case MLIP_ARENA_ATOMS:
        return (size_t)engine->system.n_atoms;
    case MLIP_ARENA_SENDERS:
    case MLIP_ARENA_SENDER_SUMS:
        return (size_t)engine->system.n_atoms + (size_t)engine->system.n_ghosts;
    case MLIP_ARENA_TILE:
        return (size_t)capacity;
    default:
        return 1;
    }
}

mlip_status mlip_engine_reserve(mlip_engine *engine, mlip_run run, mlip_error *err)
{
    const mlip_plan *plan = &engine->plan[run];
    const int64_t capacity = tile_capacity(engine, plan);
    for (mlip_arena arena = MLIP_ARENA_FIXED; arena < MLIP_N_ARENAS; arena++) {
        const bool is_private = arena == MLIP_ARENA_FIXED_SUMS || arena == MLIP_ARENA_SENDER_SUMS ||
                                arena == MLIP_ARENA_TILE;
        const size_t reals = plan->arena_size[arena] * arena_rows(engine, arena, capacity);
        for (int w = 0; w < (is_private ? engine->backend->workers : 1); w++)
            mlip_reserve(&engine->pool, &engine->worker[w].arena[arena],
                         reals * engine->backend->real_size);
    }
    return mlip_pool_check(&engine->pool, err);
}

mlip_view mlip_tile_view(const mlip_tile *tile, int block, bool is_adjoint)
{
    const mlip_engine *engine = tile->engine;
    const mlip_block *b = &engine->program->block[block];
    const mlip_home *home = is_adjoint ? &tile->plan->adjoint[block] : &tile->plan->value[block];
    mlip_view view = {.width = b->width, .pitch = mlip_plan_pitch(tile->plan, b)};
    if (home->arena == MLIP_NOWHERE)
        return view;

    /* A scattered adjoint has been merged by the time its own segment goes backward. */
    const bool is_own =
        home->arena == MLIP_ARENA_TILE || (home->is_scattered && tile->segment != b->segment);
    view.data =
        mlip_reals_after(engine, engine->worker[is_own ? tile->worker : 0].arena[home->arena].data,
                         home->offset * arena_rows(engine, home->arena, tile->capacity));
    view.first_row = home->arena == MLIP_ARENA_TILE ? (int32_t)tile->first_row : 0;
    return view;
}

typedef struct {
    const mlip_plan *plan;
    const mlip_step *first, *end;
} stage;

static void run_tiles(mlip_engine *engine, int worker, const void *context)
{
    const stage *s = context;
    mlip_tile tile = {
        .engine = engine, .plan = s->plan, .worker = worker, .segment = s->first->segment};
    int64_t end = engine->worker[worker].end_atom;
    tile.first_row = engine->worker[worker].first_atom;
    tile.capacity = tile_capacity(engine, s->plan);
    if (tile.segment < MLIP_SEGMENT_ATOMS) {
        /* These keep all their blocks, so each worker's share is one tile. */
        mlip_share_evenly(engine, worker, segment_rows(engine, s->plan, tile.segment),
                          &tile.first_row, &end);
        tile.capacity = end - tile.first_row;
    }
    for (; tile.first_row < end; tile.first_row += tile.capacity) {
        tile.n_rows = end - tile.first_row < tile.capacity ? end - tile.first_row : tile.capacity;
        for (const mlip_step *step = s->first; step < s->end; step++)
            mlip_tile_run(&tile, step);
    }
}

static mlip_sums sums_of(const mlip_engine *engine, const mlip_plan *plan, int block)
{
    const mlip_home *home = &plan->adjoint[block];
    const mlip_block *b = &engine->program->block[block];
    const size_t rows = arena_rows(engine, home->arena, 0);
    return (mlip_sums){.member = offsetof(mlip_worker, arena) + home->arena * sizeof(mlip_buffer),
                       .offset = home->offset * rows,
                       .count = (size_t)mlip_plan_pitch(plan, b) *
                                (mlip_segment_is_fixed(b->segment)
                                     ? (size_t)segment_rows(engine, plan, b->segment)
                                     : rows)};
}

static void exchange(mlip_engine *engine, const mlip_plan *plan, const mlip_step *step)
{
    const bool to_owners = step->kind == MLIP_STEP_TO_OWNERS;
    const mlip_tile whole = {.engine = engine, .plan = plan};
    mlip_halo_exchange(engine, &engine->program->block[step->target],
                       mlip_tile_view(&whole, step->target, to_owners).data, to_owners);
}

mlip_status mlip_engine_run(mlip_engine *engine, mlip_run run, mlip_error *err)
{
    MLIP_TRY(mlip_engine_reserve(engine, run, err));
    const mlip_plan *plan = &engine->plan[run];
    const mlip_step *last = plan->step + plan->n_steps;
    for (stage s = {plan, plan->step, plan->step}; s.first < last; s.first = s.end) {
        while (s.end < last && s.end->stage == s.first->stage)
            s.end++;
        if (s.first->kind == MLIP_STEP_CLEAR_SUMS)
            mlip_clear_sums(engine, sums_of(engine, plan, s.first->target));
        else if (s.first->kind == MLIP_STEP_MERGE_SUMS)
            mlip_merge_sums(engine, sums_of(engine, plan, s.first->target));
        else if (s.first->kind == MLIP_STEP_TO_GHOSTS || s.first->kind == MLIP_STEP_TO_OWNERS)
            exchange(engine, plan, s.first);
        else
            mlip_on_each_worker(engine, run_tiles, &s);
    }
    return MLIP_OK;
}
