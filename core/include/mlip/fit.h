/* libmlip: make a model and fit its weights. The conventions of mlip.h hold. */
#ifndef MLIP_FIT_H
#define MLIP_FIT_H

#include "mlip/mlip.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* ---- New models ---- */

const char *mlip_preset_name(int index); /* NULL after the last */

/* A preset's settings as a JSON object. Free it with free(); NULL if there is no such preset. */
char *mlip_preset_settings(const char *name);

/* One key of a model's settings, for a trainer's keys and for the manual. */
typedef struct {
    const char *name;
    const char *type;       /* "integer", "real", "flag", "choice", "list" or "text" */
    const char *help;       /* one sentence */
    char architectures[40]; /* those that have it, as in "mace, nequip"; empty for all */
    char limits[64];        /* its range or its choices in words; empty for a flag or a text */
} mlip_setting;

/* False after the last. `elements` and `reference_energies` are not among them. */
bool mlip_setting_at(int index, mlip_setting *setting);

/* Whether mlip_model_create would accept these settings. A message starts with the key at fault. */
mlip_status mlip_settings_check(const char *settings, mlip_error *err);

/* Draws random weights. `settings` is a JSON object as in docs/model-format.md; it must name the
 * elements, and any other key that it lacks takes its default. */
mlip_status mlip_model_create(const char *settings, uint64_t seed, mlip_model **model,
                              mlip_error *err);

mlip_status mlip_model_copy(const mlip_model *model, mlip_model **copy, mlip_error *err);

/* The atomic number of the model's element that is most like this one, by group and size. */
int mlip_model_likest_element(const mlip_model *model, int atomic_number);

/* A copy that has these elements. It predicts as the model does for those that both have, but
 * that a wall starts at the most crowded of the elements that are left. A new one starts with the
 * weights of the likest. */
mlip_status mlip_model_for_elements(const mlip_model *model, const int *atomic_numbers, int count,
                                    mlip_model **copy, mlip_error *err);

/* Replaces the file in one step, or not at all. `provenance` is a JSON object; NULL keeps the
 * model's own. */
mlip_status mlip_model_save(const mlip_model *model, const char *provenance, const char *path,
                            mlip_error *err);

/* One of a model's named arrays of weights, as in docs/model-format.md. */
typedef struct {
    const char *name;
    int32_t stack, rows, columns; /* the stack is 1, or has a matrix for each element */
    double factor;                /* the model applies factor * values */
    double *values;               /* the model's own; engines made before a change do not see it */
} mlip_weights;

/* False after the last. */
bool mlip_model_weights(mlip_model *model, int index, mlip_weights *weights);

/* Adds to the reference energy of the element with this index. */
void mlip_model_shift_energy(mlip_model *model, int element, double change);

/* ---- Fitting ---- */

enum { MLIP_ENERGY, MLIP_FORCE, MLIP_VIRIAL, MLIP_N_LABELS };

/* What the loss makes of a number's error, e. */
typedef enum {
    MLIP_SQUARED,  /* e^2 */
    MLIP_ABSOLUTE, /* |e| */
    MLIP_HUBER,    /* e^2 up to |e| = delta, and from there on delta * (2 |e| - delta) */
    MLIP_NORM      /* the length of all the errors of one force, virial or dipole moment */
} mlip_loss_form;

/* What the loss makes of the `count` errors of one label. */
double mlip_loss_value(mlip_loss_form form, double delta, const double *errors, int count);

/* The loss is the sum over frames and labels of weight * form(scale * error), summed over all of
 * the label's numbers. A label whose weight is zero is never read. */
typedef struct {
    const double *energy; /* [n_frames], as in mlip_result */
    const double *force;  /* [n_atoms][3] */
    const double *virial; /* [n_frames][6] */
    const double *weight; /* [n_frames][MLIP_N_LABELS] */
    const double *dipole; /* [n_frames][3], in the place of `energy`; NULL to fit only its length */
    const double *scale;  /* [n_frames][MLIP_N_LABELS]; NULL for ones */
    const double *atom_weight; /* [n_atoms], a further factor on each force; NULL for ones */
    mlip_loss_form form[MLIP_N_LABELS];
    double delta[MLIP_N_LABELS];
} mlip_labels;

/* One step of AdamW or SOAP. */
typedef struct {
    double rate, beta1, beta2, weight_decay;
    double max_norm;      /* a longer gradient is shortened to this; 0 for no limit */
    double average_decay; /* average = decay * average + (1 - decay) * weights */
    int64_t step;         /* of the run, from 1 */
    double ridge;         /* SOAP adds this times the weights to the shortened gradient */
} mlip_update;

