/* Energies, forces and virials, judged by the oracle, finite differences and symmetry. */
#include "model/model.h"
#include "oracle/oracle.h"
#include "support/cases.h"
#include "support/vector.h"

/* Sums of a few thousand doubles, taken in another order. */
static const double rounding = 1e-11;
/* Central differences with a step of 1e-5 err by 1e-10 times the third derivative, which reaches
 * a thousand times the first, and by 1e-11 times the energy from rounding. */
static const double step = 1e-5, differencing = 1e-6;

static void assert_matches_oracle(const mlip_model *model, const structure *s)
{
    double expected[MAX_ATOMS];
    const double energy = oracle_energy(model, s, false, expected);
    const outcome found = evaluate(model, s);
    const size_t n = (size_t)s->n_atoms;
    assert_all_near(found.atom_energy, expected, n, rounding);
    assert_near(found.energy, energy, rounding * s->n_atoms * largest_of(expected, n));
}

/* Its six neighbours lie between the cutoffs of triplets and of pairs. */
static const structure no_triplets = {
    1, {0}, {1}, {{3.7, 0, 0}, {0.2, 3.8, 0}, {0, -0.3, 3.75}}, {true, true, true}};

static void matches_the_oracle(void **state)
{
    structure s = random_crystal(4, 3, 1);
    assert_matches_oracle(*state, &s);
    memset(s.periodic, 0, sizeof s.periodic);
    assert_matches_oracle(*state, &s);
    s.n_atoms = 1;
    assert_matches_oracle(*state, &s);
    const structure below_the_table = {2, {0, 0, 0, 0.1, 0.12, -0.05}, {0, 1}, {{0}}, {false}};
    assert_matches_oracle(*state, &below_the_table);
    const structure dimer = {2, {0, 0, 0, 1.1, -0.9, 0.7}, {2, 0}, {{0}}, {false}};
    assert_matches_oracle(*state, &dimer);
    assert_matches_oracle(*state, &no_triplets);
}

/* Slabs and clusters have too few edges for the way by knots, so a batch goes both ways. */
static void shortcuts_match_the_oracle(void **state)
{
    structure s = random_crystal(9, ((const mlip_model *)*state)->settings.n_elements, 1);
    for (int axis = 0; axis <= 3; axis++) {
        assert_matches_oracle(*state, &s);
        s.periodic[axis % 3] = false;
    }
}

/* Nitrogen is new, and starts as oxygen. Only a wall and a transform would tell them apart. */
static void keeps_its_predictions_with_other_elements(void **state)
{
    const mlip_model *model = *state;
    mlip_model *changed = NULL;
    assert_ok(mlip_model_for_elements(model, (const int[]){8, 7, 14, 47}, 4, &changed, &err));
    structure s = random_crystal(5, 2, 1);
    const outcome expected = evaluate_on_cpu(model, &s);
    const bool reads_radii =
        model->settings.wall || model->settings.zbl || model->settings.transform;
    for (int i = 0; i < s.n_atoms; i++)
        s.element[i] = s.element[i] == 0 ? 2 : i == 1 && !reads_radii;
    const outcome found = evaluate(changed, &s);
    assert_same_outcome(&found, &expected, s.n_atoms, rounding);
    mlip_model_destroy(&changed);
    assert_int_equal(
        mlip_model_for_elements(model, (const int[]){8, 8}, 2, &changed, &(mlip_error){0}),
        MLIP_ERROR_INPUT);
}

static void forces_are_minus_the_gradient(void **state)
{
    structure s = random_crystal(5, ((const mlip_model *)*state)->settings.n_elements, 2);
    const outcome found = evaluate(*state, &s);
    double expected[3 * 5];
    for (size_t i = 0; i < LENGTH(expected); i++) {
        structure ahead = s, behind = s;
        ahead.position[i] += step;
        behind.position[i] -= step;
        expected[i] =
            (evaluate_on_cpu(*state, &behind).energy - evaluate_on_cpu(*state, &ahead).energy) /
            (2 * step);
    }
    assert_true(largest_of(expected, LENGTH(expected)) > 1e-4);
    assert_all_near(found.force, expected, LENGTH(expected), differencing);
}

static double strained_energy(const mlip_model *model, const structure *s, int k, double strain)
{
    static const int row[6] = {0, 1, 2, 0, 0, 1}, column[6] = {0, 1, 2, 1, 2, 2};
    double matrix[3][3] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
    matrix[row[k]][column[k]] += strain;
    const structure strained = transformed(s, matrix);
    return evaluate_on_cpu(model, &strained).energy;
}

