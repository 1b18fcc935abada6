/* mlip-device-check: a device against the CPU, with no library but the engine. tests/gpu.sh runs
 * it. */
#ifndef TESTS_DEVICE_CHECK_H
#define TESTS_DEVICE_CHECK_H

#include "mlip/fit.h"

#include <stdio.h>
#include <stdlib.h>

/* Calls a function whose last argument is `&err`. Nothing is ever skipped: a failure ends the run.
 */
#define MUST(call)                                                                                 \
    do {                                                                                           \
        mlip_error err;                                                                            \
        if ((call) != MLIP_OK) {                                                                   \
            printf("FAILED: %s\n", err.message);                                                   \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

/* ---- crystal.c ---- */

typedef struct {
    int32_t n_atoms;
    double *position;
    int32_t *element;
    mlip_batch *batch;
} crystal;

/* Rattled diamond silicon, eight atoms to a cell, whose atoms take n_elements elements in turn. */
crystal make_crystal(const int cells[3], int n_elements, double cutoff);
void free_crystal(crystal *c);
mlip_model *make_preset(const char *name, int n_elements, double cutoff); /* 0 keeps its cutoff */
double *doubles(size_t count);

/* ---- domains.c ---- */

/* The energy, the virial and then the forces, from two engines on two threads that each own half of
 * the atoms and exchange halos. */
double *evaluate_in_two_domains(const mlip_model *model, const mlip_options *options,
                                const crystal *c);

/* ---- timing.c ---- */

void print_timings(const char *device, bool is_brief);

#endif
