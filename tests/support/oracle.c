#include "support/oracle.h"

#include "geometry/elements.h"
#include "model/model.h"
#include "support/angular.h"
#include "support/vector.h"

enum { MAX_CHANNELS = 40, MAX_WIDTH = 20 * MAX_CHANNELS, IMAGES = 3 };

/* One atom's features: [l * l + m][channel]. */
typedef struct {
    double x[16][MAX_WIDTH];
} features;

typedef struct {
    const mlip_model *model;
    const mlip_settings *set;
    const structure *atoms;
    bool exact_radial;
    char scope[24];
    int in_l, target_l; /* of this layer */
} oracle;

static const double *weights(const oracle *o, const char *name, int l)
{
    char full[80];
    snprintf(full, sizeof full, l < 0 ? "%s%s" : "%s%s.%d%c", o->scope, name, l, "eo"[l & 1]);
    for (int k = 0; k < o->model->program->n_ops; k++)
        if (strcmp(o->model->program->op[k].weight.name, full) == 0)
            return o->model->weight + o->model->program->op[k].weight.offset;
    stop_test("the model has no weights called %s", full);
}

/* y += x W / sqrt(inputs) * factor */
static void dense(const double *w, const double *x, int inputs, int outputs, double factor,
                  double *y)
{
    for (int i = 0; i < inputs; i++)
        for (int j = 0; j < outputs; j++)
            y[j] += x[i] * w[i * outputs + j] / sqrt(inputs) * factor;
}

static void activate(double *x, int count)
{
    for (int i = 0; i < count; i++)
        x[i] = 1.6791767924 * x[i] / (1 + exp(-x[i]));
}

static double envelope(double x, double p)
{
    if (x >= 1)
        return 0;
    return 1 - (p + 1) * (p + 2) / 2 * pow(x, p) + p * (p + 2) * pow(x, p + 1) -
           p * (p + 1) / 2 * pow(x, p + 2);
}

/* out += factor * R(r) */
static void add_radial_network(const oracle *o, double r, int count, double factor, double *out)
{
    const double cutoff = o->set->cutoff;
    double x[MAX_WIDTH];
    int width = o->set->radial_basis;
    for (int n = 0; n < width; n++)
        x[n] = sqrt(2 / cutoff) * sin((n + 1) * M_PI * r / cutoff) / r *
               envelope(fabs(r) / cutoff, o->set->envelope_power);
    for (int layer = 0; layer < o->set->radial_layers; layer++) {
        char name[24];
        double y[MAX_WIDTH] = {0};
        snprintf(name, sizeof name, "radial%d", layer);
        dense(weights(o, name, 0), x, width, o->set->radial_width, 1, y);
        width = o->set->radial_width;
        activate(y, width);
        memcpy(x, y, sizeof y);
    }
    dense(weights(o, "radial_out", 0), x, width, count, factor, out);
}

static double b_spline(double t)
{
    return (pow(fmax(2 - fabs(t), 0), 3) - 4 * pow(fmax(1 - fabs(t), 0), 3)) / 6;
}

static void radial_functions(const oracle *o, double r, int count, double *out)
{
    memset(out, 0, (size_t)count * sizeof *out);
    if (o->exact_radial) {
        add_radial_network(o, r, count, 1, out);
        return;
    }
    const int n = o->set->table_intervals;
    const double start = o->set->table_start, step = (o->set->cutoff - start) / n;
    const double t = (r - start) / step;
    for (int knot = -1; knot < n - 1; knot++) {
        /* At the first knot the B-splines on either side of it have slopes of -1/2 and 1/2. */
        const double share =
            t >= 0 ? b_spline(t - knot) : b_spline(knot) + t * (knot <= 1) * knot / 2;
        for (int tap = -1; tap <= 1 && share != 0; tap++)
            add_radial_network(o, start + (knot + tap) * step, count, share * (tap ? -1 : 8) / 6,
                               out);
    }
}

static bool is_path(const oracle *o, int l1, int l2, int l3)
{
    return l1 <= o->in_l && l2 <= o->set->max_l && l3 <= o->target_l && (l1 + l2 + l3) % 2 == 0 &&
           l3 >= abs(l1 - l2) && l3 <= l1 + l2;
}

static int count_paths(const oracle *o, int l3)
{
    int count = 0;
    for (int i = 0; i < 16; i++)
        count += is_path(o, i / 4, i % 4, l3);
    return count;
}