static void assert_virial_by_differences(const mlip_model *model, const structure *s)
{
    const double strain = step / 4; /* moves a neighbour by about a step */
    double expected[6];
    for (int k = 0; k < 6; k++)
        expected[k] =
            (strained_energy(model, s, k, -strain) - strained_energy(model, s, k, strain)) /
            (2 * strain);
    const outcome found = evaluate(model, s);
    for (int k = 0; k < 6; k++)
        assert_near(found.virial[k], expected[k],
                    differencing * largest_of(expected, 6) + 1e-15 * fabs(found.energy) / strain);
}

static void virial_is_minus_the_strain_derivative(void **state)
{
    const structure s = random_crystal(5, 3, 3);
    assert_virial_by_differences(*state, &s);
    assert_virial_by_differences(*state, &no_triplets);
}

static void assert_covariant(const mlip_model *model, double matrix[3][3])
{
    const structure s = random_crystal(6, 3, 4), turned = transformed(&s, matrix);
    const outcome before = evaluate_on_cpu(model, &s), found = evaluate(model, &turned);
    const double *w = before.virial;
    const double tensor[3][3] = {{w[0], w[3], w[4]}, {w[3], w[1], w[5]}, {w[4], w[5], w[2]}};
    static const int slot[3][3] = {{0, 3, 4}, {3, 1, 5}, {4, 5, 2}};
    outcome expected = before;
    for (size_t x = 0; x < 3; x++) {
        for (size_t i = 0; i < (size_t)s.n_atoms; i++)
            expected.force[3 * i + x] = mlip_dot(matrix[x], &before.force[3 * i]);
        const double half[3] = {mlip_dot(matrix[x], tensor[0]), mlip_dot(matrix[x], tensor[1]),
                                mlip_dot(matrix[x], tensor[2])};
        for (size_t y = 0; y < 3; y++)
            expected.virial[slot[x][y]] = mlip_dot(half, matrix[y]);
    }
    assert_same_outcome(&found, &expected, s.n_atoms, rounding);
}

static void turns_with_the_atoms(void **state)
{
    double rotation[3][3] = {
        {3. / 7, -2. / 7, 6. / 7}, {6. / 7, 3. / 7, -2. / 7}, {-2. / 7, 6. / 7, 3. / 7}};
    double inversion[3][3] = {{-1, 0, 0}, {0, -1, 0}, {0, 0, -1}};
    assert_covariant(*state, rotation);
    if (!((const mlip_model *)*state)->settings.odd_paths) /* those tell left from right */
        assert_covariant(*state, inversion);
}

static void ignores_order_and_origin(void **state)
{
    const structure s = random_crystal(7, 3, 5);
    const outcome before = evaluate_on_cpu(*state, &s);
    structure moved = s;
    outcome expected = before;
    for (int i = 0; i < s.n_atoms; i++) {
        const int from = (3 * i + 2) % s.n_atoms;
        moved.element[i] = s.element[from];
        expected.atom_energy[i] = before.atom_energy[from];
        for (int x = 0; x < 3; x++) {
            moved.position[3 * i + x] = s.position[3 * from + x] + 1.7 * (x + 1) + i * s.cell[1][x];
            expected.force[3 * i + x] = before.force[3 * from + x];
        }
    }
    const outcome found = evaluate(*state, &moved);
    assert_same_outcome(&found, &expected, s.n_atoms, rounding);
}

static void a_supercell_repeats_its_cell(void **state)
{
    const structure s = random_crystal(5, 3, 6), big = supercell(&s, 3, 2, 2);
    const outcome small = evaluate_on_cpu(*state, &s), found = evaluate(*state, &big);
    outcome expected = {.energy = 12 * small.energy};
    for (int k = 0; k < 6; k++)
        expected.virial[k] = 12 * small.virial[k];
    for (int i = 0; i < 3 * big.n_atoms; i++) {
        expected.atom_energy[i / 3] = small.atom_energy[i / 3 % s.n_atoms];
        expected.force[i] = small.force[i % (3 * s.n_atoms)];
    }
    assert_same_outcome(&found, &expected, big.n_atoms, rounding);
}

/* A third atom leaves a dimer; it is in reach of the first atom only. */
static outcome with_leaver(const mlip_model *model, double inside_cutoff)
{
    const double r = mlip_model_cutoff(model) - inside_cutoff;
    const structure s = {3, {0, 0, 0, -1.3, 0.4, 0.2, r, 0, 0}, {0, 1, 0}, {{0}}, {false}};
    return evaluate(model, &s);
}

/* The spline ends as the cube of the distance from the cutoff: ten times nearer, the force is a
 * hundred times smaller, and the energy a thousand. */
