/* The loss: energy * mean form(error per atom) + forces * mean form(error of a component) +
 * stress * mean form(error of a component), each over the labels that are there. Another target
 * takes the energy's place, with its error as in predict/errors.h. */
#ifndef TRAINER_FIT_LOSS_H
#define TRAINER_FIT_LOSS_H

#include "data/kinds.h"
#include "formats/extxyz.h"
#include "mlip/fit.h"

/* A number for each of MLIP_ENERGY, MLIP_FORCE and MLIP_VIRIAL. */
typedef struct {
    double of[MLIP_N_LABELS];
} by_label;

typedef struct {
    mlip_target kind;
    mlip_loss_form form[MLIP_N_LABELS];
    double delta[MLIP_N_LABELS];
    bool free_atoms_only;
    json_t *type_weights, *tag_weights; /* borrowed */
    double balance;
    frame_kinds kinds; /* of the training frames; the job's own */
} loss_rules;

static inline bool is_plain_error(mlip_loss_form form)
{
    return form == MLIP_ABSOLUTE || form == MLIP_NORM;
}

/* Fails if a weight is for something that the frames lack. */
mlip_status check_weights(const loss_rules *rules, const dataset *set, mlip_error *err);

/* Adds the frame's terms to the counts that the means are taken over. */
void count_terms(const loss_rules *rules, const metadata *m, by_label *count);

/* The arrays of mlip_labels. */
typedef struct {
    MLIP_ARRAY(double) energy, force, virial, dipole, scale, atom_weight, frame_weight, weight;
    size_t n_frames;
    bool has_vectors;
} label_arrays;

void gather_labels(const loss_rules *rules, const frame *frames, size_t count, label_arrays *a);
/* `each` is the weight of one term. The result borrows the arrays. */
mlip_labels weigh_labels(const loss_rules *rules, label_arrays *a, by_label each);
/* Adds `virial` to the diagonal of that frame's label. */
void shift_virial(label_arrays *a, size_t frame_index, double virial);
void label_arrays_free(label_arrays *a);

/* For the plain errors in training, from what mlip_fit_start_gradient gave for weighed labels. */
void add_squared_errors(const label_arrays *a, const frame *frames, const double *squared_error,
                        by_label *squares, by_label *count);

/* The same loss, from predictions. */
typedef struct {
    by_label sum, count;
} loss_sums;

void add_to_loss(const loss_rules *rules, const frame *f, const prediction *predicted,
                 loss_sums *sums);

#endif
