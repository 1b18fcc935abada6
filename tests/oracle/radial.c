#include "oracle/parts.h"

#include "mlip/ranges.h"

double polynomial_cutoff(double x, double p)
{
    return 1 - (p + 1) * (p + 2) / 2 * pow(x, p) + p * (p + 2) * pow(x, p + 1) -
           p * (p + 1) / 2 * pow(x, p + 2);
}

double envelope_at(const oracle *o, const radial_point *at)
{
    const double r = at->r, end = o->set->cutoff, on = o->set->envelope_start;
    if (o->set->envelope == MLIP_ENVELOPE_POLYNOMIAL)
        return polynomial_cutoff(r / end, o->set->envelope_power);
    if (o->set->envelope == MLIP_ENVELOPE_COSINE)
        return pow(cos(M_PI_2 * r / end), 2);
    const double t = (r * r - on * on) / (end * end - on * on);
    return at->is_past_kink ? 1 - 3 * t * t + 2 * t * t * t : 1;
}

static double transformed_length(const oracle *o, const radial_point *at)
{
    const double sum = mlip_covalent_radius(o->set->atomic_number[at->element[0]]) +
                       mlip_covalent_radius(o->set->atomic_number[at->element[1]]);
    const double s = at->r / (sum / 2);
    if (o->set->transform == MLIP_TRANSFORM_AGNESI)
        return 1 / (1 + 1.0805 * pow(s, 0.9183) / (1 + pow(s, 0.9183 - 4.5791)));
    if (o->set->transform == MLIP_TRANSFORM_SOFT)
        return 0.75 * sum +
               (at->r - 0.75 * sum) * sigmoid(8 * (at->r / sum - 25. / 24) / (7. / 12));
    return at->r;
}

/* By its power series, whose terms cancel; long doubles leave enough digits. */
static double spherical_bessel(int l, double x)
{
    long double sum = 0, term = powl(x / 2, l) / tgammal(l + 1.5L);
    for (int k = 1; k <= 40; k++) {
        sum += term;
        term *= -(long double)x * x / (4 * k * (k + l + 0.5L));
    }
    return (double)sum * sqrt(M_PI) / 2;
}

static double smooth_function(int n, double x)
{
    double value = 0, d = 1;
    for (int i = 0; i <= n; i++) {
        const double e = pow(i * (i + 2), 2) / (4 * pow(i + 1, 4) + 1), before = d;
        const double sincs = sin((i + 1) * x) / ((i + 1) * x) + sin((i + 2) * x) / ((i + 2) * x);
        d = 1 - e / before;
        value =
            (pow(-1, i) * M_SQRT2 * M_PI * (i + 1) * (i + 2) / sqrt(2 * i * i + 6 * i + 5) * sincs +
             sqrt(e / before) * value) /
            sqrt(d);
    }
    return value;
}

double basis_function(const oracle *o, const radial_point *at, int n)
{
    const double y = transformed_length(o, at), cutoff = o->set->cutoff;
    const int count = o->set->radial_basis;
    if (o->set->radial_type == MLIP_BASIS_BESSEL)
        return sqrt(2 / cutoff) * sin((n + 1) * M_PI * y / cutoff) / y;
    if (o->set->radial_type == MLIP_BASIS_GAUSSIAN)
        return exp(-pow(y * (count - 1) / cutoff - n, 2) / 2);
    if (o->set->radial_type == MLIP_BASIS_SMOOTH)
        return smooth_function(n, M_PI * y / cutoff) / pow(cutoff, 1.5);
    static const double roots[4][2] = {{M_PI, 2 * M_PI},
                                       {4.493409457909064, 7.725251836937707},
                                       {5.763459196894550, 9.095011330476355},
                                       {6.987932000500520, 10.417118547379365}};
    assert_true(count <= 2);
    const double root = roots[n / count][n % count];
    return sqrt(2 / pow(cutoff, 3)) * spherical_bessel(n / count, root * y / cutoff) /
           fabs(spherical_bessel(n / count + 1, root));
}

void radial_network(const oracle *o, const radial_point *at, const void *context, int count,
                    double *out)
{
    (void)context;
    const double envelope = envelope_at(o, at);
    double x[MAX_WIDTH];
    int width = o->set->radial_basis;
    for (int n = 0; n < width; n++)
        x[n] = basis_function(o, at, n) * (o->set->envelope_after ? 1 : envelope);
    for (int layer = 0; layer < o->set->radial_layers; layer++) {
        double y[MAX_WIDTH] = {0};
        dense(find_weights(o, "radial%d.0e", layer), x, width, o->set->radial_width, 1, y);
        width = o->set->radial_width;
        activate(y, width);
        memcpy(x, y, sizeof y);
    }
    dense(find_weights(o, "radial_out.0e"), x, width, count, o->set->envelope_after ? envelope : 1,
          out);
}