static void fades_smoothly_at_the_cutoff(void **state)
{
    const outcome gone = with_leaver(*state, -1e-9);
    const outcome near = with_leaver(*state, 3e-2), nearer = with_leaver(*state, 3e-3);
    const double noise = 1e-14 * largest_of(gone.atom_energy, 3);
    assert_true(largest_of(gone.force + 6, 3) == 0);
    assert_true(fabs(near.force[6]) > 0);
    assert_near(nearer.force[6], 0, fabs(near.force[6]) / 80);
    assert_near(nearer.energy, gone.energy, fabs(near.energy - gone.energy) / 800 + noise);
    const outcome last = with_leaver(*state, 1e-8);
    assert_same_outcome(&last, &gone, 3, rounding);
}

/* The energy that the leaver loses between two distances, less its work by Gauss's rule of five
 * points. That rule's error vanishes as the stretch shrinks, but a jump in the energy stays. */
static double work_unaccounted(mlip_engine *engine, double cutoff, double from, double to,
                               double *largest_force)
{
    enum { N = 7 };
    static const double node[N] = {
        -1, -0.906179845938664, -0.538469310105683, 0, 0.538469310105683, 0.906179845938664, 1};
    static const double share[N] = {0,          0.236926885056189, 0.478628670499366,
                                    128. / 225, 0.478628670499366, 0.236926885056189,
                                    0};
    const double half = (to - from) / 2;
    structure s[N];
    for (int k = 0; k < N; k++)
        s[k] = (structure){3,
                           {0, 0, 0, -2, 0.4, 0.2, from + half * (1 + node[k]), 0, 0},
                           {0, 1, 0},
                           {{0}},
                           {false}};
    mlip_batch *batch = make_batch(s, N, cutoff);
    double energy[N], force[N][9];
    assert_ok(mlip_evaluate(engine, mlip_batch_system(batch),
                            &(mlip_result){.energy = energy, .force = force[0]}, &err));
    mlip_batch_destroy(&batch);
    double rest = energy[0] - energy[N - 1];
    for (int k = 0; k < N; k++)
        rest -= half * share[k] * force[k][6];
    *largest_force = largest_of(force[0], 9 * (size_t)N);
    return rest;
}

/* The leaver crosses every cutoff and kink, in stretches that are halved until the rule is good.
 * No jump may exceed what the largest force does over 1e-8 angstrom. */
static void energy_is_the_work_across_each_cutoff(void **state)
{
    const double cutoff = mlip_model_cutoff(*state), longest = 0.2;
    mlip_engine *engine = make_engine(*state, "double", 1);
    double from = cutoff - 1.05, stretch = longest, force = 0;
    while (from < cutoff) {
        const double rest = work_unaccounted(engine, cutoff, from, from + stretch, &force);
        const bool holds = fabs(rest) <= 1e-8 * force;
        if (!holds && stretch < 1e-4)
            stop_test("the energy jumps by %g at %.4f angstrom", rest, from);
        from += holds ? stretch : 0;
        stretch = holds ? fmin(2 * stretch, longest) : stretch / 2;
    }
    mlip_engine_destroy(&engine);
}

/* Floats carry 6e-8, and a force is a sum of thousands of larger terms that cancel. */
static void mixed_precision_follows_double_far_from_the_origin(void **state)
{
    structure s = random_crystal(30, 3, 7);
    const outcome expected = evaluate_on_cpu(*state, &s);
    for (int i = 0; i < 3 * s.n_atoms; i++)
        s.position[i] += 5e4;
    mlip_engine *engine = make_engine(*state, "mixed", 1);
    mlip_batch *batch = make_batch(&s, 1, mlip_model_cutoff(*state));
    const outcome found = evaluate_system(engine, mlip_batch_system(batch));
    assert_same_outcome(&found, &expected, s.n_atoms, 5e-5);
    mlip_batch_destroy(&batch);
    mlip_engine_destroy(&engine);
}

/* The filter makes the spline's error fall as the fourth power of the spacing. */
static void a_fine_table_is_the_network_itself(void **state)
{
    (void)state;
    mlip_model *model = make_model("'channels': 5, 'table_intervals': 2000", 1);
    const structure s = random_crystal(4, 3, 8);
    double expected[MAX_ATOMS];
    oracle_energy(model, &s, true, expected);
    const outcome found = evaluate(model, &s);
    assert_all_near(found.atom_energy, expected, 4, 1e-8);
    mlip_model_destroy(&model);
}

