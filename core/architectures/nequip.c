/* NequIP: Batzner et al., arXiv:2101.03164. SevenNet and Nequix are the same with other settings.
 */
#include "architectures/architectures.h"
#include "architectures/layers.h"
#include "architectures/radial.h"

#include <stdio.h>
#include <stdlib.h>

static int harmonic_parity(const mlip_settings *s, int l)
{
    return l % 2 && !s->odd_paths ? -1 : 1;
}

static int channels_of(const mlip_settings *s, int l)
{
    return s->channels_by_l.count ? (int)s->channels_by_l.at[l] : s->channels;
}

static bool leads_to(const mlip_settings *s, mlip_irrep from, mlip_irreps later)
{
    for (const mlip_irrep *to = later.irrep; to < later.irrep + later.count; to++)
        for (int l = abs(from.l - to->l); l <= from.l + to->l; l++)
            if (l <= s->max_l && from.parity * harmonic_parity(s, l) == to->parity)
                return true;
    return false;
}

/* The features that can still reach the energy, with this many layers to go. */
static mlip_irreps useful_features(const mlip_settings *s, int layers_left)
{
    mlip_irreps irreps = mlip_only(channels_of(s, 0), 0);
    while (layers_left-- > 0) {
        const mlip_irreps later = irreps;
        irreps.count = 0;
        for (int l = 0; l <= s->hidden_l; l++)
            for (int parity = 1; parity >= -1; parity -= 2) {
                const mlip_irrep irrep = {l, parity, channels_of(s, l)};
                if ((s->parity || parity == harmonic_parity(s, l)) && leads_to(s, irrep, later))
                    irreps.irrep[irreps.count++] = irrep;
            }
    }
    return irreps;
}

/* A linear map of the messages, plus the self-connection. `part` ends both maps' names. */
static mlip_tensor mixed(mlip_builder *b, const mlip_settings *s, mlip_tensor messages,
                         mlip_tensor h, mlip_irrep irrep, const char *part)
{
    char mix[24], skip[24];
    snprintf(mix, sizeof mix, "mix%s", part);
    snprintf(skip, sizeof skip, "skip%s", part);
    const mlip_irreps irreps = {1, {irrep}};
    mlip_tensor own = {0};
    if (s->self_connection != MLIP_SKIP_NONE)
        own = mlip_linear(
            b, h,
            (mlip_linear_options){.name = skip,
                                  .irreps = irreps,
                                  .by_element = s->self_connection == MLIP_SKIP_BY_ELEMENT,
                                  .has_bias = s->biases});
    return mlip_linear(b, messages,
                       (mlip_linear_options){.name = mix,
                                             .irreps = irreps,
                                             .divisor = s->message_norm,
                                             .has_bias = s->biases && !own.count,
                                             .plus = mlip_on_atoms(b, own)});
}

/* One irrep on its way to the gate. */
typedef struct {
    mlip_irrep irrep;
    mlip_tensor x;     /* empty if no path has reached it yet */
    mlip_tensor gates; /* a scalar for each channel, unless l = 0 */
    char name[8], gates_name[16];
} gate_input;

static gate_input before_gate(mlip_builder *b, const mlip_settings *s, mlip_tensor messages,
                              mlip_tensor h, mlip_irrep irrep)
{
    gate_input g = {.irrep = irrep, .x = mixed(b, s, messages, h, irrep, "")};
    snprintf(g.name, sizeof g.name, "%d%c", irrep.l % 10, irrep.parity > 0 ? 'e' : 'o');
    snprintf(g.gates_name, sizeof g.gates_name, "_gate%s", g.name);
    if (g.x.count && irrep.l > 0)
        g.gates = mixed(b, s, messages, h, (mlip_irrep){0, 1, irrep.channels}, g.gates_name);
    return g;
}

static mlip_tensor rescaled(mlip_builder *b, mlip_tensor x, mlip_tensor factor, const char *part)
{
    char name[24];
    snprintf(name, sizeof name, "norm%s%s", *part == '_' ? "" : ".", part);
    return mlip_multiply(b, x, mlip_multiply(b, mlip_constants(b, x, name, true), factor));
}

/* Divides by sqrt(the mean over irreps of |x|^2 / (2 l + 1)^2), where the gates count among the
 * even scalars, and gives each channel a weight. */
static void normalise(mlip_builder *b, gate_input *inputs, int count)
{
    mlip_tensor sum = {0};
    for (const gate_input *g = inputs; g < inputs + count; g++) {
        const double size = 2 * g->irrep.l + 1;
        sum = mlip_squares(b, g->x, 1 / (size * size * count), sum);
        if (g->gates.count)
            sum = mlip_squares(b, g->gates, 1.0 / count, sum);
    }
    const mlip_tensor factor = mlip_inverse_root(b, sum, 1e-12);
    for (gate_input *g = inputs; g < inputs + count; g++) {
        g->x = rescaled(b, g->x, factor, g->name);
        if (g->gates.count)
            g->gates = rescaled(b, g->gates, factor, g->gates_name);
    }
}

/* Scalars are activated. Each other channel is multiplied by an activated scalar of its own. */
static mlip_tensor gated(mlip_builder *b, const gate_input *g)
{
    if (g->irrep.l == 0)
        return g->irrep.parity > 0 ? mlip_silu(b, g->x) : mlip_tanh(b, g->x);
    return mlip_multiply(b, g->x, mlip_silu(b, g->gates));
}

static mlip_tensor layer(mlip_builder *b, const mlip_settings *s, mlip_tensor h, mlip_tensor basis,
                         mlip_irreps target)
{
    const mlip_tensor sent =
        mlip_send(b, mlip_linear(b, h,
                                 (mlip_linear_options){.name = "up",
                                                       .irreps = mlip_irreps_of(b, h),
                                                       .by_element = s->up_by_element,
                                                       .has_bias = s->biases}));
    const mlip_tensor messages =
        mlip_convolve(b, sent,
                      (mlip_convolve_options){.max_l = s->max_l,
                                              .harmonics_are_even = s->odd_paths,
                                              .harmonics_are_solid = s->solid_harmonics,
                                              .target = target,
                                              .radial = mlip_radial_network(b, s, basis),
                                              .name = "radial_out"});
    gate_input inputs[MLIP_MAX_BLOCKS];
    int count = 0;
    for (int i = 0; i < target.count; i++) {
        inputs[count] = before_gate(b, s, messages, h, target.irrep[i]);
        count += inputs[count].x.count;
    }
    if (s->rms_norm)
        normalise(b, inputs, count);
    mlip_tensor next = {0};
    for (int i = 0; i < count; i++)
        next = mlip_join(next, gated(b, &inputs[i]));
    return next;
}

mlip_tensor mlip_build_nequip(mlip_builder *b, const mlip_settings *s)
{
    const mlip_tensor basis = mlip_radial_basis(b, s);
    mlip_tensor h =
        mlip_embedding(b, s->embedding_channels ? s->embedding_channels : channels_of(s, 0));
    for (int i = 0; i < s->layers; i++) {
        mlip_enter_layer(b, i);
        h = layer(b, s, h, basis, useful_features(s, s->layers - 1 - i));
        mlip_leave_layer(b, s, h);
    }
    mlip_add_to_target(b, s, mlip_scale_by_element(b, mlip_readout(b, s, h, false), "scale"));
    return h;
}
