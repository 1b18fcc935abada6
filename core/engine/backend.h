/* What the engine needs from a processor: memory, kernel launches and the matrix product. */
#ifndef MLIP_ENGINE_BACKEND_H
#define MLIP_ENGINE_BACKEND_H

#include "kernels/arguments.h"
#include "mlip/mlip.h"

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

/* C[m][n] = scale * A[m][k] B[k][n], or that added to C. Row-major; n is whole lanes. */
typedef struct {
    int64_t m, n, k;
    const void *a, *b;
    void *c;
    int64_t a_pitch, b_pitch, c_pitch;
    double scale;
    bool adds;
    bool transpose_a; /* A is stored [k][m]: this is a weight gradient, and it adds */
    /* Unless NULL, the weight matrix (B, or C for a gradient) is a stack with one for each element.
     * Each atom in turn has rows_per_atom rows of A; an absent atom counts as element 0. */
    const int32_t *element;
    int32_t rows_per_atom;
} mlip_product;

typedef struct mlip_backend mlip_backend;

/* Workers are host threads. Each takes a fixed share of the atoms and may call at any time. */
struct mlip_backend {
    char name[128];
    size_t real_size;  /* bytes */
    int lanes;         /* channels are padded to a multiple of this */
    int workers;       /* more than one only if on_host */
    size_t tile_bytes; /* the scratch memory that a worker should stay within */
    bool on_host;      /* the host may read and write its memory directly */

    void *(*allocate)(mlip_backend *self, size_t bytes); /* NULL if there is no room */
    void (*release)(mlip_backend *self, void *memory);
    void (*clear)(mlip_backend *self, void *memory, size_t bytes);
    void (*upload)(mlip_backend *self, void *memory, const void *host, size_t bytes);
    void (*download)(mlip_backend *self, void *host, const void *memory, size_t bytes);
    void (*launch)(mlip_backend *self, const mlip_launch *launch);
    void (*multiply)(mlip_backend *self, const mlip_product *product);
    void (*destroy)(mlip_backend *self);
};

mlip_status mlip_backend_create(const mlip_options *options, mlip_backend **backend,
                                mlip_error *err);

#ifdef __cplusplus
}
#endif
#endif
