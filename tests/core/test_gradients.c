/* The loss's gradient, judged by finite differences; and the optimiser, by its formula. */
#include "model/model.h"
#include "support/cases.h"
#include "support/random.h"

enum { N_FRAMES = 3, N_ATOMS = 4 + 15 + 1 };

typedef struct {
    mlip_model *model;
    mlip_batch *batch;
    double energy[N_FRAMES], force[3 * N_ATOMS], virial[6 * N_FRAMES];
    double weight[N_FRAMES * MLIP_N_LABELS];
    double gradient_norm;
    mlip_loss_form form;
    double scale[N_FRAMES * MLIP_N_LABELS], atom_weight[N_ATOMS]; /* unless the form is squared */
} problem;

/* Each frame lacks some label, or none. What it lacks is NaN, which must never be read. */
static const double all_labels[] = {0.3, 1.1, 0.2, 0, 0.7, 0.05, 0.9, 0, 0};
static const double energies_alone[] = {0.3, 0, 0, 0.1, 0, 0, 0, 0, 0};

static problem make_problem(mlip_model *model, const double *weight)
{
    const int n_elements = model->settings.n_elements;
    structure s[N_FRAMES] = {random_crystal(4, n_elements, 1),
                             random_crystal(15, (n_elements + 1) / 2, 2), random_crystal(1, 1, 3)};
    s[1].periodic[2] = false;
    problem p = {.model = model, .batch = make_batch(s, N_FRAMES, mlip_model_cutoff(model))};
    memcpy(p.weight, weight, sizeof p.weight);
    const int32_t *frame = mlip_batch_system(p.batch)->frame;
    uint64_t seed = 5;
    for (size_t i = 0; i < LENGTH(p.energy); i++)
        p.energy[i] = weight[3 * i + MLIP_ENERGY] > 0 ? mlip_random_normal(&seed) : NAN;
    for (size_t i = 0; i < LENGTH(p.force); i++)
        p.force[i] = weight[3 * frame[i / 3] + MLIP_FORCE] > 0 ? mlip_random_normal(&seed) : NAN;
    for (size_t i = 0; i < LENGTH(p.virial); i++)
        p.virial[i] = weight[3 * (i / 6) + MLIP_VIRIAL] > 0 ? mlip_random_normal(&seed) : NAN;
    for (size_t i = 0; i < LENGTH(p.scale); i++)
        p.scale[i] = 0.5 + mlip_random_uniform(&seed);
    for (size_t i = 0; i < LENGTH(p.atom_weight); i++)
        p.atom_weight[i] = (double)(i % 3);
    return p;
}

static const double huber_delta = 0.7; /* errors lie on both sides of it */

/* The loss of one energy, force or virial. `slot` is its place among the weights. */
static double loss_of(const problem *p, size_t slot, const double *found, const double *label,
                      int count)
{
    double sum = 0;
    for (int k = 0; k < count && p->weight[slot] > 0; k++) {
        const double size =
            fabs(found[k] - label[k]) * (p->form == MLIP_SQUARED ? 1 : p->scale[slot]);
        if (p->form == MLIP_HUBER && size > huber_delta)
            sum += huber_delta * (2 * size - huber_delta);
        else
            sum += p->form == MLIP_ABSOLUTE ? size : size * size;
    }
    return p->weight[slot] * (p->form == MLIP_NORM ? sqrt(sum) : sum);
}

static double loss_by_evaluation(const problem *p)
{
    const mlip_system *system = mlip_batch_system(p->batch);
    mlip_engine *engine = make_cpu_engine(p->model, "double", 1);
    problem found;
    assert_ok(mlip_evaluate(
        engine, system,
        &(mlip_result){.energy = found.energy, .virial = found.virial, .force = found.force},
        &err));
    mlip_engine_destroy(&engine);
    double loss = 0;
    for (size_t f = 0; f < N_FRAMES; f++)
        loss += loss_of(p, 3 * f + MLIP_ENERGY, found.energy + f, p->energy + f, 1) +
                loss_of(p, 3 * f + MLIP_VIRIAL, found.virial + 6 * f, p->virial + 6 * f, 6);
    for (size_t i = 0; i < N_ATOMS; i++)
        loss += (p->form == MLIP_SQUARED ? 1 : p->atom_weight[i]) *
                loss_of(p, 3 * (size_t)system->frame[i] + MLIP_FORCE, found.force + 3 * i,
                        p->force + 3 * i, 3);
    return loss;
}

