/* SOAP against a plain implementation: whole matrices in doubles, with all state in the weights'
 * own basis but for Adam's variance, and Gram-Schmidt for LAPACK. */
#include "base/lapack.h"
#include "model/model.h"
#include "support/error.h"
#include "support/random.h"
#include "support/structure.h"

#include "mlip/fit.h"

#include <pthread.h>

enum { SIDE = 64, TURN_STEPS = 20, MAX_TILES = 64 };

/* Padded channels, a matrix that is cut in two, rows that come in parts, and weights by element. */
static const char shape[] =
    "'channels': 5, 'max_l': 1, 'correlation': 2, 'radial_layers': 1, "
    "'radial_width': 67, 'radial_basis': 3, 'readout_width': 3, 'cutoff': 4";
static const mlip_update usual = {
    .rate = 0.01, .beta1 = 0.9, .beta2 = 0.8, .weight_decay = 0.1, .ridge = 1e-3};

typedef struct {
    int rows, columns;
    double at[SIDE][SIDE];
} matrix;

static matrix transposed(const matrix *a)
{
    matrix t = {.rows = a->columns, .columns = a->rows};
    for (int i = 0; i < a->rows; i++)
        for (int j = 0; j < a->columns; j++)
            t.at[j][i] = a->at[i][j];
    return t;
}

static matrix product(matrix a, matrix b)
{
    matrix c = {.rows = a.rows, .columns = b.columns};
    for (int i = 0; i < a.rows; i++)
        for (int k = 0; k < a.columns; k++)
            for (int j = 0; j < b.columns; j++)
                c.at[i][j] += a.at[i][k] * b.at[k][j];
    return c;
}

static matrix into_bases(const matrix *left, matrix x, const matrix *right)
{
    return product(product(transposed(left), x), *right);
}

static matrix diagonal(int n, double value)
{
    matrix a = {.rows = n, .columns = n};
    for (int i = 0; i < n; i++)
        a.at[i][i] = value;
    return a;
}

/* Twice, since one pass loses the orthogonality of nearly parallel columns. */
static void gram_schmidt(matrix *a)
{
    for (int j = 0; j < a->columns; j++)
        for (int pass = 0; pass < 2; pass++)
            for (int k = 0; k <= j; k++) {
                double overlap = 0;
                for (int i = 0; i < a->rows; i++)
                    overlap += a->at[i][k] * a->at[i][j];
                for (int i = 0; i < a->rows; i++)
                    a->at[i][j] =
                        k < j ? a->at[i][j] - overlap * a->at[i][k] : a->at[i][j] / sqrt(overlap);
            }
}

static int64_t run_step; /* a tile counts its own too */

typedef struct {
    int n_steps;
    matrix mean, variance, moment[2], basis[2];
} plain_tile;

/* G D^-1 G^T, where D is the diagonal of the other side's moment in that side's basis. */
static void add_to_moment(plain_tile *t, int side, matrix g)
{
    const matrix *other = &t->basis[1 - side], d = into_bases(other, t->moment[1 - side], other);
    matrix white = product(g, *other);
    for (int i = 0; i < white.rows; i++)
        for (int k = 0; k < white.columns && d.at[0][0] > 0; k++)
            white.at[i][k] /= sqrt(fmax(d.at[k][k], 0) / d.at[0][0] + 1e-6);
    const matrix square = product(white, transposed(&white));
    for (int i = 0; i < square.rows; i++)
        for (int j = 0; j < square.rows; j++)
            t->moment[side].at[i][j] += 0.1 * (square.at[i][j] - t->moment[side].at[i][j]);
}

/* Returns the squares of the old vectors' overlaps with the new ones. */
static matrix renew_basis(plain_tile *t, int side)
{
    const matrix old = t->basis[side], d = into_bases(&old, t->moment[side], &old);
    const matrix power = product(t->moment[side], old);
    double largest = 0;
    for (int j = 0; j < old.rows; j++)
        largest = fmax(largest, d.at[j][j]);
    for (int j = 0; j < old.rows; j++) {
        int place = 0;
        for (int k = 0; k < old.rows; k++)
            place += d.at[k][k] > d.at[j][j] || (d.at[k][k] == d.at[j][j] && k < j);
        for (int i = 0; i < old.rows; i++)
            t->basis[side].at[i][place] = power.at[i][j] / largest + 1e-7 * old.at[i][j];
    }
    gram_schmidt(&t->basis[side]);
    matrix overlap = product(transposed(&old), t->basis[side]);
    for (int i = 0; i < old.rows; i++)
        for (int j = 0; j < old.rows; j++)
            overlap.at[i][j] *= overlap.at[i][j];
    return overlap;
}

