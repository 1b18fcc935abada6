/* Where a lone atom's energy comes from: the user, the frames, the starting model, or a table. */
#include "fit/job.h"

#include <math.h>

static bool is_isolated(void *context, size_t index, const metadata *m)
{
    (void)context, (void)index;
    return m->n_atoms == 1 && m->n_edges == 0 && m->has_energy;
}

static mlip_status take_isolated_atoms(dataset *set, json_t *energies, mlip_error *err)
{
    for_each_metadata (s, set, 1) {
        const metadata *m = s.metadata;
        if (!is_isolated(NULL, s.index, m))
            continue;
        const char *symbol = mlip_element_symbol(m->element[0].atomic_number);
        const json_t *earlier = json_object_get(energies, symbol);
        if (earlier && fabs(json_number_value(earlier) - m->energy) > 1e-4)
            return fail_at(err, m->path, m->line, "an earlier isolated %s has another energy",
                           symbol);
        json_object_set_new(energies, symbol, json_real(m->energy));
    }
    dataset_move(set, is_isolated, NULL, NULL);
    return MLIP_OK;
}

static mlip_status check_known_energies(const dataset *set, const json_t *known, mlip_error *err)
{
    for_each_metadata (s, set, 1)
        for (int k = 0; k < s.metadata->n_elements; k++) {
            const char *symbol = mlip_element_symbol(s.metadata->element[k].atomic_number);
            if (!json_object_get(known, symbol))
                return fail_at(
                    err, s.metadata->path, s.metadata->line,
                    "model.reference_energies has no energy, or no isolated atom, for %s", symbol);
        }
    return MLIP_OK;
}

mlip_status job_find_known_energies(job *j, json_t **known, mlip_error *err)
{
    dataset *train = &j->set[SPLIT_TRAIN];
    json_t *given = j->options.reference_energies;
    if (json_is_string(given) && !references_are(j, "isolated"))
        return MLIP_OK;
    *known = json_is_object(given) ? json_incref(given) : json_object();
    if (json_is_number(given))
        for (int z = 1; z <= MLIP_MAX_ATOMIC_NUMBER; z++)
            json_object_set(*known, mlip_element_symbol(z), given);
    if (json_is_string(given))
        MLIP_TRY(take_isolated_atoms(train, *known, err));
    if (!json_is_number(given))
        j->lone = table_of_energies(*known);
    return check_known_energies(train, *known, err);
}

bool binds_atoms(const job *j)
{
    if (!is_energy(&j->target))
        return false;
    if (j->origin) {
        const mlip_ranges ranges = mlip_model_ranges(j->model);
        bool is_bound = false;
        for (int i = 0; i < ranges.n_elements; i++)
            is_bound |= !isnan(ranges.element[i].lone_energy);
        return is_bound;
    }
    const json_t *given = j->options.reference_energies;
    const bool are_lone = json_is_object(given) || references_are(j, "isolated");
    return references_are(j, "auto") || (are_lone && j->has_wall);
}

/* They may differ in spin, and a model can give only one energy: their mean errs least. */
static void average_isolated_atoms(job *j)
{
    double count[MLIP_MAX_ATOMIC_NUMBER + 1] = {0};
    for_each_metadata (s, &j->set[SPLIT_TRAIN], 2) {
        const metadata *m = s.metadata;
        if (!is_isolated(NULL, s.index, m))
            continue;
        const int z = m->element[0].atomic_number;
        const double gap = m->energy - j->lone.energy[z];
        if (j->lone.is_present[z] && fabs(gap) > 0.01)
            say("warning: %s: this lone %s is %.3g eV from the earlier ones; their mean counts",
                place_of(m->path, m->line).text, mlip_element_symbol(z), gap);
        j->lone.is_present[z] = true;
        j->lone.energy[z] += gap / ++count[z];
    }
}

void job_take_lone_atoms(job *j)
{
    if (!binds_atoms(j) || tally_of(&j->set[SPLIT_TRAIN]).n_edges == 0)
        return;
    if (references_are(j, "auto"))
        average_isolated_atoms(j);
    for (split s = SPLIT_TRAIN; s <= SPLIT_VALID; s++)
        dataset_move(&j->set[s], is_isolated, NULL, NULL);
}

