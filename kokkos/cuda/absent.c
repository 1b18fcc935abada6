/* Stands in for this back end in a build without it. */
#include "kernels/backend.h"
#include "support/error.h"

bool mlip_cuda_has_gpu(const mlip_device_request *request, mlip_error *obstacle)
{
    (void)request;
    (void)obstacle;
    return false;
}

mlip_status mlip_cuda_create(const mlip_device_request *request, mlip_backend **backend,
                             mlip_error *err)
{
    (void)request;
    (void)backend;
    return mlip_fail(err, MLIP_ERROR_DEVICE,
                     "this build has no device cuda; configure it again with nvcc on the PATH");
}
