/*   mlip-device-check DEVICE compare|time|profile [--brief]
 *
 * `profile` takes one step of mace-128, for a profiler to watch.
 * --brief takes small systems, for an emulated device or one under a sanitizer. */
#include "check.h"

#include "model/model.h"

#include <math.h>
#include <string.h>

typedef struct {
    const char *preset;
    mlip_model *model;
    crystal atoms;
    mlip_options cpu, device;
    double tolerance; /* relative to the largest number of each kind, or tensor */
} trial;

static int n_passed, n_failed;

/* The worst error, relative to the largest expected number. NaN if all of both are zero. */
static double relative_error(const double *found, const double *expected, size_t count)
{
    double largest = 0, worst = 0;
    for (size_t i = 0; i < count; i++) {
        const double error = fabs(found[i] - expected[i]);
        largest = fmax(largest, fabs(expected[i]));
        worst = isnan(error) ? INFINITY : fmax(worst, error);
    }
    return worst / largest;
}

static void report(const trial *t, const char *what, double error, const char *where)
{
    const bool passes = error <= t->tolerance;
    *(passes ? &n_passed : &n_failed) += 1;
    printf("%-6s %-8s %-6s %-26s %.1e %s\n", passes ? "ok" : "FAILED", t->preset,
           t->device.precision, what, error, where);
}

static void compare(const trial *t, const char *what, const double *found, const double *expected,
                    size_t count)
{
    report(t, what, relative_error(found, expected, count), "");
}

/* Each tensor by its own largest number, so that a small one cannot hide behind the others. */
static void compare_tensors(const trial *t, const char *what, const double *found,
                            const double *expected)
{
    const mlip_program *program = t->model->program;
    const char *where = "";
    double worst = 0;
    for (int k = 0; k < program->n_parameters; k++) {
        const mlip_parameter *p = &program->parameter[k];
        const double error =
            relative_error(found + p->offset, expected + p->offset, mlip_parameter_size(p));
        if (error > worst || isnan(error)) {
            worst = error;
            where = p->name;
        }
    }
    report(t, what, worst, where);
}

/* The energy, the virial and then the forces. */
static double *evaluate_whole(const trial *t, const mlip_options *options)
{
    double *all = doubles(7 + 3 * (size_t)t->atoms.n_atoms);
    mlip_engine *engine = NULL;
    MUST(mlip_engine_create(t->model, options, &engine, &err));
    MUST(mlip_evaluate(engine, mlip_batch_system(t->atoms.batch),
                       &(mlip_result){.energy = all, .virial = all + 1, .force = all + 7}, &err));
    mlip_engine_destroy(&engine);
    return all;
}

static void compare_results(const trial *t, const char *how, double *found, const double *expected)
{
    const struct {
        const char *name;
        size_t first, count;
    } parts[] = {{"energy", 0, 1}, {"virial", 1, 6}, {"forces", 7, 3 * (size_t)t->atoms.n_atoms}};
    for (int k = 0; k < 3; k++)
        report(t, parts[k].name,
               relative_error(found + parts[k].first, expected + parts[k].first, parts[k].count),
               how);
    free(found);
}

/* The last layout takes enough steps to be replayed. */
static void compare_forces(const trial *t)
{
    static const struct {
        const char *name;
        layout how;
        int steps;
    } layouts[] = {{"in two domains", {2, false, false}, 1},
                   {"in two domains, with images", {2, true, false}, 1},
                   {"in two domains, on the device", {2, true, true}, 1},
                   {"in one domain, on the device", {1, true, true}, 4}};
    double *expected = evaluate_whole(t, &t->cpu);
    compare_results(t, "", evaluate_whole(t, &t->device), expected);
    for (size_t k = 0; k < sizeof layouts / sizeof *layouts; k++) {
        domains *all = domains_create(t->model, &t->device, &t->atoms, layouts[k].how);
        for (int step = 0; step < layouts[k].steps; step++)
            domains_step(all);
        compare_results(t, layouts[k].name, domains_results(all), expected);
        domains_destroy(all);
    }
    free(expected);
}

/* Fits labels of zero. Returns the last gradient, followed by the weights. */
static double *train(const trial *t, const mlip_options *options, int steps, bool on_forces)
{
    const double n = t->atoms.n_atoms, weight[] = {1 / (n * n), on_forces / n, on_forces / (n * n)};
    double *zeros = doubles(6 + 3 * (size_t)t->atoms.n_atoms), squared_error[MLIP_N_LABELS], norm;
    const mlip_labels labels = {.energy = zeros, .force = zeros, .virial = zeros, .weight = weight};
    mlip_fit *fit = NULL;
    MUST(mlip_fit_create(t->model, options, &fit, &err));
    for (int step = 0; step < steps; step++) {
        MUST(mlip_fit_start_gradient(fit, mlip_batch_system(t->atoms.batch), &labels, squared_error,
                                     &err));
        MUST(mlip_fit_finish_gradient(fit, NULL, &norm, &err));
        MUST(mlip_fit_update(fit, &(mlip_update){0.002, 0.9, 0.99, 0.01, 1, 0.9, step + 1, 0},
                             &err));
    }
    mlip_model copy = *t->model;
    double *both = doubles(2 * copy.program->n_weights);
    copy.weight = both;
    MUST(mlip_fit_export(fit, MLIP_FIT_GRADIENT, &copy, &err));
    copy.weight += copy.program->n_weights;
    MUST(mlip_fit_export(fit, MLIP_FIT_WEIGHTS, &copy, &err));
    mlip_fit_destroy(&fit);
    free(zeros);
    return both;
}

