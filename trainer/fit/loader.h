/* Plans each step's frames, the same on all ranks, and has this rank's share of them read and made
 * into graphs, by a thread that keeps a step ahead. */
#ifndef TRAINER_FIT_LOADER_H
#define TRAINER_FIT_LOADER_H

#include "fit/job.h"

typedef struct {
    frame_list frames; /* may be none */
    graph graph;
    label_arrays labels;
    MLIP_ARRAY(bool) is_replayed; /* [frames] */
} batch_share;

typedef struct {
    batch_share *share; /* of each batch that the step sums over */
    size_t n_batches;
    size_t end;     /* the frames of the epoch that are used up after it */
    double n_atoms; /* these two are over all ranks */
    by_label n_terms;
} step_data;

typedef struct loader loader;

/* Epochs count from 1. Stop the loader even if this fails. */
mlip_status loader_start(const job *j, long epoch, size_t position, loader **l, mlip_error *err);
/* The data last until the next call. After an epoch's last step comes the next one's first. */
mlip_status loader_next(loader *l, step_data **step, mlip_error *err);
void loader_stop(loader *l);

size_t frames_in_epoch(const job *j);

#endif
