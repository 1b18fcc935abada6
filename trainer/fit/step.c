/* One step: each rank's share of the gradient, their sum, and the same update on all ranks. */
#include "base/communicator.h"
#include "fit/train.h"

#include <math.h>

/* Names the first frame whose error is not finite, or else the one with the largest. */
static mlip_status blame_divergence(const training *t, const batch_share *share, mlip_error *err)
{
    const double *error = t->squared_error.at;
    size_t worst = 0;
    for (size_t i = 1; i < MLIP_N_LABELS * share->frames.count; i++)
        if (isfinite(error[worst]) && !(error[i] <= error[worst]))
            worst = i;
    const frame *f = &share->frames.frames.at[worst / MLIP_N_LABELS];
    describe_at(err, f->path, f->line, "%s at this frame", err->message);
    return MLIP_ERROR_NOT_FINITE;
}

/* What the ranks sum at each step, beside the gradient. Only the first one's clock counts. */
typedef struct {
    by_label squares, count;
    double seconds_waited, n_interrupted, clock;
} step_totals;

/* Leaves `last` at this rank's last share that had frames. */
static mlip_status start_gradients(training *t, step_data *step, step_totals *totals,
                                   const batch_share **last, mlip_error *err)
{
    by_label each = schedule_weights(&t->job->options.schedule, t->state.progress);
    for (int label = 0; label < MLIP_N_LABELS; label++)
        each.of[label] /= fmax(step->n_terms.of[label], 1);
    for (batch_share *share = step->share; share < step->share + step->n_batches; share++) {
        if (share->frames.count == 0)
            continue;
        for (size_t k = 0; k < share->frames.count; k++)
            if (!share->is_replayed.at[k]) /* those come from other calculations */
                shift_virial(&share->labels, k,
                             t->state.pressure.per_atom * share->frames.frames.at[k].n_atoms);
        const mlip_labels labels = weigh_labels(&t->job->options.loss, &share->labels, each);
        grow(&t->squared_error, MLIP_N_LABELS * share->frames.count);
        *last = share;
        MLIP_TRY(mlip_fit_start_gradient(t->fit, graph_system(&share->graph), &labels,
                                         t->squared_error.at, err));
        add_squared_errors(&share->labels, share->frames.frames.at, t->squared_error.at,
                           &totals->squares, &totals->count);
    }
    return MLIP_OK;
}

static mlip_status find_gradient(training *t, step_data *step, step_totals *totals, double *norm,
                                 mlip_error *err)
{
    const batch_share *last = NULL;
    mlip_status status = start_gradients(t, step, totals, &last, err);
    totals->n_interrupted = t->calls.is_interrupted(t->calls.context);
    totals->clock = comm_is_root() ? run_seconds(t) : 0;
    if (status == MLIP_OK)
        status = comm_allreduce((double *)totals, sizeof *totals / sizeof(double), err);
    if (status == MLIP_OK)
        status = mlip_fit_finish_gradient(t->fit, comm_reducer(), norm, err);
    return status == MLIP_ERROR_NOT_FINITE && last ? blame_divergence(t, last, err) : status;
}

/* Those that the last validation, the finish, the calibration and the final errors evaluate. */
static double atoms_after_training(const job *j)
{
    const bool settles = j->options.settles_energies;
    const double n_validations = 2 + settles * (1 + 2 * N_FINISH_TRIALS);
    const double other_frames = n_validations * (double)dataset_size(&j->set[SPLIT_VALID]) +
                                (double)dataset_size(&j->set[SPLIT_TEST]);
    /* The calibration needs no forces, which saves half of the time. */
    const double calibrated = j->train.n_atoms + fmin(j->train.n_atoms, MAX_CALIBRATION_ATOMS);
    return fmin(j->train.n_atoms, MAX_EVALUATED_ATOMS) + calibrated / 2 +
           settles * 3 * fmin(j->train.n_atoms, MAX_FINISH_ATOMS) +
           other_frames * j->train.n_atoms / j->train.n_frames;
}

/* By epochs or by the clock, whichever is further along. What follows the training has to fit into
 * the time too, at about a fifth of the cost of a step for each atom. */
double progress_of(const training *t)
{
    const run_state *s = &t->state;
    const job *j = t->job;
    const double epochs_done =
        (double)(s->epoch - 1) + (double)s->position / (double)frames_in_epoch(j);
    const double epochs = (double)j->options.schedule.epochs;
    const double by_epochs = epochs > 0 ? epochs_done / epochs : 0;
    const double allowed = j->options.max_time;
    const double end =
        allowed -
        fmin(0.3 * atoms_after_training(j) * s->step_seconds / s->step_atoms + 0.2, allowed / 2);
    const double by_clock =
        allowed > 0 ? (s->seconds - s->first_step_seconds) / fmax(end - s->first_step_seconds, 1e-9)
                    : 0;
    return fmin(fmax(by_epochs, by_clock), 1);
}

static void record_step(training *t, const step_data *step, const step_totals *totals)
{
    run_state *s = &t->state;
    for (int label = 0; label < MLIP_N_LABELS; label++) {
        s->interval.squares.of[label] += totals->squares.of[label];
        s->interval.count.of[label] += totals->count.of[label];
    }
    if (s->n_steps == 1)
        s->first_step_seconds = s->seconds;
    const double seconds = fmax(totals->clock - s->seconds, 0);
    s->seconds = totals->clock;
    s->interval.seconds += seconds;
    s->interval.seconds_waited += totals->seconds_waited / comm_size();
    s->interval.n_atoms += step->n_atoms;
    s->step_seconds += seconds;
    s->step_atoms += step->n_atoms;
    s->position = (long)step->end;
    s->progress = progress_of(t);
    t->is_interrupted = totals->n_interrupted > 0;
}

mlip_status take_step(training *t, mlip_error *err)
{
    if (t->state.position == (long)frames_in_epoch(t->job))
        t->state.epoch++;
    const double asked = run_seconds(t);
    step_data *step;
    MLIP_TRY(loader_next(t->loader, &step, err));
    step_totals totals = {.seconds_waited = run_seconds(t) - asked};
    double norm = 0;
    MLIP_TRY(find_gradient(t, step, &totals, &norm, err));
    const mlip_update update = schedule_next_update(&t->job->options.schedule, &t->state, norm);
    record_step(t, step, &totals);
    return mlip_fit_update(t->fit, &update, err);
}
