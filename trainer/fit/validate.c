/* Measures a model in training, and at the end. */
#include "fit/consistency.h"
#include "fit/train.h"
#include "fit/verdict.h"

#include <math.h>

/* In a validation; fewer give a noisy loss. */
enum { FEWEST_REPLAY_ATOMS = 1000, FEWEST_VALID_FRAMES = 5, TOPPED_UP_FRAMES = 8 };

typedef struct {
    const loss_rules *rules;
    pressure_offset pressure;
    error_sums errors;
    weighted_sizes loss[MLIP_N_LABELS]; /* the root of each frame's mean term */
} measurement;

static mlip_status measure_frame(void *context, size_t index, frame *f, const prediction *predicted,
                                 mlip_error *err)
{
    (void)index, (void)err;
    measurement *m = context;
    add_pressure_offset(m->pressure, f);
    errors_add_frame(&m->errors, f, predicted);
    loss_sums own = {0};
    add_to_loss(m->rules, f, predicted, &own);
    for (int label = 0; label < MLIP_N_LABELS; label++)
        weighted_sizes_add(&m->loss[label], sqrt(own.sum.of[label] / own.count.of[label]),
                           own.count.of[label]);
    return MLIP_OK;
}

static error_sums no_errors(const job *j)
{
    return (error_sums){.target = j->target, .thresholds = j->options.thresholds};
}

static measurement start_measurement(const job *j)
{
    return (measurement){.rules = &j->options.loss, .errors = no_errors(j)};
}

static void measurement_free(measurement *m)
{
    for (int label = 0; label < MLIP_N_LABELS; label++)
        weighted_sizes_free(&m->loss[label]);
}

/* A frame that is far off is capped. Otherwise the best model would be the one that happens to lie
 * nearest to a wrong label. */
static double capped_loss(const measurement *m, by_label weights)
{
    double loss = 0;
    for (int label = 0; label < MLIP_N_LABELS; label++)
        loss += weights.of[label] * pow(capped_rms(&m->loss[label], 0), 2);
    return loss;
}

/* A frame or two would pick a model by chance, so some training frames then join in the loss. */
static mlip_status top_up(const training *t, committee *model, measurement *valid, mlip_error *err)
{
    const job *j = t->job;
    const size_t n_valid = dataset_size(&j->set[SPLIT_VALID]),
                 n_train = dataset_size(&j->set[SPLIT_TRAIN]);
    if (n_valid >= FEWEST_VALID_FRAMES || is_from_first_release(j))
        return MLIP_OK;
    size_t index[TOPPED_UP_FRAMES], count = 0;
    for (; count < n_train && n_valid + count < TOPPED_UP_FRAMES; count++)
        index[count] = shuffled(count, n_train, 1);
    dataset more = dataset_subset(&j->set[SPLIT_TRAIN], index, count);
    const error_sums errors = valid->errors;
    const mlip_status status = predict_dataset(model, &more, NULL, measure_frame, valid, err);
    if (!t->is_finishing) /* which reports none, but has to watch the forces */
        valid->errors = errors;
    dataset_free(&more);
    return status;
}

/* Forgetting has to count when the best model is picked, as it does in the steps. So a sample of
 * the replay frames joins in, with the same share as in an epoch. Frames that the job made up do
 * not: the starting model is exact on those, however wrong, and would always win. */
static mlip_status measure_with_replay(const training *t, committee *model, measurement *valid,
                                       double *loss, mlip_error *err)
{
    const job *j = t->job;
    const double ratio =
        j->has_own_replay ? 0 : (double)replay_frames_in_epoch(j) / j->train.n_frames;
    const by_label weights = schedule_weights(&t->job->options.schedule, 1);
    MLIP_TRY(predict_dataset(model, &j->set[SPLIT_VALID], NULL, measure_frame, valid, err));
    MLIP_TRY(top_up(t, model, valid, err));
    *loss = capped_loss(valid, weights);
    if (ratio == 0)
        return MLIP_OK;
    measurement replay = start_measurement(j);
    dataset sample = dataset_sample(
        &j->set[SPLIT_REPLAY], fmax(tally_of(&j->set[SPLIT_VALID]).n_atoms, FEWEST_REPLAY_ATOMS));
    const mlip_status status = predict_dataset(model, &sample, NULL, measure_frame, &replay, err);
    *loss = (*loss + ratio * capped_loss(&replay, weights)) / (1 + ratio);
    dataset_free(&sample);
    measurement_free(&replay);
    return status;
}

