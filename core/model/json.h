#ifndef MLIP_MODEL_JSON_H
#define MLIP_MODEL_JSON_H

#include "model/model.h"

#include <jansson.h>

/* Checks every key; one that is absent takes its default. */
mlip_status mlip_settings_parse(const char *text, mlip_settings *settings, mlip_error *err);
json_t *mlip_settings_to_json(const mlip_settings *settings);
char *mlip_settings_text(const mlip_settings *settings); /* to be freed */

/* Into a model that has none. An empty text or null leaves them unknown. */
mlip_status mlip_ranges_parse(const char *text, mlip_model *model, mlip_error *err);
json_t *mlip_ranges_to_json(const mlip_model *model); /* null if none is known */

#endif
