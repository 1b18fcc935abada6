/* The training loop. Its caller keeps the time and writes the files, through callbacks.
 *
 *     job_prepare, training_start, training_run, training_finish, training_calibrate,
 *     training_evaluate, training_free, job_free
 *
 * Under MPI, all ranks make each call and get each callback. */
#ifndef TRAINER_FIT_TRAIN_H
#define TRAINER_FIT_TRAIN_H

#include "fit/loader.h"
#include "predict/details.h"
#include "predict/predict.h"

typedef struct training training;

typedef struct {
    void *context;
    double (*clock)(void *context);        /* seconds since this launch began */
    bool (*is_interrupted)(void *context); /* on any rank, it ends the run after this step */
    void (*on_step)(void *context, const training *t);
    /* `is_best` says that the model is now `t->best`. */
    mlip_status (*on_validation)(void *context, const training *t, bool is_best, mlip_error *err);
    mlip_status (*on_checkpoint)(void *context, const training *t, mlip_error *err);
} train_callbacks;

struct training {
    job *job;
    train_callbacks calls;
    mlip_options engine;
    mlip_fit *fit;
    mlip_model *best; /* the averaged weights with the lowest validation loss so far */
    run_state state;
    error_sums valid; /* of the averaged weights, at the last validation */
    double valid_loss;
    bool is_interrupted, is_finishing;

    loader *loader;
    MLIP_ARRAY(double) squared_error;
    double earlier_seconds; /* of the launches before this one */
    double checkpoint_seconds;
    bool are_labels_checked;
    double next_label_check; /* at this progress, until then */
};

/* Afresh, or from where the job resumes. Free the training even if this fails. */
mlip_status training_start(training *t, job *j, train_callbacks calls, mlip_error *err);
mlip_status training_run(training *t, mlip_error *err); /* until progress is 1, or interrupted */
/* Settles the energies of `best`. No checkpoint may follow, since the run cannot go on from that.
 */
mlip_status training_finish(training *t, mlip_error *err);
/* Gives `best` its grade, and its wall the energies that suit it. */
mlip_status training_calibrate(training *t, mlip_error *err);
void training_free(training *t);

/* The best model, and its errors on the train, valid and test frames. */
typedef struct {
    committee model;
    error_details errors[SPLIT_REPLAY];
} training_result;

/* `result` is all zeros. Free its committee even if this fails. */
mlip_status training_evaluate(const training *t, training_result *result, mlip_error *err);

static inline double run_seconds(const training *t)
{
    return t->earlier_seconds + t->calls.clock(t->calls.context);
}

error_sums training_errors(const training *t); /* of the logging interval; only their squares */

/* ---- Between the files of the loop ---- */

/* The final errors on the training frames are those of a sample of about this many atoms. */
#define MAX_EVALUATED_ATOMS 300000
/* The finish takes a sample of at most this many atoms, and validates this often, for two models.
 */
#define MAX_FINISH_ATOMS 50000
enum { N_FINISH_TRIALS = 5 };
/* The calibration finds what is usual from a sample of at most this many atoms. */
#define MAX_CALIBRATION_ATOMS 100000

double progress_of(const training *t); /* from 0 to 1 */
mlip_status take_step(training *t, mlip_error *err);
/* Sets `valid` and `valid_loss`. */
mlip_status measure_validation(training *t, const mlip_model *weights, mlip_error *err);
mlip_status validate(training *t, mlip_error *err); /* the averaged weights */

#endif
