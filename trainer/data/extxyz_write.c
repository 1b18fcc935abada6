#include "data/extxyz.h"

const char *extra_name(const char *name, text_buffer *scratch)
{
    static const char *const labels[] = {"energy", "forces", "stress"};
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        if (strncmp(name, "mlip_", 5) == 0 && strcmp(name + 5, labels[i]) == 0)
            return NULL;                  /* an earlier prediction, which this one replaces */
        if (same_name(name, labels[i])) { /* not the label, so it must not pass for it */
            text_append(scratch, "input_%s", name);
            return text_of(scratch);
        }
    }
    return name;
}

static void write_numbers(FILE *stream, const double *values, int count)
{
    for (int i = 0; i < count; i++)
        fprintf(stream, " %s", exact_number(values[i]).text);
}

static void write_matrix(FILE *stream, const char *key, const double matrix[9])
{
    fprintf(stream, " %s=\"%s", key, exact_number(matrix[0]).text);
    write_numbers(stream, matrix + 1, 8);
    fputc('"', stream);
}

static void write_tensor(FILE *stream, const char *key, const double tensor[6])
{
    double matrix[9];
    for (int k = 0; k < 6; k++) {
        matrix[3 * tensor_row[k] + tensor_column[k]] = tensor[k];
        matrix[3 * tensor_column[k] + tensor_row[k]] = tensor[k];
    }
    write_matrix(stream, key, matrix);
}

static void write_header(FILE *stream, const frame *f, const prediction *predicted)
{
    fprintf(stream, "%d\nProperties=species:S:1:pos:R:3%s:mlip_forces:R:3%s", f->n_atoms,
            f->has_forces ? ":forces:R:3" : "", text_of(&f->extra_properties));
    double cell[9];
    memcpy(cell, f->cell, sizeof cell);
    if (f->has_cell)
        write_matrix(stream, "Lattice", cell);
    fprintf(stream, " pbc=\"%c %c %c\"", "FT"[f->periodic[0]], "FT"[f->periodic[1]],
            "FT"[f->periodic[2]]);
    if (f->has_energy)
        fprintf(stream, " energy=%s", exact_number(f->energy).text);
    if (f->has_stress)
        write_tensor(stream, "stress", f->stress);
    fprintf(stream, " mlip_energy=%s", exact_number(predicted->energy).text);
    if (predicted->has_stress)
        write_tensor(stream, "mlip_stress", predicted->stress);
    fprintf(stream, "%s\n", text_of(&f->extra_keys));
}

void write_extxyz_frame(FILE *stream, const frame *f, const prediction *predicted)
{
    write_header(stream, f, predicted);
    const char *extra = text_of(&f->extra_rows);
    for (size_t i = 0; i < (size_t)f->n_atoms; i++) {
        const atom *a = &f->atoms.at[i];
        fputs(mlip_element_symbol(a->atomic_number), stream);
        write_numbers(stream, a->position, 3);
        write_numbers(stream, a->force, f->has_forces ? 3 : 0);
        write_numbers(stream, predicted->force + 3 * i, 3);
        const size_t length = strcspn(extra, "\n");
        fprintf(stream, "%.*s\n", (int)length, extra);
        extra += length + (extra[length] != '\0');
    }
}
