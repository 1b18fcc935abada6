#ifndef MLIP_ARCHITECTURES_ARCHITECTURES_H
#define MLIP_ARCHITECTURES_ARCHITECTURES_H

#include "engine/builder.h"
#include "model/settings.h"

/* Pads channels to a multiple of `lanes`. Free the program with free(). */
mlip_status mlip_build_program(const mlip_settings *settings, int lanes, mlip_program **program,
                               mlip_error *err);

void mlip_build_mace(mlip_builder *b, const mlip_settings *s);

#endif