static matrix plain_direction(plain_tile *t, matrix g, double epsilon)
{
    if (t->n_steps++ == 0)
        *t = (plain_tile){1,
                          {.rows = g.rows, .columns = g.columns},
                          {.rows = g.rows, .columns = g.columns},
                          {diagonal(g.rows, 0), diagonal(g.columns, 0)},
                          {diagonal(g.rows, 1), diagonal(g.columns, 1)}};
    if (run_step <= 4 || run_step % 2 == 0) {
        add_to_moment(t, 0, g);
        add_to_moment(t, 1, transposed(&g));
    }
    const matrix turned = into_bases(&t->basis[0], g, &t->basis[1]);
    for (int i = 0; i < g.rows; i++)
        for (int j = 0; j < g.columns; j++) {
            t->mean.at[i][j] += (1 - usual.beta1) * (g.at[i][j] - t->mean.at[i][j]);
            t->variance.at[i][j] +=
                (1 - usual.beta2) * (pow(turned.at[i][j], 2) - t->variance.at[i][j]);
        }
    matrix step = into_bases(&t->basis[0], t->mean, &t->basis[1]);
    for (int i = 0; i < g.rows; i++)
        for (int j = 0; j < g.columns; j++)
            step.at[i][j] /=
                (1 - pow(usual.beta1, t->n_steps)) *
                (sqrt(t->variance.at[i][j] / (1 - pow(usual.beta2, t->n_steps))) + epsilon);
    step = product(product(t->basis[0], step), transposed(&t->basis[1]));
    if (t->n_steps <= 4 || t->n_steps % TURN_STEPS == 0) {
        const matrix left = renew_basis(t, 0), right = renew_basis(t, 1);
        t->variance = into_bases(&left, t->variance, &right);
    }
    return step;
}

/* Part `index` of the fewest equal parts that fit a tile starts here. */
static int cut_at(int length, int index)
{
    return length * index / ((length + SIDE - 1) / SIDE);
}

/* Returns the next tile's state. */
static plain_tile *move_matrix(plain_tile *t, double *weight, const double *gradient, int rows,
                               int columns, double epsilon)
{
    for (int a = 0; cut_at(rows, a) < rows; a++)
        for (int b = 0; cut_at(columns, b) < columns; b++, t++) {
            matrix g = {.rows = cut_at(rows, a + 1) - cut_at(rows, a),
                        .columns = cut_at(columns, b + 1) - cut_at(columns, b)};
            const int first = cut_at(rows, a) * columns + cut_at(columns, b);
            if (!gradient)
                continue;
            for (int i = 0, at = first; i < g.rows; i++, at += columns)
                for (int j = 0; j < g.columns; j++)
                    g.at[i][j] = gradient[at + j] + usual.ridge * weight[at + j];
            const matrix step = plain_direction(t, g, epsilon);
            for (int i = 0, at = first; i < g.rows; i++, at += columns)
                for (int j = 0; j < g.columns; j++)
                    weight[at + j] -=
                        usual.rate * (step.at[i][j] + usual.weight_decay * weight[at + j]);
        }
    return t;
}

static void plain_step(plain_tile *tiles, mlip_model *model, mlip_model *gradient, int n_elements,
                       double norm)
{
    const double epsilon = 1e-5 * norm / sqrt((double)model->program->n_weights);
    plain_tile *t = tiles;
    mlip_weights w, g;
    for (int k = 0; mlip_model_weights(model, k, &w) && mlip_model_weights(gradient, k, &g); k++)
        for (int z = 0, first = 0; z < w.stack; z++, first += w.rows * w.columns) {
            const bool moves = z < n_elements && !strstr(w.name, "layer1.up.");
            t = move_matrix(t, w.values + first, moves ? g.values + first : NULL, w.rows, w.columns,
                            epsilon);
            assert_true(t < tiles + MAX_TILES - 4);
        }
}

