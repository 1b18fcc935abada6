/* The shape of a new MACE, where the user names no preset: the largest that the run can train. */
#include "base/communicator.h"
#include "fit/job.h"

#include <limits.h>
#include <math.h>

typedef struct {
    int layers, channels, hidden_l;
    int max_elements;
    double max_neighbours;    /* of the mean atom */
    double min_set_atoms;     /* with fewer, it learns no more than the shape before it */
    double min_trained_atoms; /* over all epochs; with fewer, the shape before it gets further */
    double atom_us, edge_us;  /* of a training step on one core, as measured with AVX2 */
} candidate;

enum { ANY = INT_MAX };

/* Features of high l do more for new frames than many channels do, but those tell elements apart.
 * A third layer pays where each layer sees few atoms, as in molecules. */
static const candidate candidates[] = {
    {2, 32, 0, ANY, ANY, 0, 0, 35, 1.3},    //
    {2, 32, 1, ANY, ANY, 0, 5e5, 80, 3},    //
    {2, 16, 2, 4, ANY, 0, 5e5, 70, 2.9},    //
    {2, 32, 2, ANY, ANY, 0, 3e6, 150, 5.8}, //
    {3, 32, 2, ANY, 20, 0, 1.5e6, 200, 12}, //
    {2, 64, 2, ANY, ANY, 5e4, 12e6, 340, 11.6},
};

/* A few smooth radial functions serve new frames better than many, and are learnt sooner. */
static json_t *settings_of(const candidate *c)
{
    json_t *settings = json_pack("{si si si si si si sb}", "layers", c->layers, "channels",
                                 c->channels, "hidden_l", c->hidden_l, "radial_basis", 6,
                                 "radial_width", 32, "radial_layers", 2, "envelope_after", true);
    if (c->layers > 2) /* behind a residual first block, the third layer gains little */
        json_object_set_new(settings, "first_block", json_string("plain"));
    return settings;
}

/* Someone who sets one of these has the other defaults of mace-64 in mind. */
static bool is_shaped_by_user(const job *j)
{
    json_auto_t *chosen = settings_of(candidates);
    const char *key;
    json_t *value;
    json_object_foreach (j->options.given_shape, key, value)
        if (json_object_get(chosen, key) ||
            is_one_of(key, "max_l", "correlation", "radial_type", "frequencies", "transform"))
            return true;
    return false;
}

/* In cores, over all ranks. It is not timed, so that the same job gets the same shape. */
static mlip_status count_cores(const job *j, double *cores, mlip_error *err)
{
    const double in_gpu = 30; /* a cautious guess, for batches of the default size */
    *cores = j->is_on_device ? in_gpu : fmin(j->n_threads, useful_threads(j));
    return comm_allreduce(cores, 1, err);
}

static bool suits(const candidate *c, const job *j, double cores)
{
    const tally *t = &j->train;
    const train_options *o = &j->options;
    int n_elements = 0;
    for (int z = 1; z <= MLIP_MAX_ATOMIC_NUMBER; z++)
        n_elements += t->n_of[z] > 0;
    const double neighbours = t->n_edges / t->n_atoms;
    const double us = (c->atom_us + c->edge_us * neighbours) / pow(cores, 0.7);
    const double by_time = o->max_time > 0 ? 1e6 * o->max_time / us : INFINITY;
    const double by_epochs =
        o->schedule.epochs > 0 ? (double)o->schedule.epochs * t->n_atoms : INFINITY;
    return n_elements <= c->max_elements && neighbours <= c->max_neighbours &&
           t->n_atoms >= c->min_set_atoms && fmin(by_time, by_epochs) >= c->min_trained_atoms;
}

mlip_status job_choose_shape(job *j, mlip_error *err)
{
    if (!j->options.chooses_shape || is_shaped_by_user(j))
        return MLIP_OK;
    double cores = 1;
    if (j->options.max_time > 0)
        MLIP_TRY(count_cores(j, &cores, err));
    const candidate *chosen = &candidates[COUNT_OF(candidates) - 1];
    while (!suits(chosen, j, cores))
        chosen--;
    json_object_update_new(j->options.shape, settings_of(chosen));
    say("chose the shape: MACE with %d layers, %d channels and hidden_l %d, for these frames and "
        "this length of run; --preset names another",
        chosen->layers, chosen->channels, chosen->hidden_l);
    return MLIP_OK;
}