static void compare_training(const trial *t, const char *what, int steps, bool on_forces)
{
    const size_t n = t->model->program->n_weights, part = steps > 1 ? n : 0;
    double *expected = train(t, &t->cpu, steps, on_forces),
           *found = train(t, &t->device, steps, on_forces);
    compare_tensors(t, what, found + part, expected + part);
    free(expected);
    free(found);
}

static void compare_preset(const char *device, const char *preset, bool is_brief)
{
    trial t = {.preset = preset,
               .cpu = {.device = "cpu", .precision = "double"},
               .device = {.device = device}};
    t.model = make_preset(preset, 3, is_brief ? 3.9 : 0);
    t.atoms = make_crystal(is_brief ? (const int[]){1, 1, 1} : (const int[]){7, 4, 3}, 3,
                           mlip_model_cutoff(t.model) + 0.3);
    for (int is_double = 1; is_double >= 0; is_double--) {
        /* Doubles differ only in the order of their sums. Floats carry 6e-8, and these numbers are
         * sums of thousands of larger terms that cancel. */
        t.tolerance = is_double ? 1e-9 : 1e-4;
        t.device.precision = is_double ? "double" : "mixed";
        compare_forces(&t);
        compare_training(&t, "gradient", 1, true);
        compare_training(&t, "gradient of energies alone", 1, false);
        if (is_double) /* in float, Adam turns a gradient that is mere rounding into a whole step */
            compare_training(&t, "weights after training", is_brief ? 2 : 20, true);
    }
    free_crystal(&t.atoms);
    mlip_model_destroy(&t.model);
}

/* With ranges so narrow that the crystal's atoms lie where the network fades, and at the floor. */
static void compare_wall(const char *device, bool is_brief)
{
    trial t = {.preset = "wall",
               .cpu = {.device = "cpu", .precision = "double"},
               .device = {.device = device, .precision = "double"},
               .tolerance = 1e-9};
    t.model = make_preset("mace-32", 3, 0);
    give_wall(t.model, 0.35);
    t.atoms = make_crystal(is_brief ? (const int[]){1, 1, 1} : (const int[]){7, 4, 3}, 3, 5.3);
    compare_forces(&t);
    free_crystal(&t.atoms);
    mlip_model_destroy(&t.model);
}

/* More atoms than one tile of a GPU holds. */
static void compare_many_tiles(const char *device)
{
    trial t = {.preset = "mace-128",
               .cpu = {.device = "cpu"},
               .device = {.device = device, .precision = "mixed"},
               .tolerance = 1e-4};
    t.model = make_preset(t.preset, 3, 0);
    t.atoms = make_crystal((const int[]){16, 16, 16}, 3, mlip_model_cutoff(t.model));
    double *expected = evaluate_whole(&t, &t.cpu), *found = evaluate_whole(&t, &t.device);
    compare(&t, "forces on 32,768 atoms", found + 7, expected + 7, 3 * (size_t)t.atoms.n_atoms);
    free(expected);
    free(found);
    free_crystal(&t.atoms);
    mlip_model_destroy(&t.model);
}

int main(int argc, char **argv)
{
    const bool is_brief = argc == 4 && strcmp(argv[3], "--brief") == 0;
    if (argc != 3 + is_brief || (strcmp(argv[2], "time") != 0 && strcmp(argv[2], "compare") != 0 &&
                                 strcmp(argv[2], "profile") != 0)) {
        fputs("usage: mlip-device-check DEVICE compare|time|profile [--brief]\n", stderr);
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (strcmp(argv[2], "profile") == 0) {
        take_one_step(argv[1], is_brief);
        return 0;
    }
    if (strcmp(argv[2], "time") == 0) {
        print_timings(argv[1], is_brief);
        return 0;
    }
    compare_wall(argv[1], is_brief);
    for (int i = 0; mlip_preset_name(i); i++)
        compare_preset(argv[1], mlip_preset_name(i), is_brief);
    if (!is_brief)
        compare_many_tiles(argv[1]);
    printf("%d passed, %d failed\n", n_passed, n_failed);
    return n_failed > 0;
}
