#include "model/model.h"

#include "architectures/architectures.h"
#include "mlip/fit.h"
#include "support/error.h"
#include "support/random.h"

#include <stdlib.h>

const char *mlip_version(void)
{
    return MLIP_VERSION;
}

mlip_status mlip_model_outline(const char *settings, mlip_model **model, mlip_error *err)
{
    mlip_model *m = calloc(1, sizeof *m);
    if (!m)
        return mlip_out_of_memory(err);
    json_t *object = json_loads(settings, JSON_REJECT_DUPLICATES, NULL);
    mlip_status status = mlip_settings_from_json(object, &m->settings, err);
    json_decref(object);
    if (status == MLIP_OK)
        status = mlip_build_program(&m->settings, 1, &m->program, err);
    if (status != MLIP_OK)
        mlip_model_destroy(&m);
    *model = m;
    return status;
}

mlip_status mlip_settings_check(const char *settings, mlip_error *err)
{
    mlip_model *outline = NULL;
    const mlip_status status = mlip_model_outline(settings, &outline, err);
    mlip_model_destroy(&outline);
    return status;
}

mlip_status mlip_model_create(const char *settings, uint64_t seed, mlip_model **model,
                              mlip_error *err)
{
    MLIP_TRY(mlip_model_outline(settings, model, err));
    mlip_model *m = *model;
    m->weight = malloc(m->program->n_weights * sizeof *m->weight);
    m->provenance = json_object();
    if (!m->weight || !m->provenance) {
        mlip_model_destroy(model);
        return mlip_out_of_memory(err);
    }
    for (const mlip_op *op = m->program->op; op < m->program->op + m->program->n_ops; op++)
        for (size_t i = 0; i < mlip_weight_count(&op->weight); i++)
            m->weight[op->weight.offset + i] =
                mlip_initial_spread(op, i) * mlip_random_normal(&seed);
    return MLIP_OK;
}

void mlip_model_destroy(mlip_model **model)
{
    if (!*model)
        return;
    free((*model)->program);
    free((*model)->weight);
    json_decref((*model)->provenance);
    free(*model);
    *model = NULL;
}

double mlip_model_cutoff(const mlip_model *model)
{
    return model->settings.cutoff;
}

int mlip_model_element(const mlip_model *model, int atomic_number)
{
    for (int i = 0; i < model->settings.n_elements; i++)
        if (model->settings.atomic_number[i] == atomic_number)
            return i;
    return -1;
}

char *mlip_model_describe(const mlip_model *model)
{
    json_t *description = mlip_settings_to_json(&model->settings);
    json_object_set_new(description, "parameters",
                        json_integer((json_int_t)model->program->n_weights));
    json_object_set_new(description, "format_version", json_integer(MLIP_FORMAT_VERSION));
    json_object_set_new(description, "provenance", json_deep_copy(model->provenance));
    char *text = json_dumps(description, JSON_INDENT(2));
    json_decref(description);
    return text;
}