static mlip_fit *make_fit(const problem *p, const char *precision, int threads)
{
    const mlip_options options = test_options(precision, threads);
    mlip_fit *fit = NULL;
    assert_ok(mlip_fit_create(p->model, &options, &fit, &err));
    return fit;
}

static mlip_labels labels_of(const problem *p)
{
    const bool is_plain = p->form == MLIP_SQUARED;
    return (mlip_labels){.energy = p->energy,
                         .force = p->force,
                         .virial = p->virial,
                         .weight = p->weight,
                         .scale = is_plain ? NULL : p->scale,
                         .atom_weight = is_plain ? NULL : p->atom_weight,
                         .form = {p->form, p->form, p->form},
                         .delta = {huber_delta, huber_delta, huber_delta}};
}

/* Returns the loss in its squared form. */
static double find_gradient(mlip_fit *fit, problem *p)
{
    const mlip_labels labels = labels_of(p);
    double squared_error[LENGTH(p->weight)], loss = 0;
    assert_ok(
        mlip_fit_start_gradient(fit, mlip_batch_system(p->batch), &labels, squared_error, &err));
    assert_ok(mlip_fit_finish_gradient(fit, NULL, &p->gradient_norm, &err));
    for (size_t i = 0; i < LENGTH(p->weight); i++)
        loss += p->weight[i] * squared_error[i];
    return loss;
}

static double *exported(mlip_fit *fit, const problem *p, mlip_fit_part part)
{
    mlip_model copy = *p->model;
    copy.weight = calloc(copy.program->n_weights, sizeof *copy.weight);
    assert_ok(mlip_fit_export(fit, part, &copy, &err));
    return copy.weight;
}

static double loss_along(const problem *p, const mlip_parameter *tensor, const double *direction,
                         double distance)
{
    const size_t count = mlip_parameter_size(tensor);
    double *weight = p->model->weight + tensor->offset, *saved = calloc(count, sizeof *saved);
    memcpy(saved, weight, count * sizeof *saved);
    for (size_t i = 0; i < count; i++)
        weight[i] += distance * direction[i];
    const double loss = loss_by_evaluation(p);
    memcpy(weight, saved, count * sizeof *saved);
    free(saved);
    return loss;
}

/* Along a random direction, so a fault in any one entry shows. A step of 1e-6 leaves 1e-10 of the
 * loss in rounding, and far less from the third derivative. */
static void check_tensor(const problem *p, const mlip_parameter *tensor, const double *gradient,
                         double loss)
{
    const size_t count = mlip_parameter_size(tensor);
    double *direction = calloc(count, sizeof *direction), derivative = 0, squares = 0;
    uint64_t seed = tensor->offset;
    for (size_t i = 0; i < count; i++) {
        direction[i] = mlip_random_normal(&seed);
        derivative += direction[i] * gradient[i];
        squares += gradient[i] * gradient[i];
    }
    const double step = 1e-6, tolerance = 1e-6 * sqrt(squares) + 1e-9 * loss;
    const double expected =
        (loss_along(p, tensor, direction, step) - loss_along(p, tensor, direction, -step)) /
        (2 * step);
    free(direction);
    if (!(fabs(derivative - expected) <= tolerance) || squares == 0)
        stop_test("%s: derivative %.12g, but differences give %.12g", tensor->name, derivative,
                  expected);
}

static void check_every_tensor(mlip_model *model, const double *weight, mlip_loss_form form)
{
    problem p = make_problem(model, weight);
    p.form = form;
    mlip_fit *fit = make_fit(&p, "double", 2);
    find_gradient(fit, &p); /* what one call leaves must not show in the next */
    const double squared = find_gradient(fit, &p), loss = loss_by_evaluation(&p);
    if (form == MLIP_SQUARED)
        assert_near(squared, loss, 1e-11 * loss);
    double *gradient = exported(fit, &p, MLIP_FIT_GRADIENT);
    for (int k = 0; k < model->program->n_parameters; k++) {
        const mlip_parameter *tensor = &model->program->parameter[k];
        check_tensor(&p, tensor, gradient + tensor->offset, loss);
    }
    free(gradient);
    mlip_fit_destroy(&fit);
    mlip_batch_destroy(&p.batch);
}

static void gradient_with_forces_and_virials(void **state)
{
    check_every_tensor(*state, all_labels, MLIP_SQUARED);
}

static void gradient_with_energies_alone(void **state)
{
    check_every_tensor(*state, energies_alone, MLIP_SQUARED);
}

