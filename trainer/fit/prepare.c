/* From the options to data sets and the model to start from. */
#include "data/reference.h"
#include "data/robust.h"
#include "data/suspects.h"
#include "fit/job.h"
#include "predict/predict.h"

#include <math.h>

const char *const split_names[N_SPLITS] = {"train", "valid", "test", "replay"};

void job_free(job *j)
{
    for (int s = 0; s < N_SPLITS; s++)
        dataset_free(&j->set[s]);
    mlip_model_destroy(&j->model);
    json_decref(j->origin);
    json_decref(j->inputs);
    json_decref(j->checksums);
    json_decref(j->digests);
    json_decref(j->options.shape);
    frame_kinds_free(&j->options.loss.kinds);
}

bool references_are(const job *j, const char *way)
{
    const char *text = json_string_value(j->options.reference_energies);
    return text && strcmp(text, way) == 0;
}

bool references_are_fitted(const job *j)
{
    return references_are(j, "auto") || references_are(j, "fit");
}

static double cutoff_of(const job *j)
{
    return j->model ? mlip_model_cutoff(j->model)
                    : json_number_value(json_object_get(j->options.shape, "cutoff"));
}

static json_t *checksums_of(const store *s)
{
    json_t *files = json_array();
    if (!s)
        return files;
    for (size_t i = 0; i < json_array_size(s->paths); i++)
        json_array_append_new(
            files, json_pack("{so sO?}", "path",
                             json_text(absolute_path(string_at(s->paths, i)).text), "crc32",
                             json_object_get(json_object_get(s->summary, "checksums"),
                                             path_from("%zu", i).text)));
    return files;
}

static void set_digest(job *j, const char *what, uint64_t hash)
{
    json_object_set_new(j->digests, what, json_sprintf("%016llx", (unsigned long long)hash));
}

/* These are the labels that may come from a log, which the files' checksums do not cover. */
static uint64_t hash_totals(uint64_t hash, const dataset *set)
{
    for_each_metadata (s, set, 1) {
        const float totals[] = {(float)s.metadata->energy, (float)sqrt(s.metadata->stress_squares)};
        hash = hash_bytes(hash, totals, sizeof totals);
    }
    return hash;
}

static uint64_t hash_model(mlip_model *model)
{
    const element_table reference = reference_energies_in(model);
    uint64_t hash = hash_bytes(0, reference.energy, sizeof reference.energy);
    mlip_weights w;
    for (int k = 0; mlip_model_weights(model, k, &w); k++)
        hash = hash_bytes(hash, w.values, sizeof *w.values * w.stack * w.rows * w.columns);
    return hash;
}

static mlip_status read_splits(job *j, mlip_error *err)
{
    const read_rules *rules = &j->rules;
    uint64_t totals = 0;
    j->checksums = json_object();
    for (int s = 0; s < N_SPLITS; s++) {
        dataset *set = &j->set[s];
        MLIP_TRY(
            dataset_open(set, j->options.files[s], rules, cutoff_of(j), j->options.cache, err));
        json_object_set_new(j->checksums, split_names[s], checksums_of(set->store));
        dataset_list_inputs(set, rules, j->inputs);
        if (*rules->log)
            totals = hash_totals(totals, set);
        if (s == SPLIT_TRAIN)
            MLIP_TRY(choose_frames(set, &j->options.choice, err));
        if (dataset_size(set) > 0)
            dataset_summarise(set, split_names[s]);
    }
    set_digest(j, "the content of data.log", totals);
    json_auto_t *own = encut_warning(j->set, 1), *across = encut_warning(j->set, N_SPLITS);
    if (across && !own)
        say("%s", json_string_value(across));
    return check_labels_are_there(&j->set[SPLIT_TRAIN], rules, err);
}

