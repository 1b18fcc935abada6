/* A model's ranges as JSON: a list for each key, in the order of the elements, with null for NaN.
 */
#include "model/json.h"

#include "support/error.h"

#include <math.h>

#define RANGE(name, least)                                                                         \
    {                                                                                              \
#name, offsetof(mlip_element_range, name), least                                           \
    }
static const double largest = 1e12;
static const struct {
    const char *name;
    size_t offset;
    double least;
} keys[] = {RANGE(frames, 1),           RANGE(least_coordination, 0), RANGE(usual_coordination, 0),
            RANGE(usual_crowding, 0),   RANGE(most_crowding, 0),      RANGE(usual_energy, -1e12),
            RANGE(least_energy, -1e12), RANGE(lone_energy, -1e12),    RANGE(least_residual, -1e12),
            RANGE(most_residual, -1e12)};
enum { N_KEYS = sizeof keys / sizeof *keys };

static double *field_of(const mlip_model *model, int key, int element)
{
    return (double *)((char *)&model->range[element] + keys[key].offset);
}

static bool append_number(json_t *list, double number)
{
    json_array_append_new(list, isnan(number) ? json_null() : json_real(number));
    return !isnan(number);
}

json_t *mlip_ranges_to_json(const mlip_model *model)
{
    const int n = model->settings.n_elements;
    json_t *object = json_object(), *rows = json_array();
    bool is_known = false;
    for (int i = 0; i < n; i++) { /* the matrix is symmetric, so a row ends at its diagonal */
        json_t *row = json_array();
        for (int j = 0; j <= i; j++)
            is_known |= append_number(row, model->shortest[i * n + j]);
        json_array_append_new(rows, row);
    }
    json_object_set_new(object, "shortest", rows);
    for (int k = 0; k < N_KEYS; k++) {
        json_t *list = json_array();
        for (int i = 0; i < n; i++)
            is_known |= append_number(list, *field_of(model, k, i));
        json_object_set_new(object, keys[k].name, list);
    }
    if (is_known)
        return object;
    json_decref(object);
    return json_null();
}

static bool read_number(const json_t *list, int index, double least, double *number)
{
    const json_t *json = json_array_get(list, (size_t)index);
    *number = json_is_number(json) ? json_number_value(json) : NAN;
    return json_is_null(json) || (*number >= least && *number <= largest);
}

mlip_status mlip_ranges_parse(const char *text, mlip_model *model, mlip_error *err)
{
    json_auto_t *object = json_loads(text, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, NULL);
    if (!*text || json_is_null(object))
        return MLIP_OK;
    const int n = model->settings.n_elements;
    const json_t *rows = json_object_get(object, "shortest");
    bool is_good = json_object_size(object) == N_KEYS + 1 && json_array_size(rows) == (size_t)n;
    for (int i = 0; i < n; i++) {
        const json_t *row = json_array_get(rows, (size_t)i);
        is_good &= json_array_size(row) == (size_t)i + 1;
        for (int j = 0; j <= i; j++) {
            is_good &= read_number(row, j, 1e-4, &model->shortest[i * n + j]);
            model->shortest[j * n + i] = model->shortest[i * n + j];
        }
    }
    for (int k = 0; k < N_KEYS; k++) {
        const json_t *list = json_object_get(object, keys[k].name);
        is_good &= json_array_size(list) == (size_t)n;
        for (int i = 0; i < n; i++)
            is_good &= read_number(list, i, keys[k].least, field_of(model, k, i));
    }
    return is_good ? MLIP_OK
                   : mlip_fail(err, MLIP_ERROR_FILE,
                               "the ranges are not a fitting number or null for each element");
}