static void gradient_of_each_form_of_the_loss(void **state)
{
    (void)state;
    mlip_model *model = make_model("'channels': 4, 'max_l': 1, 'radial_layers': 0", 1);
    for (mlip_loss_form form = MLIP_ABSOLUTE; form <= MLIP_NORM; form++)
        check_every_tensor(model, all_labels, form);
    mlip_model_destroy(&model);
}

static void as_if_three_ranks(void *numbers, size_t count, bool is_double)
{
    assert_true(is_double);
    for (size_t i = 0; i < count; i++)
        ((double *)numbers)[i] *= 3;
}

static void gradients_add_up_over_calls_and_ranks(void **state)
{
    (void)state;
    mlip_model *model = make_model("'channels': 4, 'max_l': 1", 1);
    problem p = make_problem(model, all_labels);
    mlip_fit *fit = make_fit(&p, "double", 2);
    find_gradient(fit, &p);
    const mlip_labels labels = labels_of(&p);
    const mlip_reducer reducer = {.sum = as_if_three_ranks};
    double squared_error[LENGTH(p.weight)], norm = 0;
    for (int call = 0; call < 2; call++)
        assert_ok(
            mlip_fit_start_gradient(fit, mlip_batch_system(p.batch), &labels, squared_error, &err));
    assert_ok(mlip_fit_finish_gradient(fit, &reducer, &norm, &err));
    assert_near(norm / p.gradient_norm, 6, 1e-12);
    assert_ok(mlip_fit_finish_gradient(fit, &reducer, &norm, &err));
    assert_near(norm, 0, 0);
    mlip_fit_destroy(&fit);
    mlip_batch_destroy(&p.batch);
    mlip_model_destroy(&model);
}

/* Each tensor by its own largest number, so that a small one cannot hide behind the others. */
static void assert_each_tensor_near(const mlip_program *program, const double *found,
                                    const double *expected, double relative)
{
    for (int k = 0; k < program->n_parameters; k++) {
        const mlip_parameter *p = &program->parameter[k];
        const size_t size = mlip_parameter_size(p);
        const double tolerance = relative * largest_of(expected + p->offset, size);
        for (size_t i = p->offset; i < p->offset + size; i++)
            if (!(fabs(found[i] - expected[i]) <= tolerance))
                stop_test("%s: %.12g, not %.12g within %.3g", p->name, found[i], expected[i],
                          tolerance);
    }
}

/* Floats carry 6e-8, and the gradient sums many terms that cancel. */
static void mixed_gradient_follows_double(void **state)
{
    problem p = make_problem(*state, all_labels);
    double *gradient[2];
    for (int i = 0; i < 2; i++) {
        mlip_fit *fit = make_fit(&p, i ? "mixed" : "double", 1 + 2 * i);
        find_gradient(fit, &p);
        gradient[i] = exported(fit, &p, MLIP_FIT_GRADIENT);
        mlip_fit_destroy(&fit);
    }
    assert_each_tensor_near(p.model->program, gradient[1], gradient[0], 1e-4);
    free(gradient[0]);
    free(gradient[1]);
    mlip_batch_destroy(&p.batch);
}

static void updates_follow_adamw(void **state)
{
    (void)state;
    mlip_model *model = make_model("'channels': 5", 1);
    problem p = make_problem(model, all_labels);
    mlip_fit *fit = make_fit(&p, "double", 2);
    const size_t n = model->program->n_weights;
    double *mean = calloc(n, sizeof *mean), *variance = calloc(n, sizeof *variance);
    double *average = exported(fit, &p, MLIP_FIT_AVERAGE), *weight = model->weight;
    for (int t = 1; t <= 3; t++) {
        /* This also shows that the tables have followed the weights. */
        assert_near(find_gradient(fit, &p) / loss_by_evaluation(&p), 1, 1e-9);
        double *gradient = exported(fit, &p, MLIP_FIT_GRADIENT), squares = 0;
        for (size_t i = 0; i < n; i++)
            squares += gradient[i] * gradient[i];
        assert_near(p.gradient_norm, sqrt(squares), 1e-12 * sqrt(squares));
        const double shrink = t == 2 ? 0.25 : 1; /* only the second is clipped */
        const mlip_update u = {0.01, 0.9, 0.99, 0.1, (t == 2 ? shrink : 2) * sqrt(squares),
                               0.8,  t,   0};
        assert_ok(mlip_fit_update(fit, &u, &err));
        for (size_t i = 0; i < n; i++) {
            mean[i] = 0.9 * mean[i] + 0.1 * shrink * gradient[i];
            variance[i] = 0.99 * variance[i] + 0.01 * pow(shrink * gradient[i], 2);
            weight[i] -=
                0.01 * (0.1 * weight[i] + mean[i] / (1 - pow(0.9, t)) /
                                              (sqrt(variance[i] / (1 - pow(0.99, t))) + 1e-8));
            average[i] = 0.8 * average[i] + 0.2 * weight[i];
        }
        free(gradient);
    }
    double *found = exported(fit, &p, MLIP_FIT_WEIGHTS),
           *found_average = exported(fit, &p, MLIP_FIT_AVERAGE);
    assert_all_near(found, weight, n, 1e-13);
    assert_all_near(found_average, average, n, 1e-13);
    double *arrays[] = {found, found_average, average, mean, variance};
    for (size_t i = 0; i < LENGTH(arrays); i++)
        free(arrays[i]);
    mlip_fit_destroy(&fit);
    mlip_batch_destroy(&p.batch);
    mlip_model_destroy(&model);
}

