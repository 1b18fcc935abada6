/* An irrep is numbered 2 l + odd. Which of them a layer has is read off its weights' names; the
 * tests of imported models show that no useful one is left out. */
#include "oracle/parts.h"

enum { N_IRREPS = 8 };

typedef struct {
    features of[2]; /* even, odd */
    int channels[N_IRREPS];
} tensor;

static const double *weights_of(const oracle *o, const char *name, int irrep)
{
    return find_weights(o, "%s.%d%c", name, irrep / 2, "eo"[irrep % 2]);
}

static double *component(const tensor *t, int irrep, int m)
{
    return (double *)t->of[irrep % 2].x[irrep / 2 * (irrep / 2) + m];
}

static int channels_of(const oracle *o, int l)
{
    return o->set->channels_by_l.count ? (int)o->set->channels_by_l.at[l] : o->set->channels;
}

/* A bias is one more row of its map's matrix. */
static void add_bias(const oracle *o, const char *name, int irrep, int inputs, int element,
                     double factor, int outputs, double *y)
{
    const double *bias = irrep == 0 ? find_weights(o, "%s.bias", name) : NULL;
    for (int c = 0; c < outputs && bias; c++)
        y[c] += bias[c] * factor / sqrt(inputs * (element < 0 ? 1 : o->set->n_elements));
}

/* y += one component of a map; `element` is -1 for a shared one. */
static void map(const oracle *o, const char *name, const tensor *x, int irrep, int m, int element,
                double factor, int outputs, double *y)
{
    const int inputs = x->channels[irrep];
    if (inputs > 0)
        dense(weights_of(o, name, irrep) + (size_t)(element < 0 ? 0 : element * inputs * outputs),
              component(x, irrep, m), inputs, outputs,
              element < 0 ? factor : factor / sqrt(o->set->n_elements), y);
    add_bias(o, name, irrep, inputs, element, factor, outputs, y);
}

/* Walks the paths in their order, and returns the number of radial functions. With a bond, also
 * adds its message; without one, fills `radial` with the l of each function's harmonic. */
static int walk_paths(const oracle *o, const tensor *sent, const bond *b, double *radial,
                      tensor *sum)
{
    int column = 0;
    for (int out = 0; out < N_IRREPS; out++) {
        sum->channels[out] = 0;
        for (int k = 0; k < 4 * N_IRREPS && weights_of(o, "mix", out); k++) {
            const int in = k / 4, l[3] = {in / 2, k % 4, out / 2}, channels = sent->channels[in];
            if (l[1] > o->set->max_l || !coupling_by_integral(l[0], l[1], l[2]) ||
                (in + out + (o->set->odd_paths ? 0 : l[1])) % 2)
                continue;
            if (b)
                add_path(l, &sent->of[in % 2], b, radial + column, channels, sum->channels[out],
                         &sum->of[out % 2]);
            for (int c = 0; c < channels && !b && column + c < MAX_WIDTH; c++)
                radial[column + c] = l[1];
            column += channels;
            sum->channels[out] += channels;
        }
    }
    return column;
}

/* The context gives the l of each radial function's harmonic. */
static void radial_functions(const oracle *o, const radial_point *at, const void *context,
                             int count, double *out)
{
    radial_network(o, at, NULL, count, out);
    for (int k = 0; k < count && o->set->solid_harmonics; k++)
        out[k] *= pow(at->r, ((const double *)context)[k]);
}

static void mix(const oracle *o, const char *part, const tensor *sum, const tensor *h, int element,
                int irrep, int m, int outputs, double *y)
{
    char name[32];
    snprintf(name, sizeof name, "mix%s", part);
    map(o, name, sum, irrep, m, -1, 1 / o->set->message_norm, outputs, y);
    snprintf(name, sizeof name, "skip%s", part);
    if (o->set->self_connection != MLIP_SKIP_NONE)
        map(o, name, h, irrep, m, o->set->self_connection == MLIP_SKIP_SHARED ? -1 : element, 1,
            outputs, y);
}

