/* What the engine needs from a processor: memory, kernel launches and the GEMM. */
#ifndef MLIP_KERNELS_BACKEND_H
#define MLIP_KERNELS_BACKEND_H

#include "kernels/arguments.h"
#include "mlip/profile.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    mlip_kernel kernel;
    bool dual;
    const void *args; /* on the host; read before the launch returns */
    int64_t first, count;
    int32_t width; /* of a lane kernel: channels that the back end may share out within a row */
} mlip_launch;

typedef struct mlip_backend mlip_backend;

/* Workers are host threads. Each takes a fixed share of the atoms and may call at any time.
 *
 * Calls take effect in order, but a device may hold them back until a copy, submit or finish, and
 * only finish waits. An upload has read its source when it returns. A download has filled its
 * target only after finish. A failure is remembered, makes later calls do nothing, and is reported
 * by finish. */
struct mlip_backend {
    char name[320];
    char remark[400];     /* to end the summary, such as why a GPU was passed over */
    mlip_traffic traffic; /* so far */
    size_t real_size;     /* bytes */
    int lanes;            /* channels are padded to a multiple of this */
    int workers;          /* more than one only if on_host */
    size_t tile_bytes;    /* the scratch memory that a worker should stay within */
    bool on_host;         /* the host may read and write its memory directly */
    void *own_stream;     /* its cudaStream_t, if it has one */
    bool is_cuda;         /* its memory is what a CUDA-aware MPI takes */

    void *(*allocate)(mlip_backend *self, size_t bytes); /* NULL if there is no room */
    void (*release)(mlip_backend *self, void *memory);
    void (*clear)(mlip_backend *self, void *memory, size_t bytes);
    void (*upload)(mlip_backend *self, void *memory, const void *host, size_t bytes);
    void (*download)(mlip_backend *self, void *host, const void *memory, size_t bytes);
    void (*copy)(mlip_backend *self, void *to, const void *from, size_t bytes); /* within it */
    void (*launch)(mlip_backend *self, const mlip_launch *launch);
    void (*gemm)(mlip_backend *self, const mlip_gemm *args);
    /* Starts what was held back. */
    void (*submit)(mlip_backend *self);
    /* Until the next such call, works on the caller's stream or, given NULL, on its own. */
    void (*use_stream)(mlip_backend *self, void *const *stream);
    mlip_status (*finish)(mlip_backend *self, mlip_error *err);
    void (*destroy)(mlip_backend *self);
};

/* A failure stays with the back end, for a later finish to report. */
static inline void mlip_wait(mlip_backend *backend)
{
    mlip_error later;
    (void)backend->finish(backend, &later);
}

mlip_status mlip_backend_create(const mlip_options *options, mlip_backend **backend,
                                mlip_error *err);

typedef struct {
    bool is_double;
    int node_rank; /* this process's place among those on its node */
    int gpu;       /* the one that was named, or -1 */
    int threads;   /* for a back end that runs on the host; 0 for its default */
} mlip_device_request;

typedef mlip_status mlip_backend_maker(const mlip_device_request *request, mlip_backend **backend,
                                       mlip_error *err);

/* Takes the widest instruction set that the processor has, or the one that MLIP_ISA names. */
mlip_backend_maker mlip_cpu_create;

/* What kokkos/ supplies, or its absent.c where that was not built. */
mlip_backend_maker mlip_cuda_create, mlip_kokkos_create;
/* If a GPU is there but cannot be used, `obstacle` gets the cause. */
bool mlip_cuda_has_gpu(const mlip_device_request *request, mlip_error *obstacle);
bool mlip_kokkos_has_gpu(void);

#ifdef __cplusplus
}
#endif
#endif
