/* Where an evaluation's time goes. */
#ifndef MLIP_PROFILE_H
#define MLIP_PROFILE_H

#include "mlip/mlip.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

enum { MLIP_MAX_PROFILE_ROWS = 64 };

typedef struct {
    const char *op;   /* such as "convolve"; the names may change as the engine does */
    bool is_backward; /* what the backward pass computes again counts as forward */
    double seconds;
    double flops; /* of its formula, without padding; 0 where they are not counted */
} mlip_profile_row;

/* What a device is asked to do. */
typedef struct {
    int64_t launches;     /* kernels, library products, clears and copies within the device */
    int64_t graphs;       /* in which those were replayed */
    int64_t waits;        /* of the host for the device */
    int64_t bytes_copied; /* between the two */
} mlip_traffic;

/* With several threads, times and counts are those of the first. */
typedef struct {
    double peak;       /* FLOP/s of nothing but multiply-adds, in the engine's precision */
    int halo_calls;    /* in one evaluation, whether or not this system has a halo */
    size_t halo_bytes; /* that they carry for each ghost, together */
    int n_rows;
    mlip_profile_row row[MLIP_MAX_PROFILE_ROWS]; /* the slowest first */
    mlip_traffic traffic;                        /* of one further call; zeros on a CPU */
} mlip_profile;

/* Calls mlip_evaluate this many times, and gives their mean. A device waits after each op. */
mlip_status mlip_engine_profile(mlip_engine *engine, const mlip_system *system,
                                const mlip_result *result, int calls, mlip_profile *profile,
                                mlip_error *err);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
