/* Making, describing and destroying an engine. */
#include "engine/engine.h"

#include "model/model.h"
#include "support/error.h"

#include <stdlib.h>
#include <sys/param.h>

static const char *precision_of(const mlip_backend *backend)
{
    return backend->real_size == sizeof(double) ? "double" : "mixed";
}

static void summarise(mlip_engine *engine)
{
    const mlip_backend *backend = engine->backend;
    char threads[32] = "";
    if (backend->on_host)
        snprintf(threads, sizeof threads, ", with %d thread%s", backend->workers,
                 backend->workers == 1 ? "" : "s");
    snprintf(engine->summary, sizeof engine->summary, "%s in %s precision%s%s", backend->name,
             precision_of(backend), threads, backend->remark);
}

static mlip_status set_up(mlip_engine *engine, const mlip_model *model, const mlip_options *options,
                          mlip_error *err)
{
    engine->settings = model->settings;
    MLIP_TRY(mlip_backend_create(options, &engine->backend, err));
    summarise(engine);
    engine->pool.backend = engine->backend;
    engine->worker = calloc((size_t)engine->backend->workers, sizeof *engine->worker);
    if (!engine->worker)
        return mlip_out_of_memory(err);

    /* In floats, finer tables would only magnify the rounding of their derivatives. */
    const bool is_double = engine->backend->real_size == sizeof(double);
    MLIP_TRY(mlip_model_program(model, engine->backend->lanes, is_double, &engine->program, err));
    for (int run = 0; run < MLIP_N_RUNS; run++)
        mlip_plan_create(engine->program, (mlip_run)run, &engine->plan[run]);
    engine->graph.is_gapless = engine->backend->on_host;
    for (int b = 0; b < engine->program->n_blocks; b++)
        engine->graph.is_gapless |= engine->program->block[b].on_edges;
    MLIP_TRY(mlip_weights_load(engine, model, err));

    /* A fit is of the network alone, and a table maker would not follow its weights. */
    if (engine->mode == MLIP_TRAINS)
        return MLIP_OK;
    MLIP_TRY(mlip_beyond_load(engine, model, err));
    if (is_double || !model->settings.double_intervals)
        return MLIP_OK;
    mlip_model same_knots = *model;
    same_knots.settings.double_intervals = 0;
    same_knots.grade = NULL;
    const mlip_options precise = {
        .device = "cpu", .precision = "double", .threads = engine->backend->workers};
    return mlip_engine_create(&same_knots, &precise, &engine->tables.maker, err);
}

mlip_status mlip_engine_create_for(mlip_mode mode, const mlip_model *model,
                                   const mlip_options *options, mlip_engine **engine,
                                   mlip_error *err)
{
    const mlip_options defaults = {0};
    *engine = calloc(1, sizeof **engine);
    if (!*engine)
        return mlip_out_of_memory(err);
    (*engine)->mode = mode;
    const mlip_status status = set_up(*engine, model, options ? options : &defaults, err);
    if (status != MLIP_OK)
        mlip_engine_destroy(engine);
    return status;
}

mlip_status mlip_engine_create(const mlip_model *model, const mlip_options *options,
                               mlip_engine **engine, mlip_error *err)
{
    return mlip_engine_create_for(MLIP_EVALUATES, model, options, engine, err);
}

void mlip_engine_destroy(mlip_engine **engine)
{
    mlip_engine *e = *engine;
    if (!e)
        return;
    mlip_engine_destroy(&e->tables.maker);
    mlip_pool_release(&e->pool);
    if (e->backend)
        e->backend->destroy(e->backend);
    free(e->graph.halo_stage.sent.at);
    free(e->graph.halo_stage.row.at);
    free(e->graph.halo_stage.host.at);
    free(e->graph.host_edges_of.at);
    free(e->graph.host_sums.at);
    free(e->graph.copies.first_pair.at);
    free(e->graph.copies.element.at);
    free(e->graph.copies.frame.at);
    free(e->graph.copies.image_of.at);
    free(e->tables.marks.at);
    free(e->graph.host_centred.at);
    free(e->tables.pair_number.at);
    free(e->tables.row.at);
    free(e->tables.is_live.at);
    free(e->tables.sample.at);
    free(e->tables.scratch.at);
    free(e->beyond.host_element.at);
    free(e->beyond.host_pair.at);
    free(e->beyond.host_copy.at);
    free(e->worker);
    free(e->program);
    free(e);
    *engine = NULL;
}

mlip_engine_info mlip_engine_describe(const mlip_engine *engine)
{
    const mlip_backend *backend = engine->backend;
    const size_t force_bytes = 3 * sizeof(double);
    return (mlip_engine_info){
        .backend = backend->name,
        .precision = precision_of(backend),
        .threads = backend->on_host ? backend->workers : 0,
        .summary = engine->summary,
        .halo_bytes = MAX(engine->program->halo_numbers * backend->real_size, force_bytes),
        .bytes = engine->pool.bytes + (engine->tables.maker ? engine->tables.maker->pool.bytes : 0),
        .n_edges = engine->graph.n_edges,
    };
}
