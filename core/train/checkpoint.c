/* A run's state in one file. docs/model-format.md describes it. */
#include "model/file.h"
#include "train/fit.h"

#include <limits.h>
#include <sys/stat.h>

enum { VERSION = 2 };

struct mlip_checkpoint {
    mlip_safetensors file; /* of the current version, whichever was read */
};

static json_t *shape_of(const mlip_state *state)
{
    return json_pack("[I]", (json_int_t)state->count);
}

static mlip_status put_like_weights(mlip_safetensors *file, mlip_engine *engine, const char *name,
                                    const void *memory, mlip_model *scratch, mlip_error *err)
{
    MLIP_TRY(mlip_weights_download(engine, memory, scratch, err));
    mlip_put_weights(file, name, scratch);
    return MLIP_OK;
}

static mlip_status put_state(mlip_safetensors *file, mlip_engine *engine, const mlip_state *state,
                             mlip_model *scratch, mlip_error *err)
{
    if (state->kind == MLIP_STATE_LIKE_WEIGHTS)
        return put_like_weights(file, engine, state->name, state->buffer.data, scratch, err);
    if (state->kind == MLIP_STATE_ON_HOST) {
        mlip_safetensors_put(file, state->name, shape_of(state), state->count, state->on_host,
                             sizeof(double));
        return MLIP_OK;
    }
    mlip_backend *backend = engine->backend;
    char *bytes =
        mlip_safetensors_add(file, state->name, shape_of(state), state->count, backend->real_size);
    if (bytes)
        backend->download(backend, bytes, state->buffer.data, state->count * backend->real_size);
    return backend->finish(backend, err);
}

static mlip_status put_fit(mlip_safetensors *file, mlip_fit *fit, mlip_model *scratch,
                           mlip_error *err)
{
    mlip_engine *engine = fit->engine;
    MLIP_TRY(put_like_weights(file, engine, "weights", engine->weights.value.data, scratch, err));
    for (const mlip_state *state = fit->state; state; state = state->next)
        MLIP_TRY(put_state(file, engine, state, scratch, err));
    return MLIP_OK;
}

mlip_status mlip_checkpoint_save(mlip_fit *fit, const mlip_model *best, const char *run,
                                 const char *path, mlip_error *err)
{
    mlip_model *scratch;
    MLIP_TRY(mlip_model_copy(best, &scratch, err));
    mlip_safetensors file = mlip_safetensors_start(MLIP_CHECKPOINT_FORMAT, VERSION);
    mlip_put_settings(&file, best, best->provenance);
    mlip_safetensors_put_object(&file, "run", run);
    mlip_safetensors_put_text(&file, "optimiser", fit->optimiser->name);
    mlip_put_weights(&file, "best", best);
    const mlip_status status =
        file.status == MLIP_OK ? put_fit(&file, fit, scratch, &file.cause) : file.status;
    file.status = status == MLIP_OK ? file.status : status;
    mlip_model_destroy(&scratch);
    return mlip_safetensors_finish(&file, path, err);
}

static mlip_status check_version(long version, long known, mlip_error *err)
{
    if (version > known)
        return mlip_fail(err, MLIP_ERROR_INPUT, "the checkpoint is from a later version of mlip");
    return version == known ? MLIP_OK : mlip_bad_file(err, "not an mlip checkpoint");
}

static mlip_status read_file(const char *path, mlip_safetensors *file, mlip_error *err)
{
    MLIP_TRY(mlip_safetensors_read(path, file, err));
    if (strcmp(mlip_safetensors_text(file, "format"), MLIP_CHECKPOINT_FORMAT) != 0)
        return mlip_bad_file(err, "not an mlip checkpoint: its metadata does not say so");
    MLIP_TRY(mlip_safetensors_verify(file, err));
    return check_version(strtol(mlip_safetensors_text(file, "format_version"), NULL, 10), VERSION,
                         err);
}

/* Version 1 was a folder with a model file for each part, and the run in a provenance. */
static mlip_status migrate_folder(const char *folder, mlip_safetensors *file, mlip_error *err)
{
    static const char *const parts[] = {"weights", "average", "mean", "variance", "best"};
    *file = mlip_safetensors_start(MLIP_CHECKPOINT_FORMAT, VERSION);
    mlip_safetensors_put_text(file, "optimiser", mlip_adamw.name);
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        char path[PATH_MAX];
        mlip_model *model;
        snprintf(path, sizeof path, "%s/%s.bin", folder, parts[i]);
        MLIP_TRY(mlip_model_load(path, &model, err));
        if (i == 0)
            mlip_safetensors_put_object(file, "run", model->provenance);
        mlip_put_settings(file, model, model->provenance); /* those of the last, the best, stay */
        mlip_put_weights(file, parts[i], model);
        mlip_model_destroy(&model);
    }
    if (file->status != MLIP_OK) /* all else was checked as the models were loaded */
        return mlip_out_of_memory(err);
    json_auto_t *run = json_loads(mlip_safetensors_text(file, "run"), 0, NULL);
    const long version = (long)json_integer_value(json_object_get(run, "checkpoint_version"));
    return mlip_name_file(check_version(version, 1, err), folder, err);
}

