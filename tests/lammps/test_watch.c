/* Each atom's grade, and the watch on it. */
#include "lammps/harness.h"

#define STYLE_OF(words)                                                                            \
    "units metal\n" READ "pair_style mlip " words " precision double device ${device}\n" COEFF

/* From step 25 on, atom 7 is 0.5 angstrom from atom 6. */
#define COLLISION                                                                                  \
    "group moved id 7\nvariable dx equal (step>=25)*(0.5-%.17g)\nvariable zero equal 0\n"          \
    "neigh_modify delay 0\nfix 1 moved move variable v_dx v_zero v_zero NULL NULL NULL\n"

static const double spacing = 2.6;

/* A row of eight atoms, and models that give each the same grade unless it is at the wall. */
static int write_row(void **state)
{
    (void)state;
    structure s = {8, {0}, {0}, {{8 * spacing, 0, 0}, {0, 9, 0}, {0, 0, 9}}, {true, true, true}};
    for (ptrdiff_t i = 0; i < 8; i++)
        s.position[3 * i] = spacing * (i + 0.5);
    write_data_file(&s);
    mlip_model *model = NULL;
    assert_ok(mlip_model_create("{\"elements\": [\"Si\", \"O\", \"H\"], \"channels\": 3, "
                                "\"cutoff\": 4, \"wall\": true}",
                                1, &model, &err));
    give_random_grade(model, 0.5, 0);
    assert_ok(mlip_model_save(model, NULL, "inside.bin", &err));
    give_random_grade(model, 1.5, 0);
    assert_ok(mlip_model_save(model, NULL, "outside.bin", &err));
    mlip_model_destroy(&model);
    return 0;
}

static int count_of(const char *text, const char *part)
{
    int count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

static void a_run_ends_with_how_much_of_it_was_outside(void **state)
{
    (void)state;
    const char *log = expect_status(0, run_lammps(2, LOAD STYLE_OF("inside.bin") "run 25\n"))->out;
    assert_contains(log,
                    "mlip: 0% of the atoms were outside the training data, and 0% far outside, "
                    "in 0 of the 4 steps that were checked; the highest grade was 0.5");
    assert_null(strstr(log, "WARNING: pair_style mlip"));
    log =
        expect_status(0, run_lammps(1, LOAD STYLE_OF("outside.bin") "run 5\nrun 5 pre no post no\n"
                                                                    "minimize 0 0 3 9\n"))
            ->out;
    assert_int_equal(
        count_of(log, "mlip: 100% of the atoms were outside the training data, and 0%"), 3);
    assert_null(strstr(log, "WARNING: pair_style mlip"));
}

static void the_first_atom_far_outside_gets_one_warning(void **state)
{
    (void)state;
    for (int ranks = 1; ranks <= 3; ranks += 2) {
        const char *log =
            expect_status(
                0, run_lammps(ranks, LOAD STYLE_OF("inside.bin") COLLISION "run 50\n", spacing))
                ->out;
        assert_int_equal(count_of(log, "WARNING: pair_style mlip"), 1);
        assert_true(
            strstr(log,
                   "step 30: atom id 6 is far outside the training data, with a grade of 10") ||
            strstr(log, "step 30: atom id 7 is far outside the training data, with a grade of 10"));
        assert_contains(log, "12.5% far outside, in 3 of the 6 steps");
    }
}

static void it_can_stop_the_run_or_be_ignored(void **state)
{
    (void)state;
    const program_run *r =
        run_lammps(2, LOAD STYLE_OF("inside.bin extrapolation stop") COLLISION "run 50\n", spacing);
    assert_int_not_equal(r->status, 0);
    assert_contains(r->out, "ERROR: pair_style mlip, step 30: atom id");
    r = expect_status(
        0, run_lammps(1, LOAD STYLE_OF("inside.bin extrapolation ignore") COLLISION "run 50\n",
                      spacing));
    assert_null(strstr(r->out, "outside"));
    assert_contains(run_lammps(1, LOAD STYLE_OF("inside.bin extrapolation maybe"))->out,
                    "must be warn, stop or ignore");
}

static void a_model_without_a_grade_says_so(void **state)
{
    (void)state;
    assert_contains(expect_status(0, run_lammps(1, LOAD USUAL "run 0\n"))->out, "has no grade");
    assert_contains(run_lammps(1, LOAD STYLE_OF("model.bin extrapolation stop"))->out,
                    "ERROR: pair_style mlip: the model has no grade");
    assert_contains(run_lammps(1, LOAD USUAL "fix g all pair 1 mlip grade 1\nrun 0\n")->out,
                    "ERROR: pair_style mlip: the model has no grade");
}

static void fix_pair_gives_each_atoms_grade(void **state)
{
    (void)state;
    mlip_model *model = saved_model("'channels': 5, 'message_norm': 3", 1, "graded.bin");
    give_random_grade(model, 0, 1);
    assert_ok(mlip_model_save(model, NULL, "graded.bin", &err));
    const structure first = random_crystal(20, 3, 3);
    write_data_file(&first);
    for (int ranks = 1; ranks <= 3; ranks += 2) {
        lammps_outcome(
            ranks,
            STYLE_OF("graded.bin extrapolation ignore") "fix g all pair 7 mlip grade 1\nvelocity "
                                                        "all create 3000 1 loop geom\n"
                                                        "neigh_modify delay 0\nfix 1 all nve/limit "
                                                        "0.05\nrun 7\n"
                                                        "write_dump all custom grade.dump f_g "
                                                        "modify sort id format float %.17g\n",
            20, metal);
        const structure s = last_structure();
        mlip_engine *engine = make_engine(model, "double", 1);
        mlip_batch *batch = make_batch(&s, 1, mlip_model_cutoff(model));
        double found[20], expected[20];
        assert_ok(mlip_evaluate_with(engine, mlip_batch_system(batch), &(mlip_result){0},
                                     &(mlip_extras){.grade = expected}, &err));
        read_numbers("grade.dump", 9, found, 20);
        assert_all_near(found, expected, 20, 1e-9);
        mlip_batch_destroy(&batch);
        mlip_engine_destroy(&engine);
    }
    mlip_model_destroy(&model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_run_ends_with_how_much_of_it_was_outside, write_row),
        cmocka_unit_test_setup(the_first_atom_far_outside_gets_one_warning, write_row),
        cmocka_unit_test_setup(it_can_stop_the_run_or_be_ignored, write_row),
        cmocka_unit_test_setup(a_model_without_a_grade_says_so, write_row),
        cmocka_unit_test(fix_pair_gives_each_atoms_grade),
    };
    return run_on_model(tests, LENGTH(tests));
}
