/* Replay frames from the training frames alone. Each copy gets a few of the model's elements, a
 * size that suits them, and a rattle. The starting model labels them later. */
#include "data/cache.h"
#include "fit/job.h"
#include "predict/predict.h"
#include "support/random.h"
#include "support/vector.h"

#include <math.h>

/* A run of the default length replays about twice this much. A short one has less time to label. */
enum { MOST_ATOMS = 60000, MOST_FRAMES = 2000, ATOMS_PER_SECOND = 300 };
enum { MOST_ELEMENTS = 4 }; /* in a frame */

typedef struct {
    int count, at[MLIP_MAX_ATOMIC_NUMBER];
} element_list;

typedef struct {
    uint64_t random;
    element_list all, unseen; /* of the model; those that the training frames lack */
    frame frame;
    metadata_builder builder;
    committee judge; /* of a model with a wall, whose range the frames must not widen */
    part_writer writer;
} maker;

static double between(maker *m, double low, double high)
{
    return low + (high - low) * mlip_random_uniform(&m->random);
}

static int below(maker *m, int count)
{
    return (int)between(m, 0, count);
}

/* Half of all known compounds have oxygen or another anion. The user's labels alone speak for the
 * user's elements, so one is always another. */
static void choose_elements(maker *m, int count, int *chosen)
{
    static const int anions[] = {8, 8, 8, 8, 8, 9, 16, 7, 1, 17};
    for (int k = 0; k < count; k++) {
        const element_list *from = k == 1 ? &m->unseen : &m->all;
        chosen[k] = from->at[below(m, from->count)];
    }
    const int anion = anions[below(m, COUNT_OF(anions))];
    const bool wants_anion = below(m, 2);
    for (int i = 0; i < m->all.count && wants_anion; i++)
        if (m->all.at[i] == anion)
            chosen[0] = anion;
}

/* The first element takes half the sites. */
static void swap_elements(maker *m)
{
    int chosen[MOST_ELEMENTS];
    const int count = 2 + below(m, MOST_ELEMENTS - 1);
    choose_elements(m, count, chosen);
    for (atom *a = m->frame.atoms.at; a < m->frame.atoms.at + m->frame.n_atoms; a++)
        a->atomic_number = (uint8_t)chosen[below(m, 2) ? 0 : 1 + below(m, count - 1)];
    m->frame.atoms.at[0].atomic_number = (uint8_t)chosen[1];
}

static double bond_of(const frame *f, int32_t i, int32_t j)
{
    return mlip_covalent_radius(f->atoms.at[i].atomic_number) +
           mlip_covalent_radius(f->atoms.at[j].atomic_number);
}

/* The mean over atoms of their tightest contact, as a share of its covalent bond. */
static double mean_contact(const graph *g, const frame *f)
{
    const mlip_system *s = graph_system(g);
    double sum = 0, count = 0;
    for (int32_t i = 0; i < s->n_atoms; i++) {
        double least = INFINITY, vector[3];
        for (int64_t pair = s->first_pair[i]; pair < s->first_pair[i + 1]; pair++) {
            pair_vector(g, i, pair, vector);
            least = fmin(least, mlip_length(vector) / bond_of(f, i, s->sender[pair]));
        }
        sum += isfinite(least) ? least : 0;
        count += isfinite(least);
    }
    return count > 0 ? sum / count : 1;
}

static void resize_and_rattle(maker *m, double scale)
{
    frame *f = &m->frame;
    const double rattle = between(m, 0, 0.08); /* angstrom */
    for (int x = 0; x < 3; x++) {
        const double stretch = scale * between(m, 0.97, 1.03);
        for (int k = 0; k < 3; k++)
            f->cell[k][x] *= stretch;
        for (atom *a = f->atoms.at; a < f->atoms.at + f->n_atoms; a++)
            a->position[x] = stretch * a->position[x] + rattle * mlip_random_normal(&m->random);
    }
}

/* Large atoms make room for themselves, as soft spheres would. */
static mlip_status push_apart(maker *m, mlip_error *err)
{
    const double closest = 0.95; /* of a covalent bond */
    frame *f = &m->frame;
    graph *g = &m->builder.graph;
    for (int round = 0; round < 8; round++) {
        MLIP_TRY(graph_of_frames(g, f, 1, err));
        const mlip_system *s = graph_system(g);
        for (int32_t i = 0; i < s->n_atoms; i++)
            for (int64_t pair = s->first_pair[i]; pair < s->first_pair[i + 1]; pair++) {
                double vector[3];
                pair_vector(g, i, pair, vector);
                const double overlap =
                    fmax(closest * bond_of(f, i, s->sender[pair]) / mlip_length(vector) - 1, 0);
                for (int x = 0; x < 3; x++)
                    f->atoms.at[i].position[x] -= 0.3 * overlap * vector[x];
            }
    }
    return MLIP_OK;
}

