/* Hands a block's rows to the caller's halo callbacks. If those run on the host, a device copies
 * the rows that they touch. */
#include "engine/engine.h"

#include "support/error.h"

static bool is_staged(const mlip_engine *engine)
{
    return !engine->backend->on_host && !engine->graph.on_device;
}

static mlip_status number_rows(mlip_halo_stage *stage, const mlip_graph *g, mlip_error *err)
{
    const mlip_halo *halo = g->system.halo;
    const int32_t n_atoms = g->system.n_atoms;
    for (int32_t i = 0; i < n_atoms; i++)
        stage->row.at[i] = -1;
    stage->n_rows = 0;
    for (int32_t k = 0; k < (halo->border ? halo->n_border : n_atoms); k++) {
        const int32_t atom = halo->border ? halo->border[k] : k;
        if (atom < 0 || atom >= n_atoms || stage->row.at[atom] >= 0)
            return mlip_fail(err, MLIP_ERROR_INPUT,
                             "bad system: the border must list owned atoms, each once");
        stage->row.at[atom] = stage->n_rows;
        stage->sent.at[stage->n_rows++] = atom;
    }
    stage->n_border = stage->n_rows;
    for (int32_t ghost = n_atoms; ghost < g->n_rows; ghost++) {
        const bool is_image = g->image_of && g->image_of[ghost] != ghost;
        stage->row.at[ghost] = is_image ? stage->row.at[g->image_of[ghost]] : stage->n_rows;
        if (!is_image)
            stage->sent.at[stage->n_rows++] = ghost;
    }
    return MLIP_OK;
}

mlip_status mlip_halo_prepare(mlip_engine *engine, mlip_error *err)
{
    mlip_graph *g = &engine->graph;
    mlip_halo_stage *stage = &g->halo_stage;
    if (!g->system.halo || !is_staged(engine))
        return MLIP_OK;
    if (!mlip_grow(&stage->sent, (size_t)g->n_rows) || !mlip_grow(&stage->row, (size_t)g->n_rows))
        return mlip_out_of_memory(err);
    MLIP_TRY(number_rows(stage, g, err));

    const size_t n_rows = (size_t)stage->n_rows;
    const size_t bytes = n_rows * engine->program->halo_width * engine->backend->real_size;
    mlip_stage(&engine->pool, &stage->index, stage->sent.at, n_rows * sizeof(int32_t), false);
    mlip_reserve(&engine->pool, &stage->packed, bytes);
    return mlip_grow(&stage->host, bytes) ? MLIP_OK : mlip_out_of_memory(err);
}

/* Between a block and some of the staged rows, which lie at the same places on device and host. */
static void move_rows(mlip_engine *engine, void *block, int32_t columns, mlip_span rows,
                      bool to_host)
{
    mlip_backend *backend = engine->backend;
    const mlip_halo_stage *stage = &engine->graph.halo_stage;
    const size_t row_bytes = (size_t)columns * backend->real_size;
    const size_t offset = (size_t)rows.first * row_bytes, bytes = (size_t)rows.count * row_bytes;
    char *packed = (char *)stage->packed.data + offset;
    const mlip_array_args args = {.to = to_host ? stage->packed.data : block,
                                  .from = to_host ? block : stage->packed.data,
                                  .columns = columns,
                                  .index = stage->index.data};
    if (!to_host)
        backend->upload(backend, packed, stage->host.at + offset, bytes);
    backend->launch(backend,
                    &(mlip_launch){to_host ? MLIP_KERNEL_gather_rows : MLIP_KERNEL_scatter_rows,
                                   .args = &args, .first = rows.first, .count = rows.count,
                                   .width = columns});
    if (to_host) {
        backend->download(backend, stage->host.at + offset, packed, bytes);
        mlip_wait(backend);
    }
}

static void exchange_through_host(mlip_engine *engine, mlip_rows rows, bool to_owners)
{
    const mlip_halo *halo = engine->graph.system.halo;
    const mlip_halo_stage *stage = &engine->graph.halo_stage;
    const mlip_span border = {0, stage->n_border}, all = {0, stage->n_rows},
                    ghosts = {stage->n_border, stage->n_rows - stage->n_border};
    const int32_t columns = rows.lines * rows.stride;
    const size_t row_bytes = (size_t)columns * engine->backend->real_size;
    void *block = rows.data;
    rows.data = stage->host.at;
    rows.row = stage->row.at;
    move_rows(engine, block, columns, to_owners ? all : border, true);
    if (!to_owners && rows.stride > rows.count)
        memset(stage->host.at + (size_t)ghosts.first * row_bytes, 0,
               (size_t)ghosts.count * row_bytes);
    (to_owners ? halo->to_owners : halo->to_ghosts)(halo->context, &rows);
    move_rows(engine, block, columns, to_owners ? border : ghosts, false);
}

/* The callbacks leave the ghosts' padding alone, and what lay there before might be NaN. */
void mlip_halo_exchange(mlip_engine *engine, const mlip_block *block, void *data, bool to_owners)
{
    const mlip_graph *g = &engine->graph;
    const mlip_halo *halo = g->system.halo;
    if (!halo)
        return;
    mlip_backend *backend = engine->backend;
    const mlip_rows rows = {.data = data,
                            .row = g->args.image_of,
                            .is_double = backend->real_size == sizeof(double),
                            .lines = 2 * block->l + 1,
                            .count = block->channels,
                            .stride = block->width};
    if (is_staged(engine)) {
        exchange_through_host(engine, rows, to_owners);
        return;
    }
    const size_t row_bytes = (size_t)rows.lines * (size_t)rows.stride * backend->real_size;
    if (!to_owners && rows.stride > rows.count)
        backend->clear(backend, (char *)data + row_bytes * (size_t)g->system.n_atoms,
                       row_bytes * (size_t)g->system.n_ghosts);
    backend->submit(backend);
    (to_owners ? halo->to_owners : halo->to_ghosts)(halo->context, &rows);
}
