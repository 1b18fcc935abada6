/* What the trainer chooses and finds by itself. */
#include "config/config.h"
#include "support/random.h"
#include "support/training.h"

/* Rattled crystals whose lengths vary by `strain` either way. Their pressures are `gpa` too low. */
static void write_strained(const char *path, double strain, double gpa)
{
    FILE *stream = fopen(path, "w");
    uint64_t seed = 1;
    for (int i = 0; i < 60; i++) {
        const structure start = rattled_rock_salt((uint64_t)i);
        const double a =
            4.1 / start.cell[0][0] * (1 + strain * (2 * mlip_random_uniform(&seed) - 1));
        const structure s = transformed(&start, (double[3][3]){{a, 0, 0}, {0, a, 0}, {0, 0, a}});
        outcome labels = morse_labels(&s);
        for (int x = 0; x < 3; x++)
            labels.virial[x] -= gpa / GPA_PER_EV_A3 * s.cell[0][0] * s.cell[1][1] * s.cell[2][2];
        write_frame(stream, &s, &labels, WITH_ALL);
    }
    assert_int_equal(fclose(stream), 0);
}

static const program_run *train_on(double strain, double gpa, const char *options)
{
    write_strained("strained.xyz", strain, gpa);
    return expect_status(0, run(TRAIN "--train strained.xyz --epochs 60 %s", options));
}

/* The labels' offset is a constant pressure and the fitted one a constant virial, which differ by a
 * tenth at the ends of these volumes. */
static void a_pressure_offset_is_found_where_the_energies_show_it(void **state)
{
    (void)state;
    assert_contains(train_on(0.03, 3, "")->err, "fitted pressure offset: +");
    assert_near(in_summary(NULL, "pressure_offset"), 3, 0.3);
    const double energy_error = in_summary("train", "energy_rmse");
    assert_true(in_summary("valid", "stress_rmse") < 0.5);
    train_on(0.03, 3, "--set data.fit_pressure_offset=false");
    assert_near(in_summary(NULL, "pressure_offset"), 0, 0);
    assert_true(in_summary("train", "energy_rmse") > 2 * energy_error);
}

static void no_offset_is_made_up(void **state)
{
    (void)state;
    static const struct {
        double strain, gpa;
        const char *options;
    } cases[] = {{0.03, 0, ""}, {0, 3, ""}, {0.03, 3, "--set data.pressure_offset=1"}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        const char *said = train_on(cases[i].strain, cases[i].gpa, cases[i].options)->err;
        assert_string_equal(strstr(said, "offset") ? said : "", "");
        assert_near(in_summary(NULL, "pressure_offset"), 0, 0);
    }
}

static void the_finish_lowers_the_energy_error_and_keeps_the_forces(void **state)
{
    (void)state;
    write_morse_frames("train.xyz", 80, 1, WITH_ALL);
    write_morse_frames("valid.xyz", 20, 2, WITH_ALL);
#define SHORT                                                                                      \
    TRAIN "--train train.xyz --valid valid.xyz --epochs 8 --set loss.energy=1e-3 --set "           \
          "loss.energy_growth=1 "
    expect_status(0, run(SHORT "--set train.settle_energies=false && cp run/model.bin plain.bin"));
    const double energy = in_summary("valid", "energy_rmse"),
                 force = in_summary("valid", "force_rmse");
    expect_status(0, run(SHORT "&& cp run/model.bin settled.bin"));
    assert_true(in_summary("valid", "energy_rmse") < 0.9 * energy);
    assert_true(in_summary("valid", "force_rmse") <= 1.03 * force);
    expect_status(0, run("mlip-train run/config.yaml --resume && cmp run/model.bin settled.bin"));

    expect_status(
        0,
        run(SHORT
            "--set model.reference_energies=-3 --set train.freeze=layer0.readout,layer1.readout"));
    const program_run *r =
        expect_status(0, run("mlip-train run/config.yaml --out plain --overwrite --set "
                             "train.settle_energies=false && cmp run/model.bin plain/model.bin"));
    assert_contains(r->err, "Si -3");
}

/* As the config.yaml of a job that is stopped at its first step has them. */
static const char *settings_for(const char *options)
{
    return expect_status(
               0,
               run("rm -rf run; mlip-train --train few.xyz --out run --device cpu --threads 1 %s "
                   "--set train.patience=1 --set train.warmup=0 --set train.learning_rate=0 "
                   ">/dev/null && cat run/config.yaml",
                   options))
        ->out;
}

