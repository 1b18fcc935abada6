/* Checks the caller's system, and puts it where kernels can read it. The host reads nothing for
 * each pair, and of a system on the device it reads the atoms' numbers only when the pairs are new.
 */
#include "engine/engine.h"

#include "support/error.h"

#define bad_system(err, ...) mlip_fail(err, MLIP_ERROR_INPUT, "bad system: " __VA_ARGS__)

static bool all_within(const int32_t *values, int64_t count, int32_t least, int32_t end)
{
    bool outside = false;
    for (int64_t i = 0; i < count; i++)
        outside |= (values[i] < least) | (values[i] >= end);
    return !outside;
}

bool mlip_has_shifts(const mlip_system *s)
{
    return s->shift && !all_within(s->shift, 3 * s->first_pair[s->n_atoms], 0, 1);
}

static mlip_status check_sizes(const mlip_system *s, mlip_error *err)
{
    if (s->n_atoms < 0 || s->n_ghosts < 0 || s->n_ghosts > INT32_MAX - s->n_atoms ||
        s->n_frames < (s->n_atoms > 0))
        return bad_system(err, "%d atoms and %d ghosts in %d frames", s->n_atoms, s->n_ghosts,
                          s->n_frames);
    if (!s->first_pair || (s->n_atoms + s->n_ghosts > 0 && (!s->position || !s->element)) ||
        (s->shift && !s->cell) || (s->n_frames > 1 && s->n_atoms > 0 && !s->frame))
        return bad_system(err, "an array is missing");
    return MLIP_OK;
}

static mlip_status check_first_pairs(const mlip_system *s, mlip_error *err)
{
    for (int32_t i = 0; i < s->n_atoms; i++)
        if (s->first_pair[i + 1] < s->first_pair[i])
            return bad_system(err, "first_pair decreases after atom %d", i);
    const int64_t n_pairs = s->first_pair[s->n_atoms];
    if (s->first_pair[0] != 0 || n_pairs > INT32_MAX)
        return bad_system(err, "pairs are numbered from 0 to at most %d; use more ranks",
                          INT32_MAX);
    return n_pairs > 0 && !s->sender ? bad_system(err, "an array is missing") : MLIP_OK;
}

static mlip_status check_images(const mlip_system *s, const int32_t *image_of, mlip_error *err)
{
    for (int32_t i = image_of ? 0 : s->n_atoms; i < s->n_atoms + s->n_ghosts; i++) {
        const int32_t original = image_of ? image_of[i] : i;
        if (original != i &&
            (i < s->n_atoms || original < 0 || original > i || image_of[original] != original ||
             s->element[original] != s->element[i]))
            return bad_system(err, "%d cannot be an image of %d", i, original);
        if (original >= s->n_atoms && !s->halo)
            return bad_system(err, "ghosts need a halo");
    }
    return MLIP_OK;
}

static void find_elements(mlip_graph *g)
{
    memset(g->is_present, 0, sizeof g->is_present);
    for (int32_t i = 0; i < g->n_rows; i++)
        if (g->system.element[i] >= 0)
            g->is_present[g->system.element[i]] = true;
    const bool *first = memchr(g->is_present, true, sizeof g->is_present);
    const size_t index = first ? (size_t)(first - g->is_present) : 0;
    const bool is_alone = first && !memchr(first + 1, true, sizeof g->is_present - index - 1);
    g->only_element = is_alone ? (int32_t)index : -1;
}

static mlip_status check_atoms(mlip_engine *engine, mlip_error *err)
{
    mlip_graph *g = &engine->graph;
    const mlip_system *s = &g->system;
    if (!all_within(s->element, s->n_atoms + s->n_ghosts, MLIP_ABSENT, engine->settings.n_elements))
        return bad_system(err, "an element is not one of the model's");
    if (s->frame && !all_within(s->frame, s->n_atoms, 0, s->n_frames))
        return bad_system(err, "an atom is in none of the frames");
    MLIP_TRY(check_images(s, g->image_of, err));
    find_elements(g);
    return MLIP_OK;
}

