/* The engine's contract: lists, ghosts, threads, absent atoms, reuse and refusals. */
#include "support/cases.h"

static const double rounding = 1e-11; /* sums of doubles, taken in another order */

static void filters_a_wide_list(void **state)
{
    structure s = random_crystal(9, 3, 1);
    mlip_engine *engine = make_engine(*state, "double", 1);
    mlip_batch *wide = make_batch(&s, 1, mlip_model_cutoff(*state) + 1.5);
    mlip_system system = *mlip_batch_system(wide);
    system.position = s.position;
    for (int call = 0; call < 3; call++) {
        const outcome found = evaluate_system(engine, &system),
                      expected = evaluate_on_cpu(*state, &s);
        assert_same_outcome(&found, &expected, s.n_atoms, rounding);
        assert_true(mlip_engine_describe(engine).n_edges < system.first_pair[s.n_atoms]);
        system.same_pairs = true; /* while atoms move, and change their elements */
        s.position[4] += 0.3;
        s.element[call] = 2;
        system.element = s.element;
    }
    mlip_batch_destroy(&wide);
    mlip_engine_destroy(&engine);
}

static void threads_change_only_the_rounding(void **state)
{
    const structure s = random_crystal(61, 3, 2);
    const outcome expected = evaluate_on_cpu(*state, &s);
    mlip_batch *batch = make_batch(&s, 1, mlip_model_cutoff(*state));
    mlip_engine *engine = make_engine(*state, "double", 3);
    const outcome found = evaluate_system(engine, mlip_batch_system(batch));
    assert_same_outcome(&found, &expected, s.n_atoms, rounding);
    mlip_engine_destroy(&engine);
    mlip_batch_destroy(&batch);
}

static void the_same_threads_give_the_same_bits(void **state)
{
    const structure s = random_crystal(61, 3, 2);
    mlip_batch *batch = make_batch(&s, 1, mlip_model_cutoff(*state));
    outcome found[3];
    for (size_t run = 0; run < LENGTH(found); run++) {
        mlip_engine *engine = make_cpu_engine(*state, "mixed", 3);
        found[run] = evaluate_system(engine, mlip_batch_system(batch));
        assert_memory_equal(&found[run], &found[0], sizeof found[0]);
        mlip_engine_destroy(&engine);
    }
    mlip_batch_destroy(&batch);
}

/* Every periodic image in the list becomes a ghost of its own. */
enum { MAX_GHOSTS = 1000 };
typedef struct {
    int n_atoms, n_ghosts, n_calls;
    int32_t owner[MAX_GHOSTS], element[MAX_GHOSTS], sender[MAX_GHOSTS];
    double position[3 * MAX_GHOSTS];
} ghost_world;

static void exchange(ghost_world *w, const mlip_rows *rows, bool to_owners)
{
    w->n_calls++;
    assert_true(rows->is_double);
    const size_t stride = (size_t)rows->lines * (size_t)rows->stride;
    for (int g = w->n_atoms; g < w->n_atoms + w->n_ghosts; g++)
        for (int k = 0; k < rows->lines * rows->count; k++) {
            const int at = k / rows->count * rows->stride + k % rows->count;
            double *ghost = (double *)rows->data + (rows->row ? rows->row[g] : g) * stride + at;
            double *owner = (double *)rows->data +
                            (rows->row ? rows->row[w->owner[g]] : w->owner[g]) * stride + at;
            if (to_owners)
                *owner += *ghost;
            else
                *ghost = *owner;
        }
}

static void to_ghosts(void *context, const mlip_rows *rows)
{
    exchange(context, rows, false);
}

static void to_owners(void *context, const mlip_rows *rows)
{
    exchange(context, rows, true);
}

static mlip_system with_ghosts(const mlip_system *periodic, ghost_world *w)
{
    w->n_atoms = periodic->n_atoms;
    memcpy(w->position, periodic->position, sizeof(double) * 3 * w->n_atoms);
    memcpy(w->element, periodic->element, sizeof(int32_t) * w->n_atoms);
    for (int64_t pair = 0; pair < periodic->first_pair[w->n_atoms]; pair++) {
        const int32_t *shift = &periodic->shift[3 * pair], owner = periodic->sender[pair];
        w->sender[pair] = owner;
        if (!shift[0] && !shift[1] && !shift[2])
            continue;
        const int ghost = w->sender[pair] = w->n_atoms + w->n_ghosts++;
        assert_true(ghost < MAX_GHOSTS);
        w->owner[ghost] = owner;
        w->element[ghost] = w->element[owner];
        for (int x = 0; x < 3; x++)
            w->position[3 * ghost + x] = w->position[3 * owner + x] + shift[0] * periodic->cell[x] +
                                         shift[1] * periodic->cell[3 + x] +
                                         shift[2] * periodic->cell[6 + x];
    }
    return (mlip_system){.n_atoms = w->n_atoms,
                         .n_ghosts = w->n_ghosts,
                         .n_frames = 1,
                         .position = w->position,
                         .element = w->element,
                         .first_pair = periodic->first_pair,
                         .sender = w->sender};
}

