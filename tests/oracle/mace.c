#include "oracle/parts.h"

/* The highest l at each stage of a layer, and more. */
typedef struct {
    int in, target, out;
    int sent; /* the channels */
} layer_shape;

static bool is_path(const oracle *o, layer_shape shape, int l1, int l2, int l3)
{
    return l1 <= shape.in && l2 <= o->set->max_l && l3 <= shape.target && (l1 + l2 + l3) % 2 == 0 &&
           l3 >= abs(l1 - l2) && l3 <= l1 + l2;
}

static int count_paths(const oracle *o, layer_shape shape, int l3)
{
    int count = 0;
    for (int i = 0; i < 16; i++)
        count += is_path(o, shape, i / 4, i % 4, l3);
    return count;
}

static void add_message(const oracle *o, layer_shape shape, const features *sent, const bond *b,
                        features *sum)
{
    const int channels = shape.sent;
    double radial[MAX_WIDTH];
    int n_paths = 0, column = 0;
    for (int l3 = 0; l3 <= 3; l3++)
        n_paths += count_paths(o, shape, l3);
    tabulated(o, b, o->set->nonlinear ? pair_radial : radial_network, NULL, n_paths * channels,
              radial);
    for (int l3 = 0; l3 <= 3; l3++)
        for (int i = 0, first = 0; i < 16; i++)
            if (is_path(o, shape, i / 4, i % 4, l3)) {
                add_path((const int[]){i / 4, i % 4, l3}, sent, b, radial + column, channels, first,
                         sum);
                column += channels;
                first += channels;
            }
}

static void density_of_bond(const oracle *o, const radial_point *at, const void *context, int count,
                            double *out)
{
    (void)context;
    const double envelope = envelope_at(o, at);
    double basis[MAX_WIDTH], d = 0;
    for (int n = 0; n < o->set->radial_basis; n++)
        basis[n] = basis_function(o, at, n) * (o->set->envelope_after ? 1 : envelope);
    apply(o, "density", basis, o->set->radial_basis, count, &d);
    *out += tanh(d * d) * (o->set->envelope_after ? envelope : 1);
}

