/* MACE: Batatia et al., arXiv:2206.07697, with the normalisations of e3nn. */
#include "architectures/architectures.h"
#include "architectures/layers.h"
#include "architectures/radial.h"

static mlip_tensor faded(mlip_builder *b, const mlip_settings *s, mlip_tensor samples)
{
    return s->envelope_after ? mlip_multiply(b, samples, mlip_envelope(b)) : samples;
}

/* Divides by one plus a learnt count of the neighbours. */
static mlip_tensor over_density(mlip_builder *b, const mlip_settings *s, mlip_tensor x,
                                mlip_tensor basis)
{
    const mlip_tensor each =
        mlip_activate(b, mlip_dense(b, basis, 1, "density"), MLIP_TANH_OF_SQUARE, 1);
    const mlip_tensor density =
        mlip_convolve(b, mlip_send(b, mlip_ones(b, 1)),
                      (mlip_convolve_options){.target = mlip_only(1, 0),
                                              .radial = mlip_tabulate(b, faded(b, s, each))});
    const mlip_tensor factor = mlip_activate(b, density, MLIP_INVERSE_OF_1_PLUS, 1);
    for (int i = 0; i < x.count; i++)
        x.block[i] = mlip_multiply(b, (mlip_tensor){1, {x.block[i]}}, factor).block[0];
    return x;
}

/* The atomic basis A: neighbours' features times harmonics and radial functions, mixed. */
static mlip_tensor interaction(mlip_builder *b, const mlip_settings *s, mlip_tensor h,
                               mlip_tensor basis, mlip_irreps target)
{
    const mlip_irreps hidden = mlip_natural(s->channels, s->hidden_l);
    const mlip_tensor up = mlip_linear(b, h, (mlip_linear_options){.name = "up", .irreps = hidden});
    const mlip_tensor a = mlip_mixed_messages(
        b, up,
        (mlip_convolve_options){.max_l = s->max_l,
                                .target = target,
                                .radial = faded(b, s, mlip_radial_network(b, s, basis)),
                                .name = "radial_out"},
        (mlip_linear_options){.name = "mix", .irreps = target, .divisor = s->message_norm});
    return s->density ? over_density(b, s, a, basis) : a;
}

static mlip_tensor skip(mlip_builder *b, mlip_tensor x, mlip_irreps irreps)
{
    return mlip_on_atoms(
        b, mlip_linear(
               b, x, (mlip_linear_options){.name = "skip", .irreps = irreps, .by_element = true}));
}

static mlip_tensor layer(mlip_builder *b, const mlip_settings *s, mlip_tensor h, mlip_tensor basis,
                         int out_l, bool is_residual)
{
    /* A polynomial of degree 1 has no use for an l that it does not put out. */
    const mlip_irreps target = mlip_natural(s->channels, s->correlation > 1 ? s->max_l : out_l);
    const mlip_irreps irreps = mlip_natural(s->channels, out_l);

    mlip_tensor a = interaction(b, s, h, basis, target), residual = {0};
    if (is_residual)
        residual = skip(b, h, irreps);
    else
        a = skip(b, a, target);
    const mlip_tensor products = mlip_contract(b, a, s->correlation, out_l, "contract");
    return mlip_linear(b, products,
                       (mlip_linear_options){.name = "update", .irreps = irreps, .plus = residual});
}

mlip_tensor mlip_build_mace(mlip_builder *b, const mlip_settings *s)
{
    const mlip_tensor basis =
        s->envelope_after ? mlip_bare_radial_basis(b, s) : mlip_radial_basis(b, s);
    mlip_tensor h = mlip_embedding(b, s->channels);
    for (int i = 0; i < s->layers; i++) {
        const bool is_last = i == s->layers - 1;
        mlip_enter_layer(b, i);
        h = layer(b, s, h, basis, is_last ? 0 : s->hidden_l,
                  i > 0 || s->first_block == MLIP_BLOCK_RESIDUAL);
        mlip_leave_layer(b, s, h);
        mlip_add_to_target(b, s,
                           is_last ? mlip_readout(b, s, h, false) : mlip_dense(b, h, 1, "readout"));
    }
    return h;
}
