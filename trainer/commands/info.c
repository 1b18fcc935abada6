#include "commands/commands.h"

static void print_entry(const char *key, const json_t *value)
{
    printf("%-20s", key);
    const size_t count = json_is_array(value) ? json_array_size(value) : 1;
    for (size_t i = 0; i < count; i++) {
        const json_t *item = json_is_array(value) ? json_array_get(value, i) : value;
        char *text = json_dumps(item, JSON_ENCODE_ANY | JSON_REAL_PRECISION(10));
        const int quotes =
            json_is_string(item); /* escapes stay, so no text can drive the terminal */
        if (text)
            printf(" %.*s", (int)strlen(text) - 2 * quotes, text + quotes);
        free(text);
    }
    putchar('\n');
}

static mlip_status run(invocation *call, mlip_error *err)
{
    mlip_model *model;
    MLIP_TRY(mlip_model_load(operand(call, 0), &model, err));
    char *text = mlip_model_describe(model);
    mlip_model_destroy(&model);
    json_t *description = text ? json_loads(text, 0, NULL) : NULL, *value;
    free(text);
    if (!description)
        return mlip_out_of_memory(err);
    if (own_flag(call, "--json")) {
        print_json(description);
        return MLIP_OK;
    }
    const char *key;
    json_object_foreach (description, key, value)
        if (!json_is_object(value))
            print_entry(key, value);
    json_object_foreach (json_object_get(description, "provenance"), key, value)
        print_entry(key, value);
    json_decref(description);
    return MLIP_OK;
}

const command info_command = {
    .name = "mlip info",
    .synopsis = "MODEL [--json]",
    .purpose = "Checks a model file, and prints its shape, elements and origin.",
    .options = " json ",
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