static void download_unless_null(mlip_backend *backend, void *to, const void *from, size_t bytes)
{
    if (from)
        backend->download(backend, to, from, bytes);
}

static mlip_status renew_copies(mlip_engine *engine, mlip_error *err)
{
    mlip_graph *g = &engine->graph;
    mlip_host_copies *c = &g->copies;
    const mlip_system *s = &g->system;
    const size_t n_atoms = (size_t)s->n_atoms, n_all = n_atoms + (size_t)s->n_ghosts;
    if (!mlip_grow(&c->first_pair, n_atoms + 1) || !mlip_grow(&c->element, n_all + 1) ||
        !mlip_grow(&c->frame, n_atoms + 1) || !mlip_grow(&c->image_of, n_all + 1))
        return mlip_out_of_memory(err);
    mlip_backend *backend = engine->backend;
    download_unless_null(backend, c->first_pair.at, s->first_pair, (n_atoms + 1) * sizeof(int64_t));
    download_unless_null(backend, c->element.at, s->element, n_all * sizeof(int32_t));
    download_unless_null(backend, c->frame.at, s->frame, n_atoms * sizeof(int32_t));
    download_unless_null(backend, c->image_of.at, g->image_of, n_all * sizeof(int32_t));
    return backend->finish(backend, err);
}

static void read_from_copies(mlip_graph *g)
{
    g->system.first_pair = g->copies.first_pair.at;
    g->system.element = g->copies.element.at;
    g->system.frame = g->system.frame ? g->copies.frame.at : NULL;
    g->image_of = g->image_of ? g->copies.image_of.at : NULL;
}

static const void *stage(mlip_engine *engine, mlip_buffer *buffer, const void *array, size_t bytes,
                         bool is_unchanged)
{
    return engine->graph.on_device ? array
                                   : mlip_stage(&engine->pool, buffer, array, bytes, is_unchanged);
}

static void stage_system(mlip_engine *engine, const mlip_system *s, const int32_t *image_of,
                         bool same_pairs)
{
    mlip_graph *g = &engine->graph;
    const size_t n_atoms = (size_t)s->n_atoms, n_all = n_atoms + (size_t)s->n_ghosts;
    const size_t n_pairs = (size_t)g->system.first_pair[n_atoms], n_frames = (size_t)s->n_frames;
    const size_t index = sizeof(int32_t), vector = 3 * sizeof(double);
    mlip_pool *pool = &engine->pool;
    g->args = (mlip_graph_args){
        .position = stage(engine, &g->position, s->position, n_all * vector, false),
        .cell = mlip_stage(pool, &g->cell, s->cell, n_frames * 3 * vector, false),
        .element = stage(engine, &g->element, s->element, n_all * index, false),
        .frame = stage(engine, &g->frame, s->frame, n_atoms * index, false),
        .sender = stage(engine, &g->sender, s->sender, n_pairs * index, same_pairs),
        .shift = stage(engine, &g->shift, s->shift, n_pairs * 3 * index, same_pairs),
        .first_pair = stage(engine, &g->first_pair, s->first_pair, (n_atoms + 1) * sizeof(int64_t),
                            same_pairs),
        .image_of = stage(engine, &g->image_of_copy, image_of, n_all * index, same_pairs),
        .species = engine->weights.species.data,
        .cutoff = engine->settings.cutoff,
        .zbl = engine->program->zbl,
        .faults = mlip_reserve(pool, &g->faults, sizeof(mlip_faults)),
        .kept_pair = mlip_reserve(pool, &g->kept_pair, n_pairs * index),
        .edges_of = mlip_reserve(pool, &g->edges_of, n_atoms * sizeof(mlip_edge_span)),
    };
    for (int k = 0; k < MLIP_N_OUTPUTS; k++) {
        const int size = engine->program->has_output[k] ? mlip_output_rows[k].size : 0;
        g->args.output[k].size = size;
        g->args.output[k].first_sum = mlip_output_rows[k].first_sum;
        g->args.output[k].of_atom =
            mlip_reserve(pool, &g->atom_output[k], n_atoms * (size_t)size * sizeof(double));
    }
}

