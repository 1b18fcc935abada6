/* What the wall and the grade promise of any weights. test_physics.c has their derivatives. */
#include "model/model.h"
#include "oracle/oracle.h"
#include "support/cases.h"

static const double rounding = 1e-11; /* as in test_physics.c */

static structure dimer(int first, int second, double r)
{
    return (structure){2, {0, 0, 0, r, 0, 0}, {first, second}, {{0}}, {false}};
}

static double lone_energy(const mlip_model *model, int element)
{
    return evaluate(model, &(structure){1, {0}, {element}, {{0}}, {false}}).energy;
}

static mlip_model *copy_of(const mlip_model *model)
{
    mlip_model *copy = NULL;
    assert_ok(mlip_model_copy(model, &copy, &err));
    return copy;
}

static void survey(const mlip_model *model, const char *precision, int threads, const structure *s,
                   mlip_findings findings)
{
    mlip_engine *engine = make_engine(model, precision, threads);
    mlip_batch *batch = make_batch(s, 1, mlip_model_cutoff(model));
    double force[3 * MAX_ATOMS];
    const mlip_result result = {.force = threads > 1 ? force : NULL};
    assert_ok(mlip_survey(engine, mlip_batch_system(batch), &result, &findings, &err));
    mlip_batch_destroy(&batch);
    mlip_engine_destroy(&engine);
}

static void a_lone_atom_has_its_energy(void **state)
{
    const mlip_model *model = *state;
    for (int element = 0; element < 3; element++)
        assert_near(lone_energy(model, element),
                    model->settings.reference_energy[element] + model->range[element].lone_energy,
                    1e-14);
}

/* A third of the repulsion's reach is over 0.4 angstrom for these, and nothing else moves there. */
static void a_collision_ends_in_the_true_zbl(void **state)
{
    const mlip_model *model = *state;
    for (int other = 0; other < 2; other++) {
        const int z = model->settings.atomic_number[other];
        const structure near = dimer(0, other, 0.1), far = dimer(0, other, 0.4);
        const double rise = true_zbl(14, z, 0.1) - true_zbl(14, z, 0.4);
        assert_near(evaluate(model, &near).energy - evaluate(model, &far).energy, rise,
                    1e-3 * rise); /* the crowding adds an eV or two to thousands */
    }
}

/* A network that would give millions of eV. It gets a margin of 0.5 / 0.99, and levels off in 0.5.
 */
static void no_weights_dig_a_hole(void **state)
{
    mlip_model *wild = copy_of(*state);
    wild->settings.energy_scale = 1e6;
    for (uint64_t seed = 1; seed <= 4; seed++) {
        const structure s = random_crystal(8, 3, seed);
        const outcome found = evaluate(wild, &s);
        for (int i = 0; i < s.n_atoms; i++) {
            const mlip_element_range *range = &wild->range[s.element[i]];
            assert_true(found.atom_energy[i] - wild->settings.reference_energy[s.element[i]] >
                        range->usual_energy + range->least_residual - 1.01);
        }
    }
    mlip_model_destroy(&wild);
}

static void an_atom_far_outside_lies_no_lower_than_the_data(void **state)
{
    mlip_model *model = copy_of(*state);
    model->settings.energy_scale = 1e3;
    give_random_grade(model, 4, 0);
    for (int i = 0; i < 3; i++) { /* nothing else holds it up */
        model->range[i].least_residual = model->range[i].most_residual = NAN;
        model->range[i].least_energy = -2;
    }
    int n_at_floor = 0;
    for (uint64_t seed = 1; seed <= 8; seed++) {
        const structure s = random_crystal(5, 3, seed);
        model->settings.energy_scale *= -1;
        const outcome found = evaluate(model, &s);
        for (int i = 0; i < s.n_atoms; i++) {
            const double energy =
                found.atom_energy[i] - model->settings.reference_energy[s.element[i]];
            assert_true(energy > -2.05);
            n_at_floor += energy < -1;
        }
    }
    assert_true(n_at_floor > 0);
    mlip_model_destroy(&model);
}