static void ghosts_stand_for_images(void **state)
{
    const structure s = random_crystal(7, 3, 3);
    mlip_batch *batch = make_batch(&s, 1, mlip_model_cutoff(*state));
    ghost_world world = {0};
    const mlip_halo halo = {.context = &world, .to_ghosts = to_ghosts, .to_owners = to_owners};
    mlip_system system = with_ghosts(mlip_batch_system(batch), &world);
    system.halo = &halo;
    mlip_engine *engine = make_engine(*state, "double", 2);
    const outcome found = evaluate_system(engine, &system), expected = evaluate_on_cpu(*state, &s);
    assert_same_outcome(&found, &expected, s.n_atoms, rounding);

    /* A rank with no atoms has to make the same calls. */
    const int n_calls = world.n_calls;
    world = (ghost_world){0};
    system.n_atoms = system.n_ghosts = 0;
    assert_near(evaluate_system(engine, &system).energy, 0, 0);
    assert_int_equal(world.n_calls, n_calls);
    mlip_engine_destroy(&engine);
    mlip_batch_destroy(&batch);
}

/* Adds (r_i - r_j) dU_i/dr_j for one coordinate of atom j, by central differences. */
static void images_need_no_halo(void **state)
{
    const structure s = random_crystal(7, 3, 3);
    mlip_batch *batch = make_batch(&s, 1, mlip_model_cutoff(*state));
    ghost_world world = {.owner = {0, 1, 2, 3, 4, 5, 6}};
    const mlip_system system = with_ghosts(mlip_batch_system(batch), &world);
    mlip_engine *engine = make_engine(*state, "double", 2);
    outcome found = {0};
    const mlip_result result = {.energy = &found.energy,
                                .virial = found.virial,
                                .force = found.force,
                                .atom_energy = found.atom_energy};
    assert_ok(evaluate_as_set(engine, &system, &result, world.owner, &err));
    const outcome expected = evaluate_on_cpu(*state, &s);
    assert_same_outcome(&found, &expected, s.n_atoms, rounding);

    /* Of a later one, of another element, of nothing, and no image at all. */
    const int32_t wrong[] = {8, (world.owner[7] + 1) % 6, -1, 7};
    for (size_t k = 0; k < LENGTH(wrong) && world.n_ghosts > 0; k++) {
        mlip_error cause;
        world.owner[7] = wrong[k];
        assert_int_equal(evaluate_as_set(engine, &system, &result, world.owner, &cause),
                         MLIP_ERROR_INPUT);
        assert_contains(cause.message, k < 3 ? "7 cannot be an image" : "ghosts need a halo");
    }
    mlip_engine_destroy(&engine);
    mlip_batch_destroy(&batch);
}

static void add_differences(mlip_engine *engine, double cutoff, structure s, int j, int x,
                            double *tensor)
{
    const double step = 1e-5, place = s.position[3 * j + x];
    outcome moved[2];
    for (int side = 0; side < 2; side++) {
        s.position[3 * j + x] = place + (side ? step : -step);
        mlip_batch *batch = make_batch(&s, 1, cutoff);
        moved[side] = evaluate_system(engine, mlip_batch_system(batch));
        mlip_batch_destroy(&batch);
    }
    s.position[3 * j + x] = place;
    for (int k = 0; k < 3 * s.n_atoms; k++)
        tensor[3 * (k % 3) + x] += (s.position[k] - s.position[3 * j + k % 3]) *
                                   (moved[1].atom_energy[k / 3] - moved[0].atom_energy[k / 3]) /
                                   (2 * step);
}

static void the_centroid_virial_follows_the_atoms_energies(void **state)
{
    structure s = random_crystal(7, 3, 3);
    s.periodic[0] = s.periodic[1] = s.periodic[2] = false;
    const double cutoff = mlip_model_cutoff(*state);
    mlip_batch *batch = make_batch(&s, 1, cutoff);
    mlip_engine *engine = make_engine(*state, "double", 2),
                *plain = make_cpu_engine(*state, "double", 1);
    double found[7][9], expected[9] = {0};
    assert_ok(mlip_evaluate(engine, mlip_batch_system(batch),
                            &(mlip_result){.centroid_virial = found[0]}, &err));
    for (int x = 0; x < 3; x++)
        add_differences(plain, cutoff, s, 2, x, expected);
    assert_all_near(found[2], expected, 9, 1e-6); /* the differences' own error */
    mlip_engine_destroy(&engine);
    mlip_engine_destroy(&plain);
    mlip_batch_destroy(&batch);
}

