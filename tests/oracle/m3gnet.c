/* As in the paper, with a loop over triplets and Legendre polynomials. */
#include "oracle/parts.h"

#include "support/vector.h"

enum { MAX_EDGES = 400, TRIPLET_GAIN = 50 };
static const char *const branch_names[] = {"value", "gate"};

typedef struct {
    bond b; /* atom b.i is the centre of its triplets */
    int sender, receiver;
    double e[MAX_CHANNELS];
    double triplet_basis[4 * MAX_CHANNELS], triplet_envelope;
} edge;

typedef struct {
    int n_edges;
    edge edges[MAX_EDGES];
    double v[MAX_ATOMS][MAX_CHANNELS];
} graph;

static void triplet_envelope(const oracle *o, const radial_point *at, const void *context,
                             int count, double *out)
{
    (void)context;
    for (int n = 0; n < count && !at->is_past_kink; n++)
        out[n] += polynomial_cutoff(at->r / o->set->triplet_cutoff, o->set->envelope_power);
}

static void triplet_basis(const oracle *o, const radial_point *at, const void *context, int count,
                          double *out)
{
    triplet_envelope(o, at, context, count, out);
    for (int n = 0; n < count; n++)
        out[n] *= basis_function(o, at, n);
}

/* The context is the map's name. */
static void map_of_basis(const oracle *o, const radial_point *at, const void *context, int count,
                         double *out)
{
    const int n = o->set->radial_basis *
                  (o->set->radial_type == MLIP_BASIS_SPHERICAL ? o->set->max_l + 1 : 1);
    double basis[MAX_WIDTH];
    for (int k = 0; k < n; k++)
        basis[k] = basis_function(o, at, k);
    dense(find_weights(o, "%s.0e", (const char *)context), basis, n, count, 1, out);
}

static void apply_part(const oracle *o, const char *network, int branch, const char *part,
                       int number, const double *x, int inputs, int outputs, double *y)
{
    char name[64];
    snprintf(name, sizeof name, "%s_%s.%s%d", network, branch_names[branch], part, number);
    apply(o, name, x, inputs, outputs, y);
}

static double legendre(int l, double c)
{
    const double p[] = {1, c, (3 * c * c - 1) / 2, (5 * c * c - 3) * c / 2};
    return p[l];
}

static void add_three_body(const oracle *o, const graph *g, edge *ij)
{
    const int n = o->set->radial_basis, channels = o->set->channels;
    double sum[2][MAX_CHANNELS] = {{0}};
    for (int l = 0; l <= o->set->max_l; l++) {
        double t[MAX_CHANNELS] = {0};
        for (const edge *ik = g->edges; ik < g->edges + g->n_edges; ik++) {
            if (ik->b.i != ij->b.i || ik == ij)
                continue;
            double weight[MAX_CHANNELS] = {0};
            apply_part(o, "triplet", 1, "atom", l, g->v[ik->b.j], channels, n, weight);
            const double angular = legendre(l, mlip_dot(ij->b.d, ik->b.d) / (ij->b.r * ik->b.r));
            for (int c = 0; c < n; c++)
                t[c] += TRIPLET_GAIN * ik->triplet_basis[l * n + c] * sigmoid(weight[c]) * angular *
                        ij->triplet_envelope;
        }
        for (int k = 0; k < 2; k++)
            apply_part(o, "triplet", k, "l", l, t, n, channels, sum[k]);
    }
    for (int c = 0; c < channels; c++)
        ij->e[c] += sum[0][c] * sigmoid(sum[0][c]) * sigmoid(sum[1][c]);
}