/* These follow the published forms up to the cutoff, and on both sides of a kink. */
static void exact_tables_keep_kinks_and_ends(void **state)
{
    (void)state;
    static const char *const shapes[] = {
        "'architecture': 'nequip', 'channels': 3, 'layers': 2, 'envelope': 'xplor', "
        "'envelope_start': 3.2",
        "'architecture': 'painn', 'channels': 3, 'radial_basis': 5, 'readout_width': 3, "
        "'envelope': 'cosine'",
        "'architecture': 'm3gnet', 'channels': 3, 'hidden_width': 3, 'readout_width': 3, "
        "'radial_type': 'spherical', 'radial_basis': 2, 'triplet_cutoff': 3.2"};
    const structure s = {5,
                         {0, 0, 0, 3.199, 0, 0, 0, 3.201, 0, 0, 0, 3.999, -1, -1, -1},
                         {0, 1, 2, 0, 1},
                         {{0}},
                         {false}};
    for (size_t i = 0; i < LENGTH(shapes); i++) {
        char shape[400];
        snprintf(shape, sizeof shape, "%s, 'smooth_tables': false, 'table_intervals': 1000",
                 shapes[i]);
        mlip_model *model = make_model(shape, 1);
        double expected[MAX_ATOMS];
        oracle_energy(model, &s, true, expected);
        const outcome found = evaluate(model, &s);
        assert_all_near(found.atom_energy, expected, 5, 1e-8);
        assert_matches_oracle(model, &s);
        mlip_model_destroy(&model);
    }
}

static void a_plain_first_block_leaves_a_lone_atom_at_its_reference(void **state)
{
    (void)state;
    mlip_model *model = make_model(
        "'channels': 5, 'first_block': 'plain', 'reference_energies': [-3, -2041.5, 1]", 1);
    const structure s = {1, {0}, {1}, {{0}}, {false}};
    assert_near(evaluate(model, &s).energy, -2041.5, 0);
    mlip_model_destroy(&model);
}

static mlip_model *model_of_89_elements(void)
{
    char shape[1000] = "'channels': 6, 'zbl': true, 'transform': 'agnesi', 'elements': ['H'";
    for (int z = 2; z <= 89; z++)
        snprintf(shape + strlen(shape), sizeof shape - strlen(shape), ", '%s'%s",
                 mlip_element_symbol(z), z == 89 ? "]" : "");
    return make_model(shape, 1);
}

/* Twelve elements get only the rows that they touch, and five get whole tables. */
static void takes_89_elements_with_tables_for_those_in_use(void **state)
{
    (void)state;
    mlip_model *model = model_of_89_elements();
    mlip_engine *engine = make_engine(model, "double", 2);
    const int sizes[] = {5, 12, 2, 5};
    for (int k = 0; k < (int)LENGTH(sizes); k++) {
        structure s = random_crystal(sizes[k], 1, 9);
        for (int i = 0; i < s.n_atoms; i++)
            s.element[i] = 88 - 7 * i - k;
        double expected[MAX_ATOMS];
        oracle_energy(model, &s, false, expected);
        mlip_batch *batch = make_batch(&s, 1, mlip_model_cutoff(model));
        const outcome found = evaluate_system(engine, mlip_batch_system(batch));
        assert_all_near(found.atom_energy, expected, (size_t)s.n_atoms, rounding);
        mlip_batch_destroy(&batch);
    }
    /* Tables for all 4,005 pairs would take over 500 MiB. */
    assert_in_range(mlip_engine_describe(engine).bytes, 1, 32 << 20);
    mlip_engine_destroy(&engine);
    mlip_model_destroy(&model);
}

int main(void)
{
    const struct CMUnitTest on_each[] = {
        cmocka_unit_test(matches_the_oracle),
        cmocka_unit_test(forces_are_minus_the_gradient),
        cmocka_unit_test(virial_is_minus_the_strain_derivative),
        cmocka_unit_test(keeps_its_predictions_with_other_elements),
        cmocka_unit_test(turns_with_the_atoms),
        cmocka_unit_test(ignores_order_and_origin),
        cmocka_unit_test(a_supercell_repeats_its_cell),
        cmocka_unit_test(fades_smoothly_at_the_cutoff),
        cmocka_unit_test(energy_is_the_work_across_each_cutoff),
        cmocka_unit_test(mixed_precision_follows_double_far_from_the_origin),
    };
    const struct CMUnitTest on_shortcuts[] = {
        cmocka_unit_test(shortcuts_match_the_oracle),
        cmocka_unit_test(forces_are_minus_the_gradient),
    };
    const struct CMUnitTest once[] = {
        cmocka_unit_test(a_fine_table_is_the_network_itself),
        cmocka_unit_test(a_plain_first_block_leaves_a_lone_atom_at_its_reference),
        cmocka_unit_test(exact_tables_keep_kinks_and_ends),
        cmocka_unit_test(takes_89_elements_with_tables_for_those_in_use),
    };
    return run_on_each_model(on_each, LENGTH(on_each)) +
               run_on_walled_models(on_each, LENGTH(on_each)) +
               run_on_shortcuts(on_shortcuts, LENGTH(on_shortcuts)) +
               cmocka_run_group_tests(once, NULL, NULL) >
           0;
}