static void find_gradient(mlip_fit *fit, int n_elements, uint64_t seed)
{
    const structure s = random_crystal(4, n_elements, seed);
    mlip_batch *batch = make_batch(&s, 1, 4);
    const double zeros[12] = {0}, weight[MLIP_N_LABELS] = {1, 1, 0};
    const mlip_labels labels = {.energy = zeros, .force = zeros, .virial = zeros, .weight = weight};
    double errors[MLIP_N_LABELS];
    assert_ok(mlip_fit_start_gradient(fit, mlip_batch_system(batch), &labels, errors, &err));
    mlip_batch_destroy(&batch);
}

static mlip_fit *make_soap(const mlip_model *start, const char *precision, int threads)
{
    const mlip_options options = test_options(precision, threads);
    mlip_fit *fit = NULL;
    assert_ok(mlip_fit_create_soap(start, &options, orthonormalise, &fit, &err));
    return fit;
}

/* Both get the same gradients. A dense random one fixes every basis vector, so the two differ by
 * rounding alone: 1e-16, times 1e7 for the least eigenvalue that counts, in steps of 0.01. */
static void it_follows_the_plain_implementation(void **state)
{
    (void)state;
    mlip_model *expected = make_model(shape, 1), *found = make_model(shape, 1),
               *gradient = make_model(shape, 1);
    plain_tile *tiles = calloc(MAX_TILES, sizeof *tiles);
    mlip_fit *fit = make_soap(expected, "double", 2);
    assert_ok(mlip_fit_freeze(fit, "layer1.up", &err));
    mlip_update update = usual;
    uint64_t seed = 1;
    for (update.step = 1; update.step <= TURN_STEPS + 3; update.step++) {
        const int n_elements = update.step % 3 ? 3 : 1;
        double norm;
        find_gradient(fit, n_elements, 1);
        assert_ok(mlip_fit_finish_gradient(fit, NULL, &norm, &err));
        for (size_t i = 0; i < gradient->program->n_weights; i++)
            gradient->weight[i] = mlip_random_normal(&seed);
        assert_ok(mlip_fit_import(fit, MLIP_FIT_GRADIENT, gradient, &err));
        assert_ok(mlip_fit_update(fit, &update, &err));
        run_step = update.step;
        plain_step(tiles, expected, gradient, n_elements, norm);
        assert_ok(mlip_fit_export(fit, MLIP_FIT_WEIGHTS, found, &err));
        for (size_t i = 0; i < found->program->n_weights; i++)
            assert_near(found->weight[i], expected->weight[i], 1e-9);
    }
    mlip_fit_destroy(&fit);
    mlip_model_destroy(&expected);
    mlip_model_destroy(&found);
    mlip_model_destroy(&gradient);
    free(tiles);
}

static void frozen_weights_and_absent_elements_keep_their_bits(void **state)
{
    (void)state;
    mlip_model *start = make_model(shape, 1), *end = make_model(shape, 1);
    mlip_fit *fit = make_soap(start, "mixed", 1);
    assert_ok(mlip_fit_freeze(fit, "layer0.radial0", &err));
    assert_ok(mlip_fit_export(fit, MLIP_FIT_WEIGHTS, start, &err));
    for (mlip_update update = {.rate = 0.01, .beta1 = 0.9, .beta2 = 0.9, .step = 1};
         update.step <= 6; update.step++) {
        double norm;
        find_gradient(fit, 2, (uint64_t)update.step);
        assert_ok(mlip_fit_finish_gradient(fit, NULL, &norm, &err));
        assert_ok(mlip_fit_update(fit, &update, &err));
    }
    assert_ok(mlip_fit_export(fit, MLIP_FIT_WEIGHTS, end, &err));
    mlip_weights a, b;
    for (int k = 0; mlip_model_weights(start, k, &a) && mlip_model_weights(end, k, &b); k++) {
        const int n_parts = a.stack > 1 || strstr(a.name, "embedding") ? 3 : 1;
        const size_t count = (size_t)a.stack * a.rows * a.columns / n_parts;
        for (int z = 0; z < n_parts; z++)
            assert_int_equal(
                memcmp(a.values + z * count, b.values + z * count, count * sizeof(double)) == 0,
                z == 2 || strstr(a.name, "layer0.radial0") != NULL);
    }
    mlip_error cause;
    assert_int_equal(mlip_fit_export(fit, MLIP_FIT_MEAN, end, &cause), MLIP_ERROR_INPUT);
    mlip_fit_destroy(&fit);
    mlip_model_destroy(&start);
    mlip_model_destroy(&end);
}

