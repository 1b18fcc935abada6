#include "model/settings.h"

#include "mlip/fit.h"
#include "support/error.h"

#include <math.h>
#include <string.h>

typedef enum { WHOLE, REAL, FLAG, CHOICE } key_type;

typedef struct {
    const char *name;
    size_t offset;
    key_type type;
    double fallback, least, most;
    const char *choices[2]; /* a CHOICE is stored as an index into these, up to `most` */
} key;

#define FIELD(name) #name, offsetof(mlip_settings, name)

/* A stored model names every key, so a default can change without changing any stored model.
 * A key added later needs a default that gives the earlier behaviour. */
static const key keys[] = {
    {FIELD(architecture), CHOICE, MLIP_MACE, 0, 0, {"mace"}},
    {FIELD(cutoff), REAL, 5, 1, 20, {0}},
    {FIELD(channels), WHOLE, 64, 1, 4096, {0}},
    {FIELD(hidden_l), WHOLE, 1, 0, 2, {0}},
    {FIELD(max_l), WHOLE, 3, 0, 3, {0}},
    {FIELD(correlation), WHOLE, 3, 1, 3, {0}},
    {FIELD(layers), WHOLE, 2, 1, 4, {0}},
    {FIELD(first_block), CHOICE, MLIP_BLOCK_RESIDUAL, 0, 1, {"residual", "plain"}},
    {FIELD(radial_basis), WHOLE, 8, 1, 128, {0}},
    {FIELD(envelope_power), WHOLE, 5, 2, 32, {0}},
    {FIELD(radial_width), WHOLE, 64, 1, 1024, {0}},
    {FIELD(radial_layers), WHOLE, 3, 0, 6, {0}},
    {FIELD(readout_width), WHOLE, 16, 1, 1024, {0}},
    {FIELD(table_start), REAL, 0.3, 0, 0.9, {0}},
    {FIELD(table_intervals), WHOLE, 96, 8, 8192, {0}},
    {FIELD(zbl), FLAG, false, 0, 1, {0}},
    {FIELD(message_norm), REAL, 30, 1e-3, 1e6, {0}},
    {FIELD(energy_scale), REAL, 1, 1e-9, 1e9, {0}},
};
enum { N_KEYS = sizeof keys / sizeof *keys };

static const struct {
    const char *name, *settings;
} presets[] = {
    {"mace-32", "{\"channels\": 32, \"hidden_l\": 0}"},
    {"mace-64", "{}"},
    {"mace-128", "{\"channels\": 128, \"cutoff\": 6, \"radial_basis\": 10}"},
};
enum { N_PRESETS = sizeof presets / sizeof *presets };

static mlip_status parse_value(const key *k, const json_t *json, double *value, mlip_error *err)
{
    if (k->type == FLAG) {
        *value = json_is_true(json);
        return json_is_boolean(json)
                   ? MLIP_OK
                   : mlip_fail(err, MLIP_ERROR_INPUT, "%s must be true or false", k->name);
    }
    if (k->type == CHOICE) {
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
        (k->type == WHOLE && *value != floor(*value)))
        return mlip_fail(err, MLIP_ERROR_INPUT, "%s must be a %snumber from %g to %g", k->name,
                         k->type == WHOLE ? "whole " : "", k->least, k->most);
    return MLIP_OK;
}

static mlip_status read_keys(json_t *object, mlip_settings *settings, mlip_error *err)
{
    for (const key *k = keys; k < keys + N_KEYS; k++) {
        const json_t *json = json_object_get(object, k->name);
        double value = k->fallback;
        if (json)
            MLIP_TRY(parse_value(k, json, &value, err));
        void *field = (char *)settings + k->offset;
        if (k->type == REAL)
            *(double *)field = value;
        else if (k->type == FLAG)
            *(bool *)field = value != 0;
        else
            *(int *)field = (int)value;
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
    for (const key *k = keys; k < keys + N_KEYS; k++)
        if (strcmp(name, k->name) == 0)
            return true;
    return strcmp(name, "elements") == 0 || strcmp(name, "reference_energies") == 0;
}

mlip_status mlip_settings_from_json(json_t *object, mlip_settings *settings, mlip_error *err)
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

static json_t *value_to_json(const key *k, const void *field)
{
    switch (k->type) {
    case REAL:
        return json_real(*(const double *)field);
    case FLAG:
        return json_boolean(*(const bool *)field);
    case CHOICE:
        return json_string(k->choices[*(const int *)field]);
    default:
        return json_integer(*(const int *)field);
    }
}

json_t *mlip_settings_to_json(const mlip_settings *settings)
{
    json_t *object = json_object();
    for (const key *k = keys; k < keys + N_KEYS; k++)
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

const char *mlip_preset_name(int index)
{
    return index >= 0 && index < N_PRESETS ? presets[index].name : NULL;
}

char *mlip_preset_settings(const char *name)
{
    int index = 0;
    while (index < N_PRESETS && strcmp(name, presets[index].name) != 0)
        index++;
    if (index == N_PRESETS)
        return NULL;

    mlip_settings settings = {0};
    mlip_error err;
    json_t *changes = json_loads(presets[index].settings, 0, NULL);
    json_t *all = changes && read_keys(changes, &settings, &err) == MLIP_OK
                      ? mlip_settings_to_json(&settings)
                      : NULL;
    char *text = json_dumps(all, 0);
    json_decref(all);
    json_decref(changes);
    return text;
}
