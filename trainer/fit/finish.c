/* Settles the energies at the end of a run.
 *
 * Each step sees only a frame or two, so the last steps leave the energies off by a few smooth
 * trends, which no force shows. The energy is linear in the last readouts and in the reference
 * energies, so least squares over many frames at once takes those trends out. A ridge keeps the
 * change small, and the validation frames, forces and all, decide how small. */
#include "base/communicator.h"
#include "base/lapack.h"
#include "data/robust.h"
#include "fit/train.h"

#include <math.h>

enum { MIN_FRAMES = 30, MAX_FRAMES = 2000, MAX_READOUTS = 8, MAX_READOUT_WEIGHTS = 1024 };
/* As shares of the mean square of the readouts' inputs. */
static const double ridges[N_FINISH_TRIALS] = {10, 0.2, 0.03, 3e-3, 2e-4};
static const double most_force_growth = 1.03; /* of the validation RMSE */

/* The unknowns are the changes of the readouts' weights, and then of the reference energies. */
typedef struct {
    int readout[MAX_READOUTS], n_readouts; /* indices for mlip_model_weights */
    int n_weights, n_elements, count;
} unknowns;

/* A frame's equation: its weight, its error per atom, and that error's derivative by each unknown.
 */
enum { WEIGHT, ERROR, DERIVATIVES };

typedef struct {
    const job *job;
    unknowns unknowns;
    committee model;
    mlip_fit *fit;
    mlip_model *gradient;
    label_arrays labels;
    double most_force_squares; /* on the validation frames */
    LIST(double) equations;
} linearisation;

static bool is_frozen(const job *j, const char *name)
{
    for (size_t i = 0; i < json_array_size(j->options.freeze); i++) {
        const char *start = string_at(j->options.freeze, i);
        if (starts_with(name, start) && (name[strlen(start)] == '.' || !name[strlen(start)]))
            return true;
    }
    return false;
}

static unknowns find_unknowns(const job *j)
{
    unknowns u = {0};
    mlip_weights w;
    for (int k = 0; mlip_model_weights(j->model, k, &w) && u.n_readouts < MAX_READOUTS; k++)
        if (strstr(w.name, "readout") && !strstr(w.name, "gate") && w.stack * w.columns == 1 &&
            !is_frozen(j, w.name) && u.n_weights + w.rows <= MAX_READOUT_WEIGHTS) {
            u.readout[u.n_readouts++] = k;
            u.n_weights += w.rows;
        }
    for (int z = 1; z <= MLIP_MAX_ATOMIC_NUMBER; z++)
        u.n_elements += references_are_fitted(j) && mlip_model_element(j->model, z) >= 0;
    u.count = u.n_weights + u.n_elements;
    return u;
}

static mlip_status copy_changed(const mlip_model *start, const unknowns *u, const double *change,
                                mlip_model **model, mlip_error *err)
{
    MLIP_TRY(mlip_model_copy(start, model, err));
    mlip_weights w;
    for (int k = 0; k < u->n_readouts && mlip_model_weights(*model, u->readout[k], &w); k++)
        for (int i = 0; i < w.rows; i++) { /* a float stays one, and its file half the size */
            const double sum = w.values[i] + *change++;
            w.values[i] = (float)w.values[i] == w.values[i] ? (float)sum : sum;
        }
    for (int element = 0; element < u->n_elements; element++)
        mlip_model_shift_energy(*model, element, *change++);
    return MLIP_OK;
}

/* The gradient of the absolute error from a label far below is the energy's own. */
static mlip_status find_energy_gradient(linearisation *l, const member *m, const frame *f,
                                        mlip_error *err)
{
    const double below = m->energy.at[0] - 1e3 * f->n_atoms;
    const mlip_labels labels = {.energy = &below,
                                .weight = (const double[MLIP_N_LABELS]){1.0 / f->n_atoms},
                                .form = {MLIP_ABSOLUTE}};
    double squared_error[MLIP_N_LABELS], norm;
    MLIP_TRY(mlip_fit_start_gradient(l->fit, graph_system(&m->graph), &labels, squared_error, err));
    MLIP_TRY(mlip_fit_finish_gradient(l->fit, NULL, &norm, err));
    return mlip_fit_export(l->fit, MLIP_FIT_GRADIENT, l->gradient, err);
}

