#include "predict/predict.h"

#include <math.h>

mlip_status committee_add(committee *c, const mlip_model *model, const mlip_options *options,
                          mlip_error *err)
{
    grow(&c->members, c->count + 1);
    member *m = &c->members.at[c->count++];
    *m = (member){.has_grade = mlip_model_has_grade(model)};
    MLIP_TRY(graph_init(&m->graph, model, err));
    return mlip_engine_create(model, options, &m->engine, err);
}

void committee_free(committee *c)
{
    for (size_t k = 0; k < c->count; k++) {
        member *m = &c->members.at[k];
        mlip_engine_destroy(&m->engine);
        graph_free(&m->graph);
        free(m->energy.at);
        free(m->dipole.at);
        free(m->force.at);
        free(m->virial.at);
        free(m->grade.at);
    }
    free(c->members.at);
    *c = (committee){0};
}

static bool has_forces(const member *m)
{
    return m->graph.kind == MLIP_TARGET_ENERGY;
}

static mlip_status evaluate(member *m, const frame *frames, size_t count, bool grades,
                            mlip_error *err)
{
    MLIP_TRY(graph_of_frames(&m->graph, frames, count, err));
    const mlip_system *system = graph_system(&m->graph);
    grow(&m->energy, count);
    grow(&m->virial, 6 * count);
    grow(&m->force, 3 * (size_t)system->n_atoms);
    grow(&m->dipole, 3 * count);
    grow(&m->grade, (size_t)system->n_atoms);
    const mlip_result result = {.energy = m->energy.at,
                                .dipole = m->dipole.at,
                                .virial = has_forces(m) ? m->virial.at : NULL,
                                .force = has_forces(m) ? m->force.at : NULL};
    const mlip_status status = mlip_evaluate_with(
        m->engine, system, &result, &(mlip_extras){.grade = grades ? m->grade.at : NULL}, err);
    if (status != MLIP_ERROR_NOT_FINITE)
        return status;
    size_t k = 0;
    while (k + 1 < count && isfinite(result.energy[k] + (result.virial ? result.virial[6 * k] : 0)))
        k++;
    describe_at(err, frames[k].path, frames[k].line, "%s", err->message);
    return status;
}

mlip_status evaluate_frames(member *m, const frame *frames, size_t count, mlip_error *err)
{
    return evaluate(m, frames, count, false, err);
}

/* The RMS distance of the members' energies, or of their forces on an atom, from their mean. */
static double deviation(const committee *c, bool of_force, size_t index)
{
    const size_t size = of_force ? 3 : 1;
    double squares = 0;
    for (size_t at = size * index; at < size * (index + 1); at++) {
        double mean = 0;
        for (const member *m = c->members.at; m < c->members.at + c->count; m++)
            mean += (of_force ? m->force.at : m->energy.at)[at] / (double)c->count;
        for (const member *m = c->members.at; m < c->members.at + c->count; m++)
            squares += pow((of_force ? m->force.at : m->energy.at)[at] - mean, 2);
    }
    return sqrt(squares / (double)c->count);
}

mlip_status pack_predictions(committee *c, const frame *frames, size_t count, text_buffer *numbers,
                             mlip_error *err)
{
    const member *m = c->members.at;
    for (size_t k = 0; k < c->count; k++)
        MLIP_TRY(evaluate(&c->members.at[k], frames, count, k == 0 && m->has_grade, err));
    for (size_t k = 0, first = 0; k < count; first += (size_t)frames[k++].n_atoms) {
        add_numbers(numbers, &m->energy.at[k], 1);
        add_numbers(numbers, &m->dipole.at[3 * k], 3);
        if (m->has_grade)
            add_numbers(numbers, &m->grade.at[first], (size_t)frames[k].n_atoms);
        if (!has_forces(m))
            continue;
        add_numbers(numbers, &m->virial.at[6 * k], 6);
        add_numbers(numbers, &m->force.at[3 * first], 3 * (size_t)frames[k].n_atoms);
        if (c->count == 1)
            continue;
        add_numbers(numbers, &(double){deviation(c, false, k)}, 1);
        for (size_t i = first; i < first + (size_t)frames[k].n_atoms; i++)
            add_numbers(numbers, &(double){deviation(c, true, i)}, 1);
    }
    return MLIP_OK;
}

static const double *advance(const double **numbers, size_t count)
{
    *numbers += count;
    return *numbers - count;
}

prediction unpack_prediction(const committee *c, const frame *f, const double **numbers)
{
    prediction p = {.energy = *advance(numbers, 1)};
    memcpy(p.dipole, advance(numbers, 3), sizeof p.dipole);
    if (c->members.at->has_grade)
        p.grade = advance(numbers, (size_t)f->n_atoms);
    for (int32_t i = 0; p.grade && i < f->n_atoms; i++)
        p.largest_grade = fmax(p.largest_grade, p.grade[i]);
    if (!has_forces(c->members.at))
        return p;
    const double *virial = advance(numbers, 6);
    p.has_stress = frame_can_have_stress(f);
    for (int k = 0; k < 6; k++)
        p.stress[k] = p.has_stress ? -virial[k] / frame_volume(f) : 0;
    p.force = advance(numbers, 3 * (size_t)f->n_atoms);
    if (c->count == 1)
        return p;
    p.energy_deviation = *advance(numbers, 1);
    p.force_deviation = advance(numbers, (size_t)f->n_atoms);
    for (int32_t i = 0; i < f->n_atoms; i++)
        p.largest_deviation = fmax(p.largest_deviation, p.force_deviation[i]);
    return p;
}

typedef struct {
    committee *committee;
    prediction_taker *take;
    void *context;
} pass;

static mlip_status work(void *context, frame *frames, size_t count, text_buffer *numbers,
                        mlip_error *err)
{
    return pack_predictions(((pass *)context)->committee, frames, count, numbers, err);
}

static mlip_status hand_over(void *context, size_t index, frame *f, const double **numbers,
                             mlip_error *err)
{
    const pass *p = context;
    const prediction predicted = unpack_prediction(p->committee, f, numbers);
    return p->take(p->context, index, f, &predicted, err);
}

mlip_status predict_dataset(committee *c, const dataset *set, const char *activity,
                            prediction_taker *take, void *context, mlip_error *err)
{
    return work_in_rounds(set, (round_work){work, hand_over, &(pass){c, take, context}, activity},
                          err);
}

mlip_status check_elements(const mlip_model *model, const dataset *set, mlip_error *err)
{
    scoped_reader reader = {.set = set};
    scoped_frame f = {0};
    graph g;
    mlip_status status = graph_init(&g, model, err);
    for (size_t i = 0; i < dataset_size(set) && status == MLIP_OK; i++) {
        const metadata *m = read_metadata(&reader, i);
        bool is_known = true;
        for (int k = 0; k < m->n_elements; k++)
            is_known &= g.element_of[m->element[k].atomic_number] >= 0;
        if (is_known)
            continue;
        read_frame_at(&reader, i, &f);
        status = graph_add(&g, &f, err);
    }
    graph_free(&g);
    return status;
}