/* Measuring from the centre of a frame's atoms is the same as making its charges sum to zero. */
static mlip_status stage_centred(mlip_graph *g, mlip_pool *pool, mlip_error *err)
{
    const mlip_system *s = &g->system;
    const size_t n_atoms = (size_t)s->n_atoms, n_numbers = 3 * n_atoms + 4 * (size_t)s->n_frames;
    if (g->on_device)
        return mlip_fail(err, MLIP_ERROR_INPUT, "a dipole moment needs arrays on the host");
    if (mlip_is_domain(g) || mlip_has_shifts(s))
        return mlip_fail(
            err, MLIP_ERROR_INPUT,
            "a dipole moment needs a whole molecule, with no neighbour across a periodic boundary");
    if (!mlip_grow(&g->host_centred, n_numbers))
        return mlip_out_of_memory(err);
    double *centred = memset(g->host_centred.at, 0, n_numbers * sizeof *centred);
    double(*sum)[4] = (double(*)[4])(centred + 3 * n_atoms); /* positions, then the count */
    for (size_t i = 0; i < n_atoms; i++)
        if (s->element[i] >= 0)
            for (int x = 0; x < 4; x++)
                sum[s->frame ? s->frame[i] : 0][x] += x < 3 ? s->position[3 * i + x] : 1;
    for (size_t i = 0; i < n_atoms; i++) {
        const double *own = sum[s->frame ? s->frame[i] : 0];
        for (int x = 0; x < 3; x++)
            centred[3 * i + x] = s->element[i] < 0 ? 0 : s->position[3 * i + x] - own[x] / own[3];
    }
    g->centred = mlip_stage(pool, &g->centred_copy, centred, 3 * n_atoms * sizeof *centred, false);
    return MLIP_OK;
}

/* Only this launch is told their number, so the others stay the same from one list to the next. */
static mlip_status check_senders(mlip_engine *engine, mlip_error *err)
{
    mlip_graph *g = &engine->graph;
    engine->backend->clear(engine->backend, g->args.faults, sizeof(mlip_faults));
    g->args.n_senders = g->system.n_atoms + g->system.n_ghosts;
    mlip_graph_launch(engine, MLIP_KERNEL_check_senders, (mlip_seeds){0});
    g->args.n_senders = 0;
    return mlip_graph_finish(engine, err);
}

static bool has_same_pairs(const mlip_graph *g, const mlip_system *s, const mlip_extras *extras)
{
    return s->same_pairs && g->has_pairs && s->n_atoms == g->system.n_atoms &&
           s->n_ghosts == g->system.n_ghosts && !s->halo == !g->system.halo &&
           !extras->image_of == !g->image_of && extras->on_device == g->on_device &&
           (!g->on_device || (s->n_frames == g->system.n_frames && !s->frame == !g->system.frame));
}

mlip_status mlip_system_take(mlip_engine *engine, const mlip_system *system,
                             const mlip_extras *extras, mlip_error *err)
{
    mlip_graph *g = &engine->graph;
    const bool same_pairs = has_same_pairs(g, system, extras);
    g->has_pairs = false;
    MLIP_TRY(check_sizes(system, err));
    g->system = *system;
    g->image_of = extras->image_of;
    g->on_device = extras->on_device;
    g->n_rows = system->n_atoms + (system->halo ? system->n_ghosts : 0);
    if (g->on_device && !same_pairs)
        MLIP_TRY(renew_copies(engine, err));
    if (g->on_device)
        read_from_copies(g);
    if (!g->on_device || !same_pairs)
        MLIP_TRY(check_atoms(engine, err));
    if (!same_pairs) {
        MLIP_TRY(check_first_pairs(&g->system, err));
        MLIP_TRY(mlip_halo_prepare(engine, err));
    }
    stage_system(engine, system, extras->image_of, same_pairs);
    if (engine->program->has_moments)
        MLIP_TRY(stage_centred(g, &engine->pool, err));
    MLIP_TRY(mlip_pool_check(&engine->pool, err));
    mlip_share_atoms(engine);
    if (!same_pairs)
        MLIP_TRY(check_senders(engine, err));
    g->has_pairs = true;
    return MLIP_OK;
}
