/* The functions of a pair's distance that have no weights. docs/model-format.md defines them. */
#ifndef MLIP_ARCHITECTURES_RADIAL_H
#define MLIP_ARCHITECTURES_RADIAL_H

#include "program/builder.h"

/* Lays out their tables. At `kink` they change their formula, so that no one spline fits both sides
 * exactly. A later call replaces an earlier one. */
void mlip_declare_tables(mlip_builder *b, const mlip_settings *s, double kink);

/* Bessel and Gaussian functions times the envelope; M3GNet's bases as they are. */
mlip_tensor mlip_radial_basis(mlip_builder *b, const mlip_settings *s);
/* The same with one more function, the envelope itself, whose weights act as a bias. */
mlip_tensor mlip_radial_basis_with_bias(mlip_builder *b, const mlip_settings *s);
mlip_tensor mlip_bare_radial_basis(mlip_builder *b, const mlip_settings *s);
mlip_tensor mlip_envelope(mlip_builder *b);
/* The samples of a radial network, times the envelope if that comes after it. */
mlip_tensor mlip_faded(mlip_builder *b, const mlip_settings *s, mlip_tensor samples);
mlip_tensor mlip_ones_on_knots(mlip_builder *b);

/* M3GNet's: the functions that go with one l, times the envelope that ends at triplet_cutoff. */
mlip_tensor mlip_triplet_basis(mlip_builder *b, const mlip_settings *s, int l);
mlip_tensor mlip_triplet_envelope(mlip_builder *b);

#endif