mlip_status mlip_checkpoint_load(const char *path, mlip_checkpoint **checkpoint, mlip_error *err)
{
    *checkpoint = calloc(1, sizeof **checkpoint);
    if (!*checkpoint)
        return mlip_out_of_memory(err);
    mlip_safetensors *file = &(*checkpoint)->file;
    struct stat info;
    const mlip_status status = stat(path, &info) == 0 && S_ISDIR(info.st_mode)
                                   ? migrate_folder(path, file, err)
                                   : mlip_name_file(read_file(path, file, err), path, err);
    if (status != MLIP_OK)
        mlip_checkpoint_destroy(checkpoint);
    return status;
}

void mlip_checkpoint_destroy(mlip_checkpoint **checkpoint)
{
    if (*checkpoint)
        mlip_safetensors_free(&(*checkpoint)->file);
    free(*checkpoint);
    *checkpoint = NULL;
}

const char *mlip_checkpoint_run(const mlip_checkpoint *checkpoint)
{
    return mlip_safetensors_text(&checkpoint->file, "run");
}

mlip_status mlip_checkpoint_model(const mlip_checkpoint *checkpoint, const char *part,
                                  mlip_model **model, mlip_error *err)
{
    const char *provenance =
        strcmp(part, "best") == 0 ? mlip_safetensors_text(&checkpoint->file, "provenance") : "{}";
    return mlip_get_model(&checkpoint->file, part, provenance, model, err);
}

static mlip_status restore_like_weights(const mlip_checkpoint *checkpoint, mlip_engine *engine,
                                        const char *name, void *memory, mlip_error *err)
{
    mlip_model *model;
    MLIP_TRY(mlip_checkpoint_model(checkpoint, name, &model, err));
    const mlip_status status = mlip_weights_upload(engine, model, memory, err);
    mlip_model_destroy(&model);
    return status;
}

static mlip_status restore_state(const mlip_checkpoint *checkpoint, mlip_engine *engine,
                                 mlip_state *state, mlip_error *err)
{
    const mlip_safetensors *file = &checkpoint->file;
    if (state->kind == MLIP_STATE_LIKE_WEIGHTS)
        return restore_like_weights(checkpoint, engine, state->name, state->buffer.data, err);
    if (state->kind == MLIP_STATE_ON_HOST)
        return mlip_safetensors_get(file, state->name, shape_of(state), state->count,
                                    state->on_host, err);
    mlip_backend *backend = engine->backend;
    double *values = malloc(state->count * sizeof *values);
    void *reals = malloc(state->count * backend->real_size);
    const mlip_status status =
        values && reals
            ? mlip_safetensors_get(file, state->name, shape_of(state), state->count, values, err)
            : mlip_out_of_memory(err);
    if (status == MLIP_OK) {
        for (size_t i = 0; i < state->count; i++)
            mlip_set_real(engine, reals, i, values[i]);
        backend->upload(backend, state->buffer.data, reals, state->count * backend->real_size);
    }
    free(values);
    free(reals);
    return status;
}

mlip_status mlip_checkpoint_restore(const mlip_checkpoint *checkpoint, mlip_fit *fit,
                                    mlip_error *err)
{
    const char *optimiser = mlip_safetensors_text(&checkpoint->file, "optimiser");
    if (strcmp(optimiser, fit->optimiser->name) != 0)
        return mlip_fail(err, MLIP_ERROR_INPUT, "the checkpoint's optimiser is '%.40s', not %s",
                         optimiser, fit->optimiser->name);
    MLIP_TRY(restore_like_weights(checkpoint, fit->engine, "weights",
                                  fit->engine->weights.value.data, err));
    for (mlip_state *state = fit->state; state; state = state->next)
        MLIP_TRY(restore_state(checkpoint, fit->engine, state, err));
    mlip_weights_changed(fit->engine);
    return fit->engine->backend->finish(fit->engine->backend, err);
}
