/* Sharing work among the workers, and merging what they have summed. */
#include "engine/engine.h"

#include "engine/crew.h"

/* Below this many numbers, waking the other threads costs more than it saves. */
enum { WORTH_SHARING = 4096 };

typedef struct {
    mlip_engine *engine;
    mlip_job *job;
    const void *context;
} shared_job;

static void do_share(int worker, const void *context)
{
    const shared_job *shared = context;
    shared->job(shared->engine, worker, shared->context);
}

/* A loop over workers, not threads: the result is the same whichever thread runs each. */
void mlip_on_each_worker(mlip_engine *engine, mlip_job *job, const void *context)
{
    mlip_crew_run(engine->backend->workers, do_share, &(shared_job){engine, job, context});
}

mlip_span mlip_even_share(const mlip_engine *engine, int worker, int64_t count)
{
    const int64_t first = count * worker / engine->backend->workers;
    return (mlip_span){first, count * (worker + 1) / engine->backend->workers - first};
}

/* An atom's GEMMs take about as long as this many of its pairs. */
static int64_t cost_before(const mlip_system *system, int32_t atom)
{
    return system->first_pair[atom] + 16 * (int64_t)atom;
}

void mlip_share_atoms(mlip_engine *engine)
{
    const mlip_system *system = &engine->graph.system;
    const int last = engine->backend->workers - 1;
    int32_t atom = 0;
    for (int w = 0; w < engine->backend->workers; w++) {
        const mlip_span share = mlip_even_share(engine, w, cost_before(system, system->n_atoms));
        engine->worker[w].first_atom = atom;
        atom = w == last ? system->n_atoms : atom;
        while (atom < system->n_atoms && cost_before(system, atom) < share.first + share.count)
            atom++;
        engine->worker[w].end_atom = atom;
    }
}

static void launch_share(mlip_engine *engine, int worker, const void *context)
{
    mlip_launch launch = *(const mlip_launch *)context;
    const mlip_span share = mlip_even_share(engine, worker, launch.count);
    launch.first += share.first;
    launch.count = share.count;
    engine->backend->launch(engine->backend, &launch);
}

void mlip_launch_shared(mlip_engine *engine, mlip_launch launch)
{
    mlip_on_each_worker(engine, launch_share, &launch);
}

static size_t number_size(const mlip_engine *engine, const mlip_sums *sums)
{
    return sums->is_double ? sizeof(double) : engine->backend->real_size;
}

static void *copy_of(const mlip_engine *engine, const mlip_sums *sums, int worker)
{
    const void *buffer = (const char *)&engine->worker[worker] + sums->member;
    return (char *)((const mlip_buffer *)buffer)->data + sums->offset * number_size(engine, sums);
}

static void clear_copy(mlip_engine *engine, int worker, const void *context)
{
    const mlip_sums *sums = context;
    engine->backend->clear(engine->backend, copy_of(engine, sums, worker),
                           sums->count * number_size(engine, sums));
}

static void merge_share(mlip_engine *engine, int worker, const void *context)
{
    const mlip_sums *sums = context;
    mlip_array_args args = {.to = copy_of(engine, sums, 0)};
    const mlip_launch launch = {.kernel = sums->is_double ? MLIP_KERNEL_add_doubles
                                                          : MLIP_KERNEL_add_reals,
                                .args = &args,
                                .count = (int64_t)sums->count};
    for (int other = 1; other < engine->backend->workers; other++) {
        args.from = copy_of(engine, sums, other);
        launch_share(engine, worker, &launch);
    }
}

static void on_sums(mlip_engine *engine, mlip_job *job, const mlip_sums *sums)
{
    if (sums->count >= WORTH_SHARING)
        mlip_on_each_worker(engine, job, sums);
    else
        for (int worker = 0; worker < engine->backend->workers; worker++)
            job(engine, worker, sums);
}

void mlip_clear_sums(mlip_engine *engine, mlip_sums sums)
{
    on_sums(engine, clear_copy, &sums);
}

void mlip_merge_sums(mlip_engine *engine, mlip_sums sums)
{
    on_sums(engine, merge_share, &sums);
}