/* With ranges that a structure itself gave. */
static void within_the_ranges_the_network_is_left_alone(void **state)
{
    mlip_model *walled = NULL, *bare = NULL;
    const mlip_model *model = *state;
    assert_ok(mlip_model_draw(&model->settings, 1, &walled, &err));
    mlip_settings settings = model->settings;
    settings.wall = false;
    assert_ok(mlip_model_draw(&settings, 1, &bare, &err));
    const structure s = random_crystal(9, 3, 3);
    mlip_batch *batch = make_batch(&s, 1, mlip_model_cutoff(model));
    mlip_surroundings of_atom[9];
    mlip_model_measure(walled, mlip_batch_system(batch), of_atom, walled->shortest);
    for (int i = 0; i < 9; i++) {
        mlip_element_range *range = &walled->range[s.element[i]];
        range->lone_energy = 3;
        range->usual_energy = 0;
        range->usual_coordination = of_atom[i].coordination;
        range->usual_crowding = of_atom[i].crowding;
        range->least_coordination = fmin(range->least_coordination, of_atom[i].coordination);
        range->most_crowding = fmax(range->most_crowding, of_atom[i].crowding);
    }
    const outcome found = evaluate(walled, &s), expected = evaluate_on_cpu(bare, &s);
    assert_same_outcome(&found, &expected, 9, rounding);
    mlip_batch_destroy(&batch);
    mlip_model_destroy(&walled);
    mlip_model_destroy(&bare);
}

/* The derivatives are tested on these structures, so they must lie where the network fades. */
static void the_test_structures_lie_inside_the_wall(void **state)
{
    const mlip_model *model = *state;
    int n_close = 0, n_crowded = 0, n_sparse = 0;
    const structure s = random_crystal(5, 3, 2);
    mlip_batch *batch = make_batch(&s, 1, mlip_model_cutoff(model));
    mlip_surroundings of_atom[5];
    double shortest[9] = {NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN};
    mlip_model_measure(model, mlip_batch_system(batch), of_atom, shortest);
    for (int i = 0; i < 5; i++) {
        const mlip_element_range *range = &model->range[s.element[i]];
        const double crowding = of_atom[i].crowding / (1.25 * range->most_crowding + 0.1);
        const double coordination =
            of_atom[i].coordination / (0.8 * 0.99 * range->least_coordination);
        n_crowded += crowding > 1 && crowding < 1.5;
        n_sparse += coordination > 0.4 && coordination < 1;
    }
    for (int k = 0; k < 2; k++) { /* Si with Si, and with O */
        const double start = 0.85 * (k ? 1.77 : 2.22);
        n_close += shortest[k] > 0.8 * start && shortest[k] < start;
    }
    double grade[5];
    mlip_model *unheld = copy_of(model); /* whose grade is the plain distance */
    unheld->settings.wall = false;
    int n_floored = 0;
    for (int i = 0; i < 3; i++)
        unheld->range[i].lone_energy = NAN;
    survey(unheld, "double", 1, &s, (mlip_findings){.grade = grade});
    const outcome bare = evaluate(unheld, &s);
    for (int i = 0; i < 5; i++)
        n_floored += grade[i] > 2 && grade[i] < 4 &&
                     bare.atom_energy[i] - model->settings.reference_energy[s.element[i]] <
                         model->range[s.element[i]].least_energy;
    mlip_model_destroy(&unheld);
    assert_true(n_floored > 0);
    assert_true(n_close > 0);
    assert_true(n_crowded > 0);
    assert_true(n_sparse > 0);
    mlip_batch_destroy(&batch);
}

