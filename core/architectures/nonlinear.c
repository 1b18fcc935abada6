/* The interaction of MACE-MH-1: Batatia et al., arXiv:2510.25380. With the messages M of u = up(h),
 *
 *   A = gated(gate(mix(M) / (1 + density) + own(u))). */
#include "architectures/nonlinear.h"

#include "architectures/layers.h"
#include "architectures/radial.h"

#include <stdio.h>

enum { DENSITY_WIDTH = 64 };

typedef struct {
    char text[40];
} name;

static name name_of(const char *stem, int index, const char *part)
{
    name n;
    snprintf(n.text, sizeof n.text, "%s%d%s", stem, index % 10, part);
    return n;
}

/* SiLU of a layer norm. The map before it can take away the mean, so this does not. */
static mlip_tensor normalised(mlip_builder *b, mlip_tensor x, int width, const char *stem, int i)
{
    const mlip_tensor factor =
        mlip_inverse_root(b, mlip_squares(b, x, 1.0 / width, (mlip_tensor){0}), 1e-5);
    const mlip_tensor gain = mlip_constants(b, x, name_of(stem, i, ".gain").text, true);
    x = mlip_multiply(b, mlip_multiply(b, x, gain), factor);
    return mlip_silu(b,
                     mlip_add(b, x, mlip_constants(b, x, name_of(stem, i, ".shift").text, false)));
}

/* The hidden layers of a network of the length and both elements. */
static mlip_tensor pair_network(mlip_builder *b, mlip_tensor basis, int n_layers, int width,
                                const char *stem)
{
    mlip_tensor x = mlip_dense(b, basis, width, name_of(stem, 0, "").text);
    for (int of_sender = 0; of_sender < 2; of_sender++) {
        const name own = name_of(stem, 0, of_sender ? ".sender_embedding" : ".receiver_embedding");
        mlip_linear(
            b, mlip_one_hot_of_pair(b, of_sender),
            (mlip_linear_options){.name = own.text, .irreps = mlip_only(width, 0), .plus = x});
    }
    x = normalised(b, x, width, stem, 0);
    for (int i = 1; i < n_layers; i++)
        x = normalised(b, mlip_affine(b, x, width, name_of(stem, i, "").text), width, stem, i);
    return x;
}

static mlip_tensor inverse_density(mlip_builder *b, const mlip_settings *s, mlip_tensor basis)
{
    const mlip_tensor hidden = pair_network(b, basis, 1, DENSITY_WIDTH, "density");
    const mlip_tensor each =
        mlip_activate(b, mlip_affine(b, hidden, 1, "density_out"), MLIP_TANH_OF_SQUARE, 1);
    const mlip_tensor weight = mlip_constants(b, each, "density_weight", true);
    return mlip_inverse_density(b, mlip_faded(b, s, mlip_multiply(b, each, weight)));
}

typedef struct {
    mlip_tensor messages, sent, inverse_density;
} gate_sources;

/* `part` ends both maps' names. */
static mlip_tensor mixed(mlip_builder *b, const mlip_settings *s, const gate_sources *from,
                         mlip_irrep irrep, const char *part)
{
    char mix[48], own[48];
    snprintf(mix, sizeof mix, "mix%s", part);
    snprintf(own, sizeof own, "own%s", part);
    const mlip_irreps irreps = {1, {irrep}};
    const mlip_tensor sum = mlip_linear(
        b, from->messages,
        (mlip_linear_options){.name = mix, .irreps = irreps, .divisor = s->message_norm});
    return mlip_add(
        b, mlip_multiply(b, sum, from->inverse_density),
        mlip_linear(b, from->sent, (mlip_linear_options){.name = own, .irreps = irreps}));
}

static mlip_tensor gated(mlip_builder *b, const mlip_settings *s, const gate_sources *from,
                         mlip_irrep irrep)
{
    const mlip_tensor x = mixed(b, s, from, irrep, "");
    if (irrep.l == 0)
        return mlip_silu(b, x);
    const name part = name_of("_gate", irrep.l, irrep.parity > 0 ? "e" : "o");
    const mlip_tensor gates = mixed(b, s, from, (mlip_irrep){0, 1, irrep.channels}, part.text);
    return mlip_multiply(b, x, mlip_activate(b, gates, MLIP_SIGMOID, 1));
}

mlip_tensor mlip_nonlinear_interaction(mlip_builder *b, const mlip_settings *s, mlip_tensor h,
                                       mlip_tensor basis, mlip_irreps target, int layer)
{
    const int channels = s->edge_channels.count ? (int)s->edge_channels.at[layer] : s->channels;
    const mlip_tensor up = mlip_linear(
        b, h, (mlip_linear_options){.name = "up", .irreps = mlip_natural(channels, s->hidden_l)});
    const mlip_tensor hidden = pair_network(b, basis, s->radial_layers, s->radial_width, "radial");
    /* The last layer's bias is the row of a constant input, since it has to fade too. */
    const mlip_tensor inputs =
        mlip_join(mlip_faded(b, s, hidden), mlip_faded(b, s, mlip_ones_on_knots(b)));
    gate_sources from = {.sent = up};
    from.messages = mlip_convolve(b, mlip_send(b, up),
                                  (mlip_convolve_options){.max_l = s->max_l,
                                                          .target = target,
                                                          .radial = mlip_concatenate(b, inputs),
                                                          .name = "radial_out"});
    from.inverse_density = inverse_density(b, s, basis);
    mlip_tensor x = {0};
    for (int i = 0; i < target.count; i++)
        x = mlip_join(x, gated(b, s, &from, target.irrep[i]));
    return mlip_linear(b, x, (mlip_linear_options){.name = "gated", .irreps = target});
}
