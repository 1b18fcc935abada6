/* Weights in training, with their gradient and the optimiser's state. */
#ifndef MLIP_TRAIN_FIT_H
#define MLIP_TRAIN_FIT_H

#include "engine/engine.h"
#include "mlip/fit.h"
#include "support/error.h"

typedef enum {
    MLIP_STATE_LIKE_WEIGHTS, /* the back end's reals, laid out like the weights */
    MLIP_STATE_REALS,        /* the back end's reals, laid out alike on all of them */
    MLIP_STATE_ON_HOST       /* doubles */
} mlip_state_kind;

/* A tensor that lasts from step to step. A checkpoint stores each by its name. */
typedef struct mlip_state {
    const char *name;
    mlip_state_kind kind;
    size_t count;
    mlip_buffer buffer;
    struct mlip_state *next;
    double on_host[];
} mlip_state;

/* Clipping and averaging are not its business. */
typedef struct {
    const char *name;
    mlip_status (*add_state)(mlip_fit *fit, mlip_error *err); /* by calls of mlip_state_add */
    /* Moves the weights that are not frozen, given gradient_scale times the finished gradient. */
    mlip_status (*step)(mlip_fit *fit, const mlip_update *update, double gradient_scale,
                        mlip_error *err);
    void (*destroy)(mlip_fit *fit); /* what it has beside its state; may be NULL */
} mlip_optimiser;

extern const mlip_optimiser mlip_adamw;

typedef struct mlip_soap mlip_soap;

struct mlip_fit {
    mlip_engine *engine;
    const mlip_optimiser *optimiser;
    mlip_state *state;                        /* a list: the optimiser's, and "average" */
    mlip_soap *soap;                          /* NULL with another optimiser */
    mlip_reducer reducer;                     /* that of the last gradient, or zeros */
    bool has_element[MLIP_MAX_ATOMIC_NUMBER]; /* in this rank's frames for that gradient */
    mlip_buffer energy, force, virial, dipole, weight, scale, atom_weight;
    mlip_buffer target_seed, force_seed, virial_seed, squared_error, chunk_squares;
    void *host_chunk_squares;
    void *host_gradient;  /* for a reducer that cannot read the device */
    bool is_summing;      /* a gradient has been started, and not finished */
    double gradient_norm; /* NaN while there is no gradient to apply */
};

/* ---- optimiser.c ---- */

mlip_status mlip_fit_create_with(const mlip_optimiser *optimiser, const mlip_model *start,
                                 const mlip_options *options, mlip_fit **fit, mlip_error *err);
/* Adds zeros. The name is borrowed. */
mlip_status mlip_state_add(mlip_fit *fit, const char *name, mlip_state_kind kind, size_t count,
                           mlip_error *err);
void *mlip_state_data(const mlip_fit *fit, const char *name); /* NULL if there is none */
void mlip_launch_on_unfrozen(mlip_fit *fit, mlip_kernel kernel, const void *args);

/* ---- gradient.c ---- */

/* Makes the engine and the gradient's buffers. The second accepts what the first left on failing.
 */
mlip_status mlip_gradient_create(mlip_fit *fit, const mlip_model *start,
                                 const mlip_options *options, mlip_error *err);
void mlip_gradient_destroy(mlip_fit *fit);

#endif
