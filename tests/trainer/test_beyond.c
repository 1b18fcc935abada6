/* What a run gives a potential for beyond its data: lone atoms, ranges and a grade. */
#include "mlip/ranges.h"
#include "model/model.h"
#include "support/random.h"
#include "support/training.h"

#define BRIEFLY "--train frames.xyz --epochs 1 "
#define LONE "--train frames.xyz lone.xyz --epochs 1 "
#define TUNE "rm -rf run; mlip-train --out run --threads 1 --device cpu --epochs 2 --from "

static const char *const architectures[] = {
    "", "--preset nequip --set model.layers=1 ", "--preset painn --set model.layers=1 ",
    "--preset m3gnet --set model.layers=1 --set model.triplet_cutoff=3 "};

static void write_scaled_frames(const char *path, int count, double scale)
{
    double matrix[3][3] = {{scale, 0, 0}, {0, scale, 0}, {0, 0, scale}};
    FILE *stream = fopen(path, "w");
    for (int i = 0; i < count; i++) {
        const structure plain = rattled_rock_salt(500 + (uint64_t)i),
                        s = transformed(&plain, matrix);
        const outcome labels = morse_labels(&s);
        write_frame(stream, &s, &labels, WITH_ALL);
    }
    fclose(stream);
}

static int train_start(void **state)
{
    (void)state;
    write_morse_frames("frames.xyz", 500, 1, WITH_ALL);
    write_morse_frames("alike.xyz", 1000, 1000, WITH_ALL);
    write_scaled_frames("crushed.xyz", 3, 0.7);
    write_scaled_frames("pressed.xyz", 20, 0.93);
    write_text("lone.xyz", "1\nenergy=-1\nSi 0 0 0\n1\nenergy=-2\nO 0 0 0\n");
    return run("mlip-train --out start --overwrite " SMALL "--train frames.xyz --epochs 6")->status;
}

/* Elements 0 and 1 of a test's structure are Si and O, which a trained model has the other way. */
static double energy_of(const char *path, structure s)
{
    mlip_model *model = load_weights(path);
    for (int i = 0; i < s.n_atoms; i++)
        s.element[i] = mlip_model_element(model, s.element[i] ? 8 : 14);
    const double energy = evaluate_on_cpu(model, &s).energy;
    mlip_model_destroy(&model);
    return energy;
}

static double lone_energy(const char *path, int element)
{
    return energy_of(path, (structure){1, {0}, {element}, {{0}}, {false}});
}

static const program_run *train_small(const char *shape, const char *options)
{
    return expect_status(0, run("rm -rf run; mlip-train --out run --set model.channels=4 --set "
                                "model.cutoff=4 --threads 1 --device cpu %s %s",
                                *shape ? shape : "--preset mace-32", options));
}

static void a_lone_atom_lies_at_its_energy_in_the_data(void **state)
{
    (void)state;
    for (size_t k = 0; k < LENGTH(architectures); k++) {
        assert_contains(train_small(architectures[k], LONE)->err, "at its energy in the data");
        assert_near(lone_energy("run/model.bin", 0), -1, 1e-12);
        assert_near(lone_energy("run/model.bin", 1), -2, 1e-12);
    }
}

/* The median atom is a few tenths of an eV from this one frame's mean, in so short a run. */
static void without_one_it_lies_a_cohesive_energy_higher(void **state)
{
    (void)state;
    for (size_t k = 0; k < LENGTH(architectures); k++) {
        assert_contains(train_small(architectures[k], BRIEFLY)->err, "tabulated cohesive energy");
        const double apart = lone_energy("run/model.bin", 0) + lone_energy("run/model.bin", 1);
        assert_near(apart - energy_of("run/model.bin", rattled_rock_salt(1)) / 4, 4.63 + 2.6, 0.3);
    }
}

static void fit_leaves_it_to_the_network_and_the_wall_can_be_refused(void **state)
{
    (void)state;
    const program_run *r = expect_status(
        0, run(TRAIN BRIEFLY "--set model.reference_energies=fit --set model.wall=false"));
    assert_contains(r->err, "where the network puts it");
    mlip_model *model = load_weights("run/model.bin");
    assert_false(model->settings.wall);
    assert_true(isnan(model->range[0].lone_energy) && mlip_model_has_grade(model));
    mlip_model_destroy(&model);
}

static double shortest_in(const char *path, int first, int second)
{
    mlip_model *model = load_weights(path);
    const double found =
        model->shortest[2 * mlip_model_element(model, first) + mlip_model_element(model, second)];
    mlip_model_destroy(&model);
    return found;
}