/* Leaves the last hidden layer in x. */
static void pair_network(const oracle *o, const radial_point *at, const char *stem, int n_layers,
                         int width, double *x)
{
    int inputs = o->set->radial_basis;
    for (int n = 0; n < inputs; n++)
        x[n] = basis_function(o, at, n) * (o->set->envelope_after ? 1 : envelope_at(o, at));
    for (int layer = 0; layer < n_layers; layer++, inputs = width) {
        double y[MAX_WIDTH] = {0}, squares = 0;
        char name[32];
        snprintf(name, sizeof name, "%s%d", stem, layer);
        apply(o, name, x, inputs, width, y);
        for (int end = 0; end < 2 && layer == 0; end++) {
            const double *w =
                find_weights(o, "%s.%s_embedding.0e", name, end ? "sender" : "receiver");
            for (int c = 0; c < width; c++)
                y[c] += w[at->element[end] * width + c] / sqrt(o->set->n_elements);
        }
        for (int c = 0; c < width; c++)
            squares += y[c] * y[c];
        const double *gain = find_weights(o, "%s.gain", name),
                     *shift = find_weights(o, "%s.shift", name);
        for (int c = 0; c < width; c++)
            x[c] = y[c] * gain[c] / sqrt(squares / width + 1e-5) + shift[c];
        activate(x, width);
    }
}

void pair_radial(const oracle *o, const radial_point *at, const void *context, int count,
                 double *out)
{
    (void)context;
    double x[MAX_WIDTH];
    pair_network(o, at, "radial", o->set->radial_layers, o->set->radial_width, x);
    x[o->set->radial_width] = 1;
    dense(find_weights(o, "radial_out.0e"), x, o->set->radial_width + 1, count,
          o->set->envelope_after ? envelope_at(o, at) : 1, out);
}

void pair_density(const oracle *o, const radial_point *at, const void *context, int count,
                  double *out)
{
    (void)context;
    double x[MAX_WIDTH], d = 0;
    pair_network(o, at, "density", 1, 64, x);
    apply(o, "density_out", x, 64, count, &d);
    *out += tanh(d * d) * *find_weights(o, "density_weight") *
            (o->set->envelope_after ? envelope_at(o, at) : 1);
}

static double b_spline(double t)
{
    return (pow(fmax(2 - fabs(t), 0), 3) - 4 * pow(fmax(1 - fabs(t), 0), 3)) / 6;
}

void tabulated(const oracle *o, const bond *b, radial_function *f, const void *context, int count,
               double *out)
{
    const mlip_settings *s = o->set;
    const double kink = s->architecture == MLIP_M3GNET ? s->triplet_cutoff : s->envelope_start;
    const double r = length_for_network(o, b);
    radial_point at = {r, {o->atoms->element[b->i], o->atoms->element[b->j]}, r > kink};
    memset(out, 0, (size_t)count * sizeof *out);
    if (o->exact_radial) {
        f(o, &at, context, count, out);
        return;
    }
    const int n = s->table_intervals;
    const bool is_log = s->table_spacing == MLIP_SPACING_LOGARITHMIC;
    const double start = s->table_start,
                 step = (is_log ? log(s->cutoff / start) : s->cutoff - start) / n;
    const double stretched = r > start ? log(r / start) : r / start - 1;
    const double t = (is_log ? stretched : r - start) / step;
    for (int knot = -1; knot < (s->smooth_tables ? n - 1 : n + 2); knot++) {
        /* At the first knot the B-splines on either side of it have slopes of -1/2 and 1/2. */
        const double share =
            t >= 0 ? b_spline(t - knot) : b_spline(knot) + t * (knot <= 1) * knot / 2;
        for (int tap = -1; tap <= 1 && share != 0; tap++) {
            double sample[MAX_WIDTH] = {0};
            at.r = is_log ? start * exp((knot + tap) * step) : start + (knot + tap) * step;
            at.is_past_kink = (s->smooth_tables ? at.r : r) > kink;
            f(o, &at, context, count, sample);
            for (int c = 0; c < count; c++)
                out[c] += share * (tap ? -1 : 8) / 6 * sample[c];
        }
    }
}
