/* The one description of each key and option: its type, field, default and help. The parser,
 * --help, config.yaml and the manual's tables all follow from it. The core describes the model's
 * shape. */
#ifndef TRAINER_CONFIG_SCHEMA_H
#define TRAINER_CONFIG_SCHEMA_H

#include "config/config.h"

typedef enum {
    KEY_TEXT,
    KEY_CHOICE, /* its field gets the text, or else its index */
    KEY_REAL,
    KEY_INTEGER,
    KEY_SIGN,
    KEY_FLAG,
    KEY_DURATION, /* kept in seconds */
    KEY_UNIT,     /* of the quantity that is its first choice */
    KEY_FILES,
    KEY_ELEMENTS,
    KEY_NAMES,
    KEY_ENERGIES, /* fit, keep, isolated, a number, or one for each element */
    KEY_WEIGHTS,  /* a number for each of some names */
    KEY_MODEL,    /* a number or a flag; the core checks these two */
    KEY_MODEL_LIST,
} key_type;

typedef enum { AS_DOUBLE, AS_LONG, AS_INT, AS_BOOL, AS_TEXT, AS_JSON } field_type;

typedef struct {
    const char *name; /* such as "train.epochs"; an option that has no key gives its own */
    key_type type;
    field_type field;
    size_t offset;            /* of the field, in a config */
    const char *default_text; /* as a user would write it */
    const char *help;         /* --help shows the first sentence */
    double min, max;
    const char *choices[5];
    const char *option, *value_name; /* the second ends in "..." for a list */
    size_t given_offset;             /* of a flag that says that the user gave it, or 0 */
    bool is_path, may_change;        /* the second, when a run resumes */
    bool is_chosen; /* its default depends on the job or the version, so a resumed run keeps its own
                     */
} config_key;

extern const config_key config_keys[]; /* ends with one that has no name */

static inline bool is_only_option(const config_key *key)
{
    return key->name[0] == '-';
}

void list_choices(const config_key *key, text_buffer *text); /* of a choice or a unit */
void print_key_tables(FILE *stream);                         /* in Markdown, for the manual */

#endif