/* Weights in training, with their gradient, moments and running average, all on the device. The
 * loss is that of the network alone, so widen the model's ranges to the frames (mlip/ranges.h). */
typedef struct mlip_fit mlip_fit;

/* With AdamW. */
mlip_status mlip_fit_create(const mlip_model *start, const mlip_options *options, mlip_fit **fit,
                            mlip_error *err);

/* Replaces n vectors of length n by orthonormal ones, each within the span of itself and those
 * before it: the Q of a QR factorisation, as from LAPACK's dgeqrf and dorgqr. The caller supplies
 * it, so that libmlip brings no second LAPACK into a program. Several threads call it at once. */
typedef void mlip_orthonormaliser(int n, double *vectors);

/* With SOAP, which learns far more from each step. */
mlip_status mlip_fit_create_soap(const mlip_model *start, const mlip_options *options,
                                 mlip_orthonormaliser *orthonormalise, mlip_fit **fit,
                                 mlip_error *err);
void mlip_fit_destroy(mlip_fit **fit);
mlip_engine_info mlip_fit_describe(const mlip_fit *fit);

/* Holds still the weights called `name`, or whose names start with it and a dot. */
mlip_status mlip_fit_freeze(mlip_fit *fit, const char *name, mlip_error *err);

/* Starts on the loss's gradient for a system without ghosts, and fills squared_error,
 * [n_frames][MLIP_N_LABELS], with plain sums. That is filled on NOT_FINITE too, to show the frame
 * at fault. The gradients of successive calls add up, until they are finished or one fails. */
mlip_status mlip_fit_start_gradient(mlip_fit *fit, const mlip_system *system,
                                    const mlip_labels *labels, double *squared_error,
                                    mlip_error *err);

/* Replaces an array by its sum over all ranks. */
typedef struct {
    void (*sum)(void *numbers, size_t count, bool is_double);
    bool takes_cuda_memory; /* otherwise a GPU's gradient goes through the host */
    int rank, n_ranks; /* SOAP shares its factorisations out; with zeros, each rank does them all */
} mlip_reducer;

/* Waits for the gradient, sums it over the ranks unless `reducer` is NULL, and gives its length. A
 * rank that started none adds zeros. */
mlip_status mlip_fit_finish_gradient(mlip_fit *fit, const mlip_reducer *reducer, double *norm,
                                     mlip_error *err);

/* Applies the last gradient. All ranks call it, since SOAP uses that gradient's reducer again. */
mlip_status mlip_fit_update(mlip_fit *fit, const mlip_update *update, mlip_error *err);

/* All but the gradient make up the state that a run continues from. */
typedef enum {
    MLIP_FIT_WEIGHTS,
    MLIP_FIT_AVERAGE,
    MLIP_FIT_MEAN, /* AdamW's two moments; SOAP's state is only for checkpoints */
    MLIP_FIT_VARIANCE,
    MLIP_FIT_GRADIENT
} mlip_fit_part;

/* These copy a part to or from the weights of `model`, which has the settings of the one that the
 * fit started from. */
mlip_status mlip_fit_export(mlip_fit *fit, mlip_fit_part part, mlip_model *model, mlip_error *err);
mlip_status mlip_fit_import(mlip_fit *fit, mlip_fit_part part, const mlip_model *model,
                            mlip_error *err);

/* ---- Checkpoints ---- */

typedef struct mlip_checkpoint mlip_checkpoint;

/* One safetensors file with a checksum: the weights, their average, the optimiser's named state,
 * the best model so far, and `run`, the caller's JSON object. `best` gives the settings. Written
 * whole or not at all. */
mlip_status mlip_checkpoint_save(mlip_fit *fit, const mlip_model *best, const char *run,
                                 const char *path, mlip_error *err);

/* `path` is such a file, or a folder of version 1, whose `run` is the provenance of its
 * weights.bin. Damage gives MLIP_ERROR_FILE, and a later version MLIP_ERROR_INPUT. */
mlip_status mlip_checkpoint_load(const char *path, mlip_checkpoint **checkpoint, mlip_error *err);
void mlip_checkpoint_destroy(mlip_checkpoint **checkpoint);
const char *mlip_checkpoint_run(const mlip_checkpoint *checkpoint);

/* A new model whose weights are one part: "weights", "average", "best" (with its provenance), or a
 * name of the optimiser's state that is shaped like the weights ("mean", "variance"). */
mlip_status mlip_checkpoint_model(const mlip_checkpoint *checkpoint, const char *part,
                                  mlip_model **model, mlip_error *err);

/* Sets the weights, their average and the optimiser's state. */
mlip_status mlip_checkpoint_restore(const mlip_checkpoint *checkpoint, mlip_fit *fit,
                                    mlip_error *err);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
