/* Time per atom, and each kernel's share of it. */
#include "check.h"

#include "engine/engine.h"

#include <math.h>
#include <time.h>

static double now(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (double)t.tv_sec + 1e-9 * (double)t.tv_nsec;
}

/* The back end's calls are wrapped in waits, which adds a launch's latency to each. */
enum { GEMMS = MLIP_N_KERNELS, CLEARS, N_PARTS };
static mlip_backend unwrapped;
static struct {
    double seconds;
    int calls;
} parts[N_PARTS];

static double wait_for(mlip_backend *backend)
{
    MUST(backend->finish(backend, &err));
    return now();
}

static void charge(int part, mlip_backend *backend, double start)
{
    parts[part].seconds += wait_for(backend) - start;
    parts[part].calls++;
}

static void timed_launch(mlip_backend *self, const mlip_launch *launch)
{
    const double start = wait_for(self);
    unwrapped.launch(self, launch);
    charge(launch->kernel, self, start);
}

static void timed_gemm(mlip_backend *self, const mlip_gemm *args)
{
    const double start = wait_for(self);
    unwrapped.gemm(self, args);
    charge(GEMMS, self, start);
}

static void timed_clear(mlip_backend *self, void *memory, size_t bytes)
{
    const double start = wait_for(self);
    unwrapped.clear(self, memory, bytes);
    charge(CLEARS, self, start);
}

static void print_parts(domains *all, int32_t n_atoms)
{
    mlip_engine *engine = domains_engine(all);
#define NAME(name, arguments) #name,
    static const char *const names[N_PARTS] = {MLIP_KERNELS(NAME) "do_jobs", "GEMMs", "clearing"};
    unwrapped = *engine->backend;
    engine->backend->launch = timed_launch;
    engine->backend->gemm = timed_gemm;
    engine->backend->clear = timed_clear;
    memset(parts, 0, sizeof parts);
    domains_step(all);
    *engine->backend = unwrapped;
    for (int k = 0; k < N_PARTS; k++)
        if (parts[k].calls)
            printf("    %-20s %4d launches %10.4f us per atom\n", names[k], parts[k].calls,
                   1e6 * parts[k].seconds / n_atoms);
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The median of steady steps, after those that allocate and that record a graph. */
static void time_forces(const mlip_model *model, const mlip_options *options, const crystal *c,
                        layout how, int calls, bool by_kernel)
{
    double *seconds = doubles((size_t)calls);
    domains *all = domains_create(model, options, c, how);
    mlip_engine *engine = domains_engine(all);
    for (int call = calls > 1 ? -3 : -1; call < calls; call++) {
        const double start = now();
        engine->backend->traffic = (mlip_traffic){0};
        domains_step(all);
        seconds[call < 0 ? 0 : call] = now() - start;
    }
    qsort(seconds, (size_t)calls, sizeof *seconds, ascending);
    const mlip_traffic *t = &engine->backend->traffic;
    printf("  %-12s %7d atoms %10.3f us per atom %8.1f KiB per atom %5d launches %2d waits\n",
           how.n_domains > 1 ? "with a halo"
           : how.on_device   ? "resident"
                             : "forces",
           c->n_atoms, 1e6 * seconds[calls / 2] / c->n_atoms,
           (double)mlip_engine_describe(engine).bytes * how.n_domains / 1024 / c->n_atoms,
           (int)t->launches, (int)t->waits);
    if (by_kernel)
        print_parts(all, c->n_atoms);
    domains_destroy(all);
    free(seconds);
}

/* The mean, after one step that allocates. */
static void time_training(const mlip_model *model, const mlip_options *options, const crystal *c,
                          int steps)
{
    double *zeros = doubles(6 + 3 * (size_t)c->n_atoms), squared_error[MLIP_N_LABELS], norm,
           start = 0;
    const mlip_labels labels = {.energy = zeros,
                                .force = zeros,
                                .virial = zeros,
                                .weight = (const double[]){1e-6, 1e-3, 1e-6}};
    mlip_fit *fit = NULL;
    MUST(mlip_fit_create(model, options, &fit, &err));
    for (int step = 0; step <= steps; step++) {
        if (step == 1)
            start = now();
        if (step > 0)
            MUST(mlip_fit_update(fit, &(mlip_update){1e-4, 0.9, 0.99, 0, 1, 0.9, step, 0}, &err));
        MUST(mlip_fit_start_gradient(fit, mlip_batch_system(c->batch), &labels, squared_error,
                                     &err));
        MUST(mlip_fit_finish_gradient(fit, NULL, &norm, &err));
    }
    printf("  training     %7d atoms %10.3f us per atom\n", c->n_atoms,
           1e6 * (now() - start) / steps / c->n_atoms);
    mlip_fit_destroy(&fit);
    free(zeros);
}

/* The pairs and the ghosts reach a skin beyond the cutoff, as in LAMMPS. A million atoms take
 * long to set up, so only the presets of MACE get them. */
void print_timings(const char *device, bool is_brief)
{
    static const int sides[] = {3, 9, 20, 50}; /* 216, 5,832, 64,000 and 1,000,000 atoms */
    const double skin = is_brief ? 0.3 : 1;
    const mlip_options options = {.device = device, .threads = 1};
    for (int i = 0; mlip_preset_name(i); i++) {
        printf("%s, mixed precision, silicon\n", mlip_preset_name(i));
        mlip_model *model = make_preset(mlip_preset_name(i), 1, is_brief ? 3 : 0);
        const int n_sizes = is_brief ? 1 : strstr(mlip_preset_name(i), "mace") ? 4 : 3;
        for (int k = 0; k < n_sizes; k++) {
            const int side = is_brief ? 1 : sides[k], calls = is_brief ? 1 : k < 3 ? 11 : 3;
            crystal c =
                make_crystal((const int[]){side, side, side}, 1, mlip_model_cutoff(model) + skin);
            time_forces(model, &options, &c, (layout){1, true, false}, calls, is_brief || k == 2);
            time_forces(model, &options, &c, (layout){1, true, true}, calls, false);
            if (k < 2) {
                time_forces(model, &options, &c, (layout){2, true, false}, calls, false);
                time_training(model, &options, &c, calls);
            }
            free_crystal(&c);
        }
        mlip_model_destroy(&model);
    }
}

void take_one_step(const char *device, bool is_brief)
{
    const int side = is_brief ? 1 : 9;
    mlip_model *model = make_preset("mace-128", 1, 0);
    crystal c = make_crystal((const int[]){side, side, side}, 1, mlip_model_cutoff(model) + 1);
    domains *all =
        domains_create(model, &(mlip_options){.device = device}, &c, (layout){1, true, true});
    domains_step(all);
    domains_destroy(all);
    free_crystal(&c);
    mlip_model_destroy(&model);
}
