#include "model/file.h"

#include "mlip/fit.h"
#include "model/json.h"

typedef struct {
    char text[160];
} tensor_name;

static tensor_name name_in(const char *part, const mlip_parameter *weight)
{
    tensor_name name;
    snprintf(name.text, sizeof name.text, "%.90s%s%s", part, *part ? "/" : "", weight->name);
    return name;
}

static json_t *shape_of(const mlip_parameter *weight)
{
    if (weight->by_element)
        return json_pack("[iii]", weight->stack, weight->rows, weight->columns);
    return json_pack("[ii]", weight->rows, weight->columns);
}

mlip_status mlip_name_file(mlip_status status, const char *path, mlip_error *err)
{
    if (status == MLIP_OK)
        return MLIP_OK;
    const mlip_error cause = *err;
    return mlip_fail(err, status, "%s: %.400s", path, cause.message);
}

void mlip_put_settings(mlip_safetensors *file, const mlip_model *model, const char *provenance)
{
    char *settings = mlip_settings_text(&model->settings);
    mlip_safetensors_put_object(file, "settings", settings);
    mlip_safetensors_put_object(file, "provenance", provenance);
    free(settings);
    json_auto_t *ranges = mlip_ranges_to_json(model);
    if (json_is_null(ranges))
        return;
    char *text = json_dumps(ranges, 0);
    mlip_safetensors_put_object(file, "ranges", text);
    free(text);
}

static json_t *shape_of_grade(const mlip_model *model)
{
    const int n_features = model->program->n_features;
    return json_pack("[iii]", model->settings.n_elements, n_features + 1, n_features);
}

void mlip_put_weights(mlip_safetensors *file, const char *part, const mlip_model *model)
{
    size_t size = sizeof(float); /* weights trained in mixed precision lose nothing as floats */
    for (size_t i = 0; i < model->program->n_weights; i++)
        if ((double)(float)model->weight[i] != model->weight[i])
            size = sizeof(double);
    for (int i = 0; i < model->program->n_parameters; i++) {
        const mlip_parameter *w = &model->program->parameter[i];
        mlip_safetensors_put(file, name_in(part, w).text, shape_of(w), mlip_parameter_size(w),
                             model->weight + w->offset, size);
    }
}

mlip_status mlip_model_save(const mlip_model *model, const char *provenance, const char *path,
                            mlip_error *err)
{
    mlip_safetensors file = mlip_safetensors_start("mlip", MLIP_FORMAT_VERSION);
    mlip_put_settings(&file, model, provenance ? provenance : model->provenance);
    mlip_put_weights(&file, "", model);
    if (model->grade)
        mlip_safetensors_put(&file, "grade", shape_of_grade(model), mlip_grade_size(model),
                             model->grade, sizeof(float));
    return mlip_safetensors_finish(&file, path, err);
}

static mlip_status get_grade(const mlip_safetensors *file, mlip_model *model, mlip_error *err)
{
    model->grade = malloc(mlip_grade_size(model) * sizeof *model->grade);
    if (!model->grade)
        return mlip_out_of_memory(err);
    return mlip_safetensors_get(file, "grade", shape_of_grade(model), mlip_grade_size(model),
                                model->grade, err);
}

static mlip_status get_weights(const mlip_safetensors *file, const char *part, mlip_model *model,
                               mlip_error *err)
{
    if (model->program->n_weights > file->data_bytes / sizeof(float))
        return mlip_bad_file(err, "the settings need more weights than the file holds");
    model->weight = malloc(model->program->n_weights * sizeof *model->weight);
    if (!model->weight)
        return mlip_out_of_memory(err);
    for (int i = 0; i < model->program->n_parameters; i++) {
        const mlip_parameter *w = &model->program->parameter[i];
        MLIP_TRY(mlip_safetensors_get(file, name_in(part, w).text, shape_of(w),
                                      mlip_parameter_size(w), model->weight + w->offset, err));
    }
    if (json_object_get(file->header, "grade"))
        MLIP_TRY(get_grade(file, model, err));
    /* The metadata are an entry too. */
    const size_t n_entries = (size_t)model->program->n_parameters + (model->grade != NULL) + 1;
    if (!*part && n_entries != json_object_size(file->header))
        return mlip_bad_file(err, "the file holds tensors that its settings have no use for");
    return MLIP_OK;
}

mlip_status mlip_get_model(const mlip_safetensors *file, const char *part, const char *provenance,
                           mlip_model **model, mlip_error *err)
{
    *model = NULL;
    if (strcmp(mlip_safetensors_text(file, "units"), "eV angstrom") != 0)
        return mlip_bad_file(err, "the units are not eV angstrom");
    json_auto_t *parsed = json_loads(provenance, 0, NULL);
    if (!json_is_object(parsed))
        return mlip_bad_file(err, "the provenance is not a JSON object");
    mlip_settings settings;
    MLIP_TRY(mlip_settings_parse(mlip_safetensors_text(file, "settings"), &settings, err));
    MLIP_TRY(mlip_model_outline(&settings, provenance, model, err));
    mlip_status status = mlip_ranges_parse(mlip_safetensors_text(file, "ranges"), *model, err);
    if (status == MLIP_OK)
        status = get_weights(file, part, *model, err);
    if (status != MLIP_OK)
        mlip_model_destroy(model);
    return status;
}

static mlip_status read_model(const char *path, mlip_safetensors *file, mlip_model **model,
                              mlip_error *err)
{
    MLIP_TRY(mlip_safetensors_read(path, file, err));
    const char *format = mlip_safetensors_text(file, "format");
    if (strcmp(format, MLIP_CHECKPOINT_FORMAT) == 0)
        return mlip_bad_file(err, "this is a checkpoint, not a model; use its run's model.bin");
    if (strcmp(format, "mlip") != 0)
        return mlip_bad_file(err, "not an mlip model: its metadata does not say so");
    const long version = strtol(mlip_safetensors_text(file, "format_version"), NULL, 10);
    if (version < 1 || version > MLIP_FORMAT_VERSION)
        return mlip_bad_file(err, "model format %ld, but this build reads up to %d", version,
                             MLIP_FORMAT_VERSION);
    MLIP_TRY(mlip_safetensors_verify(file, err));
    MLIP_TRY(mlip_get_model(file, "", mlip_safetensors_text(file, "provenance"), model, err));
    (*model)->format_version = (int)version;
    return MLIP_OK;
}

mlip_status mlip_model_load(const char *path, mlip_model **model, mlip_error *err)
{
    *model = NULL;
    mlip_safetensors file;
    const mlip_status status = read_model(path, &file, model, err);
    mlip_safetensors_free(&file);
    return mlip_name_file(status, path, err);
}
