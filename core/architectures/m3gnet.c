/* M3GNet: Chen and Ong, arXiv:2202.02450. The state e of the edge from atom i to atom j stays with
 * the atom that receives its message: j, or with `centre_receives` i, the centre of its triplets.
 *
 * The three-body term sums over i's other neighbours k. By the addition theorem, P_l(cos jik) is
 * Y_l(ij) . Y_l(ik) / (2 l + 1). So i sums its moments over all k once, and each edge projects them
 * onto its own direction and takes away the term k = j. There is no list of triplets. */
#include "architectures/architectures.h"
#include "architectures/layers.h"
#include "architectures/radial.h"

#include <stdio.h>

/* Products of two envelopes and a basis function are small; this gives the triplets a say. */
static const double triplet_divisor = 0.02;
/* The quickest way to shrink new weights' forces is to shut the last gate, which never reopens. So
 * that gate moves slowly. */
static const double last_gate_divisor = 16;

/* A gated network has two branches of the same shape. */
enum { VALUE, GATE, N_BRANCHES };
typedef struct {
    mlip_tensor branch[N_BRANCHES];
} branches;

typedef struct {
    char text[40];
} name;

static name name_of(const char *network, int branch, const char *part, int number)
{
    name made;
    snprintf(made.text, sizeof made.text, "%s_%s.%s%d", network, branch == GATE ? "gate" : "value",
             part, number);
    return made;
}

static mlip_tensor gate(mlip_builder *b, branches x)
{
    const mlip_tensor value = mlip_activate(b, x.branch[VALUE], MLIP_SILU, 1);
    return mlip_multiply(b, value, mlip_activate(b, x.branch[GATE], MLIP_SIGMOID, 1));
}

/* What the functions of one l need. */
typedef struct {
    mlip_tensor table, weight, sent_weight, moments;
} triplet_part;

/* On each edge, the sum over the centre's neighbours k other than j. */
static mlip_tensor over_others(mlip_builder *b, const mlip_settings *s, triplet_part part, int l)
{
    const mlip_tensor none = {0};
    const double share = 1.0 / (2 * l + 1);
    mlip_tensor all, weight;
    if (s->centre_receives) {
        all = mlip_gather(b, none, share, part.moments);
        weight = mlip_gather(b, part.sent_weight, 1, none);
    } else { /* The edge's vector points from j to i, so odd harmonics change sign. */
        all = mlip_gather(b, part.moments, l % 2 ? -share : share, none);
        weight = mlip_gather(b, none, 1, part.weight);
    }
    return mlip_subtract(b, all, mlip_multiply(b, weight, mlip_lookup(b, part.table)));
}

static mlip_tensor three_body(mlip_builder *b, const mlip_settings *s, const triplet_part *part)
{
    const mlip_tensor envelope = mlip_lookup(b, mlip_tabulate(b, mlip_triplet_envelope(b)));
    branches sums = {0};
    for (int l = 0; l <= s->max_l; l++) {
        const mlip_tensor others = mlip_multiply(b, over_others(b, s, part[l], l), envelope);
        for (int k = 0; k < N_BRANCHES; k++)
            sums.branch[k] =
                mlip_linear(b, others,
                            (mlip_linear_options){.name = name_of("triplet", k, "l", l).text,
                                                  .irreps = mlip_only(s->channels, 0),
                                                  .divisor = triplet_divisor,
                                                  .plus = sums.branch[k]});
    }
    return gate(b, sums);
}

/* A network's first layer is linear in the sender's v, so that part is found once for each atom. */
static branches sender_parts(mlip_builder *b, const mlip_settings *s, mlip_tensor v,
                             const char *network)
{
    branches x;
    for (int k = 0; k < N_BRANCHES; k++)
        x.branch[k] = mlip_dense(b, v, s->hidden_width, name_of(network, k, "sender", 0).text);
    return x;
}

/* The gated network of (v_i, v_j, e), times a linear map of the basis. */
static mlip_tensor update(mlip_builder *b, const mlip_settings *s, branches sent, mlip_tensor v,
                          mlip_tensor e, const char *network, mlip_tensor radial)
{
    branches x;
    for (int k = 0; k < N_BRANCHES; k++) {
        const mlip_tensor own =
            mlip_affine(b, v, s->hidden_width, name_of(network, k, "receiver", 0).text);
        mlip_tensor y =
            mlip_linear(b, e,
                        (mlip_linear_options){.name = name_of(network, k, "dense", 0).text,
                                              .irreps = mlip_only(s->hidden_width, 0),
                                              .plus = mlip_gather(b, sent.branch[k], 1, own)});
        y = mlip_affine(b, mlip_silu(b, y), s->hidden_width, name_of(network, k, "dense", 1).text);
        x.branch[k] =
            mlip_affine(b, mlip_silu(b, y), s->channels, name_of(network, k, "dense", 2).text);
    }
    return mlip_multiply(b, gate(b, x), radial);
}

