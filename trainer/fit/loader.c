#include "fit/loader.h"

#include "base/communicator.h"
#include "data/choose.h"

#include <math.h>
#include <pthread.h>

/* An atom's matrix products take about as long as this many of its edges. */
static const double edges_per_atom = 16;

typedef struct {
    dataset_reader *reader;
    size_t index, place; /* in its set, and in the batch */
    double cost;
    int rank;
} planned;

typedef struct {
    step_data step;
    bool is_full;
    mlip_status status;
    mlip_error fault;
} slot;

struct loader {
    const job *job;
    uint64_t seed;
    double max_atoms, max_edges, max_frames;
    size_t n_accumulated, n_frames, n_replayed; /* the last two are in an epoch */

    /* The thread's own. */
    long epoch;
    size_t position;
    dataset_reader train, replay;
    MLIP_ARRAY(planned) plan;
    double *load; /* [ranks] */

    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t has_changed;
    slot slots[2];
    size_t n_given;
    bool is_running, must_stop;
};

size_t frames_in_epoch(const job *j)
{
    return dataset_size(&j->set[SPLIT_TRAIN]) + replay_frames_in_epoch(j);
}

/* All training frames, mixed with the next of the replay frames, which go round in their own order.
 */
static planned next_frame(loader *l)
{
    const size_t n_train = l->n_frames - l->n_replayed, n_replay = dataset_size(l->replay.set);
    const size_t number =
        shuffled(l->position, l->n_frames, hash_bytes(l->seed, &l->epoch, sizeof l->epoch));
    if (number < n_train)
        return (planned){.reader = &l->train, .index = number};
    const size_t so_far = (size_t)(l->epoch - 1) * l->n_replayed + number - n_train,
                 round = so_far / n_replay;
    return (planned){
        .reader = &l->replay,
        .index = shuffled(so_far % n_replay, n_replay, hash_bytes(~l->seed, &round, sizeof round))};
}

/* A frame that is over the budget goes alone. Returns the number of frames. */
static size_t plan_batch(loader *l, step_data *step)
{
    size_t count = 0;
    for (double n_atoms = 0, n_edges = 0; l->position < l->n_frames; l->position++, count++) {
        planned next = next_frame(l);
        const metadata *m = read_metadata(next.reader, next.index);
        n_atoms += m->n_atoms;
        n_edges += m->n_edges;
        if (count > 0 &&
            (n_atoms > l->max_atoms || n_edges > l->max_edges || (double)count >= l->max_frames))
            break;
        next.place = count;
        next.cost = m->n_edges + edges_per_atom * m->n_atoms;
        grow(&l->plan, count + 1);
        l->plan.at[count] = next;
        step->n_atoms += m->n_atoms;
        count_terms(&l->job->options.loss, m, &step->n_terms);
    }
    return count;
}

static int by_falling_cost(const void *left, const void *right)
{
    const planned *a = left, *b = right;
    return a->cost != b->cost ? ascending_doubles(&b->cost, &a->cost)
                              : (a->place > b->place) - (a->place < b->place);
}

/* The dearest frame first, each to the rank that has least. */
static void share_batch(loader *l, size_t count)
{
    qsort(l->plan.at, count, sizeof(planned), by_falling_cost);
    memset(l->load, 0, (size_t)comm_size() * sizeof *l->load);
    for (planned *p = l->plan.at; p < l->plan.at + count; p++) {
        for (int rank = 1; rank < comm_size(); rank++)
            p->rank = l->load[rank] < l->load[p->rank] ? rank : p->rank;
        l->load[p->rank] += p->cost;
    }
}

static mlip_status load_step(loader *l, step_data *step, mlip_error *err)
{
    if (l->position == l->n_frames) {
        l->epoch++;
        l->position = 0;
    }
    *step = (step_data){.share = step->share};
    while (step->n_batches < l->n_accumulated && l->position < l->n_frames) {
        batch_share *own = &step->share[step->n_batches++];
        const size_t count = plan_batch(l, step);
        share_batch(l, count);
        own->frames.count = 0;
        for (const planned *p = l->plan.at; p < l->plan.at + count; p++)
            if (p->rank == comm_rank()) {
                grow(&own->is_replayed, own->frames.count + 1);
                own->is_replayed.at[own->frames.count] = p->reader == &l->replay;
                read_frame_at(p->reader, p->index, frame_list_add(&own->frames));
            }
        MLIP_TRY(graph_of_frames(&own->graph, own->frames.frames.at, own->frames.count, err));
        gather_labels(&l->job->options.loss, own->frames.frames.at, own->frames.count,
                      &own->labels);
    }
    step->end = l->position;
    return MLIP_OK;
}

