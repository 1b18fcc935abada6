/* Fits to labels from a pair potential, of which some are spoilt, and others only hard. */
#include "support/training.h"

enum { N_FRAMES = 80, SPOILT = 7 };
#define SPOILT_PLACE "bad.xyz:72: "
/* With SOAP, any change of the frames moves so short a run as far as another seed does, which would
 * hide what a label has done. */
#define FIT                                                                                        \
    TRAIN "--test test.xyz --epochs 25 --set train.optimizer=adamw --set "                         \
          "train.settle_energies=false "

typedef void change(int number, structure *s, outcome *labels);

static void write_changed(const char *path, int count, uint64_t seed, change *apply)
{
    FILE *stream = fopen(path, "w");
    for (int i = 0; i < count; i++) {
        structure s = rattled_rock_salt(1000 * seed + (uint64_t)i);
        outcome labels = morse_labels(&s);
        if (apply)
            apply(i, &s, &labels);
        write_frame(stream, &s, &labels, WITH_ALL);
    }
    fclose(stream);
}

static double clean_energy, clean_force, clean_scale, clean_reference;

static double in_config(const char *key)
{
    return strtod(expect_status(0, run("grep -w %s run/config.yaml | cut -d: -f2", key))->out,
                  NULL);
}

static double first_reference(void)
{
    return strtod(
        run("mlip info run/model.bin --json | grep -A1 reference_energies | tail -1")->out, NULL);
}

static int fit_clean_frames(void **state)
{
    (void)state;
    write_changed("train.xyz", N_FRAMES, 1, NULL);
    write_changed("valid.xyz", 12, 2, NULL);
    write_changed("test.xyz", 40, 3, NULL);
    const program_run *r = expect_status(
        0, run(FIT "--train train.xyz --valid valid.xyz && cp run/model.bin clean.bin"));
    assert_null(strstr(r->err, "warning"));
    clean_energy = in_summary("test", "energy_rmse");
    clean_force = in_summary("test", "force_rmse");
    clean_scale = in_config("energy_scale");
    clean_reference = first_reference();
    return 0;
}

static void spoil_one_frame(int number, structure *s, outcome *labels)
{
    (void)s;
    if (number != SPOILT)
        return;
    labels->energy = 0;
    labels->force[4] = 1e4;
    labels->virial[0] = 1e5;
}

static void absurd_labels_are_named_and_change_little(void **state)
{
    (void)state;
    static const char *const splits[] = {"--train bad.xyz --valid valid.xyz",
                                         "--train train.xyz --valid bad.xyz"};
    for (int k = 0; k < 2; k++) {
        write_changed("bad.xyz", k ? 12 : N_FRAMES, 1 + (uint64_t)k, spoil_one_frame);
        const program_run *r = expect_status(0, run(FIT "%s", splits[k]));
        assert_contains(r->err, SPOILT_PLACE "its energy lies 3.");
        assert_contains(r->err, SPOILT_PLACE "its forces reach 1e+04 eV/A");
        assert_contains(r->err, SPOILT_PLACE "its stress is");
        assert_near(in_summary("test", "force_rmse"), clean_force, clean_force / 10);
        assert_near(in_summary("test", "energy_rmse"), clean_energy, clean_energy / 10);
    }
    assert_contains(expect_status(0, run("mlip data bad.xyz"))->err, SPOILT_PLACE "its energy");
}

static void spoil_grossly(int number, structure *s, outcome *labels)
{
    spoil_one_frame(number, s, labels);
    labels->energy += number == SPOILT ? 1e6 : 0;
}

/* A frame at the cap has about 10 eV/A where the others have 1.3, and so adds a third to the RMS.
 */
static void labels_that_are_kept_move_neither_scales_nor_the_best_epoch(void **state)
{
    (void)state;
    write_changed("bad.xyz", N_FRAMES, 1, spoil_grossly);
    expect_status(0, run(FIT "--train bad.xyz --valid valid.xyz --epochs 1 --set "
                             "data.outliers=keep"));
    assert_near(in_config("energy_scale"), clean_scale, clean_scale / 2);
    assert_near(first_reference(), clean_reference, 0.005);
    for (int count = 12; count > 0; count -= 11) {
        write_changed("bad.xyz", 12, 2, spoil_one_frame);
        const program_run *r =
            expect_status(0, run("tail -n +%d bad.xyz | head -%d >some.xyz; " FIT
                                 "--train train.xyz --valid some.xyz --set data.outliers=keep",
                                 count > 1 ? 1 : 10 * SPOILT + 1, 10 * count));
        assert_contains(r->err, "that label is kept");
        assert_near(in_summary("test", "force_rmse"), clean_force, clean_force / 10);
    }
}

static void fine_tuning_leaves_absurd_labels_out_too(void **state)
{
    (void)state;
    write_changed("bad.xyz", 20, 4, spoil_grossly);
    const program_run *r =
        expect_status(0, run("rm -rf run; mlip-train --from clean.bin --train "
                             "bad.xyz --test test.xyz --epochs 3 --out run "
                             "--set train.optimizer=adamw --set train.settle_energies=false"));
    assert_contains(r->err, SPOILT_PLACE "its energy");
    assert_near(first_reference(), clean_reference, 0.005);
    assert_near(in_summary("test", "force_rmse"), clean_force, clean_force / 10);
}

