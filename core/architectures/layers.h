/* Small networks on scalars that the architectures share. */
#ifndef MLIP_ARCHITECTURES_LAYERS_H
#define MLIP_ARCHITECTURES_LAYERS_H

#include "program/builder.h"

void mlip_enter_layer(mlip_builder *b, int layer); /* names the weights that follow */
/* Gives the grade the layer's scalars. */
void mlip_leave_layer(mlip_builder *b, const mlip_settings *s, mlip_tensor h);

mlip_tensor mlip_dense(mlip_builder *b, mlip_tensor x, int width, const char *name);
mlip_tensor mlip_affine(mlip_builder *b, mlip_tensor x, int width,
                        const char *name); /* with a bias */

/* With e3nn's factors, which give a unit normal a unit second moment. */
mlip_tensor mlip_silu(mlip_builder *b, mlip_tensor x);
mlip_tensor mlip_tanh(mlip_builder *b, mlip_tensor x);

mlip_tensor mlip_embedding(mlip_builder *b, int width);

/* All but the last layer of the radial network, which the convolution sizes. */
mlip_tensor mlip_radial_network(mlip_builder *b, const mlip_settings *s, mlip_tensor basis);

/* On each atom: 1 / (1 + the sum over its neighbours of one function, given on the knots). */
mlip_tensor mlip_inverse_density(mlip_builder *b, mlip_tensor samples);

/* One number, through a hidden layer unless readout_width is 0. */
mlip_tensor mlip_readout(mlip_builder *b, const mlip_settings *s, mlip_tensor h, bool has_bias);

/* For a dipole moment, a scalar is the atom's charge. */
void mlip_add_to_target(mlip_builder *b, const mlip_settings *s, mlip_tensor x);

#endif