/* A linear map of the basis, on each edge. */
static mlip_tensor of_length(mlip_builder *b, const mlip_settings *s, const char *map,
                             double divisor)
{
    const mlip_tensor samples =
        mlip_linear(b, mlip_radial_basis(b, s),
                    (mlip_linear_options){
                        .name = map, .irreps = mlip_only(s->channels, 0), .divisor = divisor});
    return mlip_lookup(b, mlip_tabulate(b, samples));
}

/* The bias stays out of the table, which has to end at zero. */
static mlip_tensor first_edge_state(mlip_builder *b, const mlip_settings *s)
{
    const mlip_tensor bias = mlip_dense(b, mlip_ones(b, 1), s->channels, "edge_start_bias");
    const mlip_tensor on_edges = mlip_gather(b, (mlip_tensor){0}, 1, bias);
    return mlip_activate(b, mlip_add(b, on_edges, of_length(b, s, "edge_start", 1)), MLIP_SILU, 1);
}

/* Updates v and e, with two halos: the weights of the moments, then what edges read of senders. */
static void block(mlip_builder *b, const mlip_settings *s, mlip_tensor *v, mlip_tensor *e)
{
    triplet_part part[MLIP_MAX_L + 1];
    for (int l = 0; l <= s->max_l; l++) {
        const mlip_tensor weight =
            mlip_affine(b, *v, s->radial_basis, name_of("triplet", GATE, "atom", l).text);
        part[l].weight = mlip_activate(b, weight, MLIP_SIGMOID, 1);
        part[l].table = mlip_tabulate(b, mlip_triplet_basis(b, s, l));
    }
    for (int l = 0; l <= s->max_l; l++)
        part[l].sent_weight = mlip_send(b, part[l].weight);
    for (int l = 0; l <= s->max_l; l++)
        part[l].moments =
            mlip_convolve(b, part[l].sent_weight,
                          (mlip_convolve_options){
                              .max_l = l, .target = mlip_only(0, l), .radial = part[l].table});

    branches for_edge = sender_parts(b, s, *v, "edge"), for_atom = sender_parts(b, s, *v, "atom");
    if (!s->centre_receives)
        for (int l = 0; l <= s->max_l; l++)
            part[l].moments = mlip_send(b, part[l].moments);
    for (int k = 0; k < N_BRANCHES; k++) {
        for_edge.branch[k] = mlip_send(b, for_edge.branch[k]);
        for_atom.branch[k] = mlip_send(b, for_atom.branch[k]);
    }

    if (!e->count)
        *e = first_edge_state(b, s);
    *e = mlip_add(b, *e, three_body(b, s, part));
    *e = mlip_add(b, *e, update(b, s, for_edge, *v, *e, "edge", of_length(b, s, "edge_radial", 1)));
    const mlip_tensor radial = of_length(b, s, "atom_radial", s->message_norm);
    *v = mlip_add(b, *v, mlip_scatter(b, update(b, s, for_atom, *v, *e, "atom", radial)));
}

static mlip_tensor readout(mlip_builder *b, const mlip_settings *s, mlip_tensor v)
{
    const int width[] = {s->channels, s->readout_width, s->readout_width};
    const int depth = s->readout_width ? 3 : 0;
    branches x;
    for (int k = 0; k < N_BRANCHES; k++) {
        mlip_tensor y = v;
        for (int i = 0; i < depth; i++)
            y = mlip_silu(b, mlip_affine(b, y, width[i], name_of("readout", k, "dense", i).text));
        x.branch[k] =
            mlip_linear(b, y,
                        (mlip_linear_options){.name = name_of("readout", k, "dense", depth).text,
                                              .irreps = mlip_only(1, 0),
                                              .has_bias = true,
                                              .divisor = k == GATE ? last_gate_divisor : 1});
    }
    return mlip_multiply(b, x.branch[VALUE], mlip_activate(b, x.branch[GATE], MLIP_SIGMOID, 1));
}

mlip_tensor mlip_build_m3gnet(mlip_builder *b, const mlip_settings *s)
{
    mlip_declare_tables(b, s, s->triplet_cutoff);
    mlip_tensor v = mlip_embedding(b, s->channels), e = {0};
    for (int i = 0; i < s->layers; i++) {
        mlip_enter_layer(b, i);
        block(b, s, &v, &e);
        mlip_leave_layer(b, s, v);
    }
    mlip_add_to_target(b, s, readout(b, s, v));
    return v;
}