/* A squeezed cell, a cell pulled apart, a close dimer and a lone atom. */
static void make_some_hard(int number, structure *s, outcome *labels)
{
    const double scale = number == 0 ? 0.6 : number == 1 ? 1.9 : 1;
    *s = transformed(s, (double[3][3]){{scale}, {0, scale}, {0, 0, scale}});
    if (number == 2 || number == 3)
        *s = (structure){.n_atoms = 4 - number,
                         .cell = {{20}, {0, 20}, {0, 0, 20}},
                         .periodic = {1, 1, 1},
                         .position = {0, 0, 0, 0.7}};
    *labels = morse_labels(s);
}

static void hard_frames_stay(void **state)
{
    (void)state;
    write_changed("hard.xyz", N_FRAMES, 1, make_some_hard);
    const program_run *r = expect_status(0, run(TRAIN "--train hard.xyz --epochs 1"));
    assert_contains(r->err, "have an outlying energy");
    assert_contains(r->err, "have an outlying force");
    assert_null(strstr(r->err, "left out"));
}

static void shift_every_other(int number, structure *s, outcome *labels)
{
    labels->energy += number % 2 * 0.6 * s->n_atoms;
}

static void shift_a_third_far(int number, structure *s, outcome *labels)
{
    labels->energy -= (number % 3 == 0) * 150.0 * s->n_atoms;
}

static void labels_that_contradict_each_other_stop_the_run(void **state)
{
    (void)state;
    write_changed("near.xyz", N_FRAMES, 1, shift_every_other);
    write_changed("far.xyz", N_FRAMES, 1, shift_a_third_far);
    static const char *const cases[][2] = {
        {"near.xyz", "two zeros"},
        {"far.xyz", "zeros"},
        {"train.xyz --set data.forces_sign=-1", "data.forces_sign"},
        {"train.xyz --set data.stress_sign=-1", "data.stress_sign"},
        {"train.xyz --set data.energy_unit=kcal/mol", "check data.energy_unit (they look like eV)"},
        {"train.xyz --set data.energy_unit=hartree", "data.energy_unit"},
        {"train.xyz --set data.forces_unit=hartree/bohr", "data.forces_unit"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        const char *said = expect_status(1, run(FIT "--train %s", cases[i][0]))->err;
        assert_contains(strstr(said, "error: "), cases[i][1]);
        assert_false(file_exists("run/summary.json"));
    }
    assert_contains(
        expect_status(0, run(FIT "--train near.xyz --epochs 1 --set data.outliers=keep"))->err,
        "two zeros");
}

static void a_model_that_has_learnt_nothing_is_said_to_be_so(void **state)
{
    (void)state;
    assert_contains(expect_status(0, run(FIT "--train train.xyz --max-time 0.001s"))->err,
                    "a constant: its force error");
}

static void a_frame_in_two_splits_is_not_trained_on(void **state)
{
    (void)state;
    const program_run *r =
        expect_status(0, run(FIT "--train train.xyz test.xyz valid.xyz --valid valid.xyz"));
    assert_contains(r->err, "40 train frames are test frames too");
    assert_contains(r->err, "12 train frames are valid frames too");
    assert_near(weights_differ_by("clean.bin", "run/model.bin"), 0, 0);

    expect_status(
        0, run(TRAIN "--train valid.xyz valid.xyz --epochs 1 --set data.valid_fraction=0.04"));
    assert_true(in_summary("train", "frames") == 24 && isnan(in_summary(NULL, "valid")));
    assert_contains(expect_status(1, run(FIT "--train test.xyz"))->err, "none is left to train on");
}

static void an_absurd_value_of_another_target_is_left_out(void **state)
{
    (void)state;
    write_changed("bad.xyz", 20, 1, spoil_grossly);
    const program_run *r = expect_status(
        0, run(TRAIN
               "--train bad.xyz --epochs 1 --set model.target=sum --set model.target_name=energy"));
    assert_contains(r->err, SPOILT_PLACE "its energy lies");
    assert_near(in_config("energy_scale"), 0, 0.2); /* the energies spread by 0.07 eV/atom */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(absurd_labels_are_named_and_change_little),
        cmocka_unit_test(labels_that_are_kept_move_neither_scales_nor_the_best_epoch),
        cmocka_unit_test(fine_tuning_leaves_absurd_labels_out_too),
        cmocka_unit_test(hard_frames_stay),
        cmocka_unit_test(labels_that_contradict_each_other_stop_the_run),
        cmocka_unit_test(a_model_that_has_learnt_nothing_is_said_to_be_so),
        cmocka_unit_test(a_frame_in_two_splits_is_not_trained_on),
        cmocka_unit_test(an_absurd_value_of_another_target_is_left_out),
    };
    return cmocka_run_group_tests(tests, fit_clean_frames, NULL) > 0;
}
