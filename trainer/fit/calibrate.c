/* Fits the grade and the wall's energies to the finished weights. A first pass, over a sample,
 * finds what is usual for each element. A second, over all frames, finds how far they stray. */
#include "base/lapack.h"
#include "data/robust.h"
#include "fit/train.h"

#include <math.h>

/* Of the frames, about this share lies outside. With none, one wild frame would hide everything. */
static const double share_outside = 0.01;

typedef LIST(double) number_list;

/* Of one element's atoms. */
typedef struct {
    double count;
    double *mean, *scatter; /* [d]; [d][d], of which the lower triangle is summed about the mean */
    number_list energies;   /* above the reference energy */
    number_list farthest;   /* the largest distance in each frame that has the element */
    double least_energy, least_residual, most_residual;
} population;

/* The atoms of one element in one frame. */
typedef struct {
    double distance;      /* of the farthest */
    double count, energy; /* the sum, above the reference energies */
    int element;
    bool starts_frame;
} sighting;

typedef struct {
    const job *job;
    mlip_model *model;
    committee engine;
    size_t d; /* features */
    int n_elements;
    double reference[MLIP_MAX_ATOMIC_NUMBER];
    population of[MLIP_MAX_ATOMIC_NUMBER];
    LIST(sighting) sightings;
    MLIP_ARRAY(double) energy, residual, place; /* the last is the features, or the distance */
    double *map;                                /* as for mlip_model_set_grade */
} calibration;

/* Each atom's numbers: its energy, its residual, and its features or, once there is a grade, its
 * distance. */
static mlip_status survey_frames(void *context, frame *frames, size_t count, text_buffer *numbers,
                                 mlip_error *err)
{
    calibration *c = context;
    member *m = c->engine.members.at;
    MLIP_TRY(graph_of_frames(&m->graph, frames, count, err));
    const mlip_system *system = graph_system(&m->graph);
    const size_t n_atoms = (size_t)system->n_atoms, size = m->has_grade ? 1 : c->d;
    grow(&c->energy, n_atoms);
    grow(&c->residual, n_atoms);
    grow(&c->place, n_atoms * size);
    const mlip_findings findings = {.residual = c->residual.at,
                                    .grade = m->has_grade ? c->place.at : NULL,
                                    .features = m->has_grade ? NULL : c->place.at};
    MLIP_TRY(mlip_survey(m->engine, system, &(mlip_result){.atom_energy = c->energy.at}, &findings,
                         err));
    for (size_t i = 0; i < n_atoms; i++) {
        add_numbers(numbers, &c->energy.at[i], 1);
        add_numbers(numbers, &c->residual.at[i], 1);
        add_numbers(numbers, &c->place.at[i * size], size);
    }
    return MLIP_OK;
}

/* Welford's update, since a feature may vary by a millionth of its size. */
static void add_features(population *p, size_t d, const double *x)
{
    p->count++;
    for (size_t i = d; i-- > 0;) {
        const double step = (x[i] - p->mean[i]) / p->count, factor = step * (p->count - 1);
        double *row = p->scatter + i * d;
        for (size_t k = 0; k <= i; k++)
            row[k] += factor * (x[k] - p->mean[k]);
        p->mean[i] += step;
    }
}

static mlip_status take_features(void *context, size_t index, frame *f, const double **numbers,
                                 mlip_error *err)
{
    (void)index, (void)err;
    calibration *c = context;
    for (const atom *a = f->atoms.at; a < f->atoms.at + f->n_atoms; a++, *numbers += 2 + c->d) {
        const int element = mlip_model_element(c->model, a->atomic_number);
        push(&c->of[element].energies, **numbers - c->reference[element]);
        add_features(&c->of[element], c->d, *numbers + 2);
    }
    return MLIP_OK;
}

static mlip_status take_distances(void *context, size_t index, frame *f, const double **numbers,
                                  mlip_error *err)
{
    (void)index, (void)err;
    calibration *c = context;
    sighting here[MLIP_MAX_ATOMIC_NUMBER] = {{0}};
    for (const atom *a = f->atoms.at; a < f->atoms.at + f->n_atoms; a++, *numbers += 3) {
        const int element = mlip_model_element(c->model, a->atomic_number);
        population *p = &c->of[element];
        p->least_residual = fmin(p->least_residual, (*numbers)[1]);
        p->most_residual = fmax(p->most_residual, (*numbers)[1]);
        here[element].count++;
        here[element].energy += (*numbers)[0] - c->reference[element];
        here[element].distance = fmax(here[element].distance, (*numbers)[2]);
    }
    const size_t first = c->sightings.count;
    for (int element = 0; element < c->n_elements; element++) {
        sighting found = here[element];
        if (found.count == 0)
            continue;
        population *p = &c->of[element];
        p->least_energy = fmin(p->least_energy, found.energy / found.count);
        found.element = element;
        found.starts_frame = c->sightings.count == first;
        push(&c->sightings, found);
        push(&p->farthest, found.distance);
    }
    return MLIP_OK;
}

