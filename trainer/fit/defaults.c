/* The options whose defaults depend on the data and on the kind of job. */
#include "base/communicator.h"
#include "fit/job.h"

#include <math.h>

size_t replay_frames_in_epoch(const job *j)
{
    const double wanted = ceil(j->options.replay_ratio * j->train.n_frames);
    return dataset_size(&j->set[SPLIT_REPLAY]) > 0 || j->has_own_replay ? (size_t)wanted : 0;
}

/* Infinite while there is no limit. */
double usual_batch_atoms(const job *j)
{
    const tally *t = &j->train;
    const train_options *o = &j->options;
    const double atoms[] = {(double)o->batch.atoms,
                            (double)o->batch.frames * t->n_atoms / t->n_frames,
                            (double)o->batch.edges * t->n_atoms / fmax(t->n_edges, 1)};
    double least = INFINITY;
    for (size_t i = 0; i < COUNT_OF(atoms); i++)
        least = atoms[i] > 0 ? fmin(least, atoms[i]) : least;
    return least;
}

/* Each thread sums a whole gradient of its own, which only pays with enough atoms to work on. */
int useful_threads(const job *j)
{
    const double atoms_per_thread = 8;
    return (int)ceil(usual_batch_atoms(j) / comm_size() / atoms_per_thread);
}

static double steps_in_epoch(const job *j)
{
    const double share = 1 + (double)replay_frames_in_epoch(j) / j->train.n_frames;
    return share * fmin(j->train.n_atoms / usual_batch_atoms(j), j->train.n_frames) /
           (double)j->options.batch.accumulate;
}

static double enough_steps(const job *j)
{
    return j->origin ? 3000 : 20000;
}

static long enough_epochs(const job *j)
{
    return (long)fmin(fmax(ceil(enough_steps(j) / steps_in_epoch(j)), j->origin ? 5 : 20), 1000);
}

static mlip_status look_at_hardware(job *j, mlip_error *err)
{
    const mlip_options options = comm_engine_options(j->options.engine);
    mlip_model *probe = NULL;
    mlip_engine *engine = NULL;
    mlip_status status =
        mlip_model_create("{\"elements\": [\"H\"], \"channels\": 1}", 1, &probe, err);
    if (status == MLIP_OK)
        status = mlip_engine_create(probe, &options, &engine, err);
    j->n_threads = status == MLIP_OK ? mlip_engine_describe(engine).threads : 1;
    mlip_engine_destroy(&engine);
    mlip_model_destroy(&probe);
    double n_devices = j->n_threads == 0;
    MLIP_TRY(status);
    MLIP_TRY(comm_allreduce(&n_devices, 1, err));
    j->is_on_device = n_devices > 0;
    return MLIP_OK;
}

/* Small batches learn most from each atom. A large set can afford larger ones. */
static double batch_for_cpu(const job *j)
{
    return fmin(fmax(round(j->train.n_atoms / 500), 64), 1024);
}

/* A GPU takes hardly longer over a step of this many atoms than over a smaller one. */
static const double atoms_to_fill_a_gpu = 512;

/* It may leave neither an epoch nor a run of given epochs short of steps. */
static double batch_for_device(const job *j)
{
    const double epochs = (double)j->options.schedule.epochs;
    const double most =
        j->train.n_atoms * (epochs > 0 ? fmin(epochs / enough_steps(j), 0.05) : 0.05);
    return fmax(batch_for_cpu(j), round(fmin(atoms_to_fill_a_gpu, most)));
}

mlip_status job_choose_length(job *j, mlip_error *err)
{
    train_options *o = &j->options;
    MLIP_TRY(look_at_hardware(j, err));
    if (isinf(usual_batch_atoms(j)))
        o->batch.atoms = (long)(j->is_on_device ? batch_for_device(j) : batch_for_cpu(j));
    if (o->schedule.epochs == 0 && o->max_time == 0)
        o->schedule.epochs = enough_epochs(j);
    const double on_each =
        fmax(usual_batch_atoms(j), j->train.n_atoms / j->train.n_frames) / comm_size();
    if (j->is_on_device && on_each < atoms_to_fill_a_gpu)
        say("note: a GPU gets about %.0f atoms in a step, and needs some %.0f to be busy; a few "
            "CPU "
            "cores may be as fast",
            on_each, atoms_to_fill_a_gpu);
    return MLIP_OK;
}

