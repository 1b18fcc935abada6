#include "commands/commands.h"
#include "data/summary.h"
#include "predict/errors.h"
#include "predict/grades.h"

#include <math.h>

typedef struct {
    const workbench *w;
    error_sums errors;
    grade_tally grades;
    double deviations, largest_deviation; /* over all atoms */
} evaluation;

static mlip_status take(void *context, size_t index, frame *f, const prediction *predicted,
                        mlip_error *err)
{
    (void)index, (void)err;
    evaluation *e = context;
    errors_add_frame(&e->errors, f, predicted);
    grades_add_frame(&e->grades, f, predicted);
    if (predicted->force_deviation)
        for (int32_t i = 0; i < f->n_atoms; i++)
            e->deviations += predicted->force_deviation[i];
    e->largest_deviation = fmax(e->largest_deviation, predicted->largest_deviation);
    if (e->w->output)
        write_extxyz_frame(e->w->output, f, predicted, &e->w->set.target);
    return MLIP_OK;
}

static mlip_status evaluate(workbench *w, FILE *text, mlip_error *err)
{
    dataset_summarise(&w->set, "read");
    say("evaluating on %s", mlip_engine_describe(w->models.members.at[0].engine).summary);
    evaluation e = {
        .w = w,
        .errors = {.target = w->set.target, .thresholds = w->call->config.train.thresholds}};
    MLIP_TRY(predict_dataset(&w->models, &w->set, "evaluating", take, &e, err));
    grades_warn(&e.grades);

    const double mean = 1000 * e.deviations / (double)e.errors.n_atoms,
                 largest = 1000 * e.largest_deviation;
    if (w->call->config.prints_json) {
        json_t *result = errors_to_json(&e.errors);
        grades_to_json(&e.grades, result);
        if (w->models.count > 1)
            json_object_update_new(result, json_pack("{sf sf}", "force_deviation_mean", mean,
                                                     "force_deviation_max", largest));
        print_json(text, result);
        return MLIP_OK;
    }
    errors_print_heading(text, &w->set.target);
    errors_print_row(text, "all", &e.errors);
    errors_print_more(text, &e.errors);
    grades_print(text, &e.grades);
    if (w->models.count > 1)
        fprintf(text, "force deviation of %zu models: mean %.4g, largest %.4g meV/A\n",
                w->models.count, mean, largest);
    return MLIP_OK;
}

const command eval_command = {
    .name = "mlip eval",
    .synopsis = "MODEL [MODEL]... FILE... [--output PREDICTED.xyz] [OPTION]...",
    .purpose = "Prints a model's errors on frames, and writes its predictions as extended XYZ.",
    .options = {"--models", "--output", "--json", "--energy-threshold", "--force-threshold",
                ENGINE_OPTIONS, "--set"},
    .settable = "data.",
    .min_operands = 2,
    .max_operands = SIZE_MAX,
    .is_parallel = true,
    .takes_model = true,
    .work = evaluate,
};
