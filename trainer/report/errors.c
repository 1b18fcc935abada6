#include "report/errors.h"

#include <math.h>

const struct error_unit error_units[MLIP_N_LABELS] = {
    {"energy", "meV/atom", 1000}, {"force", "meV/A", 1000}, {"stress", "GPa", GPA_PER_EV_A3}};

static void add_error(error_sums *sums, int label, double error)
{
    sums->count[label]++;
    sums->absolute[label] += fabs(error);
    sums->squares[label] += error * error;
}

void errors_add_frame(error_sums *sums, const frame *f, const prediction *predicted)
{
    sums->n_frames++;
    sums->n_atoms += (size_t)f->n_atoms;
    if (f->has_energy)
        add_error(sums, MLIP_ENERGY, (predicted->energy - f->energy) / f->n_atoms);
    for (size_t i = 0; i < 3 * (size_t)f->n_atoms && f->has_forces; i++)
        add_error(sums, MLIP_FORCE, predicted->force[i] - f->atoms.at[i / 3].force[i % 3]);
    for (int k = 0; k < 6 && f->has_stress; k++)
        add_error(sums, MLIP_VIRIAL, predicted->stress[k] - f->stress[k]);
}

static double errors_mae(const error_sums *sums, int label)
{
    if (sums->count[label] == 0)
        return NAN;
    return error_units[label].factor * sums->absolute[label] / sums->count[label];
}

double errors_rmse(const error_sums *sums, int label)
{
    if (sums->count[label] == 0)
        return NAN;
    return error_units[label].factor * sqrt(sums->squares[label] / sums->count[label]);
}

static void set_error(json_t *object, int label, const char *kind, double value)
{
    char key[32];
    snprintf(key, sizeof key, "%s_%s", error_units[label].name, kind);
    json_object_set_new(object, key, isfinite(value) ? json_real(value) : json_null());
}

json_t *errors_to_json(const error_sums *sums)
{
    json_t *object = json_pack("{sI sI}", "frames", (json_int_t)sums->n_frames, "atoms",
                               (json_int_t)sums->n_atoms);
    for (int label = 0; label < MLIP_N_LABELS; label++) {
        set_error(object, label, "mae", errors_mae(sums, label));
        set_error(object, label, "rmse", errors_rmse(sums, label));
    }
    return object;
}

void errors_print_heading(FILE *stream)
{
    fprintf(stream, "%14s", "");
    for (int label = 0; label < MLIP_N_LABELS; label++) {
        char title[40];
        snprintf(title, sizeof title, "%s (%s)", error_units[label].name, error_units[label].unit);
        fprintf(stream, "%22s", title);
    }
    fprintf(stream, "\n%14s", "frames");
    for (int label = 0; label < MLIP_N_LABELS; label++)
        fprintf(stream, "%12s%10s", "MAE", "RMSE");
    fputc('\n', stream);
}

void errors_print_row(FILE *stream, const char *title, const error_sums *sums)
{
    fprintf(stream, "%-6s%8zu", title, sums->n_frames);
    for (int label = 0; label < MLIP_N_LABELS; label++)
        if (sums->count[label] > 0)
            fprintf(stream, "  %10.4g%10.4g", errors_mae(sums, label), errors_rmse(sums, label));
        else
            fprintf(stream, "%12s%10s", "-", "-");
    fputc('\n', stream);
}
