/* Where a run stands: all that a checkpoint holds beside the weights. */
#ifndef TRAINER_FIT_STATE_H
#define TRAINER_FIT_STATE_H

#include "fit/loss.h"
#include "fit/pressure.h"

/* What has been summed since the last validation. */
typedef struct {
    by_label squares, count; /* of the training errors, as the weights were changing */
    double n_atoms, seconds, seconds_waited;
} logging_interval;

typedef struct {
    long epoch, position; /* from 1; the frames of it that are used up */
    long n_steps;
    double progress, seconds, first_step_seconds;
    double step_seconds, step_atoms; /* summed over the run */
    double rate, plateau_share;      /* the last step's; what plateaus have left of the peak */
    double running_norm;             /* a running mean of the gradient's length */
    double relative_error;           /* the last validation's force RMSE over the RMS force */
    double usual_ridge;              /* what that validation's error calls for */
    double lowest_squares;           /* of the ridge's label, in any validation; 0 before one */
    long n_ridge_rises;              /* net of its falls */
    double best_loss;
    long best_epoch;
    long n_stale; /* validations since the best one */
    long n_flat;  /* the same, or since the rate was cut if that is later */
    pressure_offset pressure;
    double next_pressure_fit; /* the progress at which it is fitted again */
    logging_interval interval;
} run_state;

#endif
