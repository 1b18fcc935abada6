/* What a command is told, by its options, by --set and by a YAML file. Every value is checked as it
 * is set, and lands in a typed field. */
#ifndef TRAINER_CONFIG_CONFIG_H
#define TRAINER_CONFIG_CONFIG_H

#include "fit/options.h"
#include "predict/relax.h"

typedef struct {
    train_options train; /* the other commands share its fields for reading and for the engine */
    const char *preset, *out, *output;
    bool resumes, overwrites, prints_json, profiles;
    json_t *models, *references, *assignments;
    relax_options relax;
    long select_count;
    double max_deviation;

    json_t *values; /* name -> value, which owns what the fields point to */
    json_t *origin; /* name -> "job.yaml:12" or "--set", for what the user gave */
} config;

void config_init(config *c); /* with the defaults */
void config_free(config *c);

/* `name` is a key, or an option that has none. `given` is text, or a list or map of texts. */
mlip_status config_set(config *c, const char *name, json_t *given, const char *origin,
                       mlip_error *err);
/* Reads the text as YAML if it starts with [ or {. */
mlip_status config_set_text(config *c, const char *name, const char *text, const char *origin,
                            mlip_error *err);
/* For a run that resumes. `stored` has its BINDING_KEYS, and gives those that the trainer chooses,
 * unless the user has given them. Those of a run of version 0.1.0 gain the keys that it lacked. */
void config_keep_choices(config *c, json_t *stored, bool is_from_first_release);
/* If what was read is the config.yaml of such a run, sets the newer keys so that it runs as it did.
 */
void config_migrate_first_release(config *c, const char *origin);

/* Fills in the model's shape from the preset, and has the core check it. With a model to start
 * from, checks that no shape was given. */
mlip_status config_apply_preset(config *c, mlip_error *err);

/* A new object of the keys' values, with the training's as the job has resolved them. Either it has
 * all keys, with absolute paths, or only those that must not change when a run resumes. */
typedef enum { ALL_KEYS, BINDING_KEYS } key_selection;
json_t *config_to_json(const config *c, const train_options *resolved, key_selection keys);

/* ---- yaml.c ---- */

mlip_status config_read_file(config *c, const char *path, mlip_error *err);
json_t *parse_yaml_value(const char *text); /* a list or map of scalars, or NULL */
text_buffer yaml_of(json_t *values);

#endif