static double error_in_floats(const char *shape, const structure *s)
{
    mlip_model *model = make_model(shape, 1);
    mlip_engine *engine = make_engine(model, "mixed", 1);
    mlip_batch *batch = make_batch(s, 1, mlip_model_cutoff(model));
    outcome found = evaluate_system(engine, mlip_batch_system(batch));
    const outcome expected = evaluate_on_cpu(model, s);
    for (int k = 0; k < 3 * s->n_atoms; k++)
        found.force[k] -= expected.force[k];
    mlip_batch_destroy(&batch);
    mlip_engine_destroy(&engine);
    mlip_model_destroy(&model);
    return largest_of(found.force, 3 * (size_t)s->n_atoms);
}

/* What is left is the rounding of the coefficients, without that of the network before them. */
static void fine_tables_are_filled_in_double(void **state)
{
    (void)state;
#define FINE "'channels': 5, 'max_l': 1, 'transform': 'agnesi', 'table_intervals': 2000"
    const structure s = random_crystal(9, 3, 1);
    assert_true(error_in_floats(FINE ", 'double_intervals': 2000", &s) <
                error_in_floats(FINE, &s) / 3);
}

/* A CPU takes a lone frame of several elements by slices of channels and by element, and a batch in
 * plain order. 40 channels end in a part of a slice, and 211 atoms in a part of a second tile. */
static void slices_of_many_tables_change_only_the_rounding(void **state)
{
    (void)state;
    mlip_model *model = make_model("'channels': 40, 'max_l': 2, 'transform': 'agnesi'", 1);
    structure s[2] = {random_crystal(211, 3, 9), random_crystal(1, 1, 6)};
    s[0].element[6] = MLIP_ABSENT;
    mlip_batch *batch = make_batch(s, 2, mlip_model_cutoff(model));
    mlip_engine *engine = make_cpu_engine(model, "double", 1);
    double force[3 * 212], atom_energy[212];
    assert_ok(mlip_evaluate(engine, mlip_batch_system(batch),
                            &(mlip_result){.force = force, .atom_energy = atom_energy}, &err));
    const outcome found = evaluate(model, &s[0]);
    assert_all_near(found.force, force, 3 * (size_t)s[0].n_atoms, rounding);
    assert_all_near(found.atom_energy, atom_energy, (size_t)s[0].n_atoms, rounding);
    mlip_engine_destroy(&engine);
    mlip_batch_destroy(&batch);
    mlip_model_destroy(&model);
}

static void an_absent_atom_takes_no_part(void **state)
{
    structure s = random_crystal(7, 3, 4);
    s.element[6] = MLIP_ABSENT;
    const outcome found = evaluate(*state, &s);
    s.n_atoms = 6;
    const outcome expected = evaluate_on_cpu(*state, &s);
    assert_same_outcome(&found, &expected, 6, rounding);
    assert_true(found.atom_energy[6] == 0 && largest_of(found.force + 18, 3) == 0);
}

static void frames_in_a_batch_do_not_mix(void **state)
{
    structure s[3] = {random_crystal(5, 3, 5), random_crystal(1, 1, 6), random_crystal(20, 2, 7)};
    s[2].periodic[1] = false;
    mlip_batch *batch = make_batch(s, 3, mlip_model_cutoff(*state));
    mlip_engine *engine = make_engine(*state, "double", 2);
    double energy[3], only_energy[3], virial[3][6], atom_virial[26][6];
    const mlip_result all = {.energy = energy, .virial = virial[0], .atom_virial = atom_virial[0]};
    assert_ok(evaluate_as_set(engine, mlip_batch_system(batch), &all, NULL, &err));
    assert_ok(mlip_evaluate(engine, mlip_batch_system(batch), &(mlip_result){.energy = only_energy},
                            &err));
    assert_all_near(only_energy, energy, 3, rounding);
    for (int f = 0, first = 0; f < 3; first += s[f++].n_atoms) {
        const outcome expected = evaluate_on_cpu(*state, &s[f]);
        assert_near(energy[f], expected.energy, rounding * largest_of(energy, 3));
        assert_all_near(virial[f], expected.virial, 6, rounding);
        double sum[6] = {0};
        for (int k = 0; k < 6 * s[f].n_atoms; k++)
            sum[k % 6] += atom_virial[first + k / 6][k % 6];
        assert_all_near(sum, expected.virial, 6, rounding);
    }
    mlip_engine_destroy(&engine);
    mlip_batch_destroy(&batch);
}

