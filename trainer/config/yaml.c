/* The configuration as a YAML file. */
#include "config/config.h"

#include <yaml.h>

enum { MAX_DEPTH = 16, MAX_FILE_MIB = 16 };

static const char *const sections[] = {"data", "model", "loss", "train", "run"};

static const char *scalar_text(const yaml_node_t *node)
{
    if (node->type != YAML_SCALAR_NODE)
        return NULL;
    const char *text = (const char *)node->data.scalar.value;
    return strlen(text) == node->data.scalar.length ? text : NULL;
}

/* A scalar, or a list or map of scalars; NULL for anything deeper or with a key twice. */
static json_t *flat_value(yaml_document_t *document, const yaml_node_t *node)
{
    if (node->type == YAML_SCALAR_NODE)
        return json_string(scalar_text(node));
    int failed = 0;
    json_auto_t *value = node->type == YAML_SEQUENCE_NODE ? json_array() : json_object();
    if (node->type == YAML_SEQUENCE_NODE) {
        for (const int *item = node->data.sequence.items.start;
             item < node->data.sequence.items.top; item++)
            failed |= json_array_append_new(
                value, json_string(scalar_text(yaml_document_get_node(document, *item))));
    } else {
        for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
             pair < node->data.mapping.pairs.top; pair++) {
            const char *key = scalar_text(yaml_document_get_node(document, pair->key));
            const char *text = scalar_text(yaml_document_get_node(document, pair->value));
            failed |=
                json_object_get(value, key) || json_object_set_new(value, key, json_string(text));
        }
    }
    return failed ? NULL : json_incref(value);
}

static void start_parser(yaml_parser_t *parser, const char *text, size_t length)
{
    if (!yaml_parser_initialize(parser))
        die_out_of_memory();
    yaml_parser_set_input_string(parser, (const unsigned char *)text, length);
}

/* The line at which lists and maps get deeper than any setting's, or 0. Loading those would take
 * time as the square of their depth. */
static long too_deep_at(const char *text, size_t length)
{
    yaml_parser_t parser;
    yaml_event_t event;
    start_parser(&parser, text, length);
    long line = 0;
    for (int depth = 0;
         line == 0 && yaml_parser_parse(&parser, &event) && event.type != YAML_NO_EVENT;
         yaml_event_delete(&event)) {
        depth += event.type == YAML_SEQUENCE_START_EVENT || event.type == YAML_MAPPING_START_EVENT;
        depth -= event.type == YAML_SEQUENCE_END_EVENT || event.type == YAML_MAPPING_END_EVENT;
        line = depth > MAX_DEPTH ? (long)event.start_mark.line + 1 : 0;
    }
    yaml_parser_delete(&parser);
    return line;
}

json_t *parse_yaml_value(const char *text)
{
    if (too_deep_at(text, strlen(text)))
        return NULL;
    yaml_parser_t parser;
    yaml_document_t document;
    json_t *value = NULL;
    start_parser(&parser, text, strlen(text));
    if (yaml_parser_load(&parser, &document)) {
        value = flat_value(&document, yaml_document_get_root_node(&document));
        yaml_document_delete(&document);
    }
    yaml_parser_delete(&parser);
    return value;
}

typedef struct {
    config *config;
    const char *path;
    yaml_document_t document;
} yaml_file;

static long line_of(const yaml_node_t *node)
{
    return (long)node->start_mark.line + 1;
}

static bool is_null(const yaml_node_t *node)
{
    const char *text = scalar_text(node);
    return text && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (!*text || strcmp(text, "~") == 0 || same_name(text, "null"));
}

static mlip_status read_setting(yaml_file *file, const char *section, const yaml_node_pair_t *pair,
                                mlip_error *err)
{
    const yaml_node_t *name = yaml_document_get_node(&file->document, pair->key);
    const yaml_node_t *node = yaml_document_get_node(&file->document, pair->value);
    if (!scalar_text(name))
        return fail_at(err, file->path, line_of(name), "a key must be a word");
    char key[200], origin[420];
    snprintf(key, sizeof key, "%.90s%s%.90s", section, *section ? "." : "", scalar_text(name));
    snprintf(origin, sizeof origin, "%.380s:%ld", file->path, line_of(name));
    if (json_object_get(file->config->origin, key))
        return fail(err, "%s: %s is set twice", origin, key);
    if (is_null(node))
        return fail(err, "%s: %s has no value", origin, key);

    json_auto_t *given = flat_value(&file->document, node);
    if (!given)
        return fail(err, "%s: the value of %s is nested too deeply, or repeats a key", origin, key);
    return config_set(file->config, key, given, origin, err);
}

