#include "fit/schedule.h"

#include <math.h>

/* Forces shape the surface first; energies, which are few and noisy, then set its levels. Their
 * weight grows mostly in the last third, when the rate is low enough to bear that noise. */
by_label schedule_weights(const schedule *s, double progress)
{
    by_label weights = s->first_weights;
    weights.of[MLIP_ENERGY] *=
        pow(s->energy_growth, s->late_stage > 0 ? progress >= s->late_stage : pow(progress, 3));
    return weights;
}

static double share_of_peak(const schedule *s, const run_state *state)
{
    const double after = (state->progress - s->warmup) / (1 - s->warmup);
    if (after < 0)
        return fmax(state->progress / s->warmup, 0.01);
    if (s->shape == PLATEAU)
        return state->plateau_share;
    return s->shape == COSINE ? (1 + cos(M_PI * after)) / 2 : 1 - after;
}

mlip_update schedule_next_update(const schedule *s, run_state *state, double gradient_norm)
{
    const double n = (double)++state->n_steps, epoch = (double)state->epoch;
    mlip_update update = s->peak;
    update.step = state->n_steps;
    update.rate *= share_of_peak(s, state);
    /* A long run at a short run's rate fits its training frames and little else. */
    if (s->rate_steps > 0)
        update.rate *= fmin(sqrt((double)s->rate_steps * state->progress / n), 1);
    state->rate = update.rate;
    /* Decay guards against learning frames by heart, which takes many passes. */
    if (epoch < s->decay_epochs)
        update.weight_decay *= epoch / s->decay_epochs;
    /* Labels that can be predicted closely have little noise to learn, and decay only blurs them.
     */
    if (state->relative_error < s->decay_error)
        update.weight_decay *= state->relative_error / s->decay_error;
    update.ridge = s->ridge * state->usual_ridge * pow(1.25, (double)state->n_ridge_rises);
    /* Early on, a long average would still remember the random start. */
    update.average_decay = fmin(update.average_decay, (n - 1) / (n + 9));

    /* Gradients shrink a thousandfold in a run, so no fixed limit would suit all of it. */
    if (state->running_norm == 0)
        state->running_norm = gradient_norm;
    update.max_norm = s->gradient_clip * state->running_norm;
    state->running_norm +=
        0.02 * (fmin(gradient_norm, 4 * state->running_norm) - state->running_norm);
    return update;
}

/* An error that has risen by 1% from its lowest shows that the model learns its frames by heart.
 * The rises end, since by then a still stronger ridge would cost more than it saves. A plain error
 * gets none: its ridge is strong already, so a rise would lift the error, and call for the next. */
void schedule_adjust_ridge(run_state *state, mlip_loss_form form, double valid_squares)
{
    const long most_rises = is_plain_error(form) ? 0 : 12;
    if (state->lowest_squares == 0 || valid_squares < state->lowest_squares)
        state->lowest_squares = valid_squares;
    if (valid_squares > pow(1.01, 2) * state->lowest_squares)
        state->n_ridge_rises += state->n_ridge_rises < most_rises;
    else
        state->n_ridge_rises -= state->n_ridge_rises > 0;
}

bool schedule_count_validation(const schedule *s, run_state *state, double valid_loss)
{
    if (valid_loss < state->best_loss) {
        state->best_loss = valid_loss;
        state->n_stale = state->n_flat = 0;
        return true;
    }
    if (state->progress < s->warmup) /* the rate is not yet what it will be */
        return false;
    if (++state->n_flat >= s->plateau_patience) {
        state->plateau_share *= s->plateau_factor;
        state->n_flat = 0;
    }
    if (++state->n_stale == s->patience) {
        say("stopping early: the last %ld validations were no better", s->patience);
        state->progress = 1;
    }
    return false;
}
