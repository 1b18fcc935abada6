#include "predict/relax.h"
#include "commands/commands.h"
#include "predict/errors.h"
#include "predict/grades.h"
#include "support/vector.h"

typedef struct {
    const workbench *w;
    size_t n_converged, n_failed, n_steps;
    grade_tally grades;
    dataset_reader reader;
    frame reference;
    error_sums errors;    /* of the relaxed energies, against the references' labels */
    double energy_errors; /* eV, for whole frames */
    double distances, largest_distance; /* each frame's mean over its free atoms, in angstrom */
} relax_report;

/* To the nearest image. With a free cell, the two are compared in fractions of their own cells. */
static double distance_between(const frame *f, const frame *reference, int32_t i)
{
    const double *own = f->atoms.at[i].position, *other = reference->atoms.at[i].position;
    double step[3] = {own[0] - other[0], own[1] - other[1], own[2] - other[2]};
    if (!frame_can_have_stress(f) || !frame_can_have_stress(reference))
        return mlip_length(step);
    double own_axes[3][3], other_axes[3][3];
    reciprocal_cell(f, own_axes);
    reciprocal_cell(reference, other_axes);
    for (int k = 0; k < 3; k++) {
        step[k] = mlip_dot(own_axes[k], own) - mlip_dot(other_axes[k], other);
        step[k] -= reference->periodic[k] ? round(step[k]) : 0;
    }
    from_fractions(reference, step, step);
    return mlip_length(step);
}

static mlip_status compare(relax_report *r, size_t index, frame *f, const prediction *predicted,
                           mlip_error *err)
{
    frame *reference = &r->reference;
    read_frame_at(&r->reader, index, reference);
    double sum = 0, n_free = 0;
    for (int32_t i = 0; i < f->n_atoms; i++) {
        if (reference->n_atoms != f->n_atoms ||
            reference->atoms.at[i].atomic_number != f->atoms.at[i].atomic_number)
            return fail_at(err, reference->path, reference->line,
                           "the reference has other atoms than %s",
                           place_of(f->path, f->line).text);
        const bool can_move = f->atoms.at[i].fixed != ALL_AXES;
        sum += can_move ? distance_between(f, reference, i) : 0;
        n_free += can_move;
    }
    const double distance = sum / fmax(n_free, 1);
    r->distances += distance;
    r->largest_distance = fmax(r->largest_distance, distance);
    text_append(&f->keys, " mlip_distance=%s", exact_number(distance).text);
    if (reference->has_energy) {
        errors_add(&r->errors, MLIP_ENERGY, (predicted->energy - reference->energy) / f->n_atoms);
        r->energy_errors += fabs(predicted->energy - reference->energy);
    }
    return MLIP_OK;
}

/* It is written as it came, with no predictions, so that the output keeps the input's order. */
static void report_failure(relax_report *r, frame *f, const relax_outcome *outcome)
{
    r->n_failed++;
    say("warning: %s: failed after %ld steps: %s", place_of(f->path, f->line).text,
        outcome->n_steps, outcome->failure);
    text_append(&f->keys, " mlip_converged=F mlip_steps=%ld mlip_failed=\"%s\"", outcome->n_steps,
                outcome->failure);
    if (r->w->output)
        write_extxyz_frame(r->w->output, f, NULL, &r->w->set.target);
}

static mlip_status take(void *context, size_t index, frame *f, const relax_outcome *outcome,
                        mlip_error *err)
{
    relax_report *r = context;
    r->n_converged += outcome->has_converged;
    r->n_steps += (size_t)outcome->n_steps;
    if (outcome->failure) {
        report_failure(r, f, outcome);
        return MLIP_OK;
    }
    grades_add_frame(&r->grades, f, &outcome->predicted);
    if (!outcome->has_converged)
        say("warning: %s: not converged after %ld steps", place_of(f->path, f->line).text,
            outcome->n_steps);
    text_append(&f->keys, " mlip_converged=%c mlip_steps=%ld", "FT"[outcome->has_converged],
                outcome -> n_steps);
    if (dataset_size(&r->w->references) > 0)
        MLIP_TRY(compare(r, index, f, &outcome->predicted, err));
    if (r->w->output)
        write_extxyz_frame(r->w->output, f, &outcome->predicted, &r->w->set.target);
    return MLIP_OK;
}

static void print_result(const relax_report *r, FILE *text)
{
    const size_t count = dataset_size(&r->w->set);
    const bool compares = dataset_size(&r->w->references) > 0 && r->n_failed < count;
    const double steps = (double)r->n_steps / (double)count,
                 distance = compares ? r->distances / (double)(count - r->n_failed) : NAN;
    const double energy = r->energy_errors / r->errors.count[MLIP_ENERGY];
    grades_warn(&r->grades);
    if (r->w->call->config.prints_json) {
        json_t *result = json_pack(
            "{sI sI sI sf so so so so so}", "frames", (json_int_t)count, "converged",
            (json_int_t)r->n_converged, "failed", (json_int_t)r->n_failed, "mean_steps", steps,
            "energy_mae", json_number(errors_mae(&r->errors, MLIP_ENERGY)), "energy_rmse",
            json_number(errors_rmse(&r->errors, MLIP_ENERGY)), "total_energy_mae",
            json_number(energy), "distance_mean", json_number(distance), "distance_max",
            json_number(compares ? r->largest_distance : NAN));
        grades_to_json(&r->grades, result);
        print_json(text, result);
        return;
    }
    fprintf(text, "%zu of %zu structures converged, in %.1f steps on average\n", r->n_converged,
            count, steps);
    if (r->n_failed > 0)
        fprintf(text, "%zu failed, and have the key mlip_failed\n", r->n_failed);
    grades_print(text, &r->grades);
    if (compares)
        fprintf(text,
                "free atoms are %.4g A from the references on average, and %.4g A in the worst "
                "structure\n",
                distance, r->largest_distance);
    if (!isnan(energy))
        fprintf(text, "energy MAE: %.4g eV, or %.4g meV/atom\n", energy,
                errors_mae(&r->errors, MLIP_ENERGY));
}

static mlip_status relax(workbench *w, FILE *text, mlip_error *err)
{
    if (!is_energy(&w->set.target))
        return fail(err, "%s: the model gives '%s', not an energy, so it has no forces",
                    operand(w->call, 0), w->set.target.name);
    const size_t count = dataset_size(&w->set), n_references = dataset_size(&w->references);
    if (n_references > 0 && n_references != count)
        return fail(err, "there are %zu structures, but %zu references", count, n_references);
    say("relaxing %zu structures on %s", count,
        mlip_engine_describe(w->models.members.at[0].engine).summary);
    relax_report r = {.w = w, .reader.set = &w->references};
    const mlip_status status =
        relax_dataset(&w->models, &w->set, w->call->config.relax, take, &r, err);
    if (status == MLIP_OK)
        print_result(&r, text);
    close_reader(&r.reader);
    frame_free(&r.reference);
    return status;
}

const command relax_command = {
    .name = "mlip relax",
    .synopsis = "MODEL FILE... --output RELAXED.xyz [OPTION]...",
    .purpose = "Relaxes structures by L-BFGS, with their fixed atoms held.",
    .options = {"--output", "--fmax", "--steps", "--cell", "--reference", "--json", ENGINE_OPTIONS,
                "--set"},
    .n_required = 1,
    .settable = "data.",
    .min_operands = 2,
    .max_operands = SIZE_MAX,
    .is_parallel = true,
    .takes_model = true,
    .work = relax,
};