static bool is_section(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        if (strcmp(name, sections[i]) == 0)
            return true;
    return false;
}

static mlip_status read_document(yaml_file *file, mlip_error *err)
{
    const yaml_node_t *root = yaml_document_get_root_node(&file->document);
    if (!root || is_null(root))
        return MLIP_OK;
    if (root->type != YAML_MAPPING_NODE)
        return fail_at(err, file->path, line_of(root),
                       "a configuration is a map of keys, such as 'preset: mace-64'");
    for (const yaml_node_pair_t *pair = root->data.mapping.pairs.start;
         pair < root->data.mapping.pairs.top; pair++) {
        const char *name = scalar_text(yaml_document_get_node(&file->document, pair->key));
        const yaml_node_t *node = yaml_document_get_node(&file->document, pair->value);
        if (name && is_section(name) && is_null(node))
            continue;
        if (!name || node->type != YAML_MAPPING_NODE || strchr(name, '.')) {
            MLIP_TRY(read_setting(file, "", pair, err));
            continue;
        }
        for (const yaml_node_pair_t *inner = node->data.mapping.pairs.start;
             inner < node->data.mapping.pairs.top; inner++)
            MLIP_TRY(read_setting(file, name, inner, err));
    }
    return MLIP_OK;
}

static mlip_status read_text(config *c, const char *path, const text_buffer *text, mlip_error *err)
{
    const long deep_line = too_deep_at(text_of(text), text->length);
    if (deep_line)
        return fail_at(err, path, deep_line, "lists and maps are nested over %d deep", MAX_DEPTH);
    yaml_parser_t parser;
    start_parser(&parser, text_of(text), text->length);

    yaml_file file = {.config = c, .path = path};
    mlip_status status = MLIP_OK;
    for (bool more = true; more && status == MLIP_OK;) { /* no document is left unread */
        if (!yaml_parser_load(&parser, &file.document)) {
            const bool has_tabs = strstr(text_of(text), "\n\t") != NULL;
            status = fail_at(err, path, (long)parser.problem_mark.line + 1, "not valid YAML: %s%s",
                             parser.problem ? parser.problem : "unreadable",
                             has_tabs ? "; indent with spaces, not tabs" : "");
            break;
        }
        more = yaml_document_get_root_node(&file.document) != NULL;
        status = read_document(&file, err);
        yaml_document_delete(&file.document);
    }
    yaml_parser_delete(&parser);
    return status;
}

mlip_status config_read_file(config *c, const char *path, mlip_error *err)
{
    FILE *stream = fopen(path, "rb");
    if (!stream)
        return fail_to(err, "open", path);
    scoped_text text = {0};
    char bytes[4096];
    for (size_t count;
         text.length <= MAX_FILE_MIB << 20 && (count = fread(bytes, 1, sizeof bytes, stream)) > 0;)
        text_add(&text, bytes, count);
    mlip_status status = ferror(stream) ? fail_to(err, "read", path) : MLIP_OK;
    fclose(stream);
    if (text.length > MAX_FILE_MIB << 20)
        status =
            fail(err, "%s: a configuration is at most %d MiB; are data meant? Those follow --train",
                 path, MAX_FILE_MIB);
    if (status == MLIP_OK)
        status = read_text(c, path, &text, err);
    if (status == MLIP_OK)
        config_migrate_first_release(c, path);
    return status;
}

/* JSON's forms are YAML's too, and its quotes keep any text a text. */
static void write_setting(text_buffer *yaml, const char *indent, const char *name,
                          const json_t *value)
{
    scoped_char *text = json_dumps(value, JSON_ENCODE_ANY);
    text_append(yaml, "%s%s: %s\n", indent, name,
                json_is_real(value) ? exact_number(json_real_value(value)).text : text);
}

text_buffer yaml_of(json_t *values)
{
    text_buffer yaml = {0};
    const char *key;
    json_t *value;
    json_object_foreach (values, key, value)
        if (!strchr(key, '.'))
            write_setting(&yaml, "", key, value);
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        const size_t length = strlen(sections[i]);
        text_append(&yaml, "%s:\n", sections[i]);
        json_object_foreach (values, key, value)
            if (strncmp(key, sections[i], length) == 0 && key[length] == '.')
                write_setting(&yaml, "  ", key + length + 1, value);
    }
    return yaml;
}