static mlip_status survey(calibration *c, const training *t, double max_atoms, mlip_error *err)
{
    const bool has_grade = mlip_model_has_grade(c->model);
    const round_work work = {survey_frames, has_grade ? take_distances : take_features, c,
                             "calibrating"};
    mlip_status status = committee_add(&c->engine, c->model, &t->engine, err);
    for (split s = 0; s < N_SPLITS && status == MLIP_OK; s++) {
        /* Without a wall, nothing has vouched for frames that the job made itself. */
        const bool is_made_up =
            s == SPLIT_REPLAY && c->job->has_own_replay && !has_fallback(c->job);
        if (s == SPLIT_TEST || (s == SPLIT_VALID && !has_grade) || is_made_up)
            continue;
        dataset all = frames_for_ranges(c->job, s), sample = dataset_sample(&all, max_atoms);
        status = work_in_rounds(&sample, work, err);
        dataset_free(&sample);
        dataset_free(&all);
    }
    committee_free(&c->engine);
    return status;
}

/* [d][d]: the covariance within each element, over all of them. */
static double *pooled_covariance(const calibration *c)
{
    double *pooled = allocate(c->d * c->d, sizeof *pooled), count = 0;
    for (const population *p = c->of; p < c->of + c->n_elements; p++)
        count += p->count;
    for (const population *p = c->of; p < c->of + c->n_elements; p++)
        for (size_t k = 0; k < c->d * c->d; k++)
            pooled[k] += p->scatter[k] / fmax(count, 1);
    return pooled;
}

/* Fills one element's matrix. A rare element borrows as many atoms as there are features from the
 * others. The ridge keeps the rounding of floats from counting as a distance. */
static void find_map(const population *p, const double *pooled, size_t d, double *map)
{
    double *matrix = allocate(d * d, sizeof *matrix), variance = 0, squares = 0;
    for (size_t k = 0; k < d * d; k++)
        matrix[k] = (p->scatter[k] + (double)d * pooled[k]) / (p->count + (double)d);
    for (size_t i = 0; i < d; i++) {
        variance += matrix[i * (d + 1)] / (double)d;
        squares += p->mean[i] * p->mean[i] / (double)d;
    }
    for (size_t i = 0; i < d; i++)
        matrix[i * (d + 1)] += 1e-6 * variance + 1e-10 * squares + 1e-20;
    invert_cholesky((int)d, matrix);
    for (size_t i = 0; i < d; i++)
        for (size_t k = 0; k <= i; k++) {
            map[k * d + i] = matrix[i * d + k];
            map[d * d + i] -= matrix[i * d + k] * p->mean[k];
        }
    free(matrix);
}

static size_t map_size(const calibration *c)
{
    return (c->d + 1) * c->d;
}

/* The limits of a model that is fine-tuned stay where they were, whatever is usual now. */
static void settle_usual(calibration *c)
{
    double *pooled = pooled_covariance(c);
    for (int element = 0; element < c->n_elements; element++) {
        population *p = &c->of[element];
        find_map(p, pooled, c->d, c->map + (size_t)element * map_size(c));
        if (!has_fallback(c->job))
            continue;
        mlip_element_range *range = &mlip_model_ranges(c->model).element[element];
        const mlip_element_range *start = &c->job->start_range[element];
        if (p->count > 0)
            range->usual_energy = quantile(p->energies.at, p->energies.count, 0.5);
        p->least_energy = start->least_energy;
        p->least_residual = start->least_residual + start->usual_energy - range->usual_energy;
        p->most_residual = start->most_residual + start->usual_energy - range->usual_energy;
    }
    free(pooled);
    place_lone_atoms(c->job, c->model);
}

/* Rounds up, so that a small set's farthest frame counts. */
static double high_quantile(const number_list *list)
{
    const double one_more = 1 / fmax((double)list->count - 1, 1);
    return quantile(list->at, list->count, fmin(1 - share_outside + one_more, 1));
}

/* The distance that is a grade of 1. An element with too few frames for a quantile of its own has
 * at least that of all. A frame's grade is the highest of several elements', so all units then grow
 * by one factor. */
