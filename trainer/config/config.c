#include "config/schema.h"

#include <math.h>

static const char model_section[] = "model.";
enum { MODEL_PREFIX = sizeof model_section - 1 };

/* Each parse function returns a new value, or NULL after saying in `wanted` what would do. */

static json_t *parse_bounded(const config_key *key, const char *text, text_buffer *wanted)
{
    double value;
    const bool is_integer = key->type == KEY_INTEGER;
    if (parse_number(text, &value) && value >= key->min && value <= key->max &&
        (!is_integer || value == floor(value)))
        return is_integer ? json_integer((json_int_t)value) : json_real(value);
    text_append(wanted, "a %snumber from %g to %g", is_integer ? "whole " : "", key->min, key->max);
    return NULL;
}

static json_t *parse_duration(const config_key *key, const char *text, text_buffer *wanted)
{
    static const char units[] = "smhd";
    static const double seconds_in[] = {1, 60, 3600, 86400};
    scoped_char *digits = copy_text(text);
    char *last = digits + strlen(digits) - (*digits != '\0');
    const char *unit = *last ? strchr(units, *last) : NULL;
    if (unit)
        *last = '\0';
    double value = -1;
    if (!parse_number(digits, &value))
        value = -1;
    value *= unit ? seconds_in[unit - units] : 1;
    if (value >= key->min && value <= key->max)
        return json_real(value);
    text_append(wanted, "a time such as 90s, 10m or 2h");
    return NULL;
}

/* Of the text among the choices; past the last if it is none. */
static int choice_index(const config_key *key, const char *text)
{
    int index = 0;
    while (key->choices[index] && strcmp(key->choices[index], text) != 0)
        index++;
    return index;
}

static json_t *parse_choice(const config_key *key, const char *text, text_buffer *wanted)
{
    text_append(wanted, "one of ");
    list_choices(key, wanted);
    const bool is_known = key->type == KEY_UNIT
                              ? strcmp(text, "auto") == 0 || unit_size(key->choices[0], text) > 0
                              : key->choices[choice_index(key, text)] != NULL;
    return is_known ? json_string(text) : NULL;
}

/* A single text stands for a list: of one file, or of the words in it. */
static json_t *as_list(const config_key *key, json_t *given)
{
    if (!json_is_string(given))
        return json_is_array(given) ? json_deep_copy(given) : NULL;
    json_t *list = json_array();
    scoped_char *text = copy_text(json_string_value(given));
    word_list words = {0};
    split_words(text, key->type == KEY_FILES ? "" : BLANKS ",", &words);
    for (size_t i = 0; i < words.count; i++)
        json_array_append_new(list, json_string(words.at[i]));
    free(words.at);
    return list;
}