/* Each choice leaves some op with weights to train, and an input whose adjoint nobody wants. */
static void frozen_weights_stay_and_change_no_other_gradient(void **state)
{
    problem p = make_problem(*state, all_labels);
    const mlip_program *program = p.model->program;
    mlip_fit *fit = make_fit(&p, "double", 2);
    find_gradient(fit, &p);
    double *expected = exported(fit, &p, MLIP_FIT_GRADIENT);
    const char *name = p.model->settings.layers > 1 ? "layer0" : "embedding";
    assert_ok(mlip_fit_freeze(fit, "embedding", &err));
    assert_ok(mlip_fit_freeze(fit, name, &err));
    find_gradient(fit, &p);
    double *gradient = exported(fit, &p, MLIP_FIT_GRADIENT);
    assert_ok(mlip_fit_update(fit, &(mlip_update){0.01, 0.9, 0.99, 0.1, 0, 0, 1, 0}, &err));
    double *weight = exported(fit, &p, MLIP_FIT_WEIGHTS);
    for (int k = 0; k < program->n_parameters; k++) {
        const mlip_parameter *w = &program->parameter[k];
        const bool is_frozen = strstr(w->name, name) || strstr(w->name, "embedding") == w->name;
        for (size_t i = w->offset; i < w->offset + mlip_parameter_size(w); i++) {
            assert_true((weight[i] == p.model->weight[i]) == is_frozen);
            expected[i] *= !is_frozen;
        }
    }
    assert_each_tensor_near(program, gradient, expected, 1e-11);
    mlip_error cause;
    assert_int_equal(mlip_fit_freeze(fit, "layer", &cause), MLIP_ERROR_INPUT);
    free(expected);
    free(gradient);
    free(weight);
    mlip_fit_destroy(&fit);
    mlip_batch_destroy(&p.batch);
}

/* If padding took part in training, the fit would drift from the model that it exports. */
static void training_keeps_to_the_exported_model(void **state)
{
    problem p = make_problem(*state, all_labels);
    mlip_fit *fit = make_fit(&p, "double", 1);
    find_gradient(fit, &p);
    assert_ok(mlip_fit_update(fit, &(mlip_update){0.01, 0.9, 0.99, 0, 0, 0, 1, 0}, &err));
    mlip_model trained = *p.model;
    trained.weight = exported(fit, &p, MLIP_FIT_WEIGHTS);
    p.model = &trained;
    assert_near(find_gradient(fit, &p) / loss_by_evaluation(&p), 1, 1e-10);
    free(trained.weight);
    mlip_fit_destroy(&fit);
    mlip_batch_destroy(&p.batch);
}

int main(void)
{
    const struct CMUnitTest on_each[] = {
        cmocka_unit_test(gradient_with_forces_and_virials),
        cmocka_unit_test(gradient_with_energies_alone),
        cmocka_unit_test(mixed_gradient_follows_double),
        cmocka_unit_test(frozen_weights_stay_and_change_no_other_gradient),
        cmocka_unit_test(training_keeps_to_the_exported_model),
    };
    const struct CMUnitTest once[] = {
        cmocka_unit_test(updates_follow_adamw),
        cmocka_unit_test(gradient_of_each_form_of_the_loss),
        cmocka_unit_test(gradients_add_up_over_calls_and_ranks),
    };
    return run_on_each_model(on_each, LENGTH(on_each)) +
               run_on_shortcuts(on_each, LENGTH(on_each)) +
               cmocka_run_group_tests(once, NULL, NULL) >
           0;
}
