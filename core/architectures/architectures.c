#include "architectures/architectures.h"

#include "architectures/layers.h"
#include "architectures/radial.h"
#include "support/error.h"

#include <math.h>
#include <stdlib.h>

static mlip_architecture *const architectures[] = {
    [MLIP_MACE] = mlip_build_mace,
    [MLIP_NEQUIP] = mlip_build_nequip,
    [MLIP_PAINN] = mlip_build_painn,
    [MLIP_M3GNET] = mlip_build_m3gnet,
};

/* Gated vectors. An architecture that ends on scalars gets them from one more convolution. */
static void add_atomic_dipoles(mlip_builder *b, const mlip_settings *s, mlip_tensor h)
{
    snprintf(b->scope, sizeof b->scope, "dipole.");
    mlip_tensor vectors = mlip_part(b, h, 1, -1);
    if (!vectors.count)
        vectors = mlip_convolve(b, mlip_send(b, mlip_dense(b, h, s->channels, "up")),
                                (mlip_convolve_options){.max_l = 1,
                                                        .target = mlip_only(0, 1),
                                                        .radial = mlip_radial_basis(b, s),
                                                        .name = "radial_out",
                                                        .divisor = s->message_norm});
    const mlip_tensor gated =
        mlip_multiply(b, vectors, mlip_silu(b, mlip_affine(b, h, s->channels, "gate")));
    mlip_add_to_target(
        b, s,
        mlip_linear(b, gated, (mlip_linear_options){.name = "readout", .irreps = mlip_only(1, 1)}));
}

/* The constants of the terms that add to the network's energy. */
static void declare_energy_terms(mlip_program *program, const mlip_settings *s)
{
    /* The Coulomb constant, the screening length and its exponent, four shares, four decays. */
    static const double as_in_mace[MLIP_ZBL_CONSTANTS] = {
        14.3996, 0.4543 * 0.529, 0.3, 0.1818, 0.5099, 0.2802, 0.02817, 3.2, 0.9423, 0.4028, 0.2016};
    const double *c = s->zbl_constants.count ? s->zbl_constants.at : as_in_mace;
    if (s->zbl)
        program->zbl =
            (mlip_zbl){.power = s->zbl_power ? s->zbl_power : s->envelope_power,
                       .longest_reach = s->zbl_reach == MLIP_REACH_RADII ? INFINITY : s->cutoff,
                       .form = {c[0], {c[3], c[4], c[5], c[6]}, {c[7], c[8], c[9], c[10]}}};
    for (int i = 0; i < s->n_elements; i++) {
        const int z = s->atomic_number[i];
        const double radius =
            s->zbl_reach == MLIP_REACH_CUTOFF ? s->cutoff : mlip_element_radius(s, i);
        program->species[i] =
            (mlip_species){s->reference_energy[i], {z, pow(z, c[2]) / c[1]}, radius};
    }
}

mlip_status mlip_build_program(const mlip_settings *s, int lanes, mlip_program **program,
                               mlip_error *err)
{
    mlip_program *p = calloc(1, sizeof *p);
    *program = p;
    if (!p)
        return mlip_out_of_memory(err);
    p->lanes = lanes;
    p->n_elements = s->n_elements;
    p->n_segments = MLIP_SEGMENT_ATOMS + 1;
    p->target = s->target == MLIP_TARGET_DIPOLE ? MLIP_OUTPUT_DIPOLE : MLIP_OUTPUT_ENERGY;
    p->has_output[MLIP_OUTPUT_ENERGY] = true;
    p->has_forces = s->target == MLIP_TARGET_ENERGY;
    declare_energy_terms(p, s);
    mlip_builder b = {.program = p};
    mlip_declare_tables(&b, s, s->envelope == MLIP_ENVELOPE_XPLOR ? s->envelope_start : INFINITY);
    const mlip_tensor features = architectures[s->architecture](&b, s);
    if (p->target == MLIP_OUTPUT_DIPOLE)
        add_atomic_dipoles(&b, s, features);
    return MLIP_OK;
}
