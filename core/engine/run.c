/* Carries out a plan: finds room for its arenas, and takes the tiles through its stages. */
#include "engine/engine.h"

#include <sys/param.h>

/* Fewer rows starve the GEMMs, and do not repay a launch. These are whole numbers of their patches.
 */
enum { TILE_STEP = 12, MIN_KNOTS = 132, MIN_EDGES = 288 };
/* Many tables come into the cache anew for each tile, so it takes enough atoms to repay that. */
enum { MIN_ATOMS_FOR_MANY_TABLES = 16 * TILE_STEP };

static int64_t rows_that_fit(const mlip_engine *engine, const mlip_plan *plan, mlip_arena arena)
{
    const size_t row_bytes = (plan->arena_size[arena] + 1) * engine->backend->real_size;
    return (int64_t)(engine->backend->tile_bytes / row_bytes) / TILE_STEP * TILE_STEP;
}

/* An empty tile with its capacities. It has room for any one atom's edges. */
static mlip_tile new_tile(mlip_engine *engine, const mlip_plan *plan)
{
    const int64_t least = engine->tables.are_many ? MIN_ATOMS_FOR_MANY_TABLES : TILE_STEP;
    const int64_t atoms = MAX(rows_that_fit(engine, plan, MLIP_ARENA_TILE), least);
    const int64_t edges = MAX(rows_that_fit(engine, plan, MLIP_ARENA_EDGE_TILE), MIN_EDGES);
    return (mlip_tile){.engine = engine,
                       .plan = plan,
                       .capacity = MIN(atoms, engine->graph.system.n_atoms),
                       .edge_capacity =
                           MIN(MAX(edges, engine->graph.max_edges), engine->graph.n_edge_rows)};
}

/* What an arena's offsets and size are multiplied by. */
static size_t arena_rows(const mlip_tile *tile, mlip_arena arena)
{
    const mlip_engine *engine = tile->engine;
    const int64_t n_atoms = engine->graph.system.n_atoms;
    if (arena == MLIP_ARENA_ELEMENTS || arena == MLIP_ARENA_ELEMENT_SUMS)
        return (size_t)engine->program->n_elements;
    if (arena == MLIP_ARENA_KNOTS || arena == MLIP_ARENA_KNOT_SUMS)
        return (size_t)engine->tables.n_rows;
    if (arena == MLIP_ARENA_SENDERS || arena == MLIP_ARENA_SENDER_SUMS)
        return (size_t)engine->graph.n_rows;
    if (mlip_arena_is_tile(arena))
        return (size_t)(arena == MLIP_ARENA_TILE ? tile->capacity : tile->edge_capacity);
    return (size_t)(arena == MLIP_ARENA_EDGES ? engine->graph.n_edge_rows : n_atoms);
}

