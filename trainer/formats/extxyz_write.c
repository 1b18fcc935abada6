#include "formats/extxyz.h"

/* What was not taken as a label, or as part of the frame, must not pass for one. */
static bool is_reserved(const read_rules *rules, const char *name)
{
    if (is_one_of(name, "Lattice", "pbc", "Properties"))
        return true;
    if (!is_energy(&rules->target))
        return same_name(name, rules->target.name);
    for (int label = 0; label < N_LABEL_RULES; label++)
        if (is_usual_name(rules->rule[label].label, name))
            return true;
    return same_name(without_prefix(name), "free_energy") || states_unit_of_label(name) ||
           is_one_of(name, "unit", "units");
}

const char *extra_name(file_reader *r, const char *name)
{
    if (r->rules->drops_predictions && starts_with(name, "mlip_"))
        return NULL;
    if (!is_reserved(r->rules, name))
        return name;
    r->scratch.length = 0;
    text_append(&r->scratch, "input_%s", name);
    return text_of(&r->scratch);
}

static void write_numbers(FILE *stream, const double *values, int count)
{
    for (int i = 0; i < count; i++)
        fprintf(stream, " %s", exact_number(values[i]).text);
}

static void write_key(FILE *stream, const char *prefix, const char *key, const double *values,
                      int count)
{
    const char *quote = count > 1 ? "\"" : "";
    fprintf(stream, " %s%s=%s%s", prefix, key, quote, exact_number(values[0]).text);
    write_numbers(stream, values + 1, count - 1);
    fputs(quote, stream);
}

static void write_tensor(FILE *stream, const char *key, const double tensor[6])
{
    double matrix[3][3];
    tensor_to_matrix(tensor, matrix);
    write_key(stream, "", key, (const double *)matrix, 9);
}

static void write_predictions(FILE *stream, const frame *f, const prediction *predicted,
                              const target *t)
{
    const double divisor = t->kind == MLIP_TARGET_MEAN ? f->n_atoms : 1,
                 value = predicted->energy / divisor;
    write_key(stream, "mlip_", is_energy(t) ? "energy" : t->name, &value, 1);
    if (t->kind == MLIP_TARGET_DIPOLE)
        write_key(stream, "mlip_", "dipole_vector", predicted->dipole, 3);
    if (predicted->has_stress)
        write_tensor(stream, "mlip_stress", predicted->stress);
    if (predicted->grade)
        write_key(stream, "mlip_", "max_grade", &predicted->largest_grade, 1);
    if (predicted->force_deviation) {
        write_key(stream, "mlip_", "energy_deviation", &predicted->energy_deviation, 1);
        write_key(stream, "mlip_", "max_force_deviation", &predicted->largest_deviation, 1);
    }
}

static int mask_width(const frame *f)
{
    for (int32_t i = 0; i < f->n_atoms; i++)
        if (f->atoms.at[i].fixed % ALL_AXES != 0)
            return 3;
    return 1;
}

static void write_header(FILE *stream, const frame *f, const prediction *predicted, const target *t,
                         int n_masks)
{
    fprintf(stream, "%d\nProperties=species:S:1:pos:R:3%s%s%s%s%s%s%s", f->n_atoms,
            f->has_forces ? ":forces:R:3" : "",
            predicted && predicted->force ? ":mlip_forces:R:3" : "",
            predicted && predicted->force_deviation ? ":mlip_force_deviation:R:1" : "",
            predicted && predicted->grade ? ":mlip_grade:R:1" : "", f->has_tags ? ":tags:I:1" : "",
            n_masks == 3 ? ":move_mask:L:3"
            : n_masks    ? ":move_mask:L:1"
                         : "",
            text_of(&f->extra_properties));
    if (f->has_cell)
        write_key(stream, "", "Lattice", (const double *)f->cell, 9);
    fprintf(stream, " pbc=\"%c %c %c\"", "FT"[f->periodic[0]], "FT"[f->periodic[1]],
            "FT"[f->periodic[2]]);
    if (f->has_energy && is_energy(t))
        write_key(stream, "", "energy", &f->energy, 1);
    else if (f->has_energy)
        write_key(stream, "", t->name, f->target, f->target_count);
    if (f->has_stress)
        write_tensor(stream, "stress", f->stress);
    if (predicted)
        write_predictions(stream, f, predicted, t);
    fprintf(stream, "%s\n", text_of(&f->keys));
}

void write_extxyz_frame(FILE *stream, const frame *f, const prediction *predicted, const target *t)
{
    const int n_masks = f->has_fixed ? mask_width(f) : 0;
    write_header(stream, f, predicted, t, n_masks);
    const char *extra = text_of(&f->extra_rows);
    for (size_t i = 0; i < (size_t)f->n_atoms; i++) {
        const atom *a = &f->atoms.at[i];
        fputs(mlip_element_symbol(a->atomic_number), stream);
        write_numbers(stream, a->position, 3);
        write_numbers(stream, a->force, f->has_forces ? 3 : 0);
        if (predicted && predicted->force)
            write_numbers(stream, predicted->force + 3 * i, 3);
        if (predicted && predicted->force_deviation)
            write_numbers(stream, predicted->force_deviation + i, 1);
        if (predicted && predicted->grade)
            write_numbers(stream, predicted->grade + i, 1);
        if (f->has_tags)
            fprintf(stream, " %d", a->tag);
        for (int x = 0; x < n_masks; x++)
            fputs(a->fixed >> x & 1 ? " F" : " T", stream);
        const size_t length = strcspn(extra, "\n");
        fprintf(stream, "%.*s\n", (int)length, extra);
        extra += length + (extra[length] != '\0');
    }
}
