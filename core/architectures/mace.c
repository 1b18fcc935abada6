/* MACE: Batatia et al., arXiv:2206.07697, with the normalisations of e3nn. */
#include "architectures/architectures.h"

#include <stdio.h>

/* e3nn's sampled factor, which gives SiLU of a unit normal a unit second moment. */
static const double silu_gain = 1.6791767924;

static mlip_tensor dense(mlip_builder *b, mlip_tensor x, int width, const char *name)
{
    return mlip_linear(b, x, (mlip_linear_options){.name = name, .shape = mlip_natural(width, 0)});
}

/* All but the last layer of the radial network, which the convolution sizes. */
static mlip_tensor radial_features(mlip_builder *b, const mlip_settings *s, mlip_tensor x)
{
    for (int i = 0; i < s->radial_layers; i++) {
        char name[24];
        snprintf(name, sizeof name, "radial%d", i);
        x = mlip_silu(b, dense(b, x, s->radial_width, name), silu_gain);
    }
    return x;
}

/* The atomic basis A: neighbours' features times harmonics and radial functions, mixed. */
static mlip_tensor interaction(mlip_builder *b, const mlip_settings *s, mlip_tensor h,
                               mlip_tensor basis, mlip_shape target)
{
    const mlip_shape hidden = mlip_natural(s->channels, s->hidden_l);
    const mlip_tensor sent =
        mlip_send(b, mlip_linear(b, h, (mlip_linear_options){.name = "up", .shape = hidden}));
    const mlip_tensor messages =
        mlip_convolve(b, sent, s->max_l, target, radial_features(b, s, basis), "radial_out");
    return mlip_linear(
        b, messages,
        (mlip_linear_options){.name = "mix", .shape = target, .divisor = s->message_norm});
}

static mlip_tensor skip(mlip_builder *b, mlip_tensor x, mlip_shape shape)
{
    return mlip_on_atoms(
        b, mlip_linear(b, x,
                       (mlip_linear_options){.name = "skip", .shape = shape, .by_element = true}));
}

static mlip_tensor layer(mlip_builder *b, const mlip_settings *s, mlip_tensor h, mlip_tensor basis,
                         int out_l, bool is_residual)
{
    /* A polynomial of degree 1 has no use for an l that it does not put out. */
    const mlip_shape target = mlip_natural(s->channels, s->correlation > 1 ? s->max_l : out_l);
    const mlip_shape shape = mlip_natural(s->channels, out_l);

    mlip_tensor a = interaction(b, s, h, basis, target), residual = {0};
    if (is_residual)
        residual = skip(b, h, shape);
    else
        a = skip(b, a, target);
    const mlip_tensor products = mlip_contract(b, a, s->correlation, out_l, "contract");
    return mlip_linear(b, products,
                       (mlip_linear_options){.name = "update", .shape = shape, .plus = residual});
}

void mlip_build_mace(mlip_builder *b, const mlip_settings *s)
{
    const mlip_tensor basis = mlip_radial_basis(b, s->radial_basis);
    mlip_tensor h = dense(b, mlip_one_hot(b), s->channels, "embedding");
    for (int i = 0; i < s->layers; i++) {
        const bool is_last = i == s->layers - 1;
        snprintf(b->scope, sizeof b->scope, "layer%d.", i % 100);
        h = layer(b, s, h, basis, is_last ? 0 : s->hidden_l,
                  i > 0 || s->first_block == MLIP_BLOCK_RESIDUAL);
        const mlip_tensor features =
            is_last ? mlip_silu(b, dense(b, h, s->readout_width, "hidden"), silu_gain) : h;
        mlip_output(b, dense(b, features, 1, "readout"), s->energy_scale);
    }
}
