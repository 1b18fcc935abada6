#include "architectures/radial.h"

#include "kernels/host.h"

#include <math.h>

void mlip_declare_tables(mlip_builder *b, const mlip_settings *s, double kink)
{
    const bool is_logarithmic = s->table_spacing == MLIP_SPACING_LOGARITHMIC;
    const double range =
        is_logarithmic ? log(s->cutoff / s->table_start) : s->cutoff - s->table_start;
    const bool has_two_sides = !s->smooth_tables && kink < s->cutoff;
    b->program->tables =
        (mlip_table_layout){.grid = {.start = s->table_start,
                                     .step = range / s->table_intervals,
                                     .rate = s->table_intervals / range,
                                     .kink = has_two_sides ? kink : INFINITY,
                                     .is_logarithmic = is_logarithmic,
                                     .intervals = s->table_intervals,
                                     .n_sides = 1 + has_two_sides,
                                     .n_elements = s->n_elements},
                            .kink = s->smooth_tables || has_two_sides ? kink : INFINITY,
                            .is_by_pair = s->transform != MLIP_TRANSFORM_NONE || s->nonlinear,
                            .is_ordered = s->nonlinear,
                            .fades = s->smooth_tables};
}

/* Samples reach past the cutoff and past a kink, where each formula simply goes on. */
static double envelope_at(const mlip_settings *s, const mlip_sample *sample)
{
    const double r2 = sample->r * sample->r, end = s->cutoff * s->cutoff;
    const double start = s->envelope_start * s->envelope_start;
    if (s->envelope == MLIP_ENVELOPE_COSINE)
        return (1 + cos(M_PI * sample->r / s->cutoff)) / 2;
    if (s->envelope == MLIP_ENVELOPE_POLYNOMIAL)
        return polynomial_envelope(sample->r / s->cutoff, s->envelope_power).value;
    if (!sample->is_past_kink)
        return 1;
    return (end - r2) * (end - r2) * (end + 2 * r2 - 3 * start) / pow(end - start, 3);
}

static double transformed(const mlip_settings *s, const mlip_sample *sample)
{
    if (s->transform == MLIP_TRANSFORM_NONE)
        return sample->r;
    const double *given = s->transform_constants.count ? s->transform_constants.at : NULL;
    const double bond =
        mlip_element_radius(s, sample->element[0]) + mlip_element_radius(s, sample->element[1]);
    if (s->transform == MLIP_TRANSFORM_AGNESI) {
        const double *c = given ? given : (const double[]){1.0805, 0.9183, 4.5791}; /* a, q, p */
        const double x = fmax(2 * sample->r / bond, 1e-9);
        return 1 / (1 + c[0] * pow(x, c[1]) / (1 + pow(x, c[1] - c[2])));
    }
    const double low = bond * 3 / 4, high = bond * 4 / 3, steepness = given ? given[0] : 4;
    const double turn = tanh(steepness * (sample->r - (low + high) / 2) / (high - low));
    return low + (sample->r - low) * (1 + turn) / 2;
}

static double sinc(double x)
{
    return fabs(x) > 1e-9 ? sin(x) / x : 1;
}

/* By its series near 0, where the recursion cancels. */
static double spherical_bessel(int l, double x)
{
    if (x < 1) {
        double term = 1, sum = 0;
        for (int k = 1; k <= l; k++)
            term *= x / (2 * k + 1);
        for (int k = 1; k <= 10; k++) {
            sum += term;
            term *= -x * x / (2 * k * (2 * k + 2 * l + 1));
        }
        return sum;
    }
    double before = cos(x) / x, value = sin(x) / x;
    for (int k = 0; k < l; k++) {
        const double next = (2 * k + 1) / x * value - before;
        before = value;
        value = next;
    }
    return value;
}

/* Root number n + 1, by Newton's method from McMahon's estimate. */
static double spherical_bessel_root(int l, int n)
{
    double x = (n + 1 + l / 2.0) * M_PI;
    x -= l * (l + 1) / (2 * x);
    for (int i = 0; i < 5; i++)
        x -= spherical_bessel(l, x) / (l / x * spherical_bessel(l, x) - spherical_bessel(l + 1, x));
    return x;
}

static void fill_spherical(const mlip_settings *s, double r, int first, int count, double *row)
{
    for (int i = first; i < first + count; i++) {
        const int l = i / s->radial_basis;
        const double root = spherical_bessel_root(l, i % s->radial_basis);
        row[i - first] = sqrt(2 / pow(s->cutoff, 3)) * spherical_bessel(l, root * r / s->cutoff) /
                         fabs(spherical_bessel(l + 1, root));
    }
}

