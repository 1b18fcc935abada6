#include "architectures/architectures.h"

#include "support/error.h"

#include <stdlib.h>

static void (*const builders[])(mlip_builder *, const mlip_settings *) = {
    [MLIP_MACE] = mlip_build_mace,
};

mlip_status mlip_build_program(const mlip_settings *settings, int lanes, mlip_program **program,
                               mlip_error *err)
{
    mlip_builder builder = {.program = calloc(1, sizeof(mlip_program))};
    *program = builder.program;
    if (!*program)
        return mlip_out_of_memory(err);
    (*program)->lanes = lanes;
    (*program)->n_elements = settings->n_elements;
    (*program)->n_segments = MLIP_SEGMENT_ATOMS + 1;
    builders[settings->architecture](&builder, settings);
    return MLIP_OK;
}
