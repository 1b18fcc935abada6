/* Rows of atoms, and notes on what became of their columns. */
#include "data/reader.h"

#include <stdarg.h>

/* A file with ever new keys should not bury the summary. */
enum { MAX_NOTES = 200 };

void note(reader *r, const char *format, ...)
{
    char sentence[400];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    json_t *count = json_object_get(r->set->notes, sentence);
    if (count)
        json_integer_set(count, json_integer_value(count) + 1);
    else if (json_object_size(r->set->notes) < MAX_NOTES)
        json_object_set_new_nocheck(r->set->notes, sentence, json_integer(1));
}

double use_label(reader *r, label_kind label, const char *name, const char *usual_unit)
{
    const label_rule *rule = &r->rules->rule[label];
    const char *unit = rule->unit ? rule->unit : usual_unit;
    r->found[label] = true;
    note(r, "%s from '%s' in %s%s", rule->label, name, unit,
         rule->sign < 0 ? ", sign reversed" : "");
    return rule->sign * unit_size(rule->quantity, unit);
}

mlip_status read_atom_count(reader *r, int32_t *count, mlip_error *err)
{
    long long value;
    if (!parse_integer(r->lines.text, &value))
        return fail_here(&r->lines, err,
                         "expected a frame's count of atoms, but found '%.60s'; is this file "
                         "extended XYZ or a LAMMPS dump, and is the count before it right?",
                         r->lines.text);
    if (value < 1 || value > MAX_FRAME_ATOMS)
        return fail_here(&r->lines, err, "the count of atoms, %lld, is not from 1 to %d", value,
                         MAX_FRAME_ATOMS);
    *count = (int32_t)value;
    return MLIP_OK;
}

mlip_status read_atom_row(reader *r, frame *f, int32_t index, size_t n_columns, atom **row,
                          mlip_error *err)
{
    MLIP_TRY(lines_next(&r->lines, err));
    if (!r->lines.text)
        return fail_here(&r->lines, err, "the file is truncated: it ends after %d of %d atoms",
                         index, f->n_atoms);
    split_words(r->lines.text, BLANKS, &r->words);
    if (r->words.count != n_columns)
        return fail_here(&r->lines, err,
                         "atom %d of %d should have %zu columns, but this line has %zu", index + 1,
                         f->n_atoms, n_columns, r->words.count);
    grow(&f->atoms, (size_t)index + 1);
    *row = &f->atoms.at[index];
    **row = (atom){.line = r->lines.number};
    return MLIP_OK;
}

mlip_status number_in_column(reader *r, size_t column, double *value, mlip_error *err)
{
    const char *word = r->words.word.at[column];
    if (!parse_number(word, value))
        return fail_here(&r->lines, err, "'%.60s' in column %zu is not a finite number", word,
                         column + 1);
    return MLIP_OK;
}

mlip_status element_in_column(reader *r, size_t column, int *atomic_number, mlip_error *err)
{
    const char *word = r->words.word.at[column];
    *atomic_number = parse_element(word);
    if (*atomic_number == 0)
        return fail_here(&r->lines, err, "unknown element '%.60s'", word);
    return MLIP_OK;
}

mlip_status element_of_type(reader *r, size_t column, int *atomic_number, mlip_error *err)
{
    const char *word = r->words.word.at[column];
    long long type;
    if (!parse_integer(word, &type) || type < 1 ||
        (size_t)type > json_array_size(r->rules->elements))
        return fail_here(&r->lines, err,
                         "type '%.20s' has no element; list one for each type, as in --set "
                         "data.elements=Si,O",
                         word);
    *atomic_number =
        parse_element(json_string_value(json_array_get(r->rules->elements, (size_t)type - 1)));
    return MLIP_OK;
}