static mlip_status find_equations(void *context, frame *frames, size_t count, text_buffer *numbers,
                                  mlip_error *err)
{
    linearisation *l = context;
    const unknowns *u = &l->unknowns;
    member *m = l->model.members.at;
    for (const frame *f = frames; f < frames + count; f++) {
        MLIP_TRY(evaluate_frames(m, f, 1, err));
        MLIP_TRY(find_energy_gradient(l, m, f, err));
        gather_labels(&l->job->options.loss, f, 1, &l->labels);
        const double error = f->has_energy ? (m->energy.at[0] - f->energy) / f->n_atoms : NAN;
        add_numbers(numbers, (const double[]){l->labels.frame_weight.at[MLIP_ENERGY], error},
                    DERIVATIVES);
        mlip_weights w;
        for (int k = 0; k < u->n_readouts && mlip_model_weights(l->gradient, u->readout[k], &w);
             k++)
            add_numbers(numbers, w.values, (size_t)w.rows);
        double share[MLIP_MAX_ATOMIC_NUMBER] = {0};
        for (const atom *a = f->atoms.at; a < f->atoms.at + f->n_atoms; a++)
            share[mlip_model_element(l->gradient, a->atomic_number)] += 1.0 / f->n_atoms;
        add_numbers(numbers, share, (size_t)u->n_elements);
    }
    return MLIP_OK;
}

static mlip_status keep_equation(void *context, size_t index, frame *f, const double **numbers,
                                 mlip_error *err)
{
    (void)index, (void)f, (void)err;
    linearisation *l = context;
    for (int i = 0; i < DERIVATIVES + l->unknowns.count; i++)
        push(&l->equations, *(*numbers)++);
    return MLIP_OK;
}

/* Each frame costs a copy of the whole gradient, which for a universal model is most of the work.
 */
static double frames_to_take(mlip_model *model)
{
    double n_weights = 0;
    mlip_weights w;
    for (int k = 0; mlip_model_weights(model, k, &w); k++)
        n_weights += (double)w.stack * w.rows * w.columns;
    return fmin(fmax(2e8 / n_weights, MIN_FRAMES), MAX_FRAMES);
}

static mlip_status linearise(linearisation *l, const training *t, const mlip_model *model,
                             mlip_error *err)
{
    const tally *train = &t->job->train;
    MLIP_TRY(committee_add(&l->model, model, &t->engine, err));
    MLIP_TRY(mlip_fit_create(model, &t->engine, &l->fit, err));
    MLIP_TRY(mlip_model_copy(model, &l->gradient, err));
    dataset sample = dataset_sample(
        &t->job->set[SPLIT_TRAIN],
        fmin(MAX_FINISH_ATOMS, frames_to_take(l->gradient) * train->n_atoms / train->n_frames));
    const mlip_status status =
        work_in_rounds(&sample, (round_work){find_equations, keep_equation, l, NULL}, err);
    dataset_free(&sample);
    return status;
}

/* [count + 1][count]: the normal equations' matrix, and then their right side. A frame whose error
 * is far beyond the others' has a wrong label, or needs more than a readout, and is left out. */
static double *normal_equations(const linearisation *l)
{
    const size_t n = (size_t)l->unknowns.count, size = DERIVATIVES + n;
    const size_t n_frames = l->equations.count / size;
    double *normal = allocate((n + 1) * n, sizeof *normal);
    double *errors = allocate(n_frames, sizeof *errors);
    for (size_t k = 0; k < n_frames; k++)
        errors[k] = fabs(l->equations.at[k * size + ERROR]);
    const double limit = outlier_limit(errors, n_frames, 0.02);
    for (size_t k = 0; k < n_frames; k++) {
        const double *e = &l->equations.at[k * size], *slope = e + DERIVATIVES;
        if (!(errors[k] <= limit))
            continue;
        for (size_t i = 0; i <= n; i++)
            for (size_t j = 0; j < n; j++)
                normal[i * n + j] +=
                    e[WEIGHT] * (i < n ? slope[i] : -e[ERROR]) * slope[j] / (double)n_frames;
    }
    free(errors);
    return normal;
}

