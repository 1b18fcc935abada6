#include "commands/commands.h"

#include "mlip/profile.h"

enum { MIN_CALLS = 3, MAX_CALLS = 1000 };
static const double enough_seconds = 1;

typedef struct {
    double seconds;
    bool has_profile;
    mlip_profile profile; /* of further calls, since taking it costs a little time */
} timing;

/* The median, after a first call that allocates. Neighbours are found beforehand. */
static mlip_status time_calls(mlip_engine *engine, mlip_system system, const mlip_result *result,
                              timing *found, mlip_error *err)
{
    MLIP_TRY(mlip_evaluate(engine, &system, result, err));
    system.same_pairs = true;
    double seconds[MAX_CALLS];
    int n = 0;
    for (double total = 0; n < MAX_CALLS && (n < MIN_CALLS || total < enough_seconds); n++) {
        const double start = seconds_now();
        MLIP_TRY(mlip_evaluate(engine, &system, result, err));
        seconds[n] = seconds_now() - start;
        total += seconds[n];
    }
    qsort(seconds, (size_t)n, sizeof *seconds, ascending_doubles);
    found->seconds = seconds[n / 2];
    return found->has_profile
               ? mlip_engine_profile(engine, &system, result, n, &found->profile, err)
               : MLIP_OK;
}

static double share_of_peak(const mlip_profile *profile, const mlip_profile_row *row)
{
    return row->flops > 0 ? row->flops / row->seconds / profile->peak : 0;
}

static const char *pass_of(const mlip_profile_row *row)
{
    return row->is_backward ? "backward" : "forward";
}

static json_t *profile_as_json(const mlip_profile *profile, double n_atoms)
{
    const mlip_traffic *t = &profile->traffic;
    json_t *ops = json_array();
    for (const mlip_profile_row *row = profile->row; row < profile->row + profile->n_rows; row++)
        json_array_append_new(
            ops, json_pack("{ss ss sf sf sf}", "op", row->op, "pass", pass_of(row), "us_per_atom",
                           1e6 * row->seconds / n_atoms, "flops_per_atom", row->flops / n_atoms,
                           "share_of_peak", share_of_peak(profile, row)));
    return json_pack("{sf si si sI sI sI sI so}", "peak_gflops", profile->peak / 1e9, "halo_calls",
                     profile->halo_calls, "halo_bytes_per_ghost", (int)profile->halo_bytes,
                     "launches", (json_int_t)t->launches, "graphs", (json_int_t)t->graphs, "waits",
                     (json_int_t)t->waits, "bytes_copied", (json_int_t)t->bytes_copied, "ops", ops);
}

static void print_profile(const mlip_profile *profile, double n_atoms, FILE *text)
{
    double total = 0;
    for (int i = 0; i < profile->n_rows; i++)
        total += profile->row[i].seconds;
    fprintf(text, "\nop        pass      us per atom  of the time  of the peak\n");
    for (const mlip_profile_row *row = profile->row; row < profile->row + profile->n_rows; row++) {
        fprintf(text, "%-9s %-8s %12.3f %11.1f%%", row->op, pass_of(row),
                1e6 * row->seconds / n_atoms, 100 * row->seconds / total);
        if (row->flops > 0)
            fprintf(text, " %11.0f%%", 100 * share_of_peak(profile, row));
        fputc('\n', text);
    }
    fprintf(text, "\nthe peak is %.4g GFLOP/s; %d halo calls carry %zu bytes for each ghost\n",
            profile->peak / 1e9, profile->halo_calls, profile->halo_bytes);
    const mlip_traffic *t = &profile->traffic;
    if (t->launches > 0)
        fprintf(text,
                "a steady step on the device: launches %lld, graphs %lld, waits %lld, bytes copied "
                "%lld (%.0f for an atom)\n",
                (long long)t->launches, (long long)t->graphs, (long long)t->waits,
                (long long)t->bytes_copied, (double)t->bytes_copied / n_atoms);
}

static void report(const workbench *w, const mlip_system *system, const timing *found, FILE *text)
{
    const mlip_engine_info info = mlip_engine_describe(w->models.members.at[0].engine);
    const double n = system->n_atoms, n_pairs = (double)system->first_pair[system->n_atoms];
    /* The list is the caller's, but nobody can evaluate without one: a sender and a shift. */
    const double bytes = (double)info.bytes + n_pairs * 4 * sizeof(int32_t);
    if (w->call->config.prints_json) {
        print_json(
            text, json_pack("{sf sf sf ss ss si si so*}", "us_per_atom", 1e6 * found->seconds / n,
                            "bytes_per_atom", bytes / n, "edges_per_atom", (double)info.n_edges / n,
                            "backend", info.backend, "precision", info.precision, "threads",
                            info.threads, "atoms", system->n_atoms, "profile",
                            found->has_profile ? profile_as_json(&found->profile, n) : NULL));
        return;
    }
    fprintf(text,
            "%.4g us per atom, %.1f KiB per atom, %.1f edges per atom\n"
            "%d atoms on %s\n",
            1e6 * found->seconds / n, bytes / n / 1024, (double)info.n_edges / n, system->n_atoms,
            info.summary);
    if (found->has_profile)
        print_profile(&found->profile, n, text);
}

static mlip_status measure(workbench *w, FILE *text, mlip_error *err)
{
    member *m = w->models.members.at;
    scoped_reader reader = {.set = &w->set};
    scoped_frame first = {0};
    read_frame_at(&reader, 0, &first);
    MLIP_TRY(graph_add(&m->graph, &first, err));

    const mlip_system *system = graph_system(&m->graph);
    const bool has_forces = is_energy(&w->set.target);
    double energy, virial[6];
    const mlip_result result = {
        .energy = &energy,
        .virial = has_forces ? virial : NULL,
        .force = has_forces ? allocate(3 * (size_t)system->n_atoms, sizeof(double)) : NULL};
    timing found = {.has_profile = w->call->config.profiles};
    const mlip_status status = time_calls(m->engine, *system, &result, &found, err);
    free(result.force);
    if (status == MLIP_OK)
        report(w, system, &found, text);
    return status;
}

static mlip_status run(invocation *call, mlip_error *err)
{
    if (same_name(call->config.train.cache, "auto"))
        call->config.train.cache = "none";
    return with_models_and_data(call, &bench_command, err);
}

const command bench_command = {
    .name = "mlip bench",
    .synopsis = "MODEL FILE [OPTION]...",
    .purpose = "Measures the time and memory of energy, forces and virial on a file's first frame.",
    .options = {"--json", "--profile", ENGINE_OPTIONS, "--set"},
    .settable = "data.",
    .min_operands = 2,
    .max_operands = 2,
    .takes_model = true,
    .work = measure,
    .run = run,
};