static void write_dimers(void)
{
    FILE *stream = fopen("dimers.xyz", "w");
    for (int i = 0; i < 20; i++) {
        const structure s = {2, {0, 0, 0, 1.5 + 0.05 * i, 0, 0}, {0, 1}, {{0}}, {false}};
        const outcome labels = morse_labels(&s);
        write_frame(stream, &s, &labels, WITH_ENERGY | WITH_FORCES);
    }
    fclose(stream);
}

static void the_ranges_are_those_of_the_frames(void **state)
{
    (void)state;
    write_dimers();
    expect_status(0, run(TRAIN "--train dimers.xyz --epochs 1"));
    assert_near(shortest_in("run/model.bin", 14, 8), 1.5, 1e-12);
    assert_true(isnan(shortest_in("run/model.bin", 14, 14)));
    mlip_model *model = load_weights("run/model.bin");
    assert_near(model->range[0].most_crowding, pow(1 - 1.5 / 4, 3), 1e-12);
    assert_near(model->range[0].frames, 20, 0);
    mlip_model_destroy(&model);
    const char *text = expect_status(0, run("mlip info run/model.bin"))->out;
    assert_contains(text, "shortest to Si       1.5 -");
    assert_contains(text, "over 2 is far outside");
    assert_contains(run("mlip info " FIXTURE_FOLDER "/format-1.bin")->out, "has no grade");
}

static void the_wall_changes_nothing_on_the_training_frames(void **state)
{
    (void)state;
    mlip_model *model = load_weights("start/model.bin");
    model->settings.wall = false;
    model->range[0].lone_energy = model->range[1].lone_energy = NAN;
    assert_ok(mlip_model_save(model, NULL, "bare.bin", &err));
    mlip_model_destroy(&model);
    const program_run *r =
        expect_status(0, run("mlip eval start/model.bin bare.bin frames.xyz --json"));
    assert_near(number_in(r->out, NULL, "force_deviation_max"), 0, 0);
}

static void eval_and_relax_report_the_grade(void **state)
{
    (void)state;
    const program_run *r = expect_status(0, run("mlip eval start/model.bin alike.xyz --json"));
    assert_near(number_in(r->out, NULL, "frames_outside"), 0, 50); /* 5% of them */
    assert_near(number_in(r->out, NULL, "frames_far_outside"), 0, 5);
    assert_true(number_in(r->out, NULL, "grade_max") > 0.7);

    r = expect_status(0, run("mlip eval start/model.bin crushed.xyz --output graded.xyz"));
    assert_contains(r->out, "and 3 far outside");
    assert_contains(r->err, "3 of 3 frames are far outside");
    assert_contains(run("cat graded.xyz")->out, "mlip_grade:R:1");
    assert_contains(run("cat graded.xyz")->out, "mlip_max_grade=");

    r = expect_status(0, run("mlip relax start/model.bin crushed.xyz --output relaxed.xyz --json"));
    assert_near(number_in(r->out, NULL, "frames_far_outside"), 3, 0);
    assert_contains(run("cat relaxed.xyz")->out, "mlip_max_grade=");
}

static void one_model_selects_what_it_has_not_seen(void **state)
{
    (void)state;
    const program_run *r = expect_status(0, run("mlip select frames.xyz crushed.xyz --models "
                                                "start/model.bin --count 1 --output picked.xyz"));
    assert_contains(r->out, "crushed.xyz:");
    assert_contains(r->out, ": grade ");
}

/* The energy per atom of rock salt with every atom on its floor, above the reference energies. */
static double floor_of(const mlip_model *model)
{
    return (model->range[0].least_energy + model->range[1].least_energy) / 2;
}

/* Likewise, of the lowest frame of frames.xyz. */
static double lowest_frame(const char *path, const mlip_model *model)
{
    double lowest = INFINITY;
    uint64_t seed = 1;
    for (int i = 0; i < 500; i++) {
        const structure s = rattled_rock_salt(mlip_random_bits(&seed));
        lowest = fmin(lowest, energy_of(path, s) / s.n_atoms);
    }
    return lowest - (model->settings.reference_energy[0] + model->settings.reference_energy[1]) / 2;
}

