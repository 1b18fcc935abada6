/* A frame's kind is its config_type, or failing that its file. Kind 0 takes all those that have too
 * few frames to stand alone. */
#ifndef TRAINER_DATA_KINDS_H
#define TRAINER_DATA_KINDS_H

#include "data/dataset.h"

enum { FEWEST_IN_KIND = 6 };

typedef struct {
    json_t *number_of; /* a name -> its kind */
    size_t count;
    size_t *n_frames;   /* [count] */
    double mean_frames; /* of the kinds that have any */
} frame_kinds;

frame_kinds find_kinds(const dataset *set);
void frame_kinds_free(frame_kinds *kinds);
/* The keys and the path are those of a frame or its metadata. */
size_t kind_of(const frame_kinds *kinds, const char *keys, const char *path);

#endif
