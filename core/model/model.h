#ifndef MLIP_MODEL_MODEL_H
#define MLIP_MODEL_MODEL_H

#include "engine/program.h"
#include "model/settings.h"

enum { MLIP_FORMAT_VERSION = 1 };

struct mlip_model {
    mlip_settings settings;
    mlip_program *program; /* built with no padding, so its weight tensors index `weight` */
    double *weight;        /* [program->n_weights] */
    json_t *provenance;    /* an object */
};

/* A model with its program, and no weights yet. */
mlip_status mlip_model_outline(const char *settings, mlip_model **model, mlip_error *err);

#endif
