/* Settings and models as JSON. */
#include "model/json.h"

#include "mlip/fit.h"
#include "support/error.h"

#include <math.h>
#include <string.h>

static mlip_status parse_value(const mlip_key *k, const json_t *json, double *value,
                               mlip_error *err)
{
    if (k->type == MLIP_KEY_FLAG) {
        *value = json_is_true(json);
        return json_is_boolean(json)
                   ? MLIP_OK
                   : mlip_fail(err, MLIP_ERROR_INPUT, "%s must be true or false", k->name);
    }
    if (k->type == MLIP_KEY_CHOICE) {
        for (int i = 0; i <= k->most && json_is_string(json); i++) {
            *value = i;
            if (strcmp(json_string_value(json), k->choices[i]) == 0)
                return MLIP_OK;
        }
        return mlip_fail(err, MLIP_ERROR_INPUT, "%s must be %s%s%s", k->name, k->choices[0],
                         k->most > 0 ? " or " : "", k->most > 0 ? k->choices[1] : "");
    }
    *value = json_number_value(json);
    if (!json_is_number(json) || *value < k->least || *value > k->most ||
        (k->type == MLIP_KEY_WHOLE && *value != floor(*value)))
        return mlip_fail(err, MLIP_ERROR_INPUT, "%s must be a %snumber from %g to %g", k->name,
                         k->type == MLIP_KEY_WHOLE ? "whole " : "", k->least, k->most);
    return MLIP_OK;
}

static mlip_status read_keys(json_t *object, mlip_settings *settings, mlip_error *err)
{
    for (const mlip_key *k = mlip_keys; k->name; k++) {
        const json_t *json = json_object_get(object, k->name);
        double value = k->fallback;
        if (json)
            MLIP_TRY(parse_value(k, json, &value, err));
        mlip_settings_set(settings, k, value);
    }
    return MLIP_OK;
}

static mlip_status read_elements(json_t *object, mlip_settings *settings, mlip_error *err)
{
    const json_t *elements = json_object_get(object, "elements");
    const json_t *energies = json_object_get(object, "reference_energies");
    const size_t count = json_array_size(elements);
    if (count == 0 || count > MLIP_MAX_ATOMIC_NUMBER)
        return mlip_fail(err, MLIP_ERROR_INPUT, "elements must list from 1 to %d symbols",
                         MLIP_MAX_ATOMIC_NUMBER);
    if (energies && json_array_size(energies) != count)
        return mlip_fail(err, MLIP_ERROR_INPUT,
                         "reference_energies must have one for each element");

    bool seen[MLIP_MAX_ATOMIC_NUMBER + 1] = {false};
    for (size_t i = 0; i < count; i++) {
        const char *symbol = json_string_value(json_array_get(elements, i));
        const int z = symbol ? mlip_atomic_number(symbol) : 0;
        if (z == 0 || seen[z])
            return mlip_fail(err, MLIP_ERROR_INPUT, "%s element '%.20s'",
                             z ? "repeated" : "unknown", symbol ? symbol : "");
        if (energies && !json_is_number(json_array_get(energies, i)))
            return mlip_fail(err, MLIP_ERROR_INPUT, "reference_energies must be numbers");
        seen[z] = true;
        settings->atomic_number[i] = z;
        settings->reference_energy[i] = json_number_value(json_array_get(energies, i));
    }
    settings->n_elements = (int)count;
    return MLIP_OK;
}

static bool is_known(const char *name)
{
    for (const mlip_key *k = mlip_keys; k->name; k++)
        if (strcmp(name, k->name) == 0)
            return true;
    return strcmp(name, "elements") == 0 || strcmp(name, "reference_energies") == 0;
}

static mlip_status read_settings(json_t *object, mlip_settings *settings, mlip_error *err)
{
    if (!json_is_object(object))
        return mlip_fail(err, MLIP_ERROR_INPUT, "the settings are not a JSON object");
    for (void *it = json_object_iter(object); it; it = json_object_iter_next(object, it))
        if (!is_known(json_object_iter_key(it)))
            return mlip_fail(err, MLIP_ERROR_INPUT, "unknown setting '%.80s'",
                             json_object_iter_key(it));
    *settings = (mlip_settings){0};
    MLIP_TRY(read_keys(object, settings, err));
    if (settings->hidden_l > settings->max_l)
        return mlip_fail(err, MLIP_ERROR_INPUT, "hidden_l (%d) must not exceed max_l (%d)",
                         settings->hidden_l, settings->max_l);
    return read_elements(object, settings, err);
}

static json_t *value_to_json(const mlip_key *k, const void *field)
{
    switch (k->type) {
    case MLIP_KEY_REAL:
        return json_real(*(const double *)field);
    case MLIP_KEY_FLAG:
        return json_boolean(*(const bool *)field);
    case MLIP_KEY_CHOICE:
        return json_string(k->choices[*(const int *)field]);
    default:
        return json_integer(*(const int *)field);
    }
}

json_t *mlip_settings_to_json(const mlip_settings *settings)
{
    json_t *object = json_object();
    for (const mlip_key *k = mlip_keys; k->name; k++)
        json_object_set_new(object, k->name, value_to_json(k, (const char *)settings + k->offset));
    if (settings->n_elements == 0)
        return object;

    json_t *elements = json_array(), *energies = json_array();
    for (int i = 0; i < settings->n_elements; i++) {
        json_array_append_new(elements,
                              json_string(mlip_element_symbol(settings->atomic_number[i])));
        json_array_append_new(energies, json_real(settings->reference_energy[i]));
    }
    json_object_set_new(object, "elements", elements);
    json_object_set_new(object, "reference_energies", energies);
    return object;
}

mlip_status mlip_settings_parse(const char *text, mlip_settings *settings, mlip_error *err)
{
    json_t *object = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
    const mlip_status status = read_settings(object, settings, err);
    json_decref(object);
    return status;
}

/* Takes over `value`. */
static char *text_of(json_t *value)
{
    char *text = json_dumps(value, JSON_INDENT(2));
    json_decref(value);
    return text;
}

char *mlip_preset_settings(const char *name)
{
    mlip_settings settings;
    return mlip_find_preset(name, &settings) ? text_of(mlip_settings_to_json(&settings)) : NULL;
}

mlip_status mlip_settings_check(const char *settings, mlip_error *err)
{
    mlip_settings parsed;
    return mlip_settings_parse(settings, &parsed, err);
}

mlip_status mlip_model_create(const char *settings, uint64_t seed, mlip_model **model,
                              mlip_error *err)
{
    mlip_settings parsed;
    *model = NULL;
    MLIP_TRY(mlip_settings_parse(settings, &parsed, err));
    return mlip_model_draw(&parsed, seed, model, err);
}

char *mlip_model_describe(const mlip_model *model)
{
    json_t *description = mlip_settings_to_json(&model->settings);
    json_object_set_new(description, "parameters",
                        json_integer((json_int_t)model->program->n_weights));
    json_object_set_new(description, "format_version", json_integer(MLIP_FORMAT_VERSION));
    json_object_set_new(description, "provenance", json_loads(model->provenance, 0, NULL));
    return text_of(description);
}