/* Kocer et al., arXiv:1907.02374: pairs of sinc functions, made orthonormal one after another. */
static void fill_smooth(const mlip_settings *s, double r, int first, int count, double *row)
{
    const double x = M_PI * r / s->cutoff;
    double value = 0, d = 1;
    for (int i = 0; i < first + count; i++) {
        const double n = i, overlap = n * n * (n + 2) * (n + 2) / (4 * pow(n + 1, 4) + 1) / d;
        const double pair = (i % 2 ? -1 : 1) * M_SQRT2 * M_PI / pow(s->cutoff, 1.5) * (n + 1) *
                            (n + 2) / hypot(n + 1, n + 2) * (sinc((n + 1) * x) + sinc((n + 2) * x));
        d = 1 - overlap;
        value = (pair + sqrt(overlap) * value) / sqrt(d);
        if (i >= first)
            row[i - first] = value;
    }
}

static double bessel(const mlip_settings *s, int n, double y)
{
    const double frequency =
        s->frequencies.count ? s->frequencies.at[n] : (n + 1) * M_PI / s->cutoff;
    return sqrt(2 / s->cutoff) * frequency * sinc(frequency * y);
}

static double gaussian(const mlip_settings *s, int n, double y)
{
    const double spacing = s->cutoff / fmax(s->radial_basis - 1, 1);
    const double centre = s->centres.count ? s->centres.at[n] : n * spacing;
    const double z = (y - centre) / (s->widths.count ? s->widths.at[n] : spacing);
    return exp(-z * z / 2);
}

static void fill_bare(const mlip_settings *s, const mlip_sample *sample, int first, int count,
                      double *row)
{
    const double y = transformed(s, sample);
    if (s->radial_type == MLIP_BASIS_SPHERICAL)
        fill_spherical(s, y, first, count, row);
    else if (s->radial_type == MLIP_BASIS_SMOOTH)
        fill_smooth(s, y, first, count, row);
    else
        for (int n = 0; n < count; n++)
            row[n] = (s->radial_type == MLIP_BASIS_BESSEL ? bessel : gaussian)(s, first + n, y);
}

static int basis_count(const mlip_settings *s)
{
    return s->radial_basis * (s->radial_type == MLIP_BASIS_SPHERICAL ? s->max_l + 1 : 1);
}

enum { BARE, ENVELOPED, WITH_BIAS };

static void fill_basis(const mlip_settings *s, const mlip_sample *sample, int form, double *row)
{
    const int count = basis_count(s);
    const double envelope = form == BARE ? 1 : envelope_at(s, sample);
    fill_bare(s, sample, 0, count, row);
    for (int n = 0; n < count; n++)
        row[n] *= envelope;
    if (form == WITH_BIAS)
        row[count] = envelope;
}

mlip_tensor mlip_radial_basis(mlip_builder *b, const mlip_settings *s)
{
    const bool has_envelope = s->radial_type < MLIP_BASIS_SPHERICAL;
    return mlip_on_knots(b, basis_count(s), fill_basis, has_envelope ? ENVELOPED : BARE);
}

mlip_tensor mlip_radial_basis_with_bias(mlip_builder *b, const mlip_settings *s)
{
    return mlip_on_knots(b, basis_count(s) + 1, fill_basis, WITH_BIAS);
}

mlip_tensor mlip_bare_radial_basis(mlip_builder *b, const mlip_settings *s)
{
    return mlip_on_knots(b, basis_count(s), fill_basis, BARE);
}

static double triplet_envelope_at(const mlip_settings *s, const mlip_sample *sample)
{
    return sample->is_past_kink
               ? 0
               : polynomial_envelope(sample->r / s->triplet_cutoff, s->envelope_power).value;
}

static void fill_envelope(const mlip_settings *s, const mlip_sample *sample, int of_triplets,
                          double *row)
{
    row[0] = of_triplets ? triplet_envelope_at(s, sample) : envelope_at(s, sample);
}

mlip_tensor mlip_envelope(mlip_builder *b)
{
    return mlip_on_knots(b, 1, fill_envelope, false);
}

mlip_tensor mlip_faded(mlip_builder *b, const mlip_settings *s, mlip_tensor samples)
{
    return s->envelope_after ? mlip_multiply(b, samples, mlip_envelope(b)) : samples;
}

static void fill_one(const mlip_settings *s, const mlip_sample *sample, int variant, double *row)
{
    (void)s, (void)sample, (void)variant;
    row[0] = 1;
}

mlip_tensor mlip_ones_on_knots(mlip_builder *b)
{
    return mlip_on_knots(b, 1, fill_one, 0);
}

mlip_tensor mlip_triplet_envelope(mlip_builder *b)
{
    return mlip_on_knots(b, 1, fill_envelope, true);
}

static void fill_triplet_basis(const mlip_settings *s, const mlip_sample *sample, int l,
                               double *row)
{
    fill_bare(s, sample, l * s->radial_basis, s->radial_basis, row);
    for (int n = 0; n < s->radial_basis; n++)
        row[n] *= triplet_envelope_at(s, sample);
}

mlip_tensor mlip_triplet_basis(mlip_builder *b, const mlip_settings *s, int l)
{
    return mlip_on_knots(b, s->radial_basis, fill_triplet_basis, l);
}