static json_t *parse_list(const config_key *key, json_t *given, text_buffer *wanted)
{
    static const char *const kinds[] = {[KEY_FILES] = "files",
                                        [KEY_ELEMENTS] = "elements such as [Si, O]",
                                        [KEY_NAMES] = "names",
                                        [KEY_MODEL_LIST] = "numbers"};
    text_append(wanted, "a list of %s", kinds[key->type]);
    json_t *list = as_list(key, given);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *item = string_at(list, i);
        double number;
        if (key->type == KEY_MODEL_LIST && parse_number(item, &number)) {
            json_array_set_new(list, i, json_real(number));
        } else if (key->type == KEY_MODEL_LIST ||
                   (key->type == KEY_ELEMENTS && !parse_element(item))) {
            text_append(wanted, " ('%.20s' is %s)", item,
                        key->type == KEY_ELEMENTS ? "an unknown element" : "not one");
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

static json_t *parse_energies(json_t *given, text_buffer *wanted)
{
    const char *text = json_string_value(given), *symbol;
    static const char *const ways[] = {"auto", "fit", "keep", "isolated"};
    for (size_t i = 0; text && i < COUNT_OF(ways); i++)
        if (strcmp(text, ways[i]) == 0)
            return json_string(text);
    double mean;
    if (text && parse_number(text, &mean))
        return json_real(mean);
    json_t *energies = json_object(), *item;
    json_object_foreach (given, symbol, item) {
        double energy;
        if (parse_element(symbol) && parse_number(json_string_value(item), &energy))
            json_object_set_new(energies, mlip_element_symbol(parse_element(symbol)),
                                json_real(energy));
    }
    if (json_is_object(given) && json_object_size(energies) == json_object_size(given))
        return energies;
    json_decref(energies);
    text_append(wanted,
                "auto, fit, keep, isolated, a number, or a map from elements to eV such as {Si: "
                "-0.81, O: -1.92}");
    return NULL;
}

static json_t *parse_weights(json_t *given, text_buffer *wanted)
{
    json_t *weights = json_object(), *item;
    const char *name;
    double weight;
    json_object_foreach (given, name, item)
        if (parse_number(json_string_value(item), &weight) && weight >= 0)
            json_object_set_new(weights, name, json_real(weight));
    if (json_is_object(given) && json_object_size(weights) == json_object_size(given))
        return weights;
    json_decref(weights);
    text_append(wanted, "a map to numbers from 0 up, such as {bulk: 1, surface: 5}");
    return NULL;
}

static json_t *parse_model_value(const char *text)
{
    double number;
    bool flag;
    if (parse_number(text, &number))
        return number == floor(number) && fabs(number) < 1e9 ? json_integer((json_int_t)number)
                                                             : json_real(number);
    return parse_flag(text, &flag) ? json_boolean(flag) : json_string(text);
}

static json_t *parse_scalar(const config_key *key, const char *text, text_buffer *wanted)
{
    double number;
    bool flag;
    switch (key->type) {
    case KEY_FLAG:
        text_append(wanted, "true or false");
        return parse_flag(text, &flag) ? json_boolean(flag) : NULL;
    case KEY_CHOICE:
    case KEY_UNIT:
        return parse_choice(key, text, wanted);
    case KEY_REAL:
    case KEY_INTEGER:
        return parse_bounded(key, text, wanted);
    case KEY_DURATION:
        return parse_duration(key, text, wanted);
    case KEY_MODEL:
        return parse_model_value(text);
    case KEY_SIGN:
        text_append(wanted, "1 or -1");
        return parse_number(text, &number) && fabs(number) == 1 ? json_integer((int)number) : NULL;
    default:
        return json_string(text);
    }
}

static json_t *parse_value(const config_key *key, json_t *given, text_buffer *wanted)
{
    if (key->type == KEY_FILES || key->type == KEY_ELEMENTS || key->type == KEY_NAMES ||
        key->type == KEY_MODEL_LIST)
        return parse_list(key, given, wanted);
    if (key->type == KEY_ENERGIES)
        return parse_energies(given, wanted);
    if (key->type == KEY_WEIGHTS)
        return parse_weights(given, wanted);
    if (json_is_string(given))
        return parse_scalar(key, json_string_value(given), wanted);
    text_append(wanted, "a single value");
    return NULL;
}

/* A key of the schema, or a setting of the model, which has no field. */
static mlip_status find_key(const char *name, const char *origin, config_key *key, mlip_error *err)
{
    suggestion nearest = {.word = name};
    for (const config_key *k = config_keys; k->name; k++) {
        *key = *k;
        if (strcmp(name, k->name) == 0 && (!is_only_option(k) || strcmp(origin, name) == 0))
            return MLIP_OK;
        if (!is_only_option(k))
            suggest(&nearest, k->name);
    }
    const char *section = "";
    mlip_setting s;
    for (int i = 0; mlip_setting_at(i, &s); i++) {
        const bool is_text = same_name(s.type, "text") || same_name(s.type, "choice");
        *key = (config_key){.type = is_text                     ? KEY_TEXT
                                    : same_name(s.type, "list") ? KEY_MODEL_LIST
                                                                : KEY_MODEL};
        if (starts_with(name, model_section) && strcmp(name + MODEL_PREFIX, s.name) == 0)
            return MLIP_OK;
        suggestion bare = {.word = starts_with(name, model_section) ? name + MODEL_PREFIX : name};
        suggest(&bare, s.name);
        if (bare.distance < nearest.distance) {
            nearest = bare;
            section = model_section;
        }
    }
    return fail(err, "%s: unknown key '%.80s'; did you mean '%s%s'?", origin, name, section,
                nearest.nearest);
}

static void store_field(config *c, const config_key *key, json_t *value)
{
    void *field = (char *)c + key->offset;
    const double number = key->type == KEY_CHOICE ? choice_index(key, json_string_value(value))
                          : key->type == KEY_FLAG ? json_is_true(value)
                                                  : json_number_value(value);
    switch (key->field) {
    case AS_DOUBLE:
        *(double *)field = number;
        break;
    case AS_LONG:
        *(long *)field = (long)number;
        break;
    case AS_INT:
        *(int *)field = (int)number;
        break;
    case AS_BOOL:
        *(bool *)field = number != 0;
        break;
    case AS_TEXT:
        *(const char **)field = json_string_value(value);
        break;
    case AS_JSON:
        *(json_t **)field = value;
    }
}

static json_t *load_field(const config *c, const config_key *key)
{
    const void *field = (const char *)c + key->offset;
    if (key->field == AS_TEXT)
        return json_string(*(const char *const *)field);
    if (key->field == AS_JSON)
        return json_deep_copy(*(json_t *const *)field);
    if (key->field == AS_DOUBLE && key->type != KEY_SIGN)
        return json_real(*(const double *)field);
    const long number = key->field == AS_DOUBLE ? (long)*(const double *)field
                        : key->field == AS_LONG ? *(const long *)field
                        : key->field == AS_INT  ? *(const int *)field
                                                : *(const bool *)field;
    if (key->type == KEY_CHOICE)
        return json_string(key->choices[number]);
    return key->type == KEY_FLAG ? json_boolean(number) : json_integer(number);
}

/* Takes over the value. */
static void keep_value(config *c, const config_key *key, const char *name, json_t *value)
{
    if (json_object_set_new(key->name ? c->values : c->train.given_shape,
                            key->name ? name : name + MODEL_PREFIX, value) != 0)
        die_out_of_memory();
    if (key->name)
        store_field(c, key, value);
}

/* As keep_value, for one that no default may replace. */
static void keep_given(config *c, const config_key *key, const char *name, json_t *value,
                       const char *origin)
{
    keep_value(c, key, name, value);
    json_object_set_new(c->origin, name, json_string_nocheck(origin));
    if (key->given_offset)
        *((bool *)c + key->given_offset) = true;
}

mlip_status config_set(config *c, const char *name, json_t *given, const char *origin,
                       mlip_error *err)
{
    config_key key;
    MLIP_TRY(find_key(name, origin, &key, err));
    scoped_text wanted = {0};
    json_t *value = parse_value(&key, given, &wanted);
    if (value) {
        keep_given(c, &key, name, value, origin);
    } else {
        scoped_char *found = json_dumps(given, JSON_ENCODE_ANY);
        (void)fail(err, "%s: %s must be %s, not %.200s", origin,
                   name[0] == '-' ? "the value" : name, text_of(&wanted), found ? found : "that");
    }
    return value ? MLIP_OK : MLIP_ERROR_INPUT;
}

static json_t *given_as(const char *text)
{
    return text[0] == '[' || text[0] == '{' ? parse_yaml_value(text) : json_string(text);
}

mlip_status config_set_text(config *c, const char *name, const char *text, const char *origin,
                            mlip_error *err)
{
    json_auto_t *given = given_as(text);
    if (!given)
        return fail(err,
                    "%s: the value of %.80s is neither UTF-8 text nor a plain YAML list or map",
                    origin, name);
    return config_set(c, name, given, origin, err);
}

void config_init(config *c)
{
    *c = (config){
        .train.given_shape = json_object(), .values = json_object(), .origin = json_object()};
    scoped_text unused = {0};
    for (const config_key *key = config_keys; key->name; key++) {
        json_auto_t *given = given_as(key->default_text);
        keep_value(c, key, key->name, parse_value(key, given, &unused));
    }
}

void config_free(config *c)
{
    json_decref(c->train.shape);
    json_decref(c->train.given_shape);
    json_decref(c->values);
    json_decref(c->origin);
}

static void keep_stored(config *c, const char *name, json_t *value, const char *origin)
{
    config_key key;
    if (json_object_get(c->origin, name) || find_key(name, "", &key, &(mlip_error){0}) != MLIP_OK ||
        (key.name && !key.is_chosen))
        return;
    keep_given(c, &key, name, json_incref(value), origin);
}

/* The values with which the keys that version 0.1.0 lacked do as it did. */
static void add_first_release_keys(json_t *stored)
{
    json_object_update_missing_new(
        stored, json_pack("{ss sb sb sf sf sb}", "train.optimizer", "adamw",
                          "data.fit_pressure_offset", false, "train.settle_energies", false,
                          "loss.balance", 0.0, "train.ridge", 0.0, "train.own_replay", false));
}

void config_keep_choices(config *c, json_t *stored, bool is_from_first_release)
{
    if (is_from_first_release)
        add_first_release_keys(stored);
    /* With another preset or a model to start from, the stored shape would only hide the cause. */
    const json_t *preset = json_object_get(stored, "preset");
    const bool keeps_shape = !*c->train.from && json_string_length(preset) > 0 &&
                             (!json_object_get(c->origin, "preset") ||
                              json_equal(preset, json_object_get(c->values, "preset")));
    const char *name;
    json_t *value;
    json_object_foreach (stored, name, value) {
        const bool is_shape =
            strcmp(name, "preset") == 0 ||
            (starts_with(name, model_section) && strcmp(name, "model.reference_energies") != 0);
        if (keeps_shape || !is_shape)
            keep_stored(c, name, value, "the checkpoint");
    }
}

/* A run writes every key, and these are some of the last that anyone would type. */
void config_migrate_first_release(config *c, const char *origin)
{
    static const char *const marks[] = {"data.virial_sign", "data.most_valid",
                                        "train.average_decay", "train.decay_error",
                                        "train.plateau_factor"};
    bool is_old_run = !json_object_get(c->origin, "train.optimizer");
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        is_old_run &= json_object_get(c->origin, marks[i]) != NULL;
    if (!is_old_run)
        return;
    json_auto_t *keys = json_object();
    add_first_release_keys(keys);
    if (json_object_get(c->origin, "model.zbl")) /* it made a new model */
        json_object_set_new(keys, "model.wall", json_false());
    const char *name;
    json_t *value;
    json_object_foreach (keys, name, value)
        keep_stored(c, name, value, origin);
}

static const char *origin_of(const config *c, const char *section, const char *key)
{
    const json_t *origin = json_object_get(c->origin, path_from("%s%s", section, key).text);
    return origin ? json_string_value(origin) : "the preset";
}

static mlip_status check_model_shape(const config *c, mlip_error *err)
{
    json_auto_t *shape = json_copy(c->train.shape);
    json_object_set_new(shape, "elements", json_pack("[s]", "H"));
    json_object_del(shape, "covalent_radii"); /* their count depends on the elements */
    scoped_char *text = json_dumps(shape, 0);
    mlip_error cause;
    const mlip_status status = mlip_settings_check(text, &cause);
    if (status == MLIP_OK)
        return MLIP_OK;
    const file_path key = path_from("%.*s", (int)strcspn(cause.message, " "), cause.message);
    return mlip_fail(err, status, "%s: model.%.300s", origin_of(c, model_section, key.text),
                     cause.message);
}

/* The model to start from has its shape already. */
static mlip_status check_no_shape(config *c, mlip_error *err)
{
    const char *section = model_section,
               *key = json_object_iter_key(json_object_iter(c->train.given_shape));
    if (*c->preset && strcmp(c->preset, "auto") != 0) {
        section = "";
        key = "preset";
    }
    c->preset = "";
    return key ? fail(err, "%s: %s%s cannot be set, since the model of --from keeps its shape",
                      origin_of(c, section, key), section, key)
               : MLIP_OK;
}

mlip_status config_apply_preset(config *c, mlip_error *err)
{
    if (*c->train.from)
        return check_no_shape(c, err);
    c->train.chooses_shape = strcmp(c->preset, "auto") == 0;
    const char *preset = c->train.chooses_shape ? "mace-64" : c->preset;
    scoped_char *text = mlip_preset_settings(preset);
    if (!text) {
        suggestion nearest = {.word = c->preset};
        for (int i = 0; mlip_preset_name(i); i++)
            suggest(&nearest, mlip_preset_name(i));
        return fail(err, "%s: unknown preset '%.80s'; did you mean '%s'?",
                    origin_of(c, "", "preset"), c->preset, nearest.nearest);
    }
    json_decref(c->train.shape);
    c->train.shape = json_loads(text, 0, NULL);
    const json_t *named = json_object_get(c->train.given_shape, "architecture");
    if (named && !json_equal(named, json_object_get(c->train.shape, "architecture")))
        return fail(err,
                    "%s: model.architecture is not that of the preset %s; choose another preset",
                    origin_of(c, model_section, "architecture"), preset);
    json_object_update(c->train.shape, c->train.given_shape);
    return check_model_shape(c, err);
}

/* So that config.yaml reruns the job from any folder. */
static void make_absolute(json_t *paths)
{
    const char *path = json_string_value(paths);
    if (path && *path)
        json_string_set(paths, absolute_path(path).text);
    for (size_t i = 0; i < json_array_size(paths); i++)
        make_absolute(json_array_get(paths, i));
}

json_t *config_to_json(const config *c, const train_options *resolved, key_selection keys)
{
    config now = *c;
    now.train = *resolved;
    json_t *values = json_object(), *value;
    for (const config_key *key = config_keys; !is_only_option(key); key++) {
        if (keys == BINDING_KEYS && key->may_change)
            continue;
        value = load_field(&now, key);
        const char *text = json_string_value(value); /* a log's % stands for a path */
        if (key->is_path && !(text && strchr(text, '%')))
            make_absolute(value);
        json_object_set_new(values, key->name, value);
    }
    const char *name;
    json_object_foreach (resolved->shape, name, value)
        json_object_set(values, path_from("%s%s", model_section, name).text, value);
    return values;
}
