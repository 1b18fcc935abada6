/* Errors of predictions against labels. */
#ifndef TRAINER_REPORT_ERRORS_H
#define TRAINER_REPORT_ERRORS_H

#include "data/extxyz.h"
#include "mlip/fit.h"

/* By label: energy per atom, force components, and the six components of stress; eV and angstrom.
 */
typedef struct {
    size_t n_frames, n_atoms;
    double count[MLIP_N_LABELS], absolute[MLIP_N_LABELS], squares[MLIP_N_LABELS];
} error_sums;

/* How errors are shown. */
extern const struct error_unit {
    const char *name, *unit;
    double factor;
} error_units[MLIP_N_LABELS];

void errors_add_frame(error_sums *sums, const frame *f, const prediction *predicted);

/* In the units of error_units; NaN where there is no label. */
double errors_rmse(const error_sums *sums, int label);

json_t *errors_to_json(const error_sums *sums);
void errors_print_heading(FILE *stream);
void errors_print_row(FILE *stream, const char *title, const error_sums *sums);

#endif
