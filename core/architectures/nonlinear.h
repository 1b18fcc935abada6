#ifndef MLIP_ARCHITECTURES_NONLINEAR_H
#define MLIP_ARCHITECTURES_NONLINEAR_H

#include "program/builder.h"

/* MACE's atomic basis A of that layer, by the block of MACE-MH-1. */
mlip_tensor mlip_nonlinear_interaction(mlip_builder *b, const mlip_settings *s, mlip_tensor h,
                                       mlip_tensor basis, mlip_irreps target, int layer);

#endif