dataset frames_for_ranges(const job *j, split s)
{
    dataset frames = dataset_sample(&j->set[s], 1e300);
    if (binds_atoms(j))
        dataset_move(&frames, is_isolated, NULL, NULL);
    return frames;
}

/* Frames of one composition leave the elements' shares of the energy open, and any guess would do
 * for the network. But the fallback has to climb from that share to the lone atom. */
element_table fit_bound_references(const job *j)
{
    const dataset *train = &j->set[SPLIT_TRAIN];
    element_table guess = j->lone;
    for (int z = 1; z <= MLIP_MAX_ATOMIC_NUMBER; z++)
        guess.energy[z] -= guess.is_present[z] ? mlip_cohesive_energy(z) : 0;
    double rest = 0, n_others = 0, n_known = 0;
    for_each_metadata (s, train, 1) {
        const metadata *m = s.metadata;
        if (!m->has_energy)
            continue;
        rest += m->energy - reference_energy_of(&guess, m);
        for (int k = 0; k < m->n_elements; k++)
            *(guess.is_present[m->element[k].atomic_number] ? &n_known : &n_others) +=
                m->element[k].count;
    }
    if (n_known == 0)
        return fit_reference_energies(train, 1);
    for (int z = 1; z <= MLIP_MAX_ATOMIC_NUMBER; z++)
        guess.energy[z] = guess.is_present[z] ? guess.energy[z] : rest / fmax(n_others, 1);
    double *energy = energy_labels(train, 1);
    for_each_metadata (s, train, 1)
        energy[s.index] -= reference_energy_of(&guess, s.metadata);
    element_table fitted = fit_references_to(train, 1, energy);
    free(energy);
    for (int z = 1; z <= MLIP_MAX_ATOMIC_NUMBER; z++)
        fitted.energy[z] += guess.energy[z];
    return fitted;
}

typedef enum { OF_DATA, OF_TABLE, OF_NETWORK, OF_START, N_SOURCES } source;

/* Frames with atoms all but alone, such as a dimer's curve, have taught the network. */
static source source_of(const job *j, int z, const mlip_element_range *range)
{
    if (binds_atoms(j) && j->lone.is_present[z])
        return OF_DATA;
    if (j->origin)
        return OF_START;
    return binds_atoms(j) && range->least_coordination > 0.01 ? OF_TABLE : OF_NETWORK;
}

void place_lone_atoms(const job *j, mlip_model *model)
{
    const element_table reference = reference_energies_in(model);
    for (int z = 1; z <= MLIP_MAX_ATOMIC_NUMBER; z++) {
        if (!reference.is_present[z])
            continue;
        mlip_element_range *range = &mlip_model_ranges(model).element[mlip_model_element(model, z)];
        const source from = source_of(j, z, range);
        if (from == OF_DATA)
            range->lone_energy = j->lone.energy[z] - reference.energy[z];
        if (from == OF_TABLE)
            range->lone_energy = range->usual_energy + mlip_cohesive_energy(z);
    }
}

void say_lone_atoms(const job *j)
{
    const char *const sources[N_SOURCES] = {
        json_is_object(j->options.reference_energies) ? "at the energy given"
                                                      : "at its energy in the data",
        "a tabulated cohesive energy above the fitted one, since the data have none",
        "where the network puts it", "where the starting model has it"};
    for (source from = 0; from < N_SOURCES && is_energy(&j->target); from++) {
        scoped_text symbols = {0};
        for (int z = 1; z <= MLIP_MAX_ATOMIC_NUMBER; z++) {
            const int index = mlip_model_element(j->model, z);
            if (j->train.n_of[z] > 0 &&
                source_of(j, z, &mlip_model_ranges(j->model).element[index]) == from)
                text_append(&symbols, " %s", mlip_element_symbol(z));
        }
        if (symbols.length > 0)
            say("a lone atom of%s lies %s", text_of(&symbols), sources[from]);
    }
}
