/* A training job: prepared from its configuration, then run. */
#ifndef TRAINER_FIT_JOB_H
#define TRAINER_FIT_JOB_H

#include "data/dataset.h"

typedef enum { SPLIT_TRAIN, SPLIT_VALID, SPLIT_TEST, N_SPLITS } split;
extern const char *const split_names[N_SPLITS];

typedef struct {
    config *config;
    double start_time; /* the time allowed counts from here */
    dataset set[N_SPLITS];
    mlip_model *model;
} job;

/* Reads and checks all data, sets frames aside for validation, and makes the untrained model.
 * Writes what it decides back into the configuration. Free the job even if this fails. */
mlip_status job_prepare(job *j, mlip_error *err);
mlip_status job_train(job *j, mlip_error *err);
void job_free(job *j);

/* The numbers 0 to count - 1 in a random order. */
void shuffle_indices(size_t *order, size_t count, uint64_t *random);

#endif
