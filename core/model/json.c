/* Settings and models as JSON. */
#include "model/json.h"

#include "mlip/fit.h"
#include "support/error.h"

#include <math.h>
#include <string.h>

static bool is_within(const mlip_key *k, const json_t *json)
{
    const double value = json_number_value(json);
    return json_is_number(json) && value >= k->min && value <= k->max &&
           (k->type != MLIP_KEY_INTEGER || value == floor(value));
}

static mlip_status read_choice(const mlip_key *k, const json_t *json, int *choice, mlip_error *err)
{
    for (*choice = 0; k->choices[*choice]; ++*choice)
        if (json_is_string(json) && strcmp(json_string_value(json), k->choices[*choice]) == 0)
            return MLIP_OK;
    return mlip_fail(err, MLIP_ERROR_INPUT, "%s must be %s", k->name, mlip_key_describe(k).limits);
}

static mlip_status read_list(const mlip_key *k, const json_t *json, mlip_list *list,
                             mlip_error *err)
{
    bool is_good = json_is_array(json) && json_array_size(json) <= MLIP_MAX_LIST;
    for (size_t i = 0; i < json_array_size(json) && is_good; i++) {
        is_good = is_within(k, json_array_get(json, i));
        list->at[list->count++] = json_number_value(json_array_get(json, i));
    }
    return is_good ? MLIP_OK
                   : mlip_fail(err, MLIP_ERROR_INPUT,
                               "%s must be a list of at most %d numbers from %g to %g", k->name,
                               MLIP_MAX_LIST, k->min, k->max);
}

/* A name or a unit goes into headers, tables and terminals, so it is one plain word. */
static mlip_status read_text(const mlip_key *k, const json_t *json, char *text, mlip_error *err)
{
    const char *given = json_string_value(json);
    bool is_good = given && strlen(given) < MLIP_TEXT_BYTES;
    for (const char *c = given; is_good && *c; c++)
        is_good = (unsigned char)*c > ' ' && !strchr("\"',=\\\177", *c);
    if (!is_good)
        return mlip_fail(err, MLIP_ERROR_INPUT,
                         "%s must be one word of under %d bytes, with no quote, comma or =",
                         k->name, MLIP_TEXT_BYTES);
    snprintf(text, MLIP_TEXT_BYTES, "%s", given);
    return MLIP_OK;
}

static mlip_status read_value(const mlip_key *k, const json_t *json, mlip_settings *settings,
                              mlip_error *err)
{
    void *field = (char *)settings + k->offset;
    switch (k->type) {
    case MLIP_KEY_CHOICE:
        return read_choice(k, json, field, err);
    case MLIP_KEY_LIST:
        return read_list(k, json, field, err);
    case MLIP_KEY_TEXT:
        return read_text(k, json, field, err);
    case MLIP_KEY_FLAG:
        mlip_settings_set(settings, k, json_is_true(json));
        return json_is_boolean(json)
                   ? MLIP_OK
                   : mlip_fail(err, MLIP_ERROR_INPUT, "%s must be true or false", k->name);
    default:
        if (!is_within(k, json))
            return mlip_fail(err, MLIP_ERROR_INPUT, "%s must be a %snumber from %g to %g", k->name,
                             k->type == MLIP_KEY_INTEGER ? "whole " : "", k->min, k->max);
        mlip_settings_set(settings, k, json_number_value(json));
        return MLIP_OK;
    }
}

static mlip_status read_keys(json_t *object, mlip_settings *settings, mlip_error *err)
{
    const json_t *named = json_object_get(object, mlip_keys[0].name);
    int architecture = MLIP_MACE;
    if (named)
        MLIP_TRY(read_choice(&mlip_keys[0], named, &architecture, err));
    *settings = mlip_default_settings(architecture);
    for (const mlip_key *k = mlip_keys + 1; k->name; k++) {
        const json_t *json = json_object_get(object, k->name);
        if (json && !mlip_key_applies(k, settings))
            return mlip_fail(err, MLIP_ERROR_INPUT, "%s is not a setting of %s", k->name,
                             mlip_keys[0].choices[architecture]);
        if (json)
            MLIP_TRY(read_value(k, json, settings, err));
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

mlip_status mlip_settings_parse(const char *text, mlip_settings *settings, mlip_error *err)
{
    json_auto_t *object = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
    if (!json_is_object(object))
        return mlip_fail(err, MLIP_ERROR_INPUT, "the settings are not a JSON object");
    for (void *it = json_object_iter(object); it; it = json_object_iter_next(object, it))
        if (!is_known(json_object_iter_key(it)))
            return mlip_fail(err, MLIP_ERROR_INPUT, "unknown setting '%.80s'",
                             json_object_iter_key(it));
    MLIP_TRY(read_keys(object, settings, err));
    MLIP_TRY(read_elements(object, settings, err));
    return mlip_settings_agree(settings, err);
}

static json_t *list_to_json(const mlip_list *list)
{
    json_t *array = json_array();
    for (int i = 0; i < list->count; i++)
        json_array_append_new(array, json_real(list->at[i]));
    return array;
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
    case MLIP_KEY_LIST:
        return list_to_json(field);
    case MLIP_KEY_TEXT:
        return json_string(field);
    default:
        return json_integer(*(const int *)field);
    }
}

json_t *mlip_settings_to_json(const mlip_settings *settings)
{
    json_t *object = json_object();
    for (const mlip_key *k = mlip_keys; k->name; k++)
        if (mlip_key_applies(k, settings))
            json_object_set_new(object, k->name,
                                value_to_json(k, (const char *)settings + k->offset));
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

char *mlip_settings_text(const mlip_settings *settings)
{
    json_auto_t *object = mlip_settings_to_json(settings);
    return json_dumps(object, JSON_INDENT(2));
}

char *mlip_preset_settings(const char *name)
{
    mlip_settings settings;
    return mlip_find_preset(name, &settings) ? mlip_settings_text(&settings) : NULL;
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
    json_auto_t *description = mlip_settings_to_json(&model->settings);
    json_object_set_new(description, "parameters",
                        json_integer((json_int_t)model->program->n_weights));
    json_object_set_new(description, "format_version", json_integer(model->format_version));
    json_object_set_new(description, "grade", json_boolean(model->grade));
    json_object_set_new(description, "ranges", mlip_ranges_to_json(model));
    json_object_set_new(description, "provenance", json_loads(model->provenance, 0, NULL));
    return json_dumps(description, JSON_INDENT(2));
}
