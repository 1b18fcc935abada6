/* A run's checkpoints. Beside the weights, each holds the run's state and the job's identity. */
#include "base/communicator.h"
#include "report/run_files.h"
#include "report/run_folder.h"

#include <fcntl.h>
#include <math.h>
#include <unistd.h>

#define ORIGIN "the origin of the model of --from"
#define FRAMES "the number of frames that can be trained on"

/* Each number of a run_state, with its name in version 1 if that was another. */
// clang-format off
#define FIELD(name, ...)                                                                           \
    {offsetof(run_state, name), _Generic(((run_state *)0)->name, long: true, double: false),       \
     {#name, __VA_ARGS__}}
#define INTERVAL(name) FIELD(interval.name, "stretch." #name)
static const struct {
    size_t offset;
    bool is_count;
    const char *names[2];
} fields[] = {
    FIELD(epoch, 0), FIELD(position, 0), FIELD(n_steps, 0), FIELD(progress, 0), FIELD(seconds, 0),
    FIELD(first_step_seconds, 0), FIELD(step_seconds, 0), FIELD(step_atoms, 0), FIELD(rate, 0),
    FIELD(plateau_share, 0), FIELD(running_norm, "usual_norm"), FIELD(relative_error, 0),
    FIELD(best_loss, 0), FIELD(best_epoch, 0), FIELD(n_stale, 0), FIELD(n_flat, 0),
    FIELD(pressure.per_atom, 0), FIELD(pressure.gpa, 0), FIELD(next_pressure_fit, 0), FIELD(usual_ridge, 0),
    FIELD(lowest_squares, 0), FIELD(n_ridge_rises, 0),
    INTERVAL(squares.of[0]), INTERVAL(squares.of[1]), INTERVAL(squares.of[2]),
    INTERVAL(count.of[0]), INTERVAL(count.of[1]), INTERVAL(count.of[2]),
    INTERVAL(n_atoms), INTERVAL(seconds), INTERVAL(seconds_waited)};
// clang-format on

_Static_assert(COUNT_OF(fields) * sizeof(double) == sizeof(run_state), "a checkpoint holds it all");

static json_t *state_to_json(const run_state *state)
{
    json_t *numbers = json_object();
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        const void *field = (const char *)state + fields[i].offset;
        json_object_set_new(numbers, fields[i].names[0],
                            fields[i].is_count ? json_integer(*(const long *)field)
                                               : json_number(*(const double *)field));
    }
    return numbers;
}

static run_state state_from_json(const json_t *numbers)
{
    run_state state = {0};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        void *field = (char *)&state + fields[i].offset;
        const json_t *number = json_object_get(numbers, fields[i].names[0]);
        number = number ? number : json_object_get(numbers, fields[i].names[1]);
        if (fields[i].is_count)
            *(long *)field = (long)json_number_value(number);
        else
            *(double *)field = json_is_null(number) ? INFINITY : json_number_value(number);
    }
    return state;
}

bool has_checkpoint(const run_folder *f)
{
    json_auto_t *paths = list_checkpoints(f->path);
    return json_array_size(paths) > 0;
}

/* So that the older ones are not gone before the new one is on the disk. */
static void sync_folder(const char *path)
{
    const int folder = open(path, O_RDONLY);
    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
}

static void remove_checkpoints(const run_folder *f, size_t n_newest, size_t n_kept)
{
    json_auto_t *paths = list_checkpoints(f->path);
    for (size_t i = 0; i < json_array_size(paths); i++) {
        const size_t age = json_array_size(paths) - 1 - i;
        if (age < n_newest || age - n_newest >= n_kept)
            remove_checkpoint(string_at(paths, i));
    }
}

mlip_status save_checkpoint(run_folder *f, const training *t, mlip_error *err)
{
    const file_path folder = path_in_run(f, "checkpoints");
    const file_path path = path_from("%s/step-%ld.safetensors", folder.text, t->state.n_steps);
    remove_checkpoints(f, f->n_damaged, SIZE_MAX);
    f->n_damaged = 0;
    if (path_exists(path.text)) /* no step has been taken since */
        return MLIP_OK;
    MLIP_TRY(make_folders(folder.text, err));
    json_t *state = state_to_json(&t->state);
    json_object_set_new(state, "metrics_bytes", json_real(f->metrics_bytes));
    json_auto_t *run = json_pack("{sb so sO}", "is_from_first_release",
                                 is_from_first_release(t->job), "state", state, "job", f->identity);
    scoped_char *text = json_dumps(run, JSON_COMPACT);
    if (!text)
        die_out_of_memory();
    MLIP_TRY(mlip_checkpoint_save(t->fit, t->best, text, path.text, err));
    sync_folder(folder.text);
    remove_checkpoints(f, 0, 2);
    return MLIP_OK;
}

