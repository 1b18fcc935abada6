/* Chooses the back end. */
#include "kernels/backend.h"

#include "support/error.h"

#include <stdlib.h>
#include <string.h>

/* The launcher knows best: it also counts other partitions and programs. Under mpirun inside a
 * SLURM job, SLURM's own number is the same for every rank, so it comes last. */
static int node_rank(const mlip_options *options)
{
    static const char *const names[] = {"OMPI_COMM_WORLD_LOCAL_RANK",
                                        "MV2_COMM_WORLD_LOCAL_RANK",
                                        "MPI_LOCALRANKID",
                                        "PALS_LOCAL_RANKID",
                                        "PMI_LOCAL_RANK",
                                        "FLUX_TASK_LOCAL_ID",
                                        "SLURM_LOCALID"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *value = getenv(names[i]);
        if (value && *value)
            return (int)(strtoul(value, NULL, 10) % INT32_MAX);
    }
    return options->node_rank > 0 ? options->node_rank : 0;
}

static mlip_status create_best(const mlip_device_request *request, mlip_backend **backend,
                               mlip_error *err)
{
    mlip_error obstacle = {.message = ""};
    if (mlip_cuda_has_gpu(request, &obstacle))
        return mlip_cuda_create(request, backend, err);
    if (mlip_kokkos_has_gpu())
        return mlip_kokkos_create(request, backend, err);
    MLIP_TRY(mlip_cpu_create(request, backend, err));
    if (*obstacle.message)
        snprintf((*backend)->remark, sizeof(*backend)->remark,
                 "; the GPU is not used, since %.300s", obstacle.message);
    return MLIP_OK;
}

/* Of "cuda:N"; otherwise -1. */
static int named_gpu(const char *device)
{
    const char prefix[] = "cuda:";
    if (strncmp(device, prefix, strlen(prefix)) != 0)
        return -1;
    const char *digits = device + strlen(prefix);
    const size_t n_digits = strspn(digits, "0123456789");
    return n_digits > 0 && n_digits < 5 && !digits[n_digits] ? (int)strtol(digits, NULL, 10) : -1;
}

mlip_status mlip_backend_create(const mlip_options *options, mlip_backend **backend,
                                mlip_error *err)
{
    const char *precision = options->precision ? options->precision : "mixed";
    const char *device = options->device ? options->device : "auto";
    const mlip_device_request request = {.is_double = strcmp(precision, "double") == 0,
                                         .node_rank = node_rank(options),
                                         .gpu = named_gpu(device),
                                         .threads = options->threads};
    if (!request.is_double && strcmp(precision, "mixed") != 0)
        return mlip_fail(err, MLIP_ERROR_INPUT, "unknown precision '%s'; use mixed or double",
                         precision);
    if (strcmp(device, "auto") == 0)
        return create_best(&request, backend, err);
    if (strcmp(device, "cpu") == 0)
        return mlip_cpu_create(&request, backend, err);
    if (strcmp(device, "cuda") == 0 || request.gpu >= 0)
        return mlip_cuda_create(&request, backend, err);
    if (strcmp(device, "kokkos") == 0)
        return mlip_kokkos_create(&request, backend, err);
    return mlip_fail(err, MLIP_ERROR_INPUT, "unknown device '%s'; use cpu, cuda or kokkos", device);
}
