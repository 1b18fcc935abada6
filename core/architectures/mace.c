/* MACE: Batatia et al., arXiv:2206.07697, with the normalisations of e3nn. */
#include "architectures/architectures.h"
#include "architectures/layers.h"
#include "architectures/nonlinear.h"
#include "architectures/radial.h"

/* Divides by one plus a learnt count of the neighbours. */
static mlip_tensor over_density(mlip_builder *b, const mlip_settings *s, mlip_tensor x,
                                mlip_tensor basis)
{
    const mlip_tensor each =
        mlip_activate(b, mlip_dense(b, basis, 1, "density"), MLIP_TANH_OF_SQUARE, 1);
    const mlip_tensor factor = mlip_inverse_density(b, mlip_faded(b, s, each));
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
                                .radial = mlip_faded(b, s, mlip_radial_network(b, s, basis)),
                                .name = "radial_out"},
        (mlip_linear_options){.name = "mix", .irreps = target, .divisor = s->message_norm});
    return s->density ? over_density(b, s, a, basis) : a;
}

static mlip_tensor skip(mlip_builder *b, const mlip_settings *s, mlip_tensor x, mlip_irreps irreps)
{
    return mlip_on_atoms(b, mlip_linear(b, x,
                                        (mlip_linear_options){.name = "skip",
                                                              .irreps = irreps,
                                                              .by_element = !s->nonlinear}));
}

static mlip_tensor layer(mlip_builder *b, const mlip_settings *s, mlip_tensor h, mlip_tensor basis,
                         int index)
{
    const int out_l = index == s->layers - 1 ? 0 : s->hidden_l;
    /* A polynomial of degree 1 has no use for an l that it does not put out. */
    const mlip_irreps target = mlip_natural(s->channels, s->correlation > 1 ? s->max_l : out_l);
    const mlip_irreps irreps = mlip_natural(s->channels, out_l);

    mlip_tensor residual = {0};
    mlip_tensor a = s->nonlinear ? mlip_nonlinear_interaction(b, s, h, basis, target, index)
                                 : interaction(b, s, h, basis, target);
    if (index > 0 || s->first_block == MLIP_BLOCK_RESIDUAL)
        residual = skip(b, s, h, irreps);
    else
        a = skip(b, s, a, target);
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
        h = layer(b, s, h, basis, i);
        mlip_leave_layer(b, s, h);
        mlip_add_to_target(b, s,
                           is_last ? mlip_readout(b, s, h, false) : mlip_dense(b, h, 1, "readout"));
    }
    return h;
}