/* Two ranks, as threads that meet for each sum. */
static pthread_barrier_t meeting;
static float *offered[2];
static _Thread_local int own_rank;

static void sum_over_threads(void *numbers, size_t count, bool is_double)
{
    (void)is_double;
    offered[own_rank] = numbers;
    pthread_barrier_wait(&meeting);
    if (own_rank == 0)
        for (size_t i = 0; i < count; i++) {
            offered[0][i] += offered[1][i];
            offered[1][i] = offered[0][i];
        }
    pthread_barrier_wait(&meeting);
}

static void round_otherwise(int n, double *vectors)
{
    orthonormalise(n, vectors);
    for (int i = 0; i < n * n; i++)
        vectors[i] *= 1 + 1e-6;
}

typedef struct {
    int rank;
    mlip_model *model;
    mlip_batch *batch;
    mlip_status status;
} rank_run;

static mlip_status take_steps(const rank_run *r, mlip_fit *fit, mlip_error *cause)
{
    const mlip_reducer reducer = {.sum = sum_over_threads, .rank = r->rank, .n_ranks = 2};
    const double zeros[12] = {0}, weight[MLIP_N_LABELS] = {1, 1, 0};
    const mlip_labels labels = {.energy = zeros, .force = zeros, .virial = zeros, .weight = weight};
    for (mlip_update update = usual; ++update.step <= 4;) {
        double errors[MLIP_N_LABELS], norm;
        MLIP_TRY(mlip_fit_start_gradient(fit, mlip_batch_system(r->batch), &labels, errors, cause));
        MLIP_TRY(mlip_fit_finish_gradient(fit, &reducer, &norm, cause));
        MLIP_TRY(mlip_fit_update(fit, &update, cause));
    }
    return mlip_fit_export(fit, MLIP_FIT_WEIGHTS, r->model, cause);
}

static void *run_rank(void *context)
{
    rank_run *r = context;
    own_rank = r->rank;
    mlip_fit *fit = NULL;
    mlip_error cause;
    const mlip_options options = {.device = "cpu", .threads = 1};
    r->status = mlip_fit_create_soap(r->model, &options, r->rank ? round_otherwise : orthonormalise,
                                     &fit, &cause);
    if (r->status == MLIP_OK)
        r->status = take_steps(r, fit, &cause);
    mlip_fit_destroy(&fit);
    return NULL;
}

static void ranks_with_other_elements_and_another_lapack_hold_the_same_bits(void **state)
{
    (void)state;
    rank_run ranks[2];
    for (int rank = 0; rank < 2; rank++) {
        const structure s = random_crystal(4, 1 + 2 * rank, 1);
        ranks[rank] =
            (rank_run){.rank = rank, .model = make_model(shape, 1), .batch = make_batch(&s, 1, 4)};
    }
    pthread_t other;
    pthread_barrier_init(&meeting, NULL, 2);
    assert_int_equal(pthread_create(&other, NULL, run_rank, &ranks[1]), 0);
    run_rank(&ranks[0]);
    pthread_join(other, NULL);
    pthread_barrier_destroy(&meeting);
    assert_memory_equal(ranks[0].model->weight, ranks[1].model->weight,
                        ranks[0].model->program->n_weights * sizeof(double));
    for (int rank = 0; rank < 2; rank++) {
        assert_int_equal(ranks[rank].status, MLIP_OK);
        mlip_model_destroy(&ranks[rank].model);
        mlip_batch_destroy(&ranks[rank].batch);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_follows_the_plain_implementation),
        cmocka_unit_test(frozen_weights_and_absent_elements_keep_their_bits),
        cmocka_unit_test(ranks_with_other_elements_and_another_lapack_hold_the_same_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) > 0;
}
