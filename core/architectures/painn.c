/* PaiNN: Schütt et al., arXiv:2102.03150. Scalars are q, and vectors mu. */
#include "architectures/architectures.h"
#include "architectures/layers.h"
#include "architectures/radial.h"

typedef struct {
    mlip_tensor q, mu; /* mu starts empty, as zero */
} features;

/* The sum over neighbours of a filter times what they sent, and times the direction if `turns`. */
static mlip_tensor filtered(mlip_builder *b, const mlip_settings *s, mlip_tensor sent,
                            mlip_tensor basis, bool turns, const char *name)
{
    const int l = mlip_irreps_of(b, sent).irrep[0].l + turns;
    return mlip_convolve(b, sent,
                         (mlip_convolve_options){.max_l = turns,
                                                 .target = mlip_only(0, l),
                                                 .radial = basis,
                                                 .name = name,
                                                 .divisor = s->message_norm});
}

static features message(mlip_builder *b, const mlip_settings *s, features h, mlip_tensor basis)
{
    const int k = s->channels;
    const mlip_tensor hidden = mlip_silu(b, mlip_affine(b, h.q, k, "message"));
    mlip_tensor scalar = mlip_affine(b, hidden, k, "message_scalar");
    mlip_tensor direction = mlip_affine(b, hidden, k, "message_direction"), vector = {0};
    if (h.mu.count)
        vector = mlip_send(b, mlip_multiply(b, h.mu, mlip_affine(b, hidden, k, "message_vector")));
    scalar = mlip_send(b, scalar);
    direction = mlip_send(b, direction);

    h.q = mlip_add(b, h.q, filtered(b, s, scalar, basis, false, "filter_scalar"));
    h.mu = mlip_add(b, h.mu, filtered(b, s, direction, basis, true, "filter_direction"));
    if (vector.count)
        h.mu = mlip_add(b, h.mu, filtered(b, s, vector, basis, false, "filter_vector"));
    return h;
}

static features mixing(mlip_builder *b, const mlip_settings *s, features h, bool keeps_vectors)
{
    const int k = s->channels;
    const mlip_tensor v =
        mlip_linear(b, h.mu, (mlip_linear_options){.name = "v", .irreps = mlip_only(k, 1)});
    const mlip_tensor w =
        mlip_linear(b, h.mu, (mlip_linear_options){.name = "w", .irreps = mlip_only(k, 1)});
    const mlip_tensor length = mlip_activate(b, mlip_inner(b, v, v), MLIP_SOFT_ROOT, 1);
    const mlip_tensor hidden =
        mlip_silu(b, mlip_linear(b, length,
                                 (mlip_linear_options){.name = "mix_length",
                                                       .irreps = mlip_only(k, 0),
                                                       .plus = mlip_affine(b, h.q, k, "mix")}));

    const mlip_tensor overlap = mlip_inner(b, v, w);
    h.q = mlip_add(b, h.q, mlip_multiply(b, overlap, mlip_affine(b, hidden, k, "mix_overlap")));
    h.q = mlip_add(b, h.q, mlip_affine(b, hidden, k, "mix_scalar"));
    if (keeps_vectors)
        h.mu = mlip_add(b, h.mu, mlip_multiply(b, w, mlip_affine(b, hidden, k, "mix_vector")));
    return h;
}

mlip_tensor mlip_build_painn(mlip_builder *b, const mlip_settings *s)
{
    const mlip_tensor basis = mlip_radial_basis_with_bias(b, s);
    features h = {.q = mlip_embedding(b, s->channels)};
    for (int i = 0; i < s->layers; i++) {
        mlip_enter_layer(b, i);
        h = mixing(b, s, message(b, s, h, basis),
                   i < s->layers - 1 || s->target == MLIP_TARGET_DIPOLE);
        mlip_leave_layer(b, s, h.q);
    }
    mlip_add_to_target(b, s, mlip_readout(b, s, h.q, true));
    return mlip_join(h.q, h.mu);
}