/* A norm of the forces' errors learns more from the atoms that are already good. But it never stops
 * pulling, so frames at rest, whose forces are soon exact, would fill its gradient with noise. */
static bool suits_a_norm(const job *j)
{
    const train_options *o = &j->options;
    bool is_users = o->given.energy_growth;
    for (int label = 0; label < MLIP_N_LABELS; label++)
        is_users |= o->given.weight_of[label] || o->given.form_of[label];
    if (is_users || o->optimiser != SOAP || j->train.n_forces == 0 || j->origin)
        return false;
    double n_at_rest = 0;
    for_each_metadata (s, &j->set[SPLIT_TRAIN], 1) {
        const metadata *m = s.metadata;
        n_at_rest +=
            m->has_forces && m->force_squares < 3 * m->n_atoms * pow(0.2 * j->force_scale, 2);
    }
    return n_at_rest < 0.02 * j->train.n_forces;
}

/* `chosen` starts as the options' own. A weight that is zero by now has no label to act on. */
static void suit_loss(const job *j, schedule *chosen)
{
    double *weight = chosen->first_weights.of;
    if (j->options.optimiser == ADAMW) {
        weight[MLIP_ENERGY] = weight[MLIP_ENERGY] > 0 ? 1 : 0;
        weight[MLIP_VIRIAL] = weight[MLIP_VIRIAL] > 0 ? 10 : 0;
        chosen->energy_growth = 200;
    }
    if (j->origin) { /* a trained model has its forces' shape already */
        const double first = j->options.optimiser == ADAMW ? 40 : 1;
        weight[MLIP_ENERGY] = weight[MLIP_ENERGY] > 0 ? first : 0;
        chosen->energy_growth = 200 / first;
    }
    if (!is_energy(&j->target)) { /* it is the only label, so its weight only undoes its unit */
        const double scale = energy_scale_of(j->model);
        weight[MLIP_ENERGY] = fmin(1 / (scale * scale), 1e12);
        chosen->energy_growth = 1;
    }
    /* The defaults are weights on squares. A plain error keeps the same balance with their roots.
     */
    if (is_plain_error(j->options.loss.form[MLIP_ENERGY])) {
        weight[MLIP_ENERGY] = sqrt(weight[MLIP_ENERGY]);
        chosen->energy_growth = sqrt(chosen->energy_growth);
    }
    if (is_plain_error(j->options.loss.form[MLIP_VIRIAL]))
        weight[MLIP_VIRIAL] = sqrt(weight[MLIP_VIRIAL]);
}

static void choose_loss(job *j)
{
    train_options *o = &j->options;
    schedule *s = &o->schedule;
    if (suits_a_norm(j))
        for (int label = 0; label < MLIP_N_LABELS; label++)
            o->loss.form[label] = MLIP_NORM;
    schedule chosen = *s;
    suit_loss(j, &chosen);
    double *weight = s->first_weights.of;
    for (int label = 0; label < MLIP_N_LABELS; label++)
        if (!o->given.weight_of[label])
            weight[label] = chosen.first_weights.of[label];
    if (!o->given.energy_growth)
        s->energy_growth = chosen.energy_growth;
    o->settles_energies &= is_energy(&j->target) && weight[MLIP_ENERGY] > 0;
    o->fits_pressure_offset &=
        o->read.pressure_offset == 0 && weight[MLIP_ENERGY] > 0 && weight[MLIP_VIRIAL] > 0;
}

/* A step moves all of an atom's messages alike, so it moves their sum more, the more there are. But
 * even a run of a few hundred steps has to get away from its random start. */
static double rate_for_soap(const job *j)
{
    const double n_steps = (double)j->options.schedule.epochs * steps_in_epoch(j);
    const double least = n_steps > 0 ? fmax(0.5 / sqrt(n_steps), 0.008) : 0.008;
    return fmax(0.5 * j->train.n_atoms / j->train.n_edges, least);
}

/* Eight times the batch has a gradient that bears twice the rate. */
static double gain_on_device(const job *j)
{
    const double least = fmax(batch_for_cpu(j), j->train.n_atoms / j->train.n_frames);
    return j->is_on_device ? fmin(fmax(cbrt(usual_batch_atoms(j) / least), 1), 2) : 1;
}

