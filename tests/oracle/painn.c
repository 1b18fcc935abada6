#include "oracle/parts.h"

typedef struct {
    double q[MAX_CHANNELS], mu[3][MAX_CHANNELS];
} state;

/* The context is the filter's name. */
static void filter(const oracle *o, const radial_point *at, const void *context, int count,
                   double *out)
{
    const int n = o->set->radial_basis;
    double x[MAX_WIDTH];
    for (int k = 0; k <= n; k++)
        x[k] = (k < n ? basis_function(o, at, k) : 1) * envelope_at(o, at);
    dense(find_weights(o, "%s.0e", (const char *)context), x, n + 1, count,
          1 / o->set->message_norm, out);
}

static void add_message(const oracle *o, const bond *b, const state *from, bool is_first, state *to)
{
    static const char *const sent_names[] = {"message_scalar", "message_direction",
                                             "message_vector"};
    static const char *const filter_names[] = {"filter_scalar", "filter_direction",
                                               "filter_vector"};
    const int k = o->set->channels;
    double hidden[MAX_CHANNELS] = {0}, sent[3][MAX_CHANNELS] = {{0}}, f[3][MAX_CHANNELS] = {{0}};
    apply(o, "message", from->q, k, k, hidden);
    activate(hidden, k);
    for (int part = 0; part < (is_first ? 2 : 3); part++) {
        apply(o, sent_names[part], hidden, k, k, sent[part]);
        tabulated(o, b, filter, filter_names[part], k, f[part]);
    }
    for (int c = 0; c < k; c++) {
        to->q[c] += f[0][c] * sent[0][c];
        for (int x = 0; x < 3; x++)
            to->mu[x][c] += f[1][c] * sent[1][c] * sqrt(3) * b->d[x] / b->r +
                            f[2][c] * sent[2][c] * from->mu[x][c];
    }
}

static void mix(const oracle *o, bool is_last, state *s)
{
    const int k = o->set->channels;
    double v[3][MAX_CHANNELS] = {{0}}, w[3][MAX_CHANNELS] = {{0}}, length[MAX_CHANNELS];
    double hidden[MAX_CHANNELS] = {0}, of_overlap[MAX_CHANNELS] = {0}, of_w[MAX_CHANNELS] = {0};
    for (int x = 0; x < 3; x++) {
        dense(find_weights(o, "v.1o"), s->mu[x], k, k, 1, v[x]);
        dense(find_weights(o, "w.1o"), s->mu[x], k, k, 1, w[x]);
    }
    for (int c = 0; c < k; c++)
        length[c] = sqrt(v[0][c] * v[0][c] + v[1][c] * v[1][c] + v[2][c] * v[2][c] + 1e-8);
    apply(o, "mix", s->q, k, k, hidden);
    apply(o, "mix_length", length, k, k, hidden);
    activate(hidden, k);
    apply(o, "mix_scalar", hidden, k, k, s->q);
    apply(o, "mix_overlap", hidden, k, k, of_overlap);
    if (!is_last)
        apply(o, "mix_vector", hidden, k, k, of_w);
    for (int c = 0; c < k; c++)
        for (int x = 0; x < 3; x++) {
            s->q[c] += of_overlap[c] * v[x][c] * w[x][c];
            s->mu[x][c] += of_w[c] * w[x][c];
        }
}

void oracle_painn(oracle *o, double *output)
{
    const int n = o->atoms->n_atoms;
    state *now = calloc((size_t)n, sizeof *now), *before = malloc(n * sizeof *before);
    for (int i = 0; i < n; i++)
        embed_atom(o, i, o->set->channels, now[i].q);
    for (int layer = 0; layer < o->set->layers; layer++) {
        enter_layer(o, layer);
        memcpy(before, now, n * sizeof *now);
        for (bond b = {0}; b.i < n; b.i++) {
            for (int cursor = 0; next_bond(o, &cursor, &b);)
                add_message(o, &b, &before[b.j], layer == 0, &now[b.i]);
            mix(o, layer == o->set->layers - 1, &now[b.i]);
            record_features(o, b.i, now[b.i].q, o->set->channels);
        }
    }
    for (int i = 0; i < n; i++)
        output[i] = read_out(o, now[i].q, o->set->channels);
    free(now);
    free(before);
}