/* With the loss's weights that the run ends on, so that all models compare. */
mlip_status measure_validation(training *t, const mlip_model *weights, mlip_error *err)
{
    measurement m = start_measurement(t->job);
    m.pressure = t->state.pressure;
    committee model = {0};
    mlip_status status = MLIP_OK;
    t->valid_loss = NAN;
    /* With nothing to validate on, only the finish needs a loss, and gets that of `top_up`. */
    if (dataset_size(&t->job->set[SPLIT_VALID]) > 0 || t->is_finishing) {
        status = committee_add(&model, weights, &t->engine, err);
        if (status == MLIP_OK)
            status = measure_with_replay(t, &model, &m, &t->valid_loss, err);
    }
    committee_free(&model);
    t->valid = m.errors;
    measurement_free(&m);
    return status;
}

/* Once the model's forces are good enough to tell: tried after a thirtieth of the run, and then
 * each time that it has gone three times as far. A label that has no weight does no harm. */
static mlip_status check_labels_agree(training *t, mlip_error *err)
{
    const job *j = t->job;
    const double progress = t->state.progress;
    if (t->are_labels_checked || !is_energy(&j->target) ||
        progress < fmax(t->next_label_check, 1.0 / 30))
        return MLIP_OK;
    t->next_label_check = fmin(3 * progress, 1);
    committee model = {0};
    scoped_text contradiction = {0};
    mlip_status status = committee_add(&model, j->model, &t->engine, err);
    if (status == MLIP_OK)
        status = check_consistency(&model, &j->set[SPLIT_TRAIN], &j->rules,
                                   j->options.schedule.first_weights, &t->are_labels_checked,
                                   &contradiction, err);
    if (status == MLIP_OK)
        status = job_refuse_contradiction(j, &contradiction, err);
    committee_free(&model);
    return status;
}

/* Again each time that the run has gone twice as far, but not so late that the weights could no
 * longer follow. */
static mlip_status fit_pressure_offset(training *t, mlip_error *err)
{
    const job *j = t->job;
    run_state *s = &t->state;
    if (!j->options.fits_pressure_offset || s->progress < fmax(s->next_pressure_fit, 0.04) ||
        s->progress > 0.8)
        return MLIP_OK;
    s->next_pressure_fit = 2 * s->progress;
    const bool had_none = s->pressure.gpa == 0;
    committee model = {0};
    mlip_status status = committee_add(&model, j->model, &t->engine, err);
    if (status == MLIP_OK)
        status = find_pressure_offset(&model, &j->set[SPLIT_TRAIN], &s->pressure, err);
    if (had_none && s->pressure.gpa != 0)
        say("the stresses contradict the energies; their pressures get an offset of about %+.2g "
            "GPa",
            s->pressure.gpa);
    if (!had_none && s->pressure.gpa == 0)
        say("the better model shows no pressure offset after all, so there is none from here on");
    committee_free(&model);
    return status;
}

/* If the weights are drawn with a variance of 1 and n labels have a noise s, the likeliest weights
 * minimise mean(error^2) + (s^2 / n) sum(weight^2). Here s^2 is the part of the validation error
 * that the training frames lack, so that a model is held back only once it learns them by heart. */