/* A weight that the user gave must have something to act on. */
static mlip_status check_loss_labels(job *j, mlip_error *err)
{
    const tally train = tally_of(&j->set[SPLIT_TRAIN]), replay = tally_of(&j->set[SPLIT_REPLAY]);
    const double count[] = {train.n_energies + replay.n_energies, train.n_forces + replay.n_forces,
                            train.n_stresses + replay.n_stresses};
    if (replay.n_frames > 0 && j->options.model_labels_replay)
        return MLIP_OK;
    for (int label = 0; label < MLIP_N_LABELS; label++) {
        double *weight = &j->options.schedule.first_weights.of[label];
        if (count[label] > 0)
            continue;
        if (j->options.given.weight_of[label] && *weight > 0)
            return fail(err,
                        "%s: loss.%s is %g, but no frame has that label; name it with data.%s_key",
                        first_place(&j->set[SPLIT_TRAIN]).text, j->rules.rule[label].label, *weight,
                        is_energy(&j->target) ? j->rules.rule[label].label : "target");
        *weight = 0; /* so that config.yaml reruns */
    }
    return MLIP_OK;
}

static bool teaches_nothing(void *weights, size_t index, const metadata *m)
{
    (void)index;
    const double *of = ((by_label *)weights)->of;
    return !(m->has_energy && of[MLIP_ENERGY] > 0) && !(m->has_forces && of[MLIP_FORCE] > 0) &&
           !(m->has_stress && of[MLIP_VIRIAL] > 0);
}

static mlip_status drop_unlabelled(job *j, split s, mlip_error *err)
{
    dataset *set = &j->set[s];
    const size_t before = dataset_size(set);
    if (before == 0)
        return s == SPLIT_TRAIN ? fail(err, "there are only isolated atoms to train on") : MLIP_OK;
    const place_text place = first_place(set);
    dataset_move(set, teaches_nothing, &j->options.schedule.first_weights, NULL);
    if (dataset_size(set) == 0 && !is_energy(&j->target))
        return fail(err, "%s: no frame has the target '%s'; name its key with data.target_key",
                    place.text, j->target.name);
    if (dataset_size(set) == 0)
        return fail(err,
                    "%s: no frame has an energy, forces or a stress with a weight in the loss; "
                    "name them with data.energy_key and data.forces_key",
                    place.text);
    if (dataset_size(set) < before)
        say("warning: %zu %s frames have no label with a weight in the loss, and are left out",
            before - dataset_size(set), split_names[s]);
    return MLIP_OK;
}

/* A frame whose twin stays in training would flatter the model, so it goes back there. */
static mlip_status split_off_validation(job *j, mlip_error *err)
{
    dataset *train = &j->set[SPLIT_TRAIN], *valid = &j->set[SPLIT_VALID];
    dataset_free(valid);
    MLIP_TRY(set_aside(train, valid, &j->options.split, (uint64_t)j->options.seed, err));
    if (is_from_first_release(j))
        return MLIP_OK;
    const repeats found = move_repeats(valid, train, train);
    if (found.count > 0)
        say("valid: %zu of those repeat a training frame, and do not count", found.count);
    return MLIP_OK;
}

static double force_scale_of(const dataset *set)
{
    const double ordinary = 2; /* eV per angstrom, as in a hot liquid */
    weighted_sizes sizes = {0};
    for_each_metadata (s, set, 1) {
        const metadata *m = s.metadata;
        if (m->has_forces)
            weighted_sizes_add(&sizes, sqrt(m->force_squares / (3 * m->n_atoms)), m->n_atoms);
    }
    const double scale = capped_rms(&sizes, ordinary);
    weighted_sizes_free(&sizes);
    return scale;
}

