/* The wall keeps a margin from the data, since a network is sound a little way beyond them. These
 * rules are part of the model format: a change here would change every stored model. */
#include "model/ranges.h"

#include "kernels/host.h"
#include "support/error.h"

#include <stdlib.h>

mlip_ranges mlip_model_ranges(mlip_model *model)
{
    return (mlip_ranges){model->settings.n_elements, model->range, model->shortest};
}

bool mlip_has_fallback(const mlip_model *model)
{
    bool binds = false;
    for (int i = 0; i < model->settings.n_elements; i++)
        binds |= !isnan(model->range[i].lone_energy);
    return model->settings.target == MLIP_TARGET_ENERGY && (binds || model->settings.wall);
}

static double known_or(double number, double otherwise)
{
    return isnan(number) ? otherwise : number;
}

static double bond_length(const mlip_settings *s, int i, int j)
{
    return mlip_element_radius(s, i) + mlip_element_radius(s, j);
}

static double bond_rate(const mlip_settings *s, int i, int j)
{
    return 1 / (s->cutoff - fmin(0.8 * bond_length(s, i, j), 0.7 * s->cutoff));
}

/* An element's closest approach to any other, in bond lengths. */
static double tightness_of(const mlip_model *model, int i)
{
    const mlip_settings *s = &model->settings;
    double least = NAN;
    for (int j = 0; j < s->n_elements; j++)
        least = fmin(least, model->shortest[i * s->n_elements + j] / bond_length(s, i, j));
    return least;
}

/* Two atoms that the data never bring together may still bond, and as tightly as each does with
 * others. So their radii bound the wall too. */
static mlip_wall_pair pair_of(const mlip_model *model, int i, int j, double tightness)
{
    const mlip_settings *s = &model->settings;
    const double bond = bond_length(s, i, j);
    const double shortest = fmin(model->shortest[i * s->n_elements + j], tightness * bond);
    const double start = fmin(fmin(0.92 * shortest, 0.85 * bond), 0.8 * s->cutoff);
    return (mlip_wall_pair){.start = s->wall ? start : 0,
                            .reach = fmin(fmax(1.3 * start, 0.85 * bond), s->cutoff),
                            .bond_rate = bond_rate(s, i, j)};
}

/* With the cohesive energy as its scale, the one parabola of the fallback has about a metal's
 * stiffness under compression. The floors are for soft solids and for short cutoffs. */
static mlip_wall_element element_of(const mlip_model *model, int i)
{
    const mlip_element_range *r = &model->range[i];
    const int z = model->settings.atomic_number[i];
    const double usual_energy = known_or(r->usual_energy, 0);
    /* A few frames show only a part of what an element does, so they get wider margins. */
    const double trust = known_or(r->frames / (r->frames + 10), 1), energy_margin = 0.5 / trust;
    const double sparse =
        isnan(r->lone_energy) ? 0 : fmax(0.8 * trust * r->least_coordination, 0.01);
    const bool holds = model->settings.wall;
    const double highest = holds ? r->most_residual + energy_margin : NAN;
    return (mlip_wall_element){
        .nucleus = {z, pow(z, 0.23) / 0.4685},
        .usual_energy = usual_energy,
        .binding = known_or(r->lone_energy - usual_energy, 0),
        .usual_coordination = fmax(r->usual_coordination, sparse),
        .sparse = sparse,
        .stiffness = fmax(mlip_cohesive_energy(z), 2) / pow(fmax(r->usual_crowding, 1), 2),
        .usual_crowding = known_or(r->usual_crowding, INFINITY),
        .lowest = known_or(holds ? r->least_residual - energy_margin : NAN, -INFINITY),
        .highest = known_or(highest, INFINITY),
        .floor = known_or(holds ? r->least_energy : NAN, -INFINITY),
        .top = known_or(highest, 0.5) + residual_room()};
}

/* All elements share the limit on crowding: a hydrogen atom in a hot molecule is far more crowded
 * than in a cold one, but still no more than the carbon beside it. */
mlip_wall mlip_build_wall(const mlip_model *model, mlip_wall_element *element, mlip_wall_pair *pair)
{
    const int n = model->settings.n_elements;
    double most = NAN, tightness[MLIP_MAX_ATOMIC_NUMBER];
    for (int i = 0; i < n; i++) {
        most = fmax(most, model->range[i].most_crowding);
        element[i] = element_of(model, i);
        tightness[i] = tightness_of(model, i);
        for (int j = 0; j <= i; j++)
            pair[i * n + j] = pair[j * n + i] =
                pair_of(model, i, j, (tightness[i] + tightness[j]) / 2);
    }
    const double crowded = model->settings.wall ? 1.25 * most + 0.1 : NAN;
    return (mlip_wall){element, pair, known_or(crowded, INFINITY), n};
}

void mlip_model_measure(const mlip_model *model, const mlip_system *s, mlip_surroundings *of_atom,
                        double *shortest)
{
    const mlip_graph_args on_host = mlip_pairs_on_host(s, model->settings.cutoff);
    for (int32_t i = 0; i < s->n_atoms; i++) {
        of_atom[i] = (mlip_surroundings){0};
        for (int64_t p = s->first_pair[i]; p < s->first_pair[i + 1]; p++) {
            double vector[3], length2;
            if (s->element[i] < 0 || !pair_in_reach(&on_host, i, p, vector, &length2))
                continue;
            const int own = s->element[i], other = s->element[s->sender[p]];
            const mlip_wall_pair pair = {.bond_rate = bond_rate(&model->settings, own, other)};
            const double r = sqrt(length2);
            of_atom[i].coordination += coordination_of(&pair, r, on_host.cutoff).value;
            of_atom[i].crowding += crowding_of(r, on_host.cutoff).value;
            double *closest = &shortest[own * model->settings.n_elements + other];
            *closest = fmin(*closest, r);
        }
    }
}

int mlip_model_features(const mlip_model *model)
{
    return model->program->n_features;
}

bool mlip_model_has_grade(const mlip_model *model)
{
    return model->grade != NULL;
}

mlip_status mlip_model_set_grade(mlip_model *model, const double *map, mlip_error *err)
{
    double *copy = map ? malloc(mlip_grade_size(model) * sizeof *copy) : NULL;
    if (map && !copy)
        return mlip_out_of_memory(err);
    for (size_t i = 0; map && i < mlip_grade_size(model); i++)
        copy[i] = (float)map[i];
    free(model->grade);
    model->grade = copy;
    return MLIP_OK;
}
