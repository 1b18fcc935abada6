/* Gives an engine a test's system through device pointers. */
#include "engine/engine.h"
#include "support/structure.h"

typedef struct {
    mlip_pool pool;
    mlip_buffer array[12];
    int n_arrays;
    const mlip_system *system;
    const int32_t *image_of;
} mirror;

static void *on_device(mirror *m, const void *host, size_t bytes)
{
    return host ? mlip_reserve_copy(&m->pool, &m->array[m->n_arrays++], host, bytes) : NULL;
}

static void on_host(const mirror *m, void *host, const void *memory, size_t bytes)
{
    if (host)
        m->pool.backend->download(m->pool.backend, host, memory, bytes);
    assert_ok(m->pool.backend->finish(m->pool.backend, &err));
}

static void exchange(const mirror *m, const mlip_rows *rows, bool to_owners)
{
    const mlip_system *s = m->system;
    const size_t bytes = (size_t)(s->n_atoms + s->n_ghosts) * (size_t)(rows->lines * rows->stride) *
                         (rows->is_double ? sizeof(double) : sizeof(float));
    mlip_rows copy = *rows;
    copy.data = malloc(bytes + 1);
    copy.row = rows->row ? m->image_of : NULL;
    on_host(m, copy.data, rows->data, bytes);
    (to_owners ? s->halo->to_owners : s->halo->to_ghosts)(s->halo->context, &copy);
    m->pool.backend->upload(m->pool.backend, rows->data, copy.data, bytes);
    free(copy.data);
}

static void to_ghosts(void *context, const mlip_rows *rows)
{
    exchange(context, rows, false);
}

static void to_owners(void *context, const mlip_rows *rows)
{
    exchange(context, rows, true);
}

mlip_status evaluate_as_set(mlip_engine *engine, const mlip_system *s, const mlip_result *result,
                            const int32_t *image_of, mlip_error *err)
{
    if (!getenv("MLIP_TEST_ON_DEVICE"))
        return mlip_evaluate_with(engine, s, result, &(mlip_extras){.image_of = image_of}, err);
    mirror m = {.pool.backend = engine->backend, .system = s, .image_of = image_of};
    const size_t n_atoms = (size_t)s->n_atoms, n_all = n_atoms + (size_t)s->n_ghosts;
    const size_t n_pairs = (size_t)s->first_pair[n_atoms], index = sizeof(int32_t);
    const size_t force_bytes = 3 * (s->halo ? n_all : n_atoms) * sizeof(double);
    const mlip_halo halo = {&m, to_ghosts, to_owners, NULL, 0};
    mlip_system system = *s;
    system.position = on_device(&m, s->position, 3 * n_all * sizeof(double));
    system.element = on_device(&m, s->element, n_all * index);
    system.frame = on_device(&m, s->frame, n_atoms * index);
    system.first_pair = on_device(&m, s->first_pair, (n_atoms + 1) * sizeof(int64_t));
    system.sender = on_device(&m, s->sender, n_pairs * index);
    system.shift = on_device(&m, s->shift, 3 * n_pairs * index);
    system.halo = s->halo ? &halo : NULL;
    system.same_pairs = s->same_pairs && engine->graph.has_pairs &&
                        memcmp(engine->graph.system.element, s->element, n_all * index) == 0;
    mlip_result there = *result;
    there.force = on_device(&m, result->force, force_bytes);
    there.atom_energy = on_device(&m, result->atom_energy, n_atoms * sizeof(double));
    there.atom_virial = on_device(&m, result->atom_virial, 6 * n_atoms * sizeof(double));
    const mlip_extras extras = {NULL, on_device(&m, image_of, n_all * index), true,
                                engine->backend->own_stream};
    const mlip_status status = mlip_evaluate_with(engine, &system, &there, &extras, err);
    on_host(&m, result->force, there.force, force_bytes);
    on_host(&m, result->atom_energy, there.atom_energy, n_atoms * sizeof(double));
    on_host(&m, result->atom_virial, there.atom_virial, 6 * n_atoms * sizeof(double));
    mlip_pool_release(&m.pool);
    return status;
}