/* Leaves the frames as they will be used. */
static mlip_status sort_frames(job *j, mlip_error *err)
{
    dataset *train = &j->set[SPLIT_TRAIN], *valid = &j->set[SPLIT_VALID];
    MLIP_TRY(drop_unlabelled(j, SPLIT_TRAIN, err));
    MLIP_TRY(drop_unlabelled(j, SPLIT_VALID, err));
    if (!j->options.model_labels_replay)
        MLIP_TRY(drop_unlabelled(j, SPLIT_REPLAY, err));
    MLIP_TRY(check_weights(&j->options.loss, train, err));
    MLIP_TRY(job_hold_out(j, SPLIT_TEST, err));
    if (dataset_size(valid) == 0)
        MLIP_TRY(split_off_validation(j, err));
    MLIP_TRY(job_hold_out(j, SPLIT_VALID, err));
    MLIP_TRY(job_screen_labels(j, err));
    job_take_lone_atoms(j);
    MLIP_TRY(drop_unlabelled(j, SPLIT_TRAIN, err));

    j->train = tally_of(train);
    j->options.loss.kinds = find_kinds(train);
    j->force_scale = is_from_first_release(j) ? force_rms(&j->train) : force_scale_of(train);
    say("%.1f neighbours per atom within %g A", j->train.n_edges / j->train.n_atoms, cutoff_of(j));
    if (j->train.n_edges == 0)
        say("warning: no atom has a neighbour; check model.cutoff and data.length_unit");
    return MLIP_OK;
}

/* Loads the model to fine-tune, if there is one. */
static mlip_status find_target(job *j, mlip_error *err)
{
    train_options *o = &j->options;
    const bool is_new = !*o->from;
    if (is_new && json_array_size(o->files[SPLIT_REPLAY]) > 0)
        return fail(err, "--replay needs --from; for a new model, list those files under --train");
    if (is_new && references_are(j, "keep"))
        return fail(err,
                    "model.reference_energies is keep, but there is no --from to keep them from");
    if (!is_new) {
        MLIP_TRY(mlip_model_load(o->from, &j->model, err));
        set_digest(j, "the model of --from", hash_model(j->model));
    }
    json_auto_t *settings = is_new ? json_incref(o->shape) : describe_model(j->model);
    j->target = target_in(settings);
    /* A resumed run has stored its choice, unless it is from before there was one. */
    if (is_new && !json_object_get(o->given_shape, "wall"))
        json_object_set_new(settings, "wall",
                            json_boolean(is_energy(&j->target) && !is_from_first_release(j)));
    j->has_wall = json_is_true(json_object_get(settings, "wall"));
    o->loss.kind = j->target.kind;
    j->origin = json_incref(json_object_get(settings, "provenance"));
    return MLIP_OK;
}

static mlip_status make_model(job *j, const json_t *known, mlip_error *err)
{
    MLIP_TRY(sort_frames(j, err));
    j->has_own_replay = needs_own_replay(j);
    MLIP_TRY(job_choose_length(j, err));
    if (j->has_own_replay)
        MLIP_TRY(job_make_replay(j, err));
    if (j->origin) {
        MLIP_TRY(job_choose_elements(j, err));
    } else {
        MLIP_TRY(job_choose_shape(j, err));
        MLIP_TRY(job_design_model(j, known, err));
    }
    for (int s = 0; s < N_SPLITS; s++)
        MLIP_TRY(check_elements(j->model, &j->set[s], err));
    MLIP_TRY(job_measure_ranges(j, err));
    if (j->origin)
        MLIP_TRY(job_adapt_model(j, known, err));
    place_lone_atoms(j, j->model);
    say_lone_atoms(j);
    job_choose_defaults(j);
    return MLIP_OK;
}

mlip_status job_prepare(job *j, const train_options *options, const resume_point *resumed,
                        mlip_error *err)
{
    *j = (job){.options = *options,
               .resumed = resumed,
               .inputs = json_pack("[s]", options->from),
               .digests = json_object()};
    j->options.shape = json_copy(options->shape);
    j->options.keeps_outliers |= is_from_first_release(j);
    MLIP_TRY(find_target(j, err));
    j->rules = complete_read_rules(options->read, j->target);
    j->rules.resumes_first_release = is_from_first_release(j);
    MLIP_TRY(read_splits(j, err));
    MLIP_TRY(check_loss_labels(j, err));
    json_auto_t *known = NULL;
    MLIP_TRY(job_find_known_energies(j, &known, err));
    return make_model(j, known, err);
}
