#include "fit/loss.h"

#include "data/summary.h"

#include <math.h>

mlip_status check_weights(const loss_rules *rules, const dataset *set, mlip_error *err)
{
    const tally t = tally_of(set);
    const char *name;
    json_t *weight;
    long long tag;
    json_object_foreach (rules->tag_weights, name, weight)
        if (!parse_integer(name, &tag) || strcmp(name, path_from("%lld", tag).text) != 0)
            return fail(err, "loss.tag_weights: the tag '%.80s' is not a plain whole number", name);
    if (json_object_size(rules->tag_weights) > 0 && t.n_tagged == 0)
        return fail(err, "%s: loss.tag_weights is set, but no frame has tags",
                    first_place(set).text);
    if (rules->free_atoms_only && t.n_free == t.n_atoms)
        say("warning: loss.free_atoms_only is set, but no atom is fixed");

    json_auto_t *unseen = json_copy(rules->type_weights);
    scoped_text type = {0};
    for_each_metadata (s, set, 1) {
        if (json_object_size(unseen) == 0)
            break;
        if (find_key_in(s.metadata->keys, "config_type", &type))
            json_object_del(unseen, text_of(&type));
    }
    json_object_foreach (unseen, name, weight)
        return fail(err,
                    "%s: loss.config_type_weights has '%.200s', but no frame has that config_type",
                    first_place(set).text, name);
    return MLIP_OK;
}

/* A norm makes one term of all of a vector's numbers. */
static double terms_in(const loss_rules *rules, int label, int n_numbers)
{
    return rules->form[label] == MLIP_NORM ? 1 : n_numbers;
}

void count_terms(const loss_rules *rules, const metadata *m, by_label *count)
{
    const metadata *f = m;
    count->of[MLIP_ENERGY] +=
        f->has_energy * terms_in(rules, MLIP_ENERGY, f->target_count == 3 ? 3 : 1);
    count->of[MLIP_FORCE] += f->has_forces * terms_in(rules, MLIP_FORCE, 3) *
                             (rules->free_atoms_only ? f->n_free : f->n_atoms);
    count->of[MLIP_VIRIAL] += f->has_stress * terms_in(rules, MLIP_VIRIAL, 6);
}

static double weight_named(const json_t *weights, const char *name)
{
    const json_t *weight = name ? json_object_get(weights, name) : NULL;
    return weight ? json_number_value(weight) : 1;
}

/* Users compute surfaces and defects first, and their few frames would otherwise count for little.
 */
static double weight_of_kind(const loss_rules *rules, const frame *f)
{
    const frame_kinds *kinds = &rules->kinds;
    const size_t kind = rules->balance > 0 ? kind_of(kinds, text_of(&f->keys), f->path) : 0;
    return kind == 0
               ? 1
               : pow(fmax(kinds->mean_frames / (double)kinds->n_frames[kind], 1), rules->balance);
}

static by_label weights_of_frame(const loss_rules *rules, const frame *f)
{
    scoped_text value = {0};
    double weight = f->weight;
    if (json_object_size(rules->type_weights) > 0)
        weight *= weight_named(rules->type_weights,
                               find_key_in(text_of(&f->keys), "config_type", &value));
    by_label weights;
    for (int label = 0; label < MLIP_N_LABELS; label++)
        weights.of[label] = weight * f->label_weight[label];
    weights.of[MLIP_ENERGY] *= weight_of_kind(rules, f);
    return weights;
}

static double weight_of_atom(const loss_rules *rules, const frame *f, const atom *a)
{
    if (rules->free_atoms_only && a->fixed)
        return 0;
    if (!f->has_tags || json_object_size(rules->tag_weights) == 0)
        return 1;
    short_text tag;
    snprintf(tag.text, sizeof tag.text, "%d", a->tag);
    return weight_named(rules->tag_weights, tag.text);
}

static void gather_frame(const loss_rules *rules, const frame *f, size_t k, label_arrays *a)
{
    const double volume = frame_volume(f);
    const by_label weight = weights_of_frame(rules, f);
    a->energy.at[k] = f->energy;
    memcpy(&a->dipole.at[3 * k], f->target, sizeof f->target);
    a->has_vectors |= f->target_count == 3;
    for (size_t i = 0; i < 6; i++)
        a->virial.at[6 * k + i] = -volume * f->stress[i];
    const double scale[] = {1 / target_divisor(rules->kind, f->n_atoms), 1,
                            f->has_stress ? 1 / volume : 0};
    const double weights[] = {f->has_energy * weight.of[MLIP_ENERGY],
                              f->has_forces * weight.of[MLIP_FORCE],
                              f->has_stress * weight.of[MLIP_VIRIAL]};
    memcpy(&a->scale.at[MLIP_N_LABELS * k], scale, sizeof scale);
    memcpy(&a->frame_weight.at[MLIP_N_LABELS * k], weights, sizeof weights);
}

