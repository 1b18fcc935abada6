/* Fine-tuning: sets a trained model's zero of energy to that of new labels, and checks them. */
#include "base/communicator.h"
#include "data/cache.h"
#include "data/reference.h"
#include "data/robust.h"
#include "fit/agreement.h"
#include "fit/job.h"
#include "predict/predict.h"

#include <math.h>

/* More would cost time and tell little more. */
static const double max_atoms[] = {500000,
                                   50000}; /* of the training frames, and the replay frames */
/* In eV per atom: far more than a trained model errs, and less than two DFT set-ups differ. */
static const double other_zero = 0.1;
static const double surely_other_zero = 1; /* more than a trained model errs on anything */

/* What the starting model makes of a sample of one split. */
typedef struct {
    double *predicted, *difference; /* [frames]: its energy, and the label less that; or NaN */
    agreement forces, stress;
    weighted_sizes offsets; /* the differences per atom */
} comparison;

static mlip_status compare_frame(void *context, size_t index, frame *f, const prediction *predicted,
                                 mlip_error *err)
{
    (void)err;
    comparison *c = context;
    c->predicted[index] = f->has_energy ? predicted->energy : NAN;
    c->difference[index] = f->energy - c->predicted[index];
    weighted_sizes_add(&c->offsets, c->difference[index] / f->n_atoms, 1);
    if (f->has_forces)
        for (size_t i = 0; i < 3 * (size_t)f->n_atoms; i++)
            agreement_add(&c->forces, f->atoms.at[i / 3].force[i % 3], predicted->force[i]);
    if (f->has_stress)
        for (int k = 0; k < 6; k++)
            agreement_add(&c->stress, f->stress[k], predicted->stress[k]);
    return MLIP_OK;
}

/* Energies are compared by what their own best reference energies leave. Stresses only get a
 * warning, since an offset of the pressure can look like another sign. */
static mlip_status check_labels(const job *j, const dataset *set, const comparison *c,
                                const char *title, mlip_error *err)
{
    const element_table of_labels = fit_reference_energies(set, 1),
                        of_model = fit_references_to(set, 1, c->predicted);
    agreement energy = {0};
    scoped_reader reader = {.set = set};
    for (size_t i = 0; i < dataset_size(set); i++) {
        const metadata *each = read_metadata(&reader, i);
        if (each->has_energy)
            agreement_add(&energy, residual_per_atom(&of_labels, each),
                          (c->predicted[i] - reference_energy_of(&of_model, each)) / each->n_atoms);
    }
    const bool is_energy_off = agreement_warn(&energy, &j->rules, LABEL_ENERGY, title);
    const bool are_forces_off = agreement_warn(&c->forces, &j->rules, LABEL_FORCES, title);
    agreement_warn(&c->stress, &j->rules, LABEL_STRESS, title);
    const bool is_trained = !json_object_get(j->origin, "weights"); /* mlip init says "random" */
    scoped_text contradiction = {0};
    if (is_trained && (is_energy_off || are_forces_off))
        text_append(&contradiction,
                    "the %s frames' labels contradict the starting model; check data.%s_unit and "
                    "data.%s_sign",
                    title, are_forces_off ? "forces" : "energy",
                    are_forces_off ? "forces" : "energy");
    return job_refuse_contradiction(j, &contradiction, err);
}

/* Fills `difference`, and gives its usual size per atom. */
static mlip_status compare(const job *j, committee *model, const dataset *sample, split s,
                           double *difference, double *offset, mlip_error *err)
{
    comparison c = {.predicted = allocate(dataset_size(sample), sizeof(double))};
    c.difference = difference;
    mlip_status status = predict_dataset(model, sample, "comparing", compare_frame, &c, err);
    if (status == MLIP_OK && is_energy(&j->target))
        status = check_labels(j, sample, &c, split_names[s], err);
    const double median = quantile(c.offsets.size.at, c.offsets.count, 0.5);
    *offset = median != 0 ? median : NAN; /* there is no energy */
    weighted_sizes_free(&c.offsets);
    free(c.predicted);
    return status;
}

/* The change of reference energies that suits the labels best. The replay frames take part if they
 * have labels, which those with another zero of energy then no longer count as having. */
static mlip_status fit_change(const job *j, committee *model, bool *has_labels,
                              element_table *change, mlip_error *err)
{
    static const split splits[] = {SPLIT_TRAIN, SPLIT_REPLAY};
    const int n_sets = 1 + *has_labels;
    dataset sample[2] = {0};
    for (int k = 0; k < n_sets; k++)
        sample[k] = dataset_sample(&j->set[splits[k]], max_atoms[k]);
    double *difference = allocate(total_size(sample, n_sets), sizeof(double)),
           offset[] = {NAN, NAN};
    mlip_status status = MLIP_OK;
    for (int k = 0; k < n_sets && status == MLIP_OK; k++)
        status = compare(j, model, &sample[k], splits[k], difference + total_size(sample, k),
                         &offset[k], err);
    const double gap = is_energy(&j->target) ? fabs(offset[0] - offset[1]) : 0;
    *has_labels &= !(gap > surely_other_zero) || is_from_first_release(j);
    if (gap > other_zero)
        say("warning: against the starting model, the train and replay energies differ by %.3g "
            "eV/atom; %s",
            gap,
            *has_labels ? "if they come from different calculations, set data.replay_labels=model"
                        : "they come from different calculations");
    *change = fit_references_to(sample, 1 + *has_labels, difference);
    for (int k = 0; k < n_sets; k++)
        dataset_free(&sample[k]);
    free(difference);
    return status;
}

