#include "architectures/layers.h"

#include <stdio.h>

void mlip_enter_layer(mlip_builder *b, int layer)
{
    snprintf(b->scope, sizeof b->scope, "layer%d.", layer % 100);
}

/* Channels are mixtures of one another, so a few tell nearly as much as all. */
void mlip_leave_layer(mlip_builder *b, const mlip_settings *s, mlip_tensor h)
{
    enum { MAX_FEATURES = 96 };
    mlip_record(b, h, MAX_FEATURES / s->layers);
}

mlip_tensor mlip_dense(mlip_builder *b, mlip_tensor x, int width, const char *name)
{
    return mlip_linear(b, x, (mlip_linear_options){.name = name, .irreps = mlip_only(width, 0)});
}

mlip_tensor mlip_affine(mlip_builder *b, mlip_tensor x, int width, const char *name)
{
    return mlip_linear(
        b, x, (mlip_linear_options){.name = name, .irreps = mlip_only(width, 0), .has_bias = true});
}

/* e3nn's factors are sampled, not exact. */
mlip_tensor mlip_silu(mlip_builder *b, mlip_tensor x)
{
    return mlip_activate(b, x, MLIP_SILU, 1.6791767924);
}

mlip_tensor mlip_tanh(mlip_builder *b, mlip_tensor x)
{
    return mlip_activate(b, x, MLIP_TANH, 1.5937334473);
}

mlip_tensor mlip_embedding(mlip_builder *b, int width)
{
    return mlip_dense(b, mlip_one_hot(b), width, "embedding");
}

mlip_tensor mlip_radial_network(mlip_builder *b, const mlip_settings *s, mlip_tensor basis)
{
    mlip_tensor x = basis;
    for (int i = 0; i < s->radial_layers; i++) {
        char name[24];
        snprintf(name, sizeof name, "radial%d", i);
        x = mlip_silu(b, mlip_dense(b, x, s->radial_width, name));
    }
    return x;
}

mlip_tensor mlip_inverse_density(mlip_builder *b, mlip_tensor samples)
{
    const mlip_tensor density = mlip_convolve(
        b, mlip_send(b, mlip_ones(b, 1)),
        (mlip_convolve_options){.target = mlip_only(1, 0), .radial = mlip_tabulate(b, samples)});
    return mlip_activate(b, density, MLIP_INVERSE_OF_1_PLUS, 1);
}

mlip_tensor mlip_readout(mlip_builder *b, const mlip_settings *s, mlip_tensor h, bool has_bias)
{
    if (s->readout_width > 0)
        h = mlip_silu(b, (has_bias ? mlip_affine : mlip_dense)(b, h, s->readout_width, "hidden"));
    return mlip_dense(b, h, 1, "readout"); /* its bias is the reference energy */
}

void mlip_add_to_target(mlip_builder *b, const mlip_settings *s, mlip_tensor x)
{
    mlip_output(b, b->program->target, x, s->energy_scale);
}