static mlip_status is_familiar(maker *m, bool *answer, mlip_error *err)
{
    *answer = true;
    if (m->judge.count == 0)
        return MLIP_OK;
    scoped_text packed = {0};
    MLIP_TRY(pack_predictions(&m->judge, &m->frame, 1, &packed, err));
    const double *numbers = (const void *)packed.chars.at;
    *answer = unpack_prediction(&m->judge, &m->frame, &numbers).largest_grade <= 1;
    return MLIP_OK;
}

static mlip_status add_copy(maker *m, dataset_reader *reader, size_t index, mlip_error *err)
{
    metadata found = *read_metadata(reader, index);
    read_frame_at(reader, index, &m->frame);
    swap_elements(m);
    MLIP_TRY(graph_of_frames(&m->builder.graph, &m->frame, 1, err));
    resize_and_rattle(m, between(m, 0.95, 1.1) / mean_contact(&m->builder.graph, &m->frame));
    const int32_t source = found.source;
    bool keeps = push_apart(m, &(mlip_error){0}) == MLIP_OK &&
                 make_metadata(&m->builder, &m->frame, &found, &(mlip_error){0}) == MLIP_OK;
    if (keeps)
        MLIP_TRY(is_familiar(m, &keeps, err));
    return keeps ? part_add(&m->writer, source, 0, &m->frame, &found, err) : MLIP_OK;
}

static mlip_status fill(maker *m, const job *j, dataset *made, mlip_error *err)
{
    const mlip_options options = {.device = "cpu", .threads = 1}; /* all ranks have to agree */
    if (has_fallback(j) && mlip_model_has_grade(j->model))
        MLIP_TRY(committee_add(&m->judge, j->model, &options, err));
    MLIP_TRY(graph_init_any(&m->builder.graph, mlip_model_cutoff(j->model), j->target.kind, err));
    MLIP_TRY(start_scratch_store(made->store, &m->writer, err));
    scoped_reader reader = {.set = &j->set[SPLIT_TRAIN]};
    const train_options *o = &j->options;
    const double in_run = (double)o->schedule.epochs * (double)replay_frames_in_epoch(j);
    const long most_frames = (long)fmin(in_run > 0 ? in_run : INFINITY, MOST_FRAMES);
    const long most_atoms =
        (long)fmin(o->max_time > 0 ? ATOMS_PER_SECOND * o->max_time : INFINITY, MOST_ATOMS);
    for (long k = 0, n_atoms = 0; k < most_frames && n_atoms < most_atoms; k++) {
        MLIP_TRY(
            add_copy(m, &reader, mlip_random_bits(&m->random) % dataset_size(reader.set), err));
        n_atoms += m->frame.n_atoms;
    }
    return finish_scratch_store(made->store, &m->writer, &made->list, err);
}

static element_list elements_of_model(const job *j, bool only_unseen)
{
    element_list list = {0};
    for (int z = 1; z <= MLIP_MAX_ATOMIC_NUMBER; z++)
        if (mlip_model_element(j->model, z) >= 0 && !(only_unseen && j->train.n_of[z] > 0))
            list.at[list.count++] = z;
    return list;
}

/* A wild frame errs in proportion, and must not rule the loss. And the starting model knows the
 * energy of a random alloy far less well than the user's frames know theirs. */
void weigh_made_up_frame(frame *f, metadata *m)
{
    const double usual_force = 1, usual_stress = 0.03; /* eV per angstrom, and per its cube */
    const double wildness = m->force_squares / (3 * f->n_atoms) / pow(usual_force, 2) +
                            m->stress_squares / 6 / pow(usual_stress, 2);
    f->weight = m->weight = 1 / (1 + wildness);
    f->label_weight[MLIP_ENERGY] = 0.02;
    f->label_weight[MLIP_FORCE] = f->label_weight[MLIP_VIRIAL] = 1;
}

bool needs_own_replay(const job *j)
{
    const train_options *o = &j->options;
    return j->origin && o->makes_replay && o->replay_ratio > 0 && !o->drops_other_elements &&
           json_array_size(o->files[SPLIT_REPLAY]) == 0 && is_energy(&j->target) &&
           elements_of_model(j, true).count > 0;
}

mlip_status job_make_replay(job *j, mlip_error *err)
{
    maker m = {.random = (uint64_t)j->options.seed,
               .all = elements_of_model(j, false),
               .unseen = elements_of_model(j, true)};
    dataset *made = &j->set[SPLIT_REPLAY];
    dataset_free(made);
    *made = (dataset){.store = new_store(json_incref(j->set[SPLIT_TRAIN].store->paths)),
                      .target = j->target};
    const mlip_status status = fill(&m, j, made, err);
    j->has_own_replay = dataset_size(made) > 0;
    if (status == MLIP_OK && j->has_own_replay)
        say("replay: %zu frames, made from yours by swapping elements, keep the %d that yours "
            "lack; "
            "with train.keep_elements=data, the model drops those and trains faster",
            dataset_size(made), m.unseen.count);
    frame_free(&m.frame);
    metadata_builder_free(&m.builder);
    committee_free(&m.judge);
    part_writer_free(&m.writer);
    return status;
}