/* Returns the irrep's share of the norm's sum. */
static double before_gate(const oracle *o, const tensor *sum, const tensor *h, int element,
                          int irrep, tensor *next, double *gates)
{
    const int l = irrep / 2, channels = next->channels[irrep] = channels_of(o, l);
    char part[24];
    snprintf(part, sizeof part, "_gate%d%c", l, "eo"[irrep % 2]);
    if (l > 0)
        mix(o, part, sum, h, element, 0, 0, channels, gates);
    double squares = 0;
    for (int m = 0; m <= 2 * l; m++) {
        double *x = component(next, irrep, m);
        mix(o, "", sum, h, element, irrep, m, channels, x);
        for (int c = 0; c < channels; c++)
            squares += pow(x[c] / (2 * l + 1), 2) + gates[c] * gates[c] / (2 * l + 1);
    }
    return squares;
}

static void gate(const oracle *o, int irrep, double norm, tensor *next, double *gates)
{
    const int l = irrep / 2, channels = next->channels[irrep];
    const double *gain = weights_of(o, "norm", irrep),
                 *gate_gain = find_weights(o, "norm_gate%d%c", l, "eo"[irrep % 2]);
    for (int c = 0; c < channels && gate_gain; c++)
        gates[c] *= gate_gain[c] / norm;
    activate(gates, channels);
    for (int m = 0; m <= 2 * l; m++) {
        double *x = component(next, irrep, m);
        for (int c = 0; c < channels && o->set->rms_norm; c++)
            x[c] *= gain[c] / norm;
        activate(x, irrep == 0 ? channels : 0);
        for (int c = 0; c < channels && irrep > 0; c++)
            x[c] = l > 0 ? x[c] * gates[c] : 1.5937334473 * tanh(x[c]);
    }
}

static void update_atom(const oracle *o, int i, const tensor *sent, tensor *h)
{
    tensor *sum = calloc(2, sizeof *sum), *next = sum + 1;
    double harmonic_l[MAX_WIDTH];
    const int n_functions = walk_paths(o, sent, NULL, harmonic_l, sum);
    assert_true(n_functions <= MAX_WIDTH);
    bond b = {.i = i};
    for (int cursor = 0; next_bond(o, &cursor, &b);) {
        double radial[MAX_WIDTH];
        tabulated(o, &b, radial_functions, harmonic_l, n_functions, radial);
        walk_paths(o, &sent[b.j], &b, radial, sum);
    }
    double gates[N_IRREPS][MAX_CHANNELS] = {{0}}, squares = 0, count = 0;
    for (int irrep = 0; irrep < N_IRREPS; irrep++)
        if (sum->channels[irrep] > 0) {
            squares += before_gate(o, sum, h, o->atoms->element[i], irrep, next, gates[irrep]);
            count++;
        }
    for (int irrep = 0; irrep < N_IRREPS; irrep++)
        gate(o, irrep, sqrt(squares / count + 1e-12), next, gates[irrep]);
    *h = *next;
    free(sum);
}

static void send(const oracle *o, const tensor *h, int element, tensor *sent)
{
    memset(sent, 0, sizeof *sent);
    memcpy(sent->channels, h->channels, sizeof h->channels);
    for (int irrep = 0; irrep < N_IRREPS; irrep++)
        for (int m = 0; m <= irrep / 2 * 2; m++)
            map(o, "up", h, irrep, m, o->set->up_by_element ? element : -1, 1, h->channels[irrep],
                component(sent, irrep, m));
}

void oracle_nequip(oracle *o, double *output)
{
    const int n = o->atoms->n_atoms;
    tensor *h = calloc((size_t)n, sizeof *h), *sent = malloc(n * sizeof *sent);
    for (int i = 0; i < n; i++) {
        h[i].channels[0] =
            o->set->embedding_channels ? o->set->embedding_channels : channels_of(o, 0);
        embed_atom(o, i, h[i].channels[0], component(&h[i], 0, 0));
    }
    for (int layer = 0; layer < o->set->layers; layer++) {
        enter_layer(o, layer);
        for (int i = 0; i < n; i++)
            send(o, &h[i], o->atoms->element[i], &sent[i]);
        for (int i = 0; i < n; i++) {
            update_atom(o, i, sent, &h[i]);
            record_features(o, i, component(&h[i], 0, 0), h[i].channels[0]);
        }
    }
    for (int i = 0; i < n; i++)
        output[i] = read_out(o, component(&h[i], 0, 0), h[i].channels[0]) *
                    weights_of(o, "scale", 0)[o->atoms->element[i]] / 4;
    free(h);
    free(sent);
}