static void add_update(const oracle *o, const graph *g, const edge *ij, const char *network,
                       double factor, double *to)
{
    const int channels = o->set->channels, width = o->set->hidden_width;
    double out[2][MAX_CHANNELS] = {{0}}, radial[MAX_CHANNELS];
    for (int k = 0; k < 2; k++) {
        double first[MAX_CHANNELS] = {0}, second[MAX_CHANNELS] = {0};
        apply_part(o, network, k, "sender", 0, g->v[ij->sender], channels, width, first);
        apply_part(o, network, k, "receiver", 0, g->v[ij->receiver], channels, width, first);
        apply_part(o, network, k, "dense", 0, ij->e, channels, width, first);
        activate(first, width);
        apply_part(o, network, k, "dense", 1, first, width, width, second);
        activate(second, width);
        apply_part(o, network, k, "dense", 2, second, width, channels, out[k]);
    }
    char name[24];
    snprintf(name, sizeof name, "%s_radial", network);
    tabulated(o, &ij->b, map_of_basis, name, channels, radial);
    for (int c = 0; c < channels; c++)
        to[c] += factor * radial[c] * out[0][c] * sigmoid(out[0][c]) * sigmoid(out[1][c]);
}

static void start_edges(const oracle *o, graph *g)
{
    for (bond b = {0}; b.i < o->atoms->n_atoms; b.i++)
        for (int cursor = 0; next_bond(o, &cursor, &b);) {
            assert_true(g->n_edges < MAX_EDGES);
            edge *ij = &g->edges[g->n_edges++];
            ij->b = b;
            ij->sender = o->set->centre_receives ? b.j : b.i;
            ij->receiver = o->set->centre_receives ? b.i : b.j;
            tabulated(o, &b, triplet_envelope, NULL, 1, &ij->triplet_envelope);
            tabulated(o, &b, triplet_basis, NULL, (o->set->max_l + 1) * o->set->radial_basis,
                      ij->triplet_basis);
            tabulated(o, &b, map_of_basis, "edge_start", o->set->channels, ij->e);
            apply(o, "edge_start_bias", &(double){1}, 1, o->set->channels, ij->e);
            for (int c = 0; c < o->set->channels; c++)
                ij->e[c] *= sigmoid(ij->e[c]);
        }
}

static double gated_readout(const oracle *o, const double *v)
{
    const int depth = o->set->readout_width ? 3 : 0;
    const int width[] = {o->set->channels, o->set->channels, o->set->readout_width,
                         o->set->readout_width};
    double out[2] = {0};
    for (int k = 0; k < 2; k++) {
        double x[4][MAX_CHANNELS] = {{0}};
        memcpy(x[0], v, sizeof x[0]);
        for (int i = 0; i < depth; i++) {
            apply_part(o, "readout", k, "dense", i, x[i], width[i], width[i + 1], x[i + 1]);
            activate(x[i + 1], width[i + 1]);
        }
        apply_part(o, "readout", k, "dense", depth, x[depth], width[depth], 1, &out[k]);
    }
    return out[0] * sigmoid(out[1] / 16);
}

void oracle_m3gnet(oracle *o, double *output)
{
    graph *g = calloc(2, sizeof *g), *next = g + 1;
    assert_true(o->set->hidden_width <= MAX_CHANNELS && o->set->readout_width <= MAX_CHANNELS);
    for (int i = 0; i < o->atoms->n_atoms; i++)
        embed_atom(o, i, o->set->channels, g->v[i]);
    for (int layer = 0; layer < o->set->layers; layer++) {
        enter_layer(o, layer);
        if (layer == 0)
            start_edges(o, g);
        memcpy(next->v, g->v, sizeof g->v);
        for (edge *ij = g->edges; ij < g->edges + g->n_edges; ij++) {
            add_three_body(o, g, ij);
            add_update(o, g, ij, "edge", 1, ij->e);
            add_update(o, g, ij, "atom", 1 / o->set->message_norm, next->v[ij->receiver]);
        }
        memcpy(g->v, next->v, sizeof g->v);
        for (int i = 0; i < o->atoms->n_atoms; i++)
            record_features(o, i, g->v[i], o->set->channels);
    }
    for (int i = 0; i < o->atoms->n_atoms; i++)
        output[i] = gated_readout(o, g->v[i]);
    free(g);
}
