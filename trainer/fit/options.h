/* All that a training job is told. config/schema.c explains each field, and gives its default. */
#ifndef TRAINER_FIT_OPTIONS_H
#define TRAINER_FIT_OPTIONS_H

#include "data/choose.h"
#include "data/split.h"
#include "fit/schedule.h"
#include "predict/errors.h"

typedef enum { SPLIT_TRAIN, SPLIT_VALID, SPLIT_TEST, SPLIT_REPLAY, N_SPLITS } split;
extern const char *const split_names[N_SPLITS];

typedef enum { SOAP, ADAMW } optimiser;

/* Borrows its texts and JSON. A limit or an interval of 0 is none. */
typedef struct {
    json_t *files[N_SPLITS]; /* lists of files, folders and patterns */
    read_rules read;         /* before complete_read_rules */
    frame_choice choice;
    split_options split;
    const char *cache;
    bool keeps_outliers, model_labels_replay, makes_replay, drops_other_elements,
        fits_pressure_offset;

    const char *from;            /* the model to fine-tune, or "" */
    json_t *shape, *given_shape; /* a new model's settings, and those of them that the user gave */
    bool chooses_shape;          /* no preset was named */
    json_t *reference_energies;  /* "auto", "fit", "keep", "isolated", a number, or a map */
    json_t *freeze;

    loss_rules loss;
    optimiser optimiser;
    bool settles_energies;
    schedule schedule;
    struct {
        long atoms, edges, frames, accumulate;
    } batch;
    long seed, valid_steps, checkpoint_steps;
    double max_time, checkpoint_time; /* seconds */
    double replay_ratio;
    error_thresholds thresholds;
    mlip_options engine;

    /* Where the user gave none of these, job_choose_defaults suits them to the job. */
    struct {
        bool weight_of[MLIP_N_LABELS], form_of[MLIP_N_LABELS], energy_growth;
        bool rate, rate_steps, beta1, beta2, weight_decay, ridge;
    } given;
} train_options;

#endif
