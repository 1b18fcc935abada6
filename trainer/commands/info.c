#include "commands/commands.h"

static void print_entry(const char *key, const json_t *value)
{
    printf("%-20s", key);
    const size_t count = json_is_array(value) ? json_array_size(value) : 1;
    for (size_t i = 0; i < count; i++) {
        const json_t *item = json_is_array(value) ? json_array_get(value, i) : value;
        scoped_char *text = json_dumps(item, JSON_ENCODE_ANY | JSON_REAL_PRECISION(10));
        const int quotes =
            json_is_string(item); /* escapes stay, so no text can drive the terminal */
        if (text)
            printf(" %.*s", (int)strlen(text) - 2 * quotes, text + quotes);
    }
    putchar('\n');
}

/* Such a setting stands for the usual values, or does not apply. */
static bool is_empty(const json_t *value)
{
    return json_is_null(value) || ((json_is_array(value) || json_is_string(value)) &&
                                   json_array_size(value) + json_string_length(value) == 0);
}

static void print_numbers(const char *key, const json_t *numbers)
{
    printf("%-20s", key);
    for (size_t i = 0; i < json_array_size(numbers); i++) {
        const json_t *number = json_array_get(numbers, i);
        printf(json_is_null(number) ? " -" : " %.4g", json_number_value(number));
    }
    putchar('\n');
}

/* Each list is in the order of the elements, and so is each element's row of distances. */
static void print_ranges(const json_t *description)
{
    printf("%-20s %s\n", "grade",
           json_is_true(json_object_get(description, "grade"))
               ? "up to 1 is within the training data, and over 2 is far outside"
               : "none: this model has no grade, so it cannot say when it is outside its data");
    json_t *ranges = json_object_get(description, "ranges"), *value;
    const json_t *elements = json_object_get(description, "elements");
    const char *key;
    json_object_foreach (ranges, key, value)
        if (strcmp(key, "shortest") != 0)
            print_numbers(key, value);
    for (size_t i = 0; json_is_object(ranges) && i < json_array_size(elements); i++)
        print_numbers(path_from("shortest to %s", string_at(elements, i)).text,
                      json_array_get(json_object_get(ranges, "shortest"), i));
}

static mlip_status run(invocation *call, mlip_error *err)
{
    mlip_model *model;
    MLIP_TRY(mlip_model_load(operand(call, 0), &model, err));
    json_t *description = describe_model(model), *value;
    mlip_model_destroy(&model);
    if (call->config.prints_json) {
        print_json(stdout, description);
        return MLIP_OK;
    }
    const char *key;
    json_object_foreach (description, key, value)
        if (!json_is_object(value) && !is_empty(value) && strcmp(key, "grade") != 0)
            print_entry(key, value);
    print_ranges(description);
    json_object_foreach (json_object_get(description, "provenance"), key, value)
        print_entry(key, value);
    json_decref(description);
    return MLIP_OK;
}

const command info_command = {
    .name = "mlip info",
    .synopsis = "MODEL [--json]",
    .purpose = "Checks a model file, and prints its shape, elements, ranges and origin.",
    .options = {"--json"},
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
