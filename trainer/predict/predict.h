/* Runs a model, or a committee of them, on frames. */
#ifndef TRAINER_PREDICT_PREDICT_H
#define TRAINER_PREDICT_PREDICT_H

#include "predict/rounds.h"

typedef struct {
    mlip_engine *engine;
    graph graph;
    MLIP_ARRAY(double) energy, dipole, force, virial; /* of the last frames, as in mlip_result */
    bool has_grade;
    MLIP_ARRAY(double) grade; /* likewise, after pack_predictions */
} member;

/* The first model predicts; the others only give its uncertainty. All zeros is empty. */
typedef struct {
    MLIP_ARRAY(member) members;
    size_t count;
} committee;

mlip_status committee_add(committee *c, const mlip_model *model, const mlip_options *options,
                          mlip_error *err);
void committee_free(committee *c);

/* Names the frame whose result is not finite. */
mlip_status evaluate_frames(member *m, const frame *frames, size_t count, mlip_error *err);

/* Evaluates, and appends the numbers that unpack_prediction takes, frame by frame. */
mlip_status pack_predictions(committee *c, const frame *frames, size_t count, text_buffer *numbers,
                             mlip_error *err);
prediction unpack_prediction(const committee *c, const frame *f, const double **numbers);

/* All ranks get every frame's prediction, in order. */
typedef mlip_status prediction_taker(void *context, size_t index, frame *f,
                                     const prediction *predicted, mlip_error *err);
mlip_status predict_dataset(committee *c, const dataset *set, const char *activity,
                            prediction_taker *take, void *context, mlip_error *err);

/* Names the first atom whose element the model lacks. */
mlip_status check_elements(const mlip_model *model, const dataset *set, mlip_error *err);

#endif
