/* How much of a set of frames lies outside a model's training data. */
#ifndef TRAINER_PREDICT_GRADES_H
#define TRAINER_PREDICT_GRADES_H

#include "frame/frame.h"

/* A frame has the grade of its highest atom. All zeros is empty. */
typedef struct {
    size_t n_graded, n_outside, n_far;
    double largest;
    place_text worst;
} grade_tally;

void grades_add_frame(grade_tally *t, const frame *f, const prediction *predicted);
/* Each does nothing if the model has no grade. */
void grades_to_json(const grade_tally *t, json_t *object);
void grades_print(FILE *stream, const grade_tally *t);
void grades_warn(const grade_tally *t); /* if any is far outside */

#endif
