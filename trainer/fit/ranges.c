/* The distances and the crowding that a job's frames cover. The wall stands clear of them all, so
 * training never meets it, and every model that the run saves has it. */
#include "base/communicator.h"
#include "fit/job.h"
#include "predict/rounds.h"

#include <math.h>

/* Of the atoms of one element. */
typedef struct {
    double frames, count, coordination, crowding; /* sums */
    double least_coordination, most_crowding;
} extent;

typedef struct {
    const mlip_model *model;
    graph graph;
    MLIP_ARRAY(mlip_surroundings) of_atom;
    double *shortest; /* of this rank's frames */
    extent element[MLIP_MAX_ATOMIC_NUMBER];
} measurement;

static mlip_status measure_frames(void *context, frame *frames, size_t count, text_buffer *numbers,
                                  mlip_error *err)
{
    measurement *m = context;
    MLIP_TRY(graph_of_frames(&m->graph, frames, count, err));
    const mlip_system *system = graph_system(&m->graph);
    grow(&m->of_atom, (size_t)system->n_atoms);
    mlip_model_measure(m->model, system, m->of_atom.at, m->shortest);
    text_add(numbers, m->of_atom.at, (size_t)system->n_atoms * sizeof *m->of_atom.at);
    return MLIP_OK;
}

static mlip_status add_atoms(void *context, size_t index, frame *f, const double **numbers,
                             mlip_error *err)
{
    (void)index, (void)err;
    measurement *m = context;
    bool is_counted[MLIP_MAX_ATOMIC_NUMBER + 1] = {false};
    for (const atom *a = f->atoms.at; a < f->atoms.at + f->n_atoms; a++) {
        extent *e = &m->element[m->graph.element_of[a->atomic_number]];
        const double coordination = *(*numbers)++, crowding = *(*numbers)++;
        e->least_coordination =
            e->count++ ? fmin(e->least_coordination, coordination) : coordination;
        e->most_crowding = fmax(e->most_crowding, crowding);
        e->coordination += coordination;
        e->crowding += crowding;
        e->frames += !is_counted[a->atomic_number];
        is_counted[a->atomic_number] = true;
    }
    return MLIP_OK;
}

/* A model that is fine-tuned keeps what it covered, and what was usual for it. */
static void widen(mlip_element_range *range, const extent *e)
{
    if (e->count == 0)
        return;
    range->frames = fmax(range->frames, 0) + e->frames;
    range->least_coordination = fmin(range->least_coordination, e->least_coordination);
    range->most_crowding = fmax(range->most_crowding, e->most_crowding);
    if (isnan(range->usual_coordination)) {
        range->usual_coordination = e->coordination / e->count;
        range->usual_crowding = e->crowding / e->count;
    }
}

static mlip_status share_shortest(const mlip_ranges *ranges, mlip_error *err)
{
    const size_t n = (size_t)ranges->n_elements;
    scoped_text all = {0};
    add_numbers(&all, ranges->shortest, n * n);
    MLIP_TRY(comm_allgather(&all, err));
    const double *of_ranks = (const void *)all.chars.at;
    for (size_t k = 0; k < all.length / sizeof *of_ranks; k++) {
        const size_t i = k / n % n, other = k % n; /* the two ways may differ in their last bit */
        double *there = &ranges->shortest[i * n + other], *back = &ranges->shortest[other * n + i];
        *there = *back = fmin(fmin(*there, *back), of_ranks[k]);
    }
    return MLIP_OK;
}

static mlip_status measure_geometry(job *j, mlip_error *err)
{
    const mlip_ranges ranges = mlip_model_ranges(j->model);
    measurement m = {.model = j->model, .shortest = ranges.shortest};
    mlip_status status = graph_init(&m.graph, j->model, err);
    for (split s = 0; s < N_SPLITS && status == MLIP_OK; s++) {
        if (s == SPLIT_TEST)
            continue;
        dataset frames = frames_for_ranges(j, s);
        status =
            work_in_rounds(&frames, (round_work){measure_frames, add_atoms, &m, "measuring"}, err);
        dataset_free(&frames);
    }
    for (int i = 0; i < ranges.n_elements; i++)
        widen(&ranges.element[i], &m.element[i]);
    graph_free(&m.graph);
    free(m.of_atom.at);
    return status == MLIP_OK ? share_shortest(&ranges, err) : status;
}

/* Until the trained network can tell, an atom has its share of the frames' energies. */
static void guess_usual_energies(job *j)
{
    const element_table reference = reference_energies_in(j->model),
                        share = references_are_fitted(j) ? reference : fit_bound_references(j);
    for (int z = 1; z <= MLIP_MAX_ATOMIC_NUMBER; z++)
        if (reference.is_present[z])
            mlip_model_ranges(j->model).element[mlip_model_element(j->model, z)].usual_energy =
                j->train.n_energies > 0 ? share.energy[z] - reference.energy[z] : 0;
}

/* The limits on the energies belong to the old weights, and would hide what the new ones learn. */
static void lift_limits(job *j)
{
    const mlip_ranges ranges = mlip_model_ranges(j->model);
    for (int i = 0; i < ranges.n_elements; i++) {
        j->start_range[i] = ranges.element[i];
        ranges.element[i].least_residual = ranges.element[i].most_residual = NAN;
        ranges.element[i].least_energy = NAN;
    }
}

mlip_status job_measure_ranges(job *j, mlip_error *err)
{
    lift_limits(j);
    MLIP_TRY(mlip_model_set_grade(j->model, NULL, err));
    if (!has_fallback(j))
        return MLIP_OK;
    MLIP_TRY(measure_geometry(j, err));
    if (!j->origin)
        guess_usual_energies(j);
    return MLIP_OK;
}