/* y += a linear map of each l up to max_l. With an element, the map is that element's own. */
static void mix(const oracle *o, const char *name, const features *x, int max_l, int element,
                int outputs, features *y)
{
    const int c = o->set->channels;
    for (int l = 0; l <= max_l; l++)
        for (int m = l * l; m <= l * l + 2 * l; m++)
            dense(find_weights(o, "%s.%d%c", name, l, "eo"[l % 2]) +
                      (size_t)(element < 0 ? 0 : element * c * c),
                  x->x[m], c, outputs, element < 0 ? 1 : 1 / sqrt(o->set->n_elements), y->x[m]);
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

static void contract(const oracle *o, layer_shape shape, const features *a, int element,
                     features *b)
{
    const dense_term *used[64];
    int n_used = 0;
    for (int i = 0; contraction_term(i); i++) {
        const dense_term *t = contraction_term(i);
        if (t->out_l <= shape.out && t->degree <= o->set->correlation &&
            t->highest_l <= shape.target)
            used[n_used++] = t;
    }
    const double *w = find_weights(o, "contract");
    for (int t = 0; t < n_used; t++)
        for (int m = 0; m <= 2 * used[t]->out_l; m++)
            for (int c = 0; c < o->set->channels; c++)
                b->x[used[t]->out_l * used[t]->out_l + m][c] +=
                    w[(element * n_used + t) * o->set->channels + c] * polynomial(used[t], m, a, c);
}

/* One component of the input of the nonlinear block's gate. */
static void before_gate(const oracle *o, layer_shape shape, const char *part, int l, int m,
                        const features *sum, const features *sent, double density, double *y)
{
    dense(find_weights(o, "mix%s.%d%c", part, l, "eo"[l % 2]), sum->x[m],
          count_paths(o, shape, l) * shape.sent, o->set->channels,
          1 / (o->set->message_norm * density), y);
    if (o->set->nonlinear && l <= shape.in)
        dense(find_weights(o, "own%s.%d%c", part, l, "eo"[l % 2]), sent->x[m], shape.sent,
              o->set->channels, 1, y);
}

static void gate(const oracle *o, layer_shape shape, const features *sum, const features *sent,
                 double density, features *a)
{
    features *gated = calloc(1, sizeof *gated);
    activate(a->x[0], o->set->channels);
    for (int l = 1; l <= shape.target; l++) {
        double gates[MAX_CHANNELS] = {0};
        char part[24];
        snprintf(part, sizeof part, "_gate%d%c", l, "eo"[l % 2]);
        before_gate(o, shape, part, 0, 0, sum, sent, density, gates);
        for (int m = l * l; m <= l * l + 2 * l; m++)
            for (int c = 0; c < o->set->channels; c++)
                a->x[m][c] *= sigmoid(gates[c]);
    }
    mix(o, "gated", a, shape.target, -1, o->set->channels, gated);
    *a = *gated;
    free(gated);
}

static void update_atom(const oracle *o, layer_shape shape, int i, const features *sent,
                        bool is_residual, features *h)
{
    const int channels = o->set->channels, element = o->atoms->element[i];
    features *work = calloc(5, sizeof *work);
    features *sum = work, *a = work + 1, *own_a = work + 2, *products = work + 3, *next = work + 4;
    double density = 1;
    bond b = {.i = i};
    for (int cursor = 0; next_bond(o, &cursor, &b);) {
        double share = 0;
        add_message(o, shape, &sent[b.j], &b, sum);
        if (o->set->density)
            tabulated(o, &b, o->set->nonlinear ? pair_density : density_of_bond, NULL, 1, &share);
        density += share;
    }
    for (int l = 0; l <= shape.target; l++)
        for (int m = l * l; m <= l * l + 2 * l; m++)
            before_gate(o, shape, "", l, m, sum, &sent[i], density, a->x[m]);
    if (o->set->nonlinear)
        gate(o, shape, sum, &sent[i], density, a);
    if (is_residual)
        mix(o, "skip", h, shape.in < shape.out ? shape.in : shape.out,
            o->set->nonlinear ? -1 : element, channels, next);
    else
        mix(o, "skip", a, shape.target, element, channels, own_a);
    contract(o, shape, is_residual ? a : own_a, element, products);
    mix(o, "update", products, shape.out, -1, channels, next);
    *h = *next;
    free(work);
}

void oracle_mace(oracle *o, double *output)
{
    const int n = o->atoms->n_atoms, channels = o->set->channels;
    features *h = calloc((size_t)n, sizeof *h), *sent = malloc(n * sizeof *sent);
    for (int i = 0; i < n; i++)
        embed_atom(o, i, channels, h[i].x[0]);
    layer_shape shape = {0};
    for (int layer = 0; layer < o->set->layers; layer++) {
        const bool is_last = layer == o->set->layers - 1;
        enter_layer(o, layer);
        shape.in = shape.out;
        shape.out = is_last ? 0 : o->set->hidden_l;
        shape.target = o->set->correlation > 1 ? o->set->max_l : shape.out;
        shape.sent = o->set->edge_channels.count ? (int)o->set->edge_channels.at[layer] : channels;
        memset(sent, 0, n * sizeof *sent);
        for (int i = 0; i < n; i++)
            mix(o, "up", &h[i], shape.in, -1, shape.sent, &sent[i]);
        for (int i = 0; i < n; i++) {
            update_atom(o, shape, i, sent, layer > 0 || o->set->first_block == MLIP_BLOCK_RESIDUAL,
                        &h[i]);
            record_features(o, i, h[i].x[0], channels);
            if (is_last)
                output[i] += read_out(o, h[i].x[0], channels);
            else
                apply(o, "readout", h[i].x[0], channels, 1, &output[i]);
        }
    }
    free(h);
    free(sent);
}