static double usual_ridge(const training *t, int label)
{
    const job *j = t->job;
    const by_label weights = schedule_weights(&j->options.schedule, t->state.progress);
    const logging_interval *train = &t->state.interval;
    const double n_labels = label == MLIP_FORCE ? 3 * j->train.n_force_atoms : j->train.n_energies;
    if (t->valid.squares[label] == 0 || train->count.of[label] == 0)
        return 0;
    const double new_squares = t->valid.squares[label] / t->valid.count[label];
    const double gap = fmax(1 - train->squares.of[label] / train->count.of[label] / new_squares, 0);
    /* These two bounds keep a poor model or a small set from being pulled to zero, where it stays.
     */
    const double noise = fmin(sqrt(new_squares), 0.1 * energy_scale_of(j->model));
    const double n = fmax(n_labels, 30000);
    const double power = is_plain_error(j->options.loss.form[label]) ? 1 : 2;
    return gap * weights.of[label] * power * pow(noise, power) / n;
}

mlip_status validate(training *t, mlip_error *err)
{
    run_state *s = &t->state;
    const job *j = t->job;
    MLIP_TRY(mlip_fit_export(t->fit, MLIP_FIT_AVERAGE, j->model, err));
    MLIP_TRY(fit_pressure_offset(t, err));
    MLIP_TRY(measure_validation(t, j->model, err));
    MLIP_TRY(check_labels_agree(t, err));
    const error_sums *valid = &t->valid;
    if (valid->count[MLIP_FORCE] > 0 && j->force_scale > 0)
        s->relative_error =
            sqrt(valid->squares[MLIP_FORCE] / valid->count[MLIP_FORCE]) / j->force_scale;
    const int label =
        j->options.schedule.first_weights.of[MLIP_FORCE] > 0 ? MLIP_FORCE : MLIP_ENERGY;
    s->usual_ridge = usual_ridge(t, label);
    schedule_adjust_ridge(s, j->options.loss.form[label], valid->squares[label]);
    /* With nothing to validate on, the latest counts as the best. */
    const bool is_best =
        valid->n_frames == 0 || schedule_count_validation(&j->options.schedule, s, t->valid_loss);
    if (is_best) {
        MLIP_TRY(mlip_fit_export(t->fit, MLIP_FIT_AVERAGE, t->best, err));
        s->best_epoch = s->epoch;
    }
    MLIP_TRY(t->calls.on_validation(t->calls.context, t, is_best, err));
    s->interval = (logging_interval){0};
    return MLIP_OK;
}

typedef struct {
    error_details *details;
    frame_errors by_frame;
    pressure_offset pressure;
} evaluation;

static mlip_status evaluate_frame(void *context, size_t index, frame *f,
                                  const prediction *predicted, mlip_error *err)
{
    (void)index, (void)err;
    evaluation *e = context;
    add_pressure_offset(e->pressure, f);
    details_add_frame(e->details, f, predicted);
    frame_errors_add(&e->by_frame, &e->details->all.target, f, predicted);
    return MLIP_OK;
}

mlip_status training_evaluate(const training *t, training_result *result, mlip_error *err)
{
    const job *j = t->job;
    const element_table reference = fit_reference_energies(&j->set[SPLIT_TRAIN], 1);
    const split telling =
        dataset_size(&j->set[SPLIT_VALID]) >= FEWEST_VALID_FRAMES ? SPLIT_VALID : SPLIT_TRAIN;
    MLIP_TRY(committee_add(&result->model, t->best, &t->engine, err));
    for (split s = 0; s < SPLIT_REPLAY; s++) {
        dataset sample = dataset_sample(&j->set[s], s == SPLIT_TRAIN ? MAX_EVALUATED_ATOMS : 1e300);
        evaluation e = {&result->errors[s], {.reference = &reference}, t->state.pressure};
        details_start(e.details, no_errors(j), reference);
        const mlip_status status =
            predict_dataset(&result->model, &sample, "evaluating", evaluate_frame, &e, err);
        name_stray_frames(&e.by_frame, &sample, split_names[s]);
        if (status == MLIP_OK && s == telling)
            warn_if_useless(&e.by_frame, &j->target, j->options.schedule.first_weights,
                            split_names[s]);
        frame_errors_free(&e.by_frame);
        dataset_free(&sample);
        MLIP_TRY(status);
    }
    return MLIP_OK;
}
