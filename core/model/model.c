#include "model/model.h"

#include "architectures/architectures.h"
#include "mlip/fit.h"
#include "support/error.h"
#include "support/random.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *mlip_version(void)
{
    return MLIP_VERSION;
}

static size_t n_pairs(const mlip_model *model)
{
    return (size_t)model->settings.n_elements * (size_t)model->settings.n_elements;
}

static bool start_ranges(mlip_model *m)
{
    for (int i = 0; i < m->settings.n_elements; i++)
        m->range[i] = (mlip_element_range){NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN};
    m->shortest = malloc((n_pairs(m) + 1) * sizeof *m->shortest);
    for (size_t i = 0; m->shortest && i < n_pairs(m); i++)
        m->shortest[i] = NAN;
    return m->shortest;
}

mlip_status mlip_model_outline(const mlip_settings *settings, const char *provenance,
                               mlip_model **model, mlip_error *err)
{
    mlip_model *m = calloc(1, sizeof *m);
    *model = m;
    if (!m)
        return mlip_out_of_memory(err);
    m->settings = *settings;
    m->format_version = MLIP_FORMAT_VERSION;
    m->provenance = strdup(provenance);
    const mlip_status status = m->provenance && start_ranges(m)
                                   ? mlip_build_program(settings, 1, &m->program, err)
                                   : mlip_out_of_memory(err);
    if (status != MLIP_OK)
        mlip_model_destroy(model);
    return status;
}

mlip_status mlip_model_blank(const mlip_settings *settings, const char *provenance,
                             mlip_model **model, mlip_error *err)
{
    MLIP_TRY(mlip_model_outline(settings, provenance, model, err));
    (*model)->weight = malloc((*model)->program->n_weights * sizeof(double));
    if ((*model)->weight)
        return MLIP_OK;
    mlip_model_destroy(model);
    return mlip_out_of_memory(err);
}

mlip_status mlip_model_copy(const mlip_model *model, mlip_model **copy, mlip_error *err)
{
    MLIP_TRY(mlip_model_blank(&model->settings, model->provenance, copy, err));
    memcpy((*copy)->weight, model->weight, model->program->n_weights * sizeof(double));
    memcpy((*copy)->range, model->range, sizeof model->range);
    memcpy((*copy)->shortest, model->shortest, n_pairs(model) * sizeof(double));
    const mlip_status status = mlip_model_set_grade(*copy, model->grade, err);
    if (status != MLIP_OK)
        mlip_model_destroy(copy);
    return status;
}

mlip_status mlip_model_draw(const mlip_settings *settings, uint64_t seed, mlip_model **model,
                            mlip_error *err)
{
    MLIP_TRY(mlip_model_blank(settings, "{}", model, err));
    mlip_model *m = *model;
    for (int k = 0; k < m->program->n_parameters; k++) {
        const mlip_parameter *p = &m->program->parameter[k];
        const mlip_op *op = &m->program->op[p->op];
        for (size_t i = 0; i < mlip_parameter_size(p); i++)
            m->weight[p->offset + i] = p->is_scale
                                           ? 1 / op->scale
                                           : mlip_initial_spread(op, i) * mlip_random_normal(&seed);
    }
    return MLIP_OK;
}

mlip_status mlip_model_program(const mlip_model *model, int lanes, bool is_fine,
                               mlip_program **program, mlip_error *err)
{
    mlip_settings settings = model->settings;
    if (is_fine && settings.double_intervals)
        settings.table_intervals = settings.double_intervals;
    return mlip_build_program(&settings, lanes, program, err);
}

void mlip_model_destroy(mlip_model **model)
{
    if (!*model)
        return;
    free((*model)->program);
    free((*model)->weight);
    free((*model)->provenance);
    free((*model)->shortest);
    free((*model)->grade);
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

mlip_target mlip_model_target(const mlip_model *model)
{
    return (mlip_target)model->settings.target;
}

bool mlip_model_weights(mlip_model *model, int index, mlip_weights *weights)
{
    if (index < 0 || index >= model->program->n_parameters)
        return false;
    const mlip_parameter *p = &model->program->parameter[index];
    const double scale = model->program->op[p->op].scale;
    *weights =
        (mlip_weights){p->name, p->stack, p->rows, p->columns, scale, model->weight + p->offset};
    return true;
}

void mlip_model_shift_energy(mlip_model *model, int element, double change)
{
    model->settings.reference_energy[element] += change;
}
