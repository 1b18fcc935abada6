/* A model within a safetensors file: model.bin holds one, and a checkpoint several. */
#ifndef MLIP_MODEL_FILE_H
#define MLIP_MODEL_FILE_H

#include "model/model.h"
#include "model/safetensors.h"

#define MLIP_CHECKPOINT_FORMAT "mlip-checkpoint"

/* Stores the settings, the ranges and the provenance, which all the models of a file share. */
void mlip_put_settings(mlip_safetensors *file, const mlip_model *model, const char *provenance);

/* The tensors of a `part` are called PART/NAME. In model.bin the part is "", and they are NAME. */
void mlip_put_weights(mlip_safetensors *file, const char *part, const mlip_model *model);
mlip_status mlip_get_model(const mlip_safetensors *file, const char *part, const char *provenance,
                           mlip_model **model, mlip_error *err);

/* Returns `status`, and if that is a failure, puts the path before its message. */
mlip_status mlip_name_file(mlip_status status, const char *path, mlip_error *err);

#endif
