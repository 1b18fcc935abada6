/* Choosing frames: by the user's filters, and in a random order. */
#ifndef TRAINER_DATA_CHOOSE_H
#define TRAINER_DATA_CHOOSE_H

#include "data/dataset.h"

typedef struct {
    json_t *filters;   /* a list of tests, such as "step>=10" */
    const char *range; /* this and the stride count the frames that pass */
    long stride;
} frame_choice;

mlip_status choose_frames(dataset *set, const frame_choice *choice, mlip_error *err);

/* The number at `index` in a random order of 0 to count - 1, which takes no memory. */
size_t shuffled(size_t index, size_t count, uint64_t seed);

#endif