/* Further training moves energy from one element to the other, which must not sink the sum. */
static void the_floors_of_a_compound_add_up_to_its_lowest_frame(void **state)
{
    (void)state;
    expect_status(0, run(TUNE "start/model.bin --train frames.xyz"));
    mlip_model *before = load_weights("start/model.bin"), *after = load_weights("run/model.bin");
    const double lowest = lowest_frame("start/model.bin", before), floats = 1e-5;
    assert_near(floor_of(before), lowest, floats);
    assert_near(floor_of(after), fmin(lowest, lowest_frame("run/model.bin", after)), floats);
    mlip_model_destroy(&before);
    mlip_model_destroy(&after);
}

static void fine_tuning_widens_the_ranges_and_keeps_the_lone_atoms(void **state)
{
    (void)state;
    expect_status(0, run(TUNE "start/model.bin --train pressed.xyz"));
    mlip_model *before = load_weights("start/model.bin"), *after = load_weights("run/model.bin");
    for (int i = 0; i < 2; i++) {
        assert_true(after->range[i].most_crowding > before->range[i].most_crowding);
        assert_near(after->range[i].least_coordination, before->range[i].least_coordination, 0);
        assert_near(after->range[i].lone_energy, before->range[i].lone_energy, 0);
    }
    assert_true(floor_of(after) < floor_of(before) + 1e-12); /* rounding */
    mlip_model_destroy(&before);
    mlip_model_destroy(&after);
    const program_run *r = expect_status(0, run("mlip eval run/model.bin pressed.xyz --json"));
    assert_near(number_in(r->out, NULL, "frames_far_outside"), 0, 0);
}

/* As an imported model has none, whose range is far wider than any user's frames. */
static void a_model_without_a_wall_gains_only_a_grade(void **state)
{
    (void)state;
    expect_status(0, run("mlip init --preset mace-32 --set model.channels=4 --elements O,Si "
                         "--output plain.bin"));
    expect_status(0, run(TUNE "plain.bin --train frames.xyz lone.xyz --set data.outliers=keep"));
    mlip_model *model = load_weights("run/model.bin");
    assert_true(mlip_model_has_grade(model) && !model->settings.wall);
    assert_true(isnan(model->range[0].lone_energy) && isnan(model->shortest[0]));
    mlip_model_destroy(&model);
}

static void another_target_has_no_wall(void **state)
{
    (void)state;
    expect_status(0, run("sed 's/energy=/gap=/' frames.xyz >gaps.xyz"));
    expect_status(0, run(TRAIN "--train gaps.xyz --epochs 1 --set model.target=sum --set "
                               "model.target_name=gap"));
    mlip_model *model = load_weights("run/model.bin");
    assert_true(!model->settings.wall && isnan(model->range[0].lone_energy));
    mlip_model_destroy(&model);
}

/* AdamW in double precision leaves the weights alike to rounding. */
static void ranks_agree_on_the_ranges_and_the_grade(void **state)
{
    (void)state;
    double found[2][3];
    for (int k = 0; k < 2; k++) {
        expect_status(0, run("rm -rf run; " RANKS "%d mlip-train --out run " SMALL BRIEFLY
                             "--precision double --set train.optimizer=adamw",
                             1 + 2 * k));
        found[k][0] = shortest_in("run/model.bin", 14, 8);
        found[k][1] = lone_energy("run/model.bin", 0);
        found[k][2] =
            number_in(run("mlip eval run/model.bin pressed.xyz --json")->out, NULL, "grade_max");
    }
    for (int i = 0; i < 3; i++)
        assert_near(found[1][i], found[0][i], 1e-3 * fabs(found[0][i])); /* the map is in floats */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lone_atom_lies_at_its_energy_in_the_data),
        cmocka_unit_test(without_one_it_lies_a_cohesive_energy_higher),
        cmocka_unit_test(fit_leaves_it_to_the_network_and_the_wall_can_be_refused),
        cmocka_unit_test(the_ranges_are_those_of_the_frames),
        cmocka_unit_test(the_wall_changes_nothing_on_the_training_frames),
        cmocka_unit_test(eval_and_relax_report_the_grade),
        cmocka_unit_test(one_model_selects_what_it_has_not_seen),
        cmocka_unit_test(the_floors_of_a_compound_add_up_to_its_lowest_frame),
        cmocka_unit_test(fine_tuning_widens_the_ranges_and_keeps_the_lone_atoms),
        cmocka_unit_test(a_model_without_a_wall_gains_only_a_grade),
        cmocka_unit_test(another_target_has_no_wall),
        cmocka_unit_test(ranks_agree_on_the_ranges_and_the_grade),
    };
    return cmocka_run_group_tests(tests, train_start, NULL) > 0;
}
