#include "report/run_folder.h"

#include "base/communicator.h"
#include "base/signals.h"
#include "report/page.h"
#include "report/run_files.h"

#include <fcntl.h>
#include <math.h>
#include <unistd.h>

file_path path_in_run(const run_folder *f, const char *name)
{
    return path_from("%s/%s", f->path, name);
}

static mlip_status lock_folder(run_folder *f, mlip_error *err)
{
    const char *folder = f->path;
    MLIP_TRY(make_folders(folder, err));
    f->lock = open(path_in_run(f, ".lock").text, O_RDWR | O_CREAT, 0666);
    if (f->lock < 0)
        return fail_to(err, "write", folder);
    const lock_result result = take_lock(f->lock, false);
    if (result == LOCK_UNSUPPORTED)
        say("warning: %s cannot be locked, so see to it that no other job writes there", folder);
    return result == LOCK_BUSY ? fail(err, "%s is in use by another job", folder) : MLIP_OK;
}

/* As a job leaves it that is killed before its first checkpoint. */
static bool holds_no_training(const run_folder *f)
{
    if (has_checkpoint(f) || path_exists(path_in_run(f, "summary.json").text))
        return false;
    const file_path model = path_in_run(f, "model.bin");
    json_auto_t *provenance = provenance_at(model.text);
    const bool is_untrained =
        provenance && json_integer_value(json_object_get(provenance, "epoch")) == 0;
    return is_untrained || !path_exists(model.text);
}

static mlip_status check_unused(const run_folder *f, bool resumes, mlip_error *err)
{
    const char *folder = f->path;
    if (f->overwrites || (resumes && has_checkpoint(f)) || holds_no_training(f))
        return MLIP_OK;
    if (resumes)
        return fail(err,
                    "%s holds a model, but no checkpoint; choose another --out, or put --overwrite "
                    "for --resume",
                    folder);
    return fail(err, "%s already holds a run; choose another --out, or add --resume or --overwrite",
                folder);
}

mlip_status run_folder_claim(run_folder *f, const json_t *inputs, bool creates, mlip_error *err)
{
    if (comm_is_root())
        MLIP_TRY(check_run_files(f->path, inputs, err));
    if (comm_is_root() && f->lock < 0 && (creates || is_folder(f->path))) {
        MLIP_TRY(lock_folder(f, err));
        /* A run that has appeared while this job was reading is another job's. */
        MLIP_TRY(check_unused(f, f->resumes && !creates, err));
    }
    return comm_barrier(err);
}

void run_folder_free(run_folder *f)
{
    mlip_checkpoint_destroy(&f->resumed.checkpoint);
    mlip_model_destroy(&f->resumed.best);
    json_decref(f->identity);
    if (f->lock >= 0)
        close(f->lock);
}

static mlip_status save_best_model(const run_folder *f, const training *t, mlip_error *err)
{
    /* Only the files' names: a model gets passed around, and folders are private. */
    const job *j = t->job;
    const json_t *paths = j->options.files[SPLIT_TRAIN];
    json_t *names = json_array();
    for (size_t i = 0; i < json_array_size(paths) && i < 20; i++)
        json_array_append_new(names, json_text(name_of(absolute_path(string_at(paths, i)).text)));
    /* The licence of a model that was fine-tuned may bind this one too. */
    json_auto_t *provenance = json_pack(
        "{ss+ so sI sI sI sO*}", "made_by", "mlip-train ", mlip_version(), "trained_on", names,
        "frames", (json_int_t)j->train.n_frames, "epoch", (json_int_t)t->state.best_epoch, "seed",
        (json_int_t)j->options.seed, "fine_tuned_from", j->origin);
    scoped_char *text = json_dumps(provenance, 0);
    return mlip_model_save(t->best, text, path_in_run(f, "model.bin").text, err);
}

mlip_status run_folder_begin(run_folder *f, const training *t, const text_buffer *config_yaml,
                             mlip_error *err)
{
    f->meter = progress_start();
    if (!comm_is_root())
        return MLIP_OK;
    MLIP_TRY(record_launch(f, t, err));
    remove_run_files(f->path, t->job->resumed ? RUN_RESULTS : RUN_HISTORY);
    MLIP_TRY(save_bytes(path_in_run(f, "config.yaml").text, config_yaml, err));
    MLIP_TRY(save_best_model(f, t, err));
    MLIP_TRY(metrics_open(f, t, err));
    return save_checkpoint(f, t, err);
}