static void the_grade_is_the_length_of_the_mapped_features(void **state)
{
    enum { N = 7 };
    mlip_model *model = copy_of(*state);
    const int d = mlip_model_features(model);
    assert_in_range(d, model->settings.layers, 96);
    structure s = random_crystal(N, 3, 1);
    s.element[3] = MLIP_ABSENT;
    double features[N * 96], expected[N] = {0}, grade[N];
    survey(model, "double", 1, &s, (mlip_findings){.features = features});
    give_random_grade(model, 0, 1);
    assert_true(fabs(features[d - 1] - features[N * d - 1]) > 1e-9); /* of two atoms of Si */
    for (int i = 0; i < N; i++)
        for (int c = 0; c < d && s.element[i] >= 0; c++) {
            const double *column = model->grade + (ptrdiff_t)s.element[i] * (d + 1) * d + c;
            double sum = 0;
            for (int row = 0; row <= d; row++)
                sum += (row < d ? features[i * d + row] : 1) * column[(ptrdiff_t)row * d];
            expected[i] = hypot(expected[i], sum);
        }
    survey(model, "double", 3, &s, (mlip_findings){.grade = grade});
    assert_all_near(grade, expected, N, rounding);
    survey(model, "mixed", 1, &s, (mlip_findings){.grade = grade});
    assert_all_near(grade, expected, N, 5e-5); /* as for forces in floats */
    mlip_model_destroy(&model);
}

static void an_atom_at_the_wall_is_far_outside(void **state)
{
    mlip_model *model = copy_of(*state);
    give_random_grade(model, 0, 0);
    const structure s = dimer(0, 0, 1.7);
    double grade[2];
    survey(model, "mixed", 1, &s, (mlip_findings){.grade = grade});
    assert_true(grade[0] > MLIP_GRADE_FAR && grade[1] > MLIP_GRADE_FAR);
    mlip_model_destroy(&model);
}

static void a_model_without_a_grade_gives_none(void **state)
{
    (void)state;
    mlip_model *model = make_model("'channels': 2", 1);
    mlip_engine *engine = make_engine(model, "mixed", 1);
    const structure s = dimer(0, 1, 2);
    mlip_batch *batch = make_batch(&s, 1, 4);
    double grade[2];
    mlip_error cause;
    assert_int_equal(mlip_evaluate_with(engine, mlip_batch_system(batch), &(mlip_result){0},
                                        &(mlip_extras){.grade = grade}, &cause),
                     MLIP_ERROR_INPUT);
    assert_contains(cause.message, "no grade");
    mlip_batch_destroy(&batch);
    mlip_engine_destroy(&engine);
    mlip_model_destroy(&model);
}

/* Either half of the fallback may be there without the other. */
static void a_wall_without_ranges_and_bound_atoms_without_a_wall(void **state)
{
    (void)state;
    for (int has_wall = 0; has_wall < 2; has_wall++) {
        mlip_model *with_ranges = make_model("'channels': 3, 'wall': true", 1), *model = NULL;
        if (has_wall)
            assert_ok(mlip_model_draw(&with_ranges->settings, 1, &model, &err));
        else
            assert_ok(mlip_model_copy(with_ranges, &model, &err));
        model->settings.wall = has_wall;
        const structure s = random_crystal(5, 3, 2);
        double expected[MAX_ATOMS];
        oracle_energy(model, &s, false, expected);
        const outcome found = evaluate(model, &s);
        assert_all_near(found.atom_energy, expected, 5, rounding);
        mlip_model_destroy(&model);
        mlip_model_destroy(&with_ranges);
    }
}

int main(void)
{
    const struct CMUnitTest on_walled[] = {
        cmocka_unit_test(a_lone_atom_has_its_energy),
        cmocka_unit_test(a_collision_ends_in_the_true_zbl),
        cmocka_unit_test(no_weights_dig_a_hole),
        cmocka_unit_test(an_atom_far_outside_lies_no_lower_than_the_data),
        cmocka_unit_test(within_the_ranges_the_network_is_left_alone),
        cmocka_unit_test(the_test_structures_lie_inside_the_wall),
        cmocka_unit_test(an_atom_at_the_wall_is_far_outside),
    };
    const struct CMUnitTest on_bare[] = {
        cmocka_unit_test(the_grade_is_the_length_of_the_mapped_features),
    };
    const struct CMUnitTest once[] = {
        cmocka_unit_test(a_model_without_a_grade_gives_none),
        cmocka_unit_test(a_wall_without_ranges_and_bound_atoms_without_a_wall),
    };
    return run_on_walled_models(on_walled, LENGTH(on_walled)) +
               run_on_each_model(on_bare, LENGTH(on_bare)) +
               cmocka_run_group_tests(once, NULL, NULL) >
           0;
}
