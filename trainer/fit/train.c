/* The training loop: its start, afresh or from a checkpoint, and what follows each step. */
#include "fit/train.h"
#include "base/communicator.h"
#include "base/lapack.h"

#include <math.h>

error_sums training_errors(const training *t)
{
    error_sums sums = {.target = t->job->target};
    memcpy(sums.count, t->state.interval.count.of, sizeof sums.count);
    memcpy(sums.squares, t->state.interval.squares.of, sizeof sums.squares);
    return sums;
}

static bool is_multiple(long n_steps, long interval)
{
    return interval > 0 && n_steps % interval == 0;
}

/* So that the time of the next step is its own, and the same on all ranks. */
static mlip_status set_clock(training *t, mlip_error *err)
{
    t->state.seconds = comm_is_root() ? run_seconds(t) : 0;
    return comm_allreduce(&t->state.seconds, 1, err);
}

static mlip_status follow_step(training *t, mlip_error *err)
{
    const train_options *o = &t->job->options;
    const run_state *s = &t->state;
    const bool validates = s->position == (long)frames_in_epoch(t->job) || s->progress == 1 ||
                           is_multiple(s->n_steps, o->valid_steps);
    if (validates)
        MLIP_TRY(validate(t, err));
    const bool saves =
        s->progress == 1 || t->is_interrupted || is_multiple(s->n_steps, o->checkpoint_steps) ||
        (o->checkpoint_time > 0 && s->seconds - t->checkpoint_seconds >= o->checkpoint_time);
    if (saves)
        MLIP_TRY(t->calls.on_checkpoint(t->calls.context, t, err));
    if (validates || saves)
        MLIP_TRY(set_clock(t, err));
    t->checkpoint_seconds = saves ? s->seconds : t->checkpoint_seconds;
    t->calls.on_step(t->calls.context, t);
    return MLIP_OK;
}

mlip_status training_run(training *t, mlip_error *err)
{
    mlip_status status =
        loader_start(t->job, t->state.epoch, (size_t)t->state.position, &t->loader, err);
    if (status == MLIP_OK)
        status = set_clock(t, err);
    t->checkpoint_seconds = t->state.seconds;
    while (status == MLIP_OK && t->state.progress < 1 && !t->is_interrupted) {
        status = take_step(t, err);
        if (status == MLIP_OK)
            status = follow_step(t, err);
    }
    loader_stop(t->loader);
    if (status != MLIP_ERROR_NOT_FINITE)
        return status;
    const mlip_error cause = *err;
    return mlip_fail(err, status,
                     "%.700s, in epoch %ld. Check its labels, or lower train.learning_rate. "
                     "model.bin holds the last good model, from epoch %ld%s",
                     cause.message, t->state.epoch, t->state.best_epoch,
                     t->state.best_epoch > 0 ? "" : " (as it started)");
}

static mlip_status create_optimiser(training *t, mlip_error *err)
{
    const job *j = t->job;
    return j->options.optimiser == SOAP
               ? mlip_fit_create_soap(j->model, &t->engine, orthonormalise, &t->fit, err)
               : mlip_fit_create(j->model, &t->engine, &t->fit, err);
}

/* Unless told otherwise, a large node uses only some of its cores for a small batch. */
static mlip_status create_fit(training *t, mlip_error *err)
{
    const int useful = useful_threads(t->job);
    MLIP_TRY(create_optimiser(t, err));
    if (t->job->options.engine.threads > 0 || mlip_fit_describe(t->fit).threads <= useful)
        return MLIP_OK;
    mlip_fit_destroy(&t->fit);
    t->engine.threads = useful;
    return create_optimiser(t, err);
}

static mlip_status freeze(training *t, mlip_error *err)
{
    const json_t *names = t->job->options.freeze;
    mlip_error cause;
    for (size_t i = 0; i < json_array_size(names); i++)
        if (mlip_fit_freeze(t->fit, string_at(names, i), &cause) != MLIP_OK)
            return fail(
                err, "train.freeze: %.200s; names start with embedding, layer0, layer1 and so on",
                cause.message);
    return MLIP_OK;
}

/* Back ends pad the weights differently, and the gradients are summed as they lie. */
static mlip_status check_ranks_are_alike(const training *t, mlip_error *err)
{
    const char *backend = mlip_fit_describe(t->fit).backend;
    const file_path own = path_from("%.*s", (int)strcspn(backend, ": "), backend);
    scoped_text all = {0};
    text_add(&all, own.text, strlen(own.text) + 1);
    mlip_status status = comm_allgather(&all, err);
    if (status == MLIP_OK && strcmp(all.chars.at, own.text) != 0)
        status = fail(
            err,
            "the ranks run on %.80s and on %.80s; give them all the same --device and MLIP_ISA",
            all.chars.at, own.text);
    const double n_frames =
        usual_batch_atoms(t->job) * t->job->train.n_frames / t->job->train.n_atoms;
    if (comm_size() > 1 && n_frames < 2 * comm_size())
        say("note: a batch has about %.0f frames for %d ranks, so some will wait; raise "
            "train.batch_atoms",
            fmax(n_frames, 1), comm_size());
    return status;
}

/* A run that was given more epochs or time goes on, unless it had stopped early. */
static mlip_status resume(training *t, const resume_point *from, mlip_error *err)
{
    run_state *s = &t->state;
    const long patience = t->job->options.schedule.patience;
    MLIP_TRY(mlip_checkpoint_restore(from->checkpoint, t->fit, err));
    *s = from->state;
    t->earlier_seconds = s->seconds;
    if (s->n_steps > 0 && !(patience > 0 && s->n_stale >= patience))
        s->progress = progress_of(t);
    say("resuming after step %ld, in epoch %ld", s->n_steps, s->epoch);
    return MLIP_OK;
}

mlip_status training_start(training *t, job *j, train_callbacks calls, mlip_error *err)
{
    *t = (training){
        .job = j,
        .calls = calls,
        .engine = comm_engine_options(j->options.engine),
        .state = {.epoch = 1, .plateau_share = 1, .relative_error = 1, .best_loss = INFINITY}};
    MLIP_TRY(mlip_model_copy(j->resumed ? j->resumed->best : j->model, &t->best, err));
    MLIP_TRY(create_fit(t, err));
    MLIP_TRY(freeze(t, err));
    MLIP_TRY(check_ranks_are_alike(t, err));
    const mlip_engine_info info = mlip_fit_describe(t->fit);
    if (info.threads > 0 && comm_size() == 1) /* they decide the last bits */
        j->options.engine.threads = info.threads;
    say(comm_size() > 1 ? "training on %s, on each of %d ranks" : "training on %s", info.summary,
        comm_size());
    if (j->resumed)
        return resume(t, j->resumed, err);
    if (j->origin) { /* a fine-tuned model has to beat the one that it started from */
        MLIP_TRY(measure_validation(t, j->model, err));
        t->state.best_loss = t->valid_loss;
    }
    return MLIP_OK;
}

void training_free(training *t)
{
    mlip_fit_destroy(&t->fit);
    mlip_model_destroy(&t->best);
    free(t->squared_error.at);
}
