#include "engine/backend.h"

#include "cpu/cpu.h"
#include "support/error.h"

#include <string.h>

mlip_status mlip_backend_create(const mlip_options *options, mlip_backend **backend,
                                mlip_error *err)
{
    const char *precision = options->precision ? options->precision : "mixed";
    const char *device = options->device ? options->device : "auto";
    const bool is_double = strcmp(precision, "double") == 0;
    if (!is_double && strcmp(precision, "mixed") != 0)
        return mlip_fail(err, MLIP_ERROR_INPUT, "unknown precision '%s'; use mixed or double",
                         precision);
    if (strcmp(device, "auto") == 0 || strcmp(device, "cpu") == 0)
        return mlip_cpu_create(is_double, options->threads, backend, err);
    if (strcmp(device, "cuda") == 0 || strcmp(device, "kokkos") == 0)
        return mlip_fail(err, MLIP_ERROR_DEVICE, "this build has no %s back end; use cpu", device);
    return mlip_fail(err, MLIP_ERROR_INPUT, "unknown device '%s'; use cpu, cuda or kokkos", device);
}
