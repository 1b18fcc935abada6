/* Sets training frames aside for validation. */
#ifndef TRAINER_DATA_SPLIT_H
#define TRAINER_DATA_SPLIT_H

#include "data/dataset.h"

typedef struct {
    const char *by; /* "auto", "random", "block" or a key */
    double fraction;
    long max_frames, block_frames;
} split_options;

/* Moves frames to an empty set, but never the last ones with some element. */
mlip_status set_aside(dataset *train, dataset *valid, const split_options *options, uint64_t seed,
                      mlip_error *err);

#endif
