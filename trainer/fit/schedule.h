/* What changes as a run goes from progress 0 to progress 1. */
#ifndef TRAINER_FIT_SCHEDULE_H
#define TRAINER_FIT_SCHEDULE_H

#include "fit/state.h"

typedef struct {
    enum { LINEAR, COSINE, PLATEAU } shape;
    long epochs, patience; /* 0 for no limit */
    long rate_steps, plateau_patience;
    double warmup, decay_epochs, decay_error, gradient_clip;
    double ridge; /* times run_state.usual_ridge, before any rise */
    double plateau_factor, energy_growth, late_stage;
    by_label first_weights;
    mlip_update peak;
} schedule;

by_label schedule_weights(const schedule *s, double progress);
/* Counts a step. */
mlip_update schedule_next_update(const schedule *s, run_state *state, double gradient_norm);
/* Takes the sum of the squared errors that a validation found for the ridge's label. */
void schedule_adjust_ridge(run_state *state, mlip_loss_form form, double valid_squares);
/* Counts a validation, and says whether it is the best so far. Out of patience, it ends the run. */
bool schedule_count_validation(const schedule *s, run_state *state, double valid_loss);

#endif
