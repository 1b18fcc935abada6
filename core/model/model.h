#ifndef MLIP_MODEL_MODEL_H
#define MLIP_MODEL_MODEL_H

#include "mlip/ranges.h"
#include "program/program.h"
#include "settings/settings.h"

enum { MLIP_FORMAT_VERSION = 2 };

struct mlip_model {
    mlip_settings settings;
    mlip_program *program; /* built with no padding, so its weight tensors index `weight` */
    double *weight;        /* [program->n_weights] */
    char *provenance;      /* a JSON object */
    int format_version;    /* of the file that it came from */

    mlip_element_range range[MLIP_MAX_ATOMIC_NUMBER];
    double *shortest; /* as in mlip_ranges */
    double *grade;    /* as for mlip_model_set_grade; may be NULL */
};

static inline size_t mlip_grade_size(const mlip_model *model)
{
    const size_t n_features = (size_t)model->program->n_features;
    return (size_t)model->settings.n_elements * (n_features + 1) * n_features;
}

/* A model with its program, and no weights yet. */
mlip_status mlip_model_outline(const mlip_settings *settings, const char *provenance,
                               mlip_model **model, mlip_error *err);
/* The same with room for them. */
mlip_status mlip_model_blank(const mlip_settings *settings, const char *provenance,
                             mlip_model **model, mlip_error *err);
/* The same with random weights. */
mlip_status mlip_model_draw(const mlip_settings *settings, uint64_t seed, mlip_model **model,
                            mlip_error *err);

/* A program for a back end with this many lanes. Free it with free(). With `is_fine`, its tables
 * have the setting double_intervals, if the model gives one. */
mlip_status mlip_model_program(const mlip_model *model, int lanes, bool is_fine,
                               mlip_program **program, mlip_error *err);

#endif