void gather_labels(const loss_rules *rules, const frame *frames, size_t count, label_arrays *a)
{
    grow(&a->energy, count);
    grow(&a->virial, 6 * count);
    grow(&a->dipole, 3 * count);
    grow(&a->scale, MLIP_N_LABELS * count);
    grow(&a->frame_weight, MLIP_N_LABELS * count);
    grow(&a->weight, MLIP_N_LABELS * count);
    a->n_frames = count;
    a->has_vectors = false;
    for (size_t k = 0, n_atoms = 0; k < count; k++) {
        const frame *f = &frames[k];
        gather_frame(rules, f, k, a);
        grow(&a->atom_weight, n_atoms + (size_t)f->n_atoms);
        grow(&a->force, 3 * (n_atoms + (size_t)f->n_atoms));
        for (const atom *each = f->atoms.at; each < f->atoms.at + f->n_atoms; each++, n_atoms++) {
            memcpy(&a->force.at[3 * n_atoms], each->force, sizeof each->force);
            a->atom_weight.at[n_atoms] = weight_of_atom(rules, f, each);
        }
    }
}

mlip_labels weigh_labels(const loss_rules *rules, label_arrays *a, by_label each)
{
    for (size_t i = 0; i < MLIP_N_LABELS * a->n_frames; i++)
        a->weight.at[i] = a->frame_weight.at[i] * each.of[i % MLIP_N_LABELS];
    mlip_labels labels = {.energy = a->energy.at,
                          .force = a->force.at,
                          .virial = a->virial.at,
                          .weight = a->weight.at,
                          .dipole = a->has_vectors ? a->dipole.at : NULL,
                          .scale = a->scale.at,
                          .atom_weight = a->atom_weight.at};
    memcpy(labels.form, rules->form, sizeof labels.form);
    memcpy(labels.delta, rules->delta, sizeof labels.delta);
    return labels;
}

void shift_virial(label_arrays *a, size_t frame_index, double virial)
{
    for (size_t x = 0; x < 3; x++)
        a->virial.at[6 * frame_index + x] += virial;
}

void label_arrays_free(label_arrays *a)
{
    void *arrays[] = {a->energy.at, a->force.at,       a->virial.at,       a->dipole.at,
                      a->scale.at,  a->atom_weight.at, a->frame_weight.at, a->weight.at};
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        free(arrays[i]);
}

void add_squared_errors(const label_arrays *a, const frame *frames, const double *squared_error,
                        by_label *squares, by_label *count)
{
    const double *atom_weight = a->atom_weight.at;
    for (size_t k = 0; k < a->n_frames; k++) {
        double n_numbers[] = {a->has_vectors ? 3 : 1, 0, 6};
        for (int32_t i = 0; i < frames[k].n_atoms; i++)
            n_numbers[MLIP_FORCE] += *atom_weight++ > 0 ? 3 : 0;
        for (size_t label = 0, at = MLIP_N_LABELS * k; label < MLIP_N_LABELS; label++, at++) {
            count->of[label] += a->weight.at[at] > 0 ? n_numbers[label] : 0;
            squares->of[label] += squared_error[at] * a->scale.at[at] * a->scale.at[at];
        }
    }
}

static void add_terms(const loss_rules *rules, int label, double weight, const double *found,
                      const double *given, int count, loss_sums *sums)
{
    double errors[6];
    for (int k = 0; k < count; k++)
        errors[k] = found[k] - given[k];
    sums->sum.of[label] +=
        weight * mlip_loss_value(rules->form[label], rules->delta[label], errors, count);
    sums->count.of[label] += terms_in(rules, label, count);
}

void add_to_loss(const loss_rules *rules, const frame *f, const prediction *predicted,
                 loss_sums *sums)
{
    const by_label weight = weights_of_frame(rules, f);
    const double divisor = target_divisor(rules->kind, f->n_atoms);
    if (f->target_count == 3)
        add_terms(rules, MLIP_ENERGY, weight.of[MLIP_ENERGY], predicted->dipole, f->target, 3,
                  sums);
    else if (f->has_energy)
        add_terms(rules, MLIP_ENERGY, weight.of[MLIP_ENERGY],
                  &(double){predicted->energy / divisor}, &(double){f->energy / divisor}, 1, sums);
    if (f->has_forces)
        for (size_t i = 0; i < (size_t)f->n_atoms; i++)
            if (!rules->free_atoms_only || !f->atoms.at[i].fixed)
                add_terms(rules, MLIP_FORCE,
                          weight.of[MLIP_FORCE] * weight_of_atom(rules, f, &f->atoms.at[i]),
                          predicted->force + 3 * i, f->atoms.at[i].force, 3, sums);
    if (f->has_stress)
        add_terms(rules, MLIP_VIRIAL, weight.of[MLIP_VIRIAL], predicted->stress, f->stress, 6,
                  sums);
}