/* The reference energies cost no force, so their ridge only holds what the frames leave open. */
static void solve(const unknowns *u, const double *normal, double ridge, double *change)
{
    const size_t n = (size_t)u->count;
    double *matrix = memcpy(allocate(n * n, sizeof *matrix), normal, n * n * sizeof *matrix);
    double squares = 0;
    for (size_t i = 0; i < (size_t)u->n_weights; i++)
        squares += normal[i * (n + 1)] / u->n_weights;
    for (size_t i = 0; i < n; i++)
        matrix[i * (n + 1)] += i < (size_t)u->n_weights ? ridge * squares + 1e-30 : 1e-4;
    memcpy(change, normal + n * n, n * sizeof *change);
    solve_linear(u->count, matrix, change);
    free(matrix);
}

static double force_squares(const training *t)
{
    return t->valid.squares[MLIP_FORCE];
}

/* The first rank's solution counts, since another's LAPACK may round differently. */
static mlip_status try_change(training *t, const linearisation *l, const mlip_model *start,
                              double *change, long epoch, mlip_error *err)
{
    if (!comm_is_root())
        memset(change, 0, (size_t)l->unknowns.count * sizeof *change);
    MLIP_TRY(comm_allreduce(change, l->unknowns.count, err));
    mlip_model *trial;
    MLIP_TRY(copy_changed(start, &l->unknowns, change, &trial, err));
    const mlip_status status = measure_validation(t, trial, err);
    if (status == MLIP_OK && t->valid_loss < t->state.best_loss &&
        force_squares(t) <= l->most_force_squares) {
        mlip_model *worse = t->best;
        t->best = trial;
        trial = worse;
        t->state.best_loss = t->valid_loss;
        t->state.best_epoch = epoch;
    }
    mlip_model_destroy(&trial);
    return status;
}

static mlip_status settle(training *t, const mlip_model *start, long epoch,
                          double most_force_squares, mlip_error *err)
{
    linearisation l = {
        .job = t->job, .unknowns = find_unknowns(t->job), .most_force_squares = most_force_squares};
    if (l.unknowns.count == 0)
        return MLIP_OK;
    mlip_status status = linearise(&l, t, start, err);
    double *normal = status == MLIP_OK ? normal_equations(&l) : NULL;
    double *change = allocate((size_t)l.unknowns.count, sizeof *change);
    for (size_t i = 0; i < COUNT_OF(ridges) && status == MLIP_OK; i++) {
        solve(&l.unknowns, normal, ridges[i], change);
        status = try_change(t, &l, start, change, epoch, err);
    }
    free(change);
    free(normal);
    free(l.equations.at);
    label_arrays_free(&l.labels);
    mlip_model_destroy(&l.gradient);
    mlip_fit_destroy(&l.fit);
    committee_free(&l.model);
    return status;
}

/* The best epoch may owe its place to a lucky energy, so the last one gets its chance too. */
mlip_status training_finish(training *t, mlip_error *err)
{
    if (!t->job->options.settles_energies)
        return MLIP_OK;
    t->is_finishing = true;
    mlip_model *best = NULL;
    const long best_epoch = t->state.best_epoch;
    MLIP_TRY(measure_validation(t, t->best, err));
    t->state.best_loss = t->valid_loss;
    const double most = pow(most_force_growth, 2) * force_squares(t);
    MLIP_TRY(mlip_fit_export(t->fit, MLIP_FIT_AVERAGE, t->job->model, err));
    MLIP_TRY(mlip_model_copy(t->best, &best, err));
    mlip_status status = settle(t, t->job->model, t->state.epoch, most, err);
    if (status == MLIP_OK && best_epoch != t->state.epoch)
        status = settle(t, best, best_epoch, most, err);
    mlip_model_destroy(&best);
    return status;
}