static mlip_status load_newest_whole(run_folder *f, const json_t *paths, mlip_error *err)
{
    for (size_t i = json_array_size(paths); i-- > 0; f->n_damaged++) {
        mlip_checkpoint_destroy(&f->resumed.checkpoint);
        const mlip_status status =
            mlip_checkpoint_load(string_at(paths, i), &f->resumed.checkpoint, err);
        const mlip_error cause = *err;
        double n_failed = status != MLIP_OK;
        if (status != MLIP_OK && status != MLIP_ERROR_FILE)
            return status;
        MLIP_TRY(comm_allreduce(&n_failed, 1, err));
        if (n_failed == 0)
            return MLIP_OK;
        say("warning: a checkpoint is damaged; trying the one before. %s",
            status != MLIP_OK ? cause.message : "");
    }
    return fail(err,
                "%s: every checkpoint is damaged; start again with --overwrite, or with --from and "
                "its model.bin",
                f->path);
}

/* Version 1 left part of the job's identity to the best model's provenance, and took in keys that
 * belong to other commands. */
static void migrate_first_version(json_t *run, const mlip_model *best)
{
    json_t *identity = json_object_get(run, "job"), *description = describe_model(best), *value;
    const json_t *made = json_object_get(description, "provenance");
    json_object_set(identity, FRAMES, json_object_get(made, "frames"));
    json_object_set(identity, ORIGIN, json_object_get(made, "fine_tuned_from"));
    json_decref(description);
    const char *key;
    void *next;
    json_object_foreach_safe (identity, next, key, value)
        if (starts_with(key, "eval.") || starts_with(key, "relax.") || starts_with(key, "select."))
            json_object_del(identity, key);
    json_object_set_new(run, "is_from_first_release", json_true());
}

mlip_status open_checkpoint(run_folder *f, mlip_error *err)
{
    double n_seen = has_checkpoint(f);
    MLIP_TRY(comm_allreduce(&n_seen, 1, err));
    if (n_seen == 0)
        return MLIP_OK;
    if (n_seen < comm_size())
        return fail(err, "%s: not all ranks can see the checkpoints there", f->path);
    json_auto_t *paths = list_checkpoints(f->path);
    MLIP_TRY(load_newest_whole(f, paths, err));
    resume_point *r = &f->resumed;
    MLIP_TRY(mlip_checkpoint_model(r->checkpoint, "best", &r->best, err));
    json_auto_t *run = json_loads(mlip_checkpoint_run(r->checkpoint), 0, NULL);
    if (json_integer_value(json_object_get(run, "checkpoint_version")) == 1)
        migrate_first_version(run, r->best);
    r->is_from_first_release = json_is_true(json_object_get(run, "is_from_first_release"));
    r->state = state_from_json(json_object_get(run, "state"));
    f->metrics_bytes =
        json_number_value(json_object_get(json_object_get(run, "state"), "metrics_bytes"));
    f->identity = json_incref(json_object_get(run, "job"));
    return MLIP_OK;
}

/* The data count by their checksums, so that they may move. */
static json_t *identity_of(const job *j, json_t *settings)
{
    json_t *identity = json_copy(j->digests), *files;
    const char *split_name;
    json_object_foreach (j->checksums, split_name, files) {
        uint64_t hash = 0;
        for (size_t i = 0; i < json_array_size(files); i++) {
            const json_t *checksum = json_object_get(json_array_get(files, i), "crc32");
            hash = hash_bytes(hash, json_string_value(checksum), json_string_length(checksum));
        }
        json_object_set_new(identity, path_from("the content of data.%s", split_name).text,
                            json_sprintf("%016llx", (unsigned long long)hash));
    }
    json_object_update_new(identity, settings);
    json_object_set(identity, ORIGIN, j->origin);
    /* A later version may leave out unconverged frames that an earlier one took. */
    json_object_set_new(identity, FRAMES, json_real(j->train.n_frames));
    return identity;
}

/* Scales that come from the data may differ in their last bits on another processor. */
static bool are_alike(const json_t *a, const json_t *b)
{
    if (json_is_number(a) && json_is_number(b))
        return fabs(json_number_value(a) - json_number_value(b)) <=
               1e-12 * fabs(json_number_value(a));
    return json_equal(a, b);
}

mlip_status identify_job(run_folder *f, const job *j, json_t *settings, mlip_error *err)
{
    json_t *saved = f->identity, *value;
    f->identity = identity_of(j, settings);
    mlip_status status = MLIP_OK;
    const char *key;
    json_object_foreach (saved, key, value)
        if (status == MLIP_OK && !are_alike(value, json_object_get(f->identity, key)))
            status = fail(err,
                          "%s: cannot resume, since %s has changed; see its config.yaml, or choose "
                          "another --out",
                          f->path, key);
    json_decref(saved);
    return status;
}