static double read_clock(void *folder)
{
    return seconds_now() - ((run_folder *)folder)->start_time;
}

static bool is_interrupted(void *folder)
{
    (void)folder;
    return was_interrupted();
}

static void show_progress(void *folder, const training *t)
{
    const run_state *s = &t->state;
    const bool is_last = s->progress == 1 || t->is_interrupted, has_valid = t->valid.n_frames > 0;
    if (!is_last && s->n_steps > 1 && !progress_is_due(&((run_folder *)folder)->meter))
        return;
    const error_sums errors = has_valid ? t->valid : training_errors(t);
    scoped_text line = {0};
    text_append(&line, "epoch %ld  step %ld  %.0f%%  %s RMSE", s->epoch, s->n_steps,
                100 * s->progress, has_valid ? "valid" : "train");
    for (int label = 0; label < MLIP_N_LABELS; label++)
        if (errors.count[label] > 0)
            text_append(&line, " %.4g %s", errors_rmse(&errors, label),
                        error_unit_of(&errors.target, label).unit);
    const double left =
        (s->seconds - s->first_step_seconds) * (1 - s->progress) / fmax(s->progress, 1e-9);
    if (s->n_steps > 1)
        text_append(&line, "  %s left", duration_text(left).text);
    (is_last ? say : say_progress)("%s", text_of(&line));
}

static mlip_status record_validation(void *folder, const training *t, bool is_best, mlip_error *err)
{
    if (!comm_is_root())
        return MLIP_OK;
    if (is_best)
        MLIP_TRY(save_best_model(folder, t, err));
    return metrics_add(folder, t, err);
}

static mlip_status record_checkpoint(void *folder, const training *t, mlip_error *err)
{
    return comm_is_root() ? save_checkpoint(folder, t, err) : MLIP_OK;
}

train_callbacks run_folder_callbacks(run_folder *f)
{
    return (train_callbacks){
        f, read_clock, is_interrupted, show_progress, record_validation, record_checkpoint};
}

static json_t *summary_of(const training *t, const error_details *errors)
{
    const run_state *s = &t->state;
    const mlip_engine_info info = mlip_fit_describe(t->fit);
    json_t *summary = json_pack(
        "{sI sI sI sf sf ss ss si si}", "epochs", (json_int_t)s->epoch, "best_epoch",
        (json_int_t)s->best_epoch, "steps", (json_int_t)s->n_steps, "seconds", run_seconds(t),
        "step_us_per_atom", 1e6 * s->step_seconds / fmax(s->step_atoms, 1), "backend", info.backend,
        "precision", info.precision, "threads", info.threads, "ranks", comm_size());
    json_object_set_new(summary, "pressure_offset", json_real(s->pressure.gpa));
    for (int k = 0; k < SPLIT_REPLAY; k++)
        json_object_set_new(summary, split_names[k],
                            errors[k].all.n_frames ? errors_to_json(&errors[k].all) : json_null());
    return summary;
}

/* summary.json comes last, and so marks a run that is complete. */
mlip_status run_folder_finish(const run_folder *f, const training *t, training_result *result,
                              mlip_error *err)
{
    if (!comm_is_root())
        return MLIP_OK;
    MLIP_TRY(save_best_model(f, t, err));
    errors_print_heading(stdout, &t->job->target);
    for (int k = 0; k < SPLIT_REPLAY; k++)
        if (result->errors[k].all.n_frames)
            errors_print_row(stdout, split_names[k], &result->errors[k].all);
    MLIP_TRY(write_report(f, t, result, err));
    json_auto_t *summary = summary_of(t, result->errors);
    MLIP_TRY(save_json(path_in_run(f, "summary.json").text, summary, err));
    if (t->state.pressure.gpa != 0)
        say("fitted pressure offset: %+.3g GPa, or %+.3g eV for each atom; the stress errors are "
            "those of the labels with it added",
            t->state.pressure.gpa, t->state.pressure.per_atom);
    say("the model, from epoch %ld, is %s", t->state.best_epoch, path_in_run(f, "model.bin").text);
    return MLIP_OK;
}
