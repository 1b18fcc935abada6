/* The wall, as docs/model-format.md has it. */
#include "oracle/parts.h"

#include "mlip/ranges.h"

/* From 0 at x = 0 to 1 at x = 1. */
static double smooth_step(double x)
{
    x = fmin(fmax(x, 0), 1);
    return 10 * pow(x, 3) - 15 * pow(x, 4) + 6 * pow(x, 5);
}

static int number_of(const oracle *o, int atom)
{
    return o->set->atomic_number[o->atoms->element[atom]];
}

static double bond_length(const oracle *o, const bond *b)
{
    return mlip_covalent_radius(number_of(o, b->i)) + mlip_covalent_radius(number_of(o, b->j));
}

static double tightness(const oracle *o, int atom)
{
    const int n = o->set->n_elements;
    double least = NAN;
    for (int other = 0; other < n; other++)
        least = fmin(least, o->model->shortest[o->atoms->element[atom] * n + other] /
                                (mlip_covalent_radius(number_of(o, atom)) +
                                 mlip_covalent_radius(o->set->atomic_number[other])));
    return least;
}

static double start_of(const oracle *o, const bond *b)
{
    const int pair = o->atoms->element[b->i] * o->set->n_elements + o->atoms->element[b->j];
    const double tight = (tightness(o, b->i) + tightness(o, b->j)) / 2;
    const double start = fmin(0.92 * tight, 0.85) * bond_length(o, b);
    return fmin(fmin(start, 0.92 * o->model->shortest[pair]), 0.8 * o->set->cutoff);
}

double length_for_network(const oracle *o, const bond *b)
{
    const double start = start_of(o, b), t = fmin(5 * (1 - b->r / start), 1);
    return o->set->wall && t > 0 ? start * (1 - (t - pow(t, 3) + pow(t, 4) / 2) / 5) : b->r;
}

double true_zbl(int zi, int zj, double r)
{
    const double t = r * (pow(zi, 0.23) + pow(zj, 0.23)) / 0.4685;
    return 14.399645 * zi * zj / r *
           (0.18175 * exp(-3.19980 * t) + 0.50986 * exp(-0.94229 * t) +
            0.28022 * exp(-0.40290 * t) + 0.02817 * exp(-0.20162 * t));
}

void record_features(oracle *o, int atom, const double *scalars, int count)
{
    for (int c = 0; c < count && c < 96 / o->set->layers; c++)
        o->features[atom][o->n_features[atom]++] = scalars[c];
}

static double distance_from_data(const oracle *o, int atom)
{
    const ptrdiff_t d = o->n_features[atom];
    const double *map = o->model->grade + o->atoms->element[atom] * (d + 1) * d;
    double distance = 0;
    for (int c = 0; c < d; c++) {
        double sum = map[d * d + c];
        for (int row = 0; row < d; row++)
            sum += o->features[atom][row] * map[row * d + c];
        distance = hypot(distance, sum);
    }
    return distance;
}

static double floored(const oracle *o, int atom, double network)
{
    const double lack = o->model->range[o->atoms->element[atom]].least_energy - network;
    if (!o->model->grade || !(lack > 0))
        return network;
    return network +
           smooth_step(distance_from_data(o, atom) / 2 - 1) * (lack - 0.05 * sin(atan(20 * lack)));
}

static double doubt(const mlip_element_range *range)
{
    return isnan(range->frames) ? 1 : 1 + 10 / range->frames;
}

static double held(double residual, const mlip_element_range *range)
{
    const double low = range->least_residual - 0.5 * doubt(range),
                 high = range->most_residual + 0.5 * doubt(range);
    const double limit = residual < low ? low : residual > high ? high : residual;
    return limit + 0.5 * sin(atan(2 * (residual - limit)));
}

double with_wall(const oracle *o, int i, double network)
{
    const mlip_element_range *range = &o->model->range[o->atoms->element[i]];
    if (!o->set->wall && isnan(range->lone_energy))
        return network;
    const double cutoff = o->set->cutoff;
    double k = 1, l = 1, fallback = isnan(range->usual_energy) ? 0 : range->usual_energy;
    double coordination = 0, crowding = 0, most = NAN;
    bond b = {.i = i};
    for (int cursor = 0; next_bond(o, &cursor, &b);) {
        const double start = start_of(o, &b), length = bond_length(o, &b);
        const double reach = fmin(fmax(1.3 * start, 0.85 * length), cutoff);
        const double u = fmin((cutoff - b.r) / (cutoff - fmin(0.8 * length, 0.7 * cutoff)), 1);
        coordination += 4 * pow(u, 3) - 3 * pow(u, 4);
        crowding += pow(1 - b.r / cutoff, 3);
        fallback += true_zbl(number_of(o, i), number_of(o, b.j), b.r) / 2 *
                    smooth_step(1.5 * (1 - b.r / reach));
        k *= o->set->wall ? smooth_step(5 * b.r / start - 4) : 1;
    }
    if (!isnan(range->lone_energy)) {
        const double sparse = fmax(0.8 * range->least_coordination / doubt(range), 0.01);
        const double lack = fmax(1 - coordination / fmax(range->usual_coordination, sparse), 0);
        fallback += (range->lone_energy - range->usual_energy) * lack * lack;
        l = smooth_step((coordination / sparse - 0.4) / 0.6);
    }
    if (crowding > range->usual_crowding)
        fallback += fmax(mlip_cohesive_energy(number_of(o, i)), 2) *
                    pow((crowding - range->usual_crowding) / fmax(range->usual_crowding, 1), 2);
    for (int element = 0; element < o->set->n_elements; element++)
        most = fmax(most, o->model->range[element].most_crowding);
    if (o->set->wall && !isnan(most))
        k *= smooth_step(3 - 2 * crowding / (1.25 * most + 0.1));
    if (!o->set->wall)
        return fallback + l * (network - fallback);
    const double top = isnan(range->most_residual) ? 1 : held(1e30, range);
    return fallback + k * l * held(floored(o, i, network) - fallback, range) + (1 - k) * top;
}