static void the_shape_follows_the_length_of_the_run(void **state)
{
    (void)state;
    write_morse_frames("few.xyz", 6, 1, WITH_ALL);
    static const char *const cases[][3] = {
        {"--max-time 20s", "channels: 32\n", "hidden_l: 0\n"},
        {"--max-time 5m", "channels: 16\n", "hidden_l: 2\n"},
        {"--max-time 5d", "channels: 32\n", "hidden_l: 2\n"}, /* too few atoms for more */
        {"--max-time 5d --epochs 10", "channels: 32\n", "hidden_l: 0\n"},
        {"--max-time 5m --preset mace-64", "channels: 64\n", "hidden_l: 1\n"},
        {"--max-time 5m --set model.max_l=1", "channels: 64\n", "hidden_l: 1\n"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        const char *settings = settings_for(cases[i][0]);
        assert_contains(settings, cases[i][1]);
        assert_contains(settings, cases[i][2]);
    }
    assert_contains(settings_for("--max-time 5m --epochs 1"), "hidden_l: 0\n");
    const program_run *r = expect_status(
        0, run("mlip-train --train few.xyz --out run --resume --max-time 5m --set train.patience=1 "
               "--set train.warmup=0 >/dev/null && cat run/config.yaml"));
    assert_contains(r->out, "hidden_l: 0\n");
}

static void molecules_get_a_third_layer_if_there_is_time(void **state)
{
    (void)state;
    write_morse_frames("few.xyz", 6, 1, WITH_ALL);
    const char *settings = settings_for("--max-time 1h");
    assert_contains(settings, " layers: 2\n");
    assert_contains(settings, "first_block: \"residual\"");
    expect_status(0, run("sed -i 's/Lattice=\"[^\"]*\"//; s/pbc=\"[^\"]*\"//; "
                         "s/\\(stress\\|virial\\)=\"[^\"]*\"//' few.xyz"));
    settings = settings_for("--max-time 1h");
    assert_contains(settings, " layers: 3\n");
    assert_contains(settings, "first_block: \"plain\"");
    assert_contains(settings_for("--max-time 1h --set model.first_block=residual"),
                    "first_block: \"residual\"");
    assert_contains(settings_for("--max-time 2m"), " layers: 2\n");
}

static void the_loss_follows_the_frames_and_yields_to_the_user(void **state)
{
    (void)state;
    write_morse_frames("few.xyz", 6, 1, WITH_ALL);
    assert_contains(settings_for("--epochs 1"), "forces_form: \"norm\"");
    assert_contains(settings_for("--epochs 1 --set loss.energy=5"), "forces_form: \"squared\"");
    const char *settings = settings_for("--epochs 1 --set train.optimizer=adamw");
    assert_contains(settings, "forces_form: \"squared\"");
    assert_contains(settings, "beta2: 0.99\n");
    expect_status(0, run("printf '2\\nProperties=species:S:1:pos:R:3:forces:R:3\\nSi 0 0 0 0 0 "
                         "0\\nO 0 0 2.4 0 0 0\\n' >>few.xyz"));
    assert_contains(settings_for("--epochs 1 --set data.valid_fraction=0"),
                    "forces_form: \"squared\"");
}

/* Frames 0 to 99 are a slow trajectory, 100 to 199 are unrelated, and the last 8 are a rare kind. A
 * frame's energy is its number, and the first of each kind has the closest atoms. */
static void write_kinds(void)
{
    FILE *stream = fopen("kinds.xyz", "w");
    for (int i = 0; i < 208; i++)
        fprintf(stream, "2\nenergy=%d config_type=%s\nH 0 0 0\nO 0 0 %g\n", i,
                i < 100   ? "slow"
                : i < 200 ? "random"
                          : "rare",
                1 + 0.001 * i + (i >= 100) * 0.5 * (i % 2));
    assert_int_equal(fclose(stream), 0);
}

static void find_set_aside(uint64_t seed, bool *is_valid)
{
    config c;
    config_init(&c);
    c.train.split.fraction = 0.1;
    const read_rules rules = complete_read_rules(c.train.read, (target){0});
    json_auto_t *names = json_pack("[s]", "kinds.xyz");
    dataset train, valid = {0};
    assert_ok(dataset_open(&train, names, &rules, 3, "none", &err));
    assert_ok(set_aside(&train, &valid, &c.train.split, seed, &err));
    for_each_metadata (s, &valid, 1)
        is_valid[(int)s.metadata->energy] = true;
    dataset_free(&train);
    dataset_free(&valid);
    config_free(&c);
}

static void each_kind_is_validated_and_trajectories_go_by_block(void **state)
{
    (void)state;
    write_kinds();
    for (uint64_t seed = 1; seed <= 10; seed++) {
        bool is_valid[208] = {false};
        find_set_aside(seed, is_valid);
        int n_frames[3] = {0}, n_stretches[3] = {0};
        for (int i = 1; i < 208; i++) {
            n_frames[i / 100] += is_valid[i];
            n_stretches[i / 100] += is_valid[i] && !is_valid[i - 1];
        }
        assert_in_range(n_frames[0], 9, 10); /* the last block is a frame short */
        assert_in_range(n_stretches[0], 1, 2);
        assert_int_equal(n_frames[1], 10);
        assert_in_range(n_stretches[1], 6, 10);
        assert_int_equal(n_frames[2], 1);
        assert_false(is_valid[0] || is_valid[100] || is_valid[200]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pressure_offset_is_found_where_the_energies_show_it),
        cmocka_unit_test(no_offset_is_made_up),
        cmocka_unit_test(the_finish_lowers_the_energy_error_and_keeps_the_forces),
        cmocka_unit_test(the_shape_follows_the_length_of_the_run),
        cmocka_unit_test(molecules_get_a_third_layer_if_there_is_time),
        cmocka_unit_test(the_loss_follows_the_frames_and_yields_to_the_user),
        cmocka_unit_test(each_kind_is_validated_and_trajectories_go_by_block),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) > 0;
}