static void memory_grows_only_with_the_system(void **state)
{
    mlip_engine *engine = make_engine(*state, "double", 2);
    const int sizes[] = {4, 40, 9, 40};
    size_t bytes[LENGTH(sizes)];
    for (size_t i = 0; i < LENGTH(sizes); i++) {
        const structure s = random_crystal(sizes[i], 3, 8);
        mlip_batch *batch = make_batch(&s, 1, mlip_model_cutoff(*state));
        const outcome found = evaluate_system(engine, mlip_batch_system(batch));
        const outcome expected = evaluate_on_cpu(*state, &s);
        assert_same_outcome(&found, &expected, s.n_atoms, rounding);
        bytes[i] = mlip_engine_describe(engine).bytes;
        mlip_batch_destroy(&batch);
    }
    assert_true(bytes[0] < bytes[1] && bytes[1] == bytes[3]);
    mlip_engine_destroy(&engine);
}

static void refuses_bad_systems(void **state)
{
    (void)state;
    mlip_model *model = make_model("'channels': 4", 1);
    mlip_engine *engine = make_engine(model, "mixed", 1);
    double position[] = {0, 0, 0, 1, 1, 1, 1, 1, 1}, force[9];
    int32_t element[] = {0, 1, 2}, sender[] = {1, 2, 0, 2, 0, 1};
    const int64_t first_pair[] = {0, 2, 4, 6};
    mlip_system system = {.n_atoms = 3,
                          .n_frames = 1,
                          .position = position,
                          .element = element,
                          .first_pair = first_pair,
                          .sender = sender};
    const mlip_result result = {.force = force};
    mlip_error cause;
    assert_int_equal(evaluate_as_set(engine, &system, &result, NULL, &cause), MLIP_ERROR_OVERLAP);
    assert_int_equal(cause.atom[0] * cause.atom[1], 2);
    position[7] = NAN;
    assert_int_equal(evaluate_as_set(engine, &system, &result, NULL, &cause),
                     MLIP_ERROR_NOT_FINITE);
    assert_int_equal(cause.atom[0], 2);
    position[7] = 2;
    element[1] = 3;
    assert_int_equal(evaluate_as_set(engine, &system, &result, NULL, &cause), MLIP_ERROR_INPUT);
    element[1] = 1;
    sender[5] = 3;
    assert_int_equal(evaluate_as_set(engine, &system, &result, NULL, &cause), MLIP_ERROR_INPUT);
    sender[5] = 1;
    assert_ok(evaluate_as_set(engine, &system, &result, NULL, &err)); /* and has taken no harm */
    mlip_engine_destroy(&engine);
    mlip_model_destroy(&model);
}

static void an_overflow_is_an_error(void **state)
{
    (void)state;
    mlip_model *model = make_model("'channels': 4, 'layers': 4, 'message_norm': 0.001", 1);
    mlip_engine *engine = make_engine(model, "mixed", 1);
    const structure s = random_crystal(5, 3, 1);
    mlip_batch *batch = make_batch(&s, 1, 4);
    double atom_energy[5];
    mlip_error cause;
    assert_int_equal(evaluate_as_set(engine, mlip_batch_system(batch),
                                     &(mlip_result){.atom_energy = atom_energy}, NULL, &cause),
                     MLIP_ERROR_NOT_FINITE);
    assert_false(isfinite(atom_energy[cause.atom[0]]));
    mlip_batch_destroy(&batch);
    mlip_engine_destroy(&engine);
    mlip_model_destroy(&model);
}

int main(void)
{
    const struct CMUnitTest on_each[] = {
        cmocka_unit_test(filters_a_wide_list),
        cmocka_unit_test(threads_change_only_the_rounding),
        cmocka_unit_test(the_same_threads_give_the_same_bits),
        cmocka_unit_test(ghosts_stand_for_images),
        cmocka_unit_test(images_need_no_halo),
        cmocka_unit_test(the_centroid_virial_follows_the_atoms_energies),
        cmocka_unit_test(an_absent_atom_takes_no_part),
        cmocka_unit_test(frames_in_a_batch_do_not_mix),
        cmocka_unit_test(memory_grows_only_with_the_system),
    };
    const struct CMUnitTest once[] = {
        cmocka_unit_test(refuses_bad_systems),
        cmocka_unit_test(fine_tables_are_filled_in_double),
        cmocka_unit_test(slices_of_many_tables_change_only_the_rounding),
        cmocka_unit_test(an_overflow_is_an_error),
    };
    return run_on_each_model(on_each, LENGTH(on_each)) +
               run_on_walled_models(on_each, LENGTH(on_each)) +
               cmocka_run_group_tests(once, NULL, NULL) >
           0;
}