mlip_status mlip_engine_reserve(mlip_engine *engine, mlip_run run, mlip_error *err)
{
    const mlip_tile tile = new_tile(engine, &engine->plan[run]);
    for (mlip_arena arena = MLIP_NOWHERE + 1; arena < MLIP_N_ARENAS; arena++) {
        const size_t reals = tile.plan->arena_size[arena] * arena_rows(&tile, arena);
        for (int w = 0; w < (arena >= MLIP_ARENA_ELEMENT_SUMS ? engine->backend->workers : 1); w++)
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
    mlip_view view = {.width = b->width, .l = b->l};
    if (home->arena == MLIP_NOWHERE)
        return view;

    /* A scattered adjoint has been merged by the time its own segment goes backward. */
    const bool is_tile = mlip_arena_is_tile(home->arena);
    const bool is_own = is_tile || (home->is_scattered && tile->segment != b->segment);
    view.data =
        mlip_reals_after(engine, engine->worker[is_own ? tile->worker : 0].arena[home->arena].data,
                         home->offset * arena_rows(tile, home->arena));
    view.first_row = is_tile ? (int32_t)mlip_tile_span(tile, block).first : 0;
    return view;
}

void *mlip_fixed_block(mlip_engine *engine, int block)
{
    const mlip_tile whole = {.engine = engine, .plan = &engine->plan[MLIP_RUN_PREPARE]};
    return mlip_tile_view(&whole, block, false).data;
}

typedef struct {
    const mlip_plan *plan;
    const mlip_seeds *seeds;
    const mlip_step *first, *end;
} stage;

static void run_steps(const mlip_tile *tile, const stage *s)
{
    for (const mlip_step *step = s->first; step < s->end; step++) {
        mlip_tile_run(tile, step);
        if (tile->engine->profiler.profile && tile->worker == 0)
            mlip_profile_step(tile, step);
    }
}

/* With gaps, only the profile wants to know, and the atoms' share of the last call's will do. */
static mlip_span edges_between(const mlip_graph *g, int64_t first_atom, int64_t end_atom)
{
    if (!g->is_gapless)
        return (mlip_span){0, g->n_edges * (end_atom - first_atom) / g->system.n_atoms};
    const mlip_edge_span *of = g->host_edges_of.at;
    return (mlip_span){of[first_atom].first, of[end_atom].first - of[first_atom].first};
}

static void run_atom_tiles(mlip_tile *tile, const stage *s)
{
    const mlip_worker *worker = &tile->engine->worker[tile->worker];
    const mlip_graph *g = &tile->engine->graph;
    const bool has_edge_tile = s->plan->arena_size[MLIP_ARENA_EDGE_TILE] > 0;
    for (int64_t first = worker->first_atom; first < worker->end_atom; first += tile->rows.count) {
        int64_t end = MIN(first + tile->capacity, worker->end_atom);
        while (has_edge_tile && edges_between(g, first, end).count > tile->edge_capacity)
            end--;
        tile->rows = (mlip_span){first, end - first};
        tile->edges = edges_between(g, first, end);
        run_steps(tile, s);
    }
}

static void run_tiles(mlip_engine *engine, int worker, const void *context)
{
    static const mlip_arena arena_of[] = {MLIP_ARENA_ELEMENTS, MLIP_ARENA_KNOTS, MLIP_ARENA_KNOTS,
                                          MLIP_ARENA_SENDERS};
    const stage *s = context;
    mlip_tile tile = new_tile(engine, s->plan);
    tile.seeds = s->seeds;
    tile.worker = worker;
    tile.segment = s->first->segment;
    if (tile.segment >= MLIP_SEGMENT_ATOMS) {
        run_atom_tiles(&tile, s);
        return;
    }
    /* These keep all their blocks, so tiles only serve the cache. */
    const mlip_arena arena = arena_of[tile.segment];
    const int64_t most = MAX(rows_that_fit(engine, s->plan, arena), MIN_KNOTS);
    const mlip_span share = mlip_even_share(engine, worker, (int64_t)arena_rows(&tile, arena));
    for (int64_t first = share.first, end = first + share.count; first < end; first += most) {
        tile.rows = (mlip_span){first, MIN(most, end - first)};
        run_steps(&tile, s);
    }
}

static mlip_sums sums_of(mlip_engine *engine, const mlip_plan *plan, int block)
{
    const mlip_home *home = &plan->adjoint[block];
    const size_t rows = arena_rows(&(mlip_tile){.engine = engine}, home->arena);
    return (mlip_sums){.member = offsetof(mlip_worker, arena) + home->arena * sizeof(mlip_buffer),
                       .offset = home->offset * rows,
                       .count =
                           (size_t)mlip_plan_stride(plan, &engine->program->block[block]) * rows};
}

static void exchange(mlip_engine *engine, const mlip_plan *plan, const mlip_step *step)
{
    const bool to_owners = step->kind == MLIP_STEP_TO_OWNERS;
    const mlip_tile whole = {.engine = engine, .plan = plan};
    mlip_halo_exchange(engine, &engine->program->block[step->target],
                       mlip_tile_view(&whole, step->target, to_owners).data, to_owners);
}

static void run_stage(mlip_engine *engine, const stage *s)
{
    const mlip_step_kind kind = s->first->kind;
    if (kind == MLIP_STEP_CLEAR_SUMS || kind == MLIP_STEP_MERGE_SUMS) {
        const mlip_sums sums = sums_of(engine, s->plan, s->first->target);
        if (kind == MLIP_STEP_CLEAR_SUMS)
            mlip_clear_sums(engine, sums);
        else
            mlip_merge_sums(engine, sums);
        mlip_profile_mark(engine, "sums", true);
    } else if (kind == MLIP_STEP_TO_GHOSTS || kind == MLIP_STEP_TO_OWNERS) {
        exchange(engine, s->plan, s->first);
        mlip_profile_mark(engine, "halo", kind == MLIP_STEP_TO_OWNERS);
    } else {
        mlip_on_each_worker(engine, run_tiles, s);
        mlip_profile_mark(engine, "waiting", false);
    }
}

void mlip_engine_run(mlip_engine *engine, mlip_run run, mlip_seeds seeds)
{
    const mlip_plan *plan = &engine->plan[run];
    const mlip_step *last = plan->step + plan->n_steps;
    for (stage s = {plan, &seeds, plan->step, plan->step}; s.first < last; s.first = s.end) {
        while (s.end < last && s.end->stage == s.first->stage)
            s.end++;
        run_stage(engine, &s);
    }
}