static void find_units(const calibration *c, double *unit)
{
    number_list all = {0}, of_frames = {0};
    for (const sighting *s = c->sightings.at; s < c->sightings.at + c->sightings.count; s++)
        push(&all, s->distance);
    const double common = high_quantile(&all);
    for (int element = 0; element < c->n_elements; element++) {
        const number_list *own = &c->of[element].farthest;
        const double least = (double)own->count * share_outside < 1 ? common : 0;
        unit[element] = fmax(fmax(high_quantile(own), least), sqrt((double)c->d));
    }
    for (const sighting *s = c->sightings.at; s < c->sightings.at + c->sightings.count; s++) {
        if (s->starts_frame || !of_frames.count)
            push(&of_frames, 0);
        double *highest = &of_frames.at[of_frames.count - 1];
        *highest = fmax(*highest, s->distance / unit[s->element]);
    }
    const double factor = fmax(high_quantile(&of_frames), 1);
    for (int element = 0; element < c->n_elements; element++)
        unit[element] *= factor;
    free(all.at);
    free(of_frames.at);
}

static void scale_maps(calibration *c)
{
    double unit[MLIP_MAX_ATOMIC_NUMBER];
    find_units(c, unit);
    for (int element = 0; element < c->n_elements; element++) {
        const bool is_known = c->of[element].farthest.count > 0;
        double *map = c->map + (size_t)element * map_size(c);
        for (size_t k = 0; k < map_size(c); k++)
            map[k] = is_known ? map[k] / unit[element] : 0;
        if (!is_known)
            map[c->d * c->d] = MLIP_UNKNOWN_GRADE;
    }
}

static double room_to_lift(const calibration *c, int element)
{
    const double usual = mlip_model_ranges(c->model).element[element].usual_energy;
    return c->of[element].farthest.count ? fmax(usual - c->of[element].least_energy, 0) : 0;
}

/* A compound's elements have their least energies in different frames, so an arrangement with all
 * of them at once would lie below every frame. This is the share of the way to the usual energies
 * at which the first frame is met, or else what a starting model allowed for such a frame. */
static double share_to_lift(const calibration *c)
{
    double share = 1;
    const sighting *s = c->sightings.at, *end = s + c->sightings.count;
    while (s < end) {
        double energy = 0, of_start = 0, least = 0, room = 0;
        do {
            energy += s->energy;
            of_start += s->count * c->job->start_range[s->element].least_energy;
            least += s->count * c->of[s->element].least_energy;
            room += s->count * room_to_lift(c, s->element);
        } while (++s < end && !s->starts_frame);
        if (room > 0)
            share = fmin(share, (fmin(energy, of_start) - least) / room);
    }
    return fmax(share, 0);
}

static void settle_limits(calibration *c)
{
    const double share = share_to_lift(c);
    for (int element = 0; element < c->n_elements; element++) {
        mlip_element_range *range = &mlip_model_ranges(c->model).element[element];
        range->least_energy = c->of[element].least_energy + share * room_to_lift(c, element);
        range->least_residual = c->of[element].least_residual;
        range->most_residual = c->of[element].most_residual;
    }
}

static mlip_status calibrate(calibration *c, const training *t, mlip_error *err)
{
    MLIP_TRY(survey(c, t, MAX_CALIBRATION_ATOMS, err));
    settle_usual(c);
    MLIP_TRY(mlip_model_set_grade(c->model, c->map, err));
    MLIP_TRY(survey(c, t, 1e300, err));
    scale_maps(c);
    if (has_fallback(c->job))
        settle_limits(c);
    return mlip_model_set_grade(c->model, c->map, err);
}

mlip_status training_calibrate(training *t, mlip_error *err)
{
    calibration c = {.job = t->job,
                     .model = t->best,
                     .d = (size_t)mlip_model_features(t->best),
                     .n_elements = mlip_model_ranges(t->best).n_elements};
    const element_table reference = reference_energies_in(c.model);
    for (int z = 1; z <= MLIP_MAX_ATOMIC_NUMBER; z++)
        if (reference.is_present[z])
            c.reference[mlip_model_element(c.model, z)] = reference.energy[z];
    c.map = allocate((size_t)c.n_elements * map_size(&c), sizeof *c.map);
    for (population *p = c.of; p < c.of + c.n_elements; p++) {
        p->mean = allocate(map_size(&c), sizeof *p->mean);
        p->scatter = p->mean + c.d;
    }
    const mlip_status status = calibrate(&c, t, err);
    for (population *p = c.of; p < c.of + c.n_elements; p++) {
        free(p->mean);
        free(p->energies.at);
        free(p->farthest.at);
    }
    free(c.sightings.at);
    free(c.energy.at);
    free(c.residual.at);
    free(c.place.at);
    free(c.map);
    return status;
}
