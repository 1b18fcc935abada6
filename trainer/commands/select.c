#include "predict/select.h"
#include "commands/commands.h"

typedef struct {
    const workbench *w;
    FILE *text;
} picks;

static mlip_status take(void *context, size_t index, frame *f, const prediction *predicted,
                        mlip_error *err)
{
    (void)index, (void)err;
    const picks *p = context;
    fputs(place_of(f->path, f->line).text, p->text);
    if (predicted->force_deviation)
        fprintf(p->text, ": %.4g eV/A", predicted->largest_deviation);
    else if (predicted->grade)
        fprintf(p->text, ": grade %.3g", predicted->largest_grade);
    fputc('\n', p->text);
    if (p->w->output)
        write_extxyz_frame(p->w->output, f, predicted, &p->w->set.target);
    return MLIP_OK;
}

static mlip_status pick(workbench *w, FILE *text, mlip_error *err)
{
    const config *c = &w->call->config;
    if (w->models.count == 1 && !w->models.members.at->has_grade)
        say("note: this model has no grade, and one model has no deviation, so frames are picked "
            "only for being unlike");
    MLIP_TRY(select_frames(&w->models, &w->set, (size_t)c->select_count, c->max_deviation, err));
    if (dataset_size(&w->set) == 0)
        return fail(err, "no frame is within --max-deviation");
    return predict_dataset(&w->models, &w->set, NULL, take, &(picks){w, text}, err);
}

const command select_command = {
    .name = "mlip select",
    .synopsis = "FILE... --models MODEL... --count N --output PICKED.xyz [OPTION]...",
    .purpose = "Picks frames worth labelling next: uncertain ones, unlike each other.",
    .options = {"--models", "--count", "--output", "--max-deviation", ENGINE_OPTIONS, "--set"},
    .n_required = 3,
    .settable = "data.",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .is_parallel = true,
    .work = pick,
};