static void add_path(const int l[3], const features *sent, const double d[3], const double *radial,
                     int channels, int first_channel, features *sum)
{
    const dense_coupling *k = coupling_by_integral(l[0], l[1], l[2]);
    for (int b = 0; b <= 2 * l[1]; b++) {
        const double y = sphere_harmonic(l[1], b, d);
        for (int a = 0; a <= 2 * l[0]; a++)
            for (int m = 0; m <= 2 * l[2]; m++)
                for (int c = 0; c < channels; c++)
                    sum->x[l[2] * l[2] + m][first_channel + c] +=
                        k->c[a][b][m] * radial[c] * sent->x[l[0] * l[0] + a][c] * y;
    }
}

static void add_message(const oracle *o, const features *sent, const double d[3], features *sum)
{
    const int channels = o->set->channels;
    double radial[MAX_WIDTH];
    int n_paths = 0, column = 0;
    for (int l3 = 0; l3 <= 3; l3++)
        n_paths += count_paths(o, l3);
    radial_functions(o, mlip_length(d), n_paths * channels, radial);
    for (int l3 = 0; l3 <= 3; l3++)
        for (int i = 0, first = 0; i < 16; i++)
            if (is_path(o, i / 4, i % 4, l3)) {
                add_path((const int[]){i / 4, i % 4, l3}, sent, d, radial + column, channels, first,
                         sum);
                column += channels;
                first += channels;
            }
}

/* Steps through every image of every atom, and stops at those within the cutoff of atom i. */
static bool next_neighbour(const oracle *o, int i, int *cursor, int *j, double d[3])
{
    const structure *s = o->atoms;
    const int side = 2 * IMAGES + 1;
    while (*cursor < s->n_atoms * side * side * side) {
        int image = (*cursor)++;
        *j = image % s->n_atoms;
        image /= s->n_atoms;
        bool exists = true;
        for (int x = 0; x < 3; x++)
            d[x] = s->position[3 * *j + x] - s->position[3 * i + x];
        for (int k = 0; k < 3; k++, image /= side) {
            exists = exists && (s->periodic[k] || image % side == IMAGES);
            for (int x = 0; x < 3; x++)
                d[x] += (image % side - IMAGES) * s->cell[k][x];
        }
        if (exists && mlip_length(d) > 0 && mlip_length(d) < o->set->cutoff)
            return true;
    }
    return false;
}

/* y += a linear map of each l up to max_l. With an element, the map is that element's own. */
static void mix(const oracle *o, const char *name, const features *x, int max_l, int element,
                features *y)
{
    const int c = o->set->channels;
    for (int l = 0; l <= max_l; l++)
        for (int m = l * l; m <= l * l + 2 * l; m++)
            dense(weights(o, name, l) + (size_t)(element < 0 ? 0 : element * c * c), x->x[m], c, c,
                  element < 0 ? 1 : 1 / sqrt(o->set->n_elements), y->x[m]);
}

static double polynomial(const dense_term *t, int m, const features *a, int c)
{
    double sum = 0;
    for (int i = 0; i < 16; i++)
        for (int j = 0; j < (t->degree > 1 ? 16 : 1); j++)
            for (int k = 0; k < (t->degree > 2 ? 16 : 1); k++)
                sum += t->u[m][i][j][k] * a->x[i][c] * (t->degree > 1 ? a->x[j][c] : 1) *
                       (t->degree > 2 ? a->x[k][c] : 1);
    return sum;
}

static void contract(const oracle *o, const features *a, int element, int out_l, features *b)
{
    const dense_term *used[64];
    int n_used = 0;
    for (int i = 0; contraction_term(i); i++) {
        const dense_term *t = contraction_term(i);
        if (t->out_l <= out_l && t->degree <= o->set->correlation && t->highest_l <= o->target_l)
            used[n_used++] = t;
    }
    const double *w = weights(o, "contract", -1);
    for (int t = 0; t < n_used; t++)
        for (int m = 0; m <= 2 * used[t]->out_l; m++)
            for (int c = 0; c < o->set->channels; c++)
                b->x[used[t]->out_l * used[t]->out_l + m][c] +=
                    w[(element * n_used + t) * o->set->channels + c] * polynomial(used[t], m, a, c);
}