/* Every way there goes through the energies that are wanted, so that a resumed run, which knows
 * only those, finds the same bits. */
static element_table choose_change(const job *j, const json_t *known, element_table fitted)
{
    const element_table present = reference_energies_in(j->model);
    const bool fits = references_are_fitted(j) && j->target.kind != MLIP_TARGET_DIPOLE;
    for (int z = 1; z <= MLIP_MAX_ATOMIC_NUMBER; z++)
        fitted.energy[z] += present.energy[z];
    element_table change = j->resumed ? reference_energies_in(j->resumed->best)
                           : fits     ? fitted
                                      : table_of_energies(known);
    for (int z = 1; z <= MLIP_MAX_ATOMIC_NUMBER; z++) {
        change.energy[z] -= present.energy[z];
        change.is_present[z] &= present.is_present[z] && change.energy[z] != 0;
    }
    return change;
}

static void shift_energies(mlip_model *model, const element_table *change)
{
    scoped_text listed = {0};
    for (int z = 1; z <= MLIP_MAX_ATOMIC_NUMBER; z++)
        if (change->is_present[z]) {
            mlip_model_shift_energy(model, mlip_model_element(model, z), change->energy[z]);
            text_append(&listed, " %s %+.4g", mlip_element_symbol(z), change->energy[z]);
        }
    if (listed.length > 0)
        say("reference energies change by:%s", text_of(&listed));
}

typedef struct {
    dataset_reader reader;
    const element_table *change;
    bool are_made_up;
    part_writer writer;
} labeller;

static mlip_status label_frame(void *context, size_t index, frame *f, const prediction *predicted,
                               mlip_error *err)
{
    labeller *l = context;
    f->has_energy = true;
    f->energy = predicted->energy;
    for (const atom *a = f->atoms.at; a < f->atoms.at + f->n_atoms; a++)
        f->energy +=
            l->change->is_present[a->atomic_number] ? l->change->energy[a->atomic_number] : 0;
    f->target_count = l->reader.set->target.kind == MLIP_TARGET_DIPOLE ? 3 : 0;
    memcpy(f->target, predicted->dipole, sizeof f->target);
    f->has_forces = predicted->force != NULL;
    if (f->has_forces)
        for (size_t i = 0; i < (size_t)f->n_atoms; i++)
            memcpy(f->atoms.at[i].force, predicted->force + 3 * i, sizeof f->atoms.at[i].force);
    f->has_stress = predicted->has_stress;
    memcpy(f->stress, predicted->stress, sizeof f->stress);
    metadata c = *read_metadata(&l->reader, index);
    update_label_metadata(f, &c);
    if (l->are_made_up)
        weigh_made_up_frame(f, &c);
    return part_add(&l->writer, c.source, 0, f, &c, err);
}

static mlip_status label_by_model(committee *model, job *j, const element_table *change,
                                  mlip_error *err)
{
    dataset *set = &j->set[SPLIT_REPLAY];
    say("replay: the frames are model-labelled, by the starting model");
    dataset labelled = {.store = new_store(json_incref(set->store->paths)), .target = set->target};
    labeller l = {.reader.set = set, .change = change, .are_made_up = j->has_own_replay};
    mlip_status status = start_scratch_store(labelled.store, &l.writer, err);
    if (status == MLIP_OK)
        status = predict_dataset(model, set, "labelling", label_frame, &l, err);
    if (status == MLIP_OK)
        status = finish_scratch_store(labelled.store, &l.writer, &labelled.list, err);
    close_reader(&l.reader);
    part_writer_free(&l.writer);
    dataset_free(set);
    *set = labelled;
    return status;
}

static mlip_status adapt(job *j, committee *model, bool has_labels, const json_t *known,
                         mlip_error *err)
{
    element_table fitted;
    MLIP_TRY(fit_change(j, model, &has_labels, &fitted, err));
    const element_table change = choose_change(j, known, fitted);
    shift_energies(j->model, &change);
    dataset *replay = &j->set[SPLIT_REPLAY];
    return has_labels || dataset_size(replay) == 0 ? MLIP_OK
                                                   : label_by_model(model, j, &change, err);
}

mlip_status job_adapt_model(job *j, const json_t *known, mlip_error *err)
{
    const tally replay = tally_of(&j->set[SPLIT_REPLAY]);
    const bool has_labels =
        replay.n_frames > 0 && !j->options.model_labels_replay && !j->has_own_replay;
    if (replay.n_frames > 0 && j->target.kind == MLIP_TARGET_DIPOLE &&
        (j->train.n_vectors > 0) != (!has_labels || replay.n_vectors > 0))
        return fail(err, "the train and replay frames' dipoles must both be vectors, or both "
                         "lengths; model-labelled ones are vectors");
    say("comparing the labels with the predictions of %s", j->options.from);
    const mlip_options options = comm_engine_options(j->options.engine);
    committee model = {0};
    mlip_status status = committee_add(&model, j->model, &options, err);
    if (status == MLIP_OK)
        status = adapt(j, &model, has_labels, known, err);
    committee_free(&model);
    return status;
}
