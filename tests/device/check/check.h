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
/* And a grade of about 3. Silicon's crowding is 0.6 with a cutoff of 5 angstrom. */
void give_wall(mlip_model *model, double most_crowding);
double *doubles(size_t count);

/* ---- domains.c ---- */

/* How the atoms are given to the engines. */
typedef struct {
    int n_domains;   /* 1 or 2, each with an engine and a thread */
    bool has_images; /* a ghost that repeats an earlier row is named as its image */
    bool on_device;
} layout;

/* What two MPI ranks do, or one. The crystal's pairs set how far the ghosts reach. */
typedef struct domains domains;

domains *domains_create(const mlip_model *model, const mlip_options *options, const crystal *c,
                        layout how);
void domains_destroy(domains *all);
void domains_step(domains *all); /* the first has new pairs, and the others are steady */
/* The energy, the virial and then the forces, of the last step. */
double *domains_results(const domains *all);
mlip_engine *domains_engine(const domains *all); /* the first */

/* ---- timing.c ---- */

void take_one_step(const char *device, bool is_brief);
void print_timings(const char *device, bool is_brief);

#endif