static void update_atom(const oracle *o, int i, const features *sent, int out_l, bool is_residual,
                        features *h)
{
    const int channels = o->set->channels, element = o->atoms->element[i];
    features *work = calloc(5, sizeof *work);
    features *sum = work, *a = work + 1, *own_a = work + 2, *b = work + 3, *next = work + 4;
    double d[3];
    for (int cursor = 0, j; next_neighbour(o, i, &cursor, &j, d);)
        add_message(o, &sent[j], d, sum);
    for (int l = 0; l <= o->target_l; l++)
        for (int m = l * l; m <= l * l + 2 * l; m++)
            dense(weights(o, "mix", l), sum->x[m], count_paths(o, l) * channels, channels,
                  1 / o->set->message_norm, a->x[m]);
    if (is_residual)
        mix(o, "skip", h, o->in_l < out_l ? o->in_l : out_l, element, next);
    else
        mix(o, "skip", a, o->target_l, element, own_a);
    contract(o, is_residual ? a : own_a, element, out_l, b);
    mix(o, "update", b, out_l, -1, next);
    *h = *next;
    free(work);
}

static double readout(const oracle *o, const features *h, bool is_last)
{
    double energy = 0, hidden[MAX_WIDTH] = {0};
    if (is_last) {
        dense(weights(o, "hidden", 0), h->x[0], o->set->channels, o->set->readout_width, 1, hidden);
        activate(hidden, o->set->readout_width);
    }
    dense(weights(o, "readout", 0), is_last ? hidden : h->x[0],
          is_last ? o->set->readout_width : o->set->channels, 1, o->set->energy_scale, &energy);
    return energy;
}

static double core_repulsion(const oracle *o, int i)
{
    double energy = 0, d[3];
    for (int cursor = 0, j; o->set->zbl && next_neighbour(o, i, &cursor, &j, d);) {
        const int zi = o->set->atomic_number[o->atoms->element[i]];
        const int zj = o->set->atomic_number[o->atoms->element[j]];
        const double r = mlip_length(d), t = r * (pow(zi, 0.3) + pow(zj, 0.3)) / (0.4543 * 0.529);
        const double screening = 0.1818 * exp(-3.2 * t) + 0.5099 * exp(-0.9423 * t) +
                                 0.2802 * exp(-0.4028 * t) + 0.02817 * exp(-0.2016 * t);
        const double reach = mlip_covalent_radius(zi) + mlip_covalent_radius(zj);
        energy += 14.3996 / 2 * zi * zj / r * screening *
                  envelope(r / fmin(reach, o->set->cutoff), o->set->envelope_power);
    }
    return energy;
}

double oracle_energy(const mlip_model *model, const structure *s, bool exact_radial,
                     double *atom_energy)
{
    oracle o = {model, &model->settings, s, exact_radial, "", 0, 0};
    assert_true(o.set->channels <= MAX_CHANNELS);
    features *h = calloc((size_t)s->n_atoms, sizeof *h), *sent = malloc(s->n_atoms * sizeof *sent);
    for (int i = 0; i < s->n_atoms; i++) {
        double one_hot[MLIP_MAX_ATOMIC_NUMBER] = {0};
        one_hot[s->element[i]] = 1;
        dense(weights(&o, "embedding", 0), one_hot, o.set->n_elements, o.set->channels, 1,
              h[i].x[0]);
        atom_energy[i] = o.set->reference_energy[s->element[i]] + core_repulsion(&o, i);
    }
    for (int layer = 0; layer < o.set->layers; layer++) {
        const bool is_last = layer == o.set->layers - 1;
        const int out_l = is_last ? 0 : o.set->hidden_l;
        snprintf(o.scope, sizeof o.scope, "layer%d.", layer);
        o.target_l = o.set->correlation > 1 ? o.set->max_l : out_l;
        memset(sent, 0, s->n_atoms * sizeof *sent);
        for (int i = 0; i < s->n_atoms; i++)
            mix(&o, "up", &h[i], o.in_l, -1, &sent[i]);
        for (int i = 0; i < s->n_atoms; i++) {
            update_atom(&o, i, sent, out_l, layer > 0 || o.set->first_block == MLIP_BLOCK_RESIDUAL,
                        &h[i]);
            atom_energy[i] += readout(&o, &h[i], is_last);
        }
        o.in_l = out_l;
    }
    free(h);
    free(sent);
    double energy = 0;
    for (int i = 0; i < s->n_atoms; i++)
        energy += atom_energy[i];
    return energy;
}