/* Returns false if the loader is to stop instead. */
static bool wait_for(loader *l, const slot *s, bool is_full)
{
    pthread_mutex_lock(&l->mutex);
    while (s->is_full != is_full && !l->must_stop)
        pthread_cond_wait(&l->has_changed, &l->mutex);
    const bool goes_on = !l->must_stop;
    pthread_mutex_unlock(&l->mutex);
    return goes_on;
}

static void announce(loader *l, bool *flag, bool value)
{
    pthread_mutex_lock(&l->mutex);
    *flag = value;
    pthread_mutex_unlock(&l->mutex);
    pthread_cond_broadcast(&l->has_changed);
}

static void *keep_loading(void *context)
{
    loader *l = context;
    for (size_t n = 0; wait_for(l, &l->slots[n % 2], false); n++) {
        slot *s = &l->slots[n % 2];
        s->status = load_step(l, &s->step, &s->fault);
        announce(l, &s->is_full, true);
    }
    return NULL;
}

static double limit_or_infinity(long limit)
{
    return limit > 0 ? (double)limit : INFINITY;
}

mlip_status loader_start(const job *j, long epoch, size_t position, loader **l, mlip_error *err)
{
    const train_options *o = &j->options;
    loader *own = allocate(1, sizeof *own);
    *l = own;
    const uint64_t seed = (uint64_t)o->seed;
    *own = (loader){.job = j,
                    .seed = hash_bytes(1, &seed, sizeof seed),
                    .max_atoms = limit_or_infinity(o->batch.atoms),
                    .max_edges = limit_or_infinity(o->batch.edges),
                    .max_frames = limit_or_infinity(o->batch.frames),
                    .n_accumulated = (size_t)o->batch.accumulate,
                    .n_frames = frames_in_epoch(j),
                    .n_replayed = replay_frames_in_epoch(j),
                    .epoch = epoch,
                    .position = position,
                    .train.set = &j->set[SPLIT_TRAIN],
                    .replay.set = &j->set[SPLIT_REPLAY],
                    .load = allocate((size_t)comm_size(), sizeof(double))};
    pthread_mutex_init(&own->mutex, NULL);
    pthread_cond_init(&own->has_changed, NULL);
    for (int s = 0; s < 2; s++)
        own->slots[s].step.share = allocate(own->n_accumulated, sizeof(batch_share));
    for (size_t k = 0; k < 2 * own->n_accumulated; k++)
        MLIP_TRY(graph_init(&own->slots[k % 2].step.share[k / 2].graph, j->model, err));
    errno = pthread_create(&own->thread, NULL, keep_loading, own);
    own->is_running = errno == 0;
    return own->is_running ? MLIP_OK : fail_to(err, "start a thread", "the loader");
}

mlip_status loader_next(loader *l, step_data **step, mlip_error *err)
{
    slot *s = &l->slots[l->n_given % 2];
    wait_for(l, s, true);
    if (l->n_given++ > 0)
        announce(l, &l->slots[l->n_given % 2].is_full, false);
    *step = &s->step;
    if (s->status != MLIP_OK)
        *err = s->fault;
    return s->status;
}

void loader_stop(loader *l)
{
    if (!l)
        return;
    announce(l, &l->must_stop, true);
    if (l->is_running)
        pthread_join(l->thread, NULL);
    for (size_t k = 0; k < 2 * l->n_accumulated; k++) {
        batch_share *share = &l->slots[k % 2].step.share[k / 2];
        frame_list_free(&share->frames);
        graph_free(&share->graph);
        free(share->is_replayed.at);
        label_arrays_free(&share->labels);
    }
    free(l->slots[0].step.share);
    free(l->slots[1].step.share);
    close_reader(&l->train);
    close_reader(&l->replay);
    pthread_mutex_destroy(&l->mutex);
    pthread_cond_destroy(&l->has_changed);
    free(l->plan.at);
    free(l->load);
    free(l);
}
