/* What an engine does beyond the data: it holds the wall's constants, and grades the atoms. */
#include "engine/engine.h"

#include "model/ranges.h"
#include "support/error.h"

static mlip_status load_wall(mlip_engine *engine, const mlip_model *model, mlip_error *err)
{
    mlip_beyond *b = &engine->beyond;
    const size_t n = (size_t)model->settings.n_elements;
    if (!mlip_grow(&b->host_element, n) || !mlip_grow(&b->host_pair, n * n))
        return mlip_out_of_memory(err);
    b->wall = mlip_build_wall(model, b->host_element.at, b->host_pair.at);
    b->wall.element = mlip_stage(&engine->pool, &b->element, b->host_element.at,
                                 n * sizeof(mlip_wall_element), false);
    b->wall.pair =
        mlip_stage(&engine->pool, &b->pair, b->host_pair.at, n * n * sizeof(mlip_wall_pair), false);
    return MLIP_OK;
}

static size_t feature_width(const mlip_engine *engine)
{
    return (size_t)mlip_padded(engine->program, engine->program->n_features);
}

static mlip_status load_grade(mlip_engine *engine, const mlip_model *model, mlip_error *err)
{
    const size_t n = (size_t)model->settings.n_elements, d = (size_t)engine->program->n_features;
    const size_t width = feature_width(engine), count = n * (d + 1) * width;
    void *padded = calloc(count, engine->backend->real_size);
    if (!padded)
        return mlip_out_of_memory(err);
    for (size_t row = 0; row < n * (d + 1); row++)
        for (size_t c = 0; c < d; c++)
            mlip_set_real(engine, padded, row * width + c, model->grade[row * d + c]);
    mlip_reserve_copy(&engine->pool, &engine->beyond.map, padded,
                      count * engine->backend->real_size);
    free(padded);
    return MLIP_OK;
}

mlip_status mlip_beyond_load(mlip_engine *engine, const mlip_model *model, mlip_error *err)
{
    if (mlip_has_fallback(model))
        MLIP_TRY(load_wall(engine, model, err));
    if (model->grade)
        MLIP_TRY(load_grade(engine, model, err));
    engine->beyond.has_floor = model->grade && model->settings.wall;
    return mlip_pool_check(&engine->pool, err);
}

void mlip_beyond_reserve(mlip_engine *engine, const mlip_findings *wanted)
{
    mlip_beyond *b = &engine->beyond;
    mlip_graph *g = &engine->graph;
    mlip_pool *pool = &engine->pool;
    const size_t n_atoms = (size_t)g->system.n_atoms;
    const size_t bytes = n_atoms * feature_width(engine) * engine->backend->real_size;
    g->args.wall = b->wall;
    g->args.blend =
        b->wall.pair ? mlip_reserve(pool, &b->blend, n_atoms * sizeof(mlip_blend)) : NULL;
    const bool records = b->has_floor || wanted->grade || wanted->features;
    g->features = records ? mlip_reserve(pool, &b->features, bytes) : NULL;
    if (wanted->grade)
        mlip_reserve(pool, &b->grade, n_atoms * sizeof(double));
}

bool mlip_beyond_records(const mlip_engine *engine, bool backward)
{
    return backward ? engine->beyond.has_floor : engine->graph.features != NULL;
}

void mlip_beyond_grade(mlip_engine *engine, const mlip_findings *wanted)
{
    if (!wanted->grade)
        return;
    const mlip_grade_args args = {.element = engine->graph.args.element,
                                  .features = engine->graph.features,
                                  .blend = engine->graph.args.blend,
                                  .grade = engine->beyond.grade.data,
                                  .width = (int32_t)feature_width(engine)};
    mlip_launch_shared(engine, (mlip_launch){MLIP_KERNEL_grade_atom, .args = &args,
                                             .count = engine->graph.system.n_atoms});
}

/* NULL if there is no room. The copy lasts until the next one. */
static const void *on_host(mlip_engine *engine, const void *memory, size_t bytes)
{
    if (!mlip_grow(&engine->beyond.host_copy, bytes / sizeof(double) + 1))
        return NULL;
    engine->backend->download(engine->backend, engine->beyond.host_copy.at, memory, bytes);
    mlip_wait(engine->backend);
    return engine->beyond.host_copy.at;
}

static bool download_features(mlip_engine *engine, size_t n_atoms, double *features)
{
    const size_t width = feature_width(engine), d = (size_t)engine->program->n_features;
    const void *rows =
        on_host(engine, engine->graph.features, n_atoms * width * engine->backend->real_size);
    for (size_t i = 0; rows && i < n_atoms; i++)
        for (size_t c = 0; c < d; c++)
            features[i * d + c] = mlip_real_at(engine, rows, i * width + c);
    return rows;
}

static bool download_residuals(mlip_engine *engine, size_t n_atoms, double *residual)
{
    memset(residual, 0, n_atoms * sizeof *residual);
    if (!engine->graph.args.blend)
        return true;
    const mlip_blend *blend = on_host(engine, engine->graph.args.blend, n_atoms * sizeof *blend);
    for (size_t i = 0; blend && i < n_atoms; i++)
        if (engine->graph.system.element[i] >= 0)
            residual[i] = blend[i].residual;
    return blend;
}

mlip_status mlip_beyond_report(mlip_engine *engine, const mlip_findings *wanted, mlip_error *err)
{
    const size_t n_atoms = (size_t)engine->graph.system.n_atoms;
    if (n_atoms == 0)
        return MLIP_OK;
    const bool has_room =
        (!wanted->features || download_features(engine, n_atoms, wanted->features)) &&
        (!wanted->residual || download_residuals(engine, n_atoms, wanted->residual));
    return has_room ? MLIP_OK : mlip_out_of_memory(err);
}