/* Of the weights that any one atom meets. */
static double count_weights(mlip_model *model)
{
    double count = 0;
    mlip_weights w;
    for (int k = 0; mlip_model_weights(model, k, &w); k++)
        count += (double)w.rows * w.columns;
    return count;
}

/* A trained model has much to lose, and nothing should pull it to zero. SOAP moves every weight in
 * each step, whether the frames speak for it or not, so a large model needs a lower rate. Made-up
 * replay frames hold back only part of that drift, which grows as the root of the steps. */
static void suit_fine_tuning(const job *j, schedule *chosen)
{
    const bool is_soap = j->options.optimiser == SOAP;
    const double share = fmin(1.3e5 / count_weights(j->model), 1);
    chosen->peak.rate = is_soap ? 0.005 * share : 0.002;
    chosen->rate_steps = is_soap ? 20000 : 1600;
    chosen->peak.weight_decay = 0;
    chosen->ridge = 0;
    if (is_soap && j->has_own_replay && share < 1) {
        chosen->peak.rate /= 4;
        chosen->rate_steps = 400;
    }
}

/* The keys' own defaults are those of SOAP, for a new model. */
static void choose_optimiser_settings(job *j)
{
    train_options *o = &j->options;
    schedule chosen = o->schedule, *s = &o->schedule;
    chosen.peak.rate = fmin(rate_for_soap(j), chosen.peak.rate) * gain_on_device(j);
    /* In n steps, noise alone moves a weight by about rate * sqrt(n), and the weights start near 1.
     */
    chosen.rate_steps = lround(pow(3 / fmax(chosen.peak.rate, 1e-3), 2));
    if (o->optimiser == ADAMW) {
        chosen.peak =
            (mlip_update){.rate = 0.02, .beta1 = 0.9, .beta2 = 0.99, .weight_decay = 0.015};
        chosen.rate_steps = 1600;
        chosen.ridge = 0;
    }
    if (j->origin)
        suit_fine_tuning(j, &chosen);
    if (!o->given.rate_steps) /* the user's rate is taken as it is */
        s->rate_steps = o->given.rate ? 0 : chosen.rate_steps;
    s->peak.rate = o->given.rate ? s->peak.rate : chosen.peak.rate;
    s->peak.beta1 = o->given.beta1 ? s->peak.beta1 : chosen.peak.beta1;
    s->peak.beta2 = o->given.beta2 ? s->peak.beta2 : chosen.peak.beta2;
    s->peak.weight_decay = o->given.weight_decay ? s->peak.weight_decay : chosen.peak.weight_decay;
    s->ridge = o->given.ridge ? s->ridge : chosen.ridge;
}

static void say_choices(const job *j)
{
    static const char *const forms[] = {"squared", "absolute", "Huber", "norm"};
    const train_options *o = &j->options;
    const schedule *s = &o->schedule;
    scoped_text text = {0};
    text_append(&text, "%s with a rate of %s%.2g", o->optimiser == SOAP ? "SOAP" : "AdamW",
                s->rate_steps > 0 ? "at most " : "", s->peak.rate);
    text_append(&text, ", a weight decay of %g", s->peak.weight_decay);
    if (o->optimiser == SOAP)
        text_append(&text, ", a ridge of %g", s->ridge);
    say("optimiser: %s, and batches of about %.0f atoms", text_of(&text),
        fmax(usual_batch_atoms(j), j->train.n_atoms / j->train.n_frames));
    const double *weight = s->first_weights.of;
    const mlip_loss_form *form = o->loss.form;
    if (is_energy(&j->target))
        say("loss: energy %.3g, growing to %.3g (%s); forces %.3g (%s); stress %.3g (%s)",
            weight[MLIP_ENERGY], weight[MLIP_ENERGY] * s->energy_growth, forms[form[MLIP_ENERGY]],
            weight[MLIP_FORCE], forms[form[MLIP_FORCE]], weight[MLIP_VIRIAL],
            forms[form[MLIP_VIRIAL]]);
}

void job_choose_defaults(job *j)
{
    choose_loss(j);
    choose_optimiser_settings(j);
    say_choices(j);
}
