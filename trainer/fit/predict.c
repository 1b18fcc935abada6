#include "fit/predict.h"

#include "fit/batch.h"

#include <math.h>

/* Enough to keep every thread busy, at little memory. */
enum { BATCH_ATOMS = 2000 };

typedef struct {
    frame_batch batch;
    MLIP_ARRAY(double) energy, force, virial;
} predictor;

static mlip_status evaluate_batch(predictor *p, mlip_engine *engine, mlip_error *err)
{
    const mlip_system *system = batch_system(&p->batch);
    grow(&p->energy, p->batch.count);
    grow(&p->virial, 6 * p->batch.count);
    grow(&p->force, 3 * (size_t)system->n_atoms);
    const mlip_result result = {
        .energy = p->energy.at, .virial = p->virial.at, .force = p->force.at};
    const mlip_status status = mlip_evaluate(engine, system, &result, err);
    if (status != MLIP_ERROR_NOT_FINITE)
        return status;
    size_t k = 0;
    while (k + 1 < p->batch.count && isfinite(result.energy[k] + result.virial[6 * k]))
        k++;
    describe_at(err, p->batch.frames.at[k]->path, p->batch.frames.at[k]->line, "%s", err->message);
    return status;
}

static void report_batch(const predictor *p, FILE *output, error_sums *errors)
{
    const double *force = p->force.at;
    for (size_t k = 0; k < p->batch.count; k++) {
        const frame *f = p->batch.frames.at[k];
        prediction predicted = {
            .energy = p->energy.at[k], .force = force, .has_stress = frame_can_have_stress(f)};
        for (size_t i = 0; i < 6 && predicted.has_stress; i++)
            predicted.stress[i] = -p->virial.at[6 * k + i] / frame_volume(f);
        errors_add_frame(errors, f, &predicted);
        if (output)
            write_extxyz_frame(output, f, &predicted);
        force += 3 * (size_t)f->n_atoms;
    }
}

static mlip_status predict_all(predictor *p, mlip_engine *engine, const dataset *set, FILE *output,
                               error_sums *errors, mlip_error *err)
{
    for (size_t i = 0; i < set->count;) {
        batch_clear(&p->batch);
        while (i < set->count && batch_system(&p->batch)->n_atoms < BATCH_ATOMS)
            MLIP_TRY(batch_add(&p->batch, &set->frames.at[i++], err));
        MLIP_TRY(evaluate_batch(p, engine, err));
        report_batch(p, output, errors);
    }
    return MLIP_OK;
}

mlip_status predict_dataset(const mlip_model *model, mlip_engine *engine, const dataset *set,
                            FILE *output, error_sums *errors, mlip_error *err)
{
    *errors = (error_sums){0};
    predictor p = {0};
    mlip_status status = batch_init(&p.batch, model, mlip_model_cutoff(model), err);
    if (status == MLIP_OK)
        status = predict_all(&p, engine, set, output, errors, err);
    batch_free(&p.batch);
    free(p.energy.at);
    free(p.force.at);
    free(p.virial.at);
    return status;
}
