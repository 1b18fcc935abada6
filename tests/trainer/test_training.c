/* mlip-train, as a user runs it, on labels from a pair potential. */
#include "config/config.h"
#include "fit/train.h"
#include "support/training.h"

static int write_data(void **state)
{
    (void)state;
    write_morse_frames("train.xyz", 60, 1, WITH_ALL);
    write_morse_frames("test.xyz", 10, 2, WITH_ALL);
    write_morse_frames("energies.xyz", 120, 3, WITH_ENERGY);
    write_morse_frames("forces.xyz", 20, 4, WITH_FORCES);
    write_morse_frames("bare.xyz", 2, 5, 0);
    return 0;
}

/* The errors of a model that has learnt only its reference energies. */
static double untrained_error(const char *key)
{
    expect_status(0, run(TRAIN "--train train.xyz --test test.xyz --epochs 1 "
                               "--set train.learning_rate=0 --set model.energy_scale=1e-9"));
    return in_summary("test", key);
}

static void learns_every_label(void **state)
{
    (void)state;
    const char *const keys[] = {"energy_rmse", "force_rmse", "stress_rmse"};
    double before[LENGTH(keys)];
    for (size_t i = 0; i < LENGTH(keys); i++)
        before[i] = untrained_error(keys[i]);
    const program_run *r =
        expect_status(0, run(TRAIN "--train train.xyz --test test.xyz --epochs 40"));
    assert_contains(r->err, "60 frames, 480 atoms, of O Si");
    assert_contains(r->err, "stress from 'stress' in eV/A^3");
    assert_contains(r->err, " left");
    assert_contains(r->out, "test");
    assert_true(in_summary("train", "frames") == 57 && in_summary("valid", "frames") == 3);

    r = expect_status(0, run("mlip eval run/model.bin test.xyz --json --threads 1 --device cpu"));
    for (size_t i = 0; i < LENGTH(keys); i++) {
        assert_near(in_summary("test", keys[i]), 0, before[i] / 5);
        assert_near(number_in(r->out, NULL, keys[i]), in_summary("test", keys[i]), 0);
    }
    r = expect_status(0,
                      run("cut -d, -f1 run/metrics.csv | sed -n '1p;$p'; head -1 run/metrics.csv"));
    assert_contains(r->out, "epoch\n40\nepoch,seconds,");
}

static void learns_from_energies_alone(void **state)
{
    (void)state;
    const double before = untrained_error("energy_rmse");
    expect_status(0, run(TRAIN "--train energies.xyz --test test.xyz --epochs 60"));
    assert_true(isnan(in_summary("valid", "force_rmse")));
    assert_near(in_summary("test", "energy_rmse"), 0, before / 3);
}

static void mixes_frames_with_different_labels(void **state)
{
    (void)state;
    const double before = untrained_error("force_rmse");
    const program_run *r = expect_status(
        0, run(TRAIN "--train energies.xyz forces.xyz bare.xyz --valid test.xyz --epochs 25"));
    assert_contains(r->err, "2 train frames have no label");
    assert_near(in_summary("train", "frames"), 140, 0);
    assert_near(in_summary("valid", "force_rmse"), 0, before / 3);
}

static void a_test_set_may_lack_a_named_label(void **state)
{
    (void)state;
    expect_status(
        0, run(TRAIN "--train test.xyz --test forces.xyz --epochs 1 --set data.stress_key=stress"));
    assert_true(isnan(in_summary("test", "stress_rmse")) && in_summary("train", "stress_rmse") > 0);
}

static void a_small_batch_takes_few_threads(void **state)
{
    (void)state;
    expect_status(0, run("export OMP_NUM_THREADS=12; " TRAIN
                         "--train test.xyz --epochs 1 --threads 0 --set train.batch_atoms=24"));
    assert_near(in_summary(NULL, "threads"), 3, 0);
}

static void its_config_reruns_the_job_bit_for_bit(void **state)
{
    (void)state;
    expect_status(0, run("cp train.xyz 'odd: \"name\" #1.xyz'"));
    expect_status(0, run(TRAIN "--train odd* --epochs 2 --seed 7 --threads 2"));
    expect_status(0, run("rm -rf again; mkdir again; cd again; mlip-train ../run/config.yaml"));
    expect_status(0, run("cmp run/model.bin again/run/model.bin"));
    expect_status(0, run("cd again; mlip-train ../run/config.yaml --seed 8 --overwrite"));
    expect_status(1, run("cmp run/model.bin again/run/model.bin"));
    const program_run *r = expect_status(1, run("mlip-train run/config.yaml"));
    assert_contains(r->err, "--overwrite");
}

/* A clock on which each step takes a second, and a count of the callbacks. */
typedef struct {
    long n_steps, n_validations, n_checkpoints, interrupted_at;
    double last_rate;
} observer;

static double read_clock(void *context)
{
    return (double)((observer *)context)->n_steps + 1;
}

static bool is_interrupted(void *context)
{
    const observer *o = context;
    return o->n_steps + 1 == o->interrupted_at;
}

static void count_step(void *context, const training *t)
{
    observer *o = context;
    o->n_steps++;
    o->last_rate = t->state.rate;
}

static mlip_status count_validation(void *context, const training *t, bool is_best, mlip_error *err)
{
    (void)t, (void)is_best, (void)err;
    ((observer *)context)->n_validations++;
    return MLIP_OK;
}

static mlip_status count_checkpoint(void *context, const training *t, mlip_error *err)
{
    (void)t, (void)err;
    ((observer *)context)->n_checkpoints++;
    return MLIP_OK;
}

/* Calls the trainer as a library, with 100 s for epochs of two steps. Returns the progress. */
static double train_on_the_clock(observer *o)
{
    static const char *const settings[][2] = {
        {"data.train", "test.xyz"},       {"preset", "mace-32"},
        {"model.channels", "4"},          {"run.device", "cpu"},
        {"train.epochs", "1000000000"},   {"train.max_time", "100s"},
        {"train.checkpoint_time", "30s"}, {"train.settle_energies", "false"}};
    config c;
    config_init(&c);
    for (size_t i = 0; i < LENGTH(settings); i++)
        assert_ok(config_set_text(&c, settings[i][0], settings[i][1], "test", &err));
    assert_ok(config_apply_preset(&c, &err));
    job j;
    training t;
    assert_ok(job_prepare(&j, &c.train, NULL, &err));
    assert_ok(training_start(&t, &j,
                             (train_callbacks){o, read_clock, is_interrupted, count_step,
                                               count_validation, count_checkpoint},
                             &err));
    assert_ok(training_run(&t, &err));
    const double progress = t.state.progress;
    training_free(&t);
    job_free(&j);
    config_free(&c);
    return progress;
}

static void the_clock_alone_ends_the_schedule(void **state)
{
    (void)state;
    observer o = {0};
    assert_near(train_on_the_clock(&o), 1, 0);
    assert_true(o.n_steps >= 98 && o.n_steps <= 100); /* a second is kept for the final errors */
    assert_int_equal(o.n_validations, (o.n_steps + 1) / 2);
    assert_int_equal(o.n_checkpoints, 3 + 1);
    assert_near(o.last_rate, 0, 0.02 * 2 / 97); /* within two steps of the end of its line */

    o = (observer){.interrupted_at = 7};
    assert_near(train_on_the_clock(&o), 0.06, 0.01);
    assert_true(o.n_steps == 7 && o.n_checkpoints == 1);
}

/* To renew them: sed -i '/^## General/,$d' docs/configuration.md, and append mlip-train --keys. */
static void the_manual_has_the_schemas_tables(void **state)
{
    (void)state;
    expect_status(
        0, run("mlip-train --keys >keys.md && grep -q '`train.seed` | `1`' keys.md && sed -n '/^## "
               "General/,$p' " FIXTURE_FOLDER "/../../docs/configuration.md | diff - keys.md"));
    assert_contains(expect_status(0, run("mlip relax --help"))->out,
                    "no force is larger. Default: 0.05.");
}

static double reference_energy(size_t element)
{
    json_t *info =
        json_loads(expect_status(0, run("mlip info run/model.bin --json"))->out, 0, NULL);
    const double energy =
        json_number_value(json_array_get(json_object_get(info, "reference_energies"), element));
    json_decref(info);
    return energy;
}

static void fits_reference_energies(void **state)
{
    (void)state;
#define EVERY_FRAME                                                                                \
    "--train few.xyz --epochs 1 --set data.valid_fraction=0 --set train.settle_energies=false"
    write_text("few.xyz", "2\nenergy=-4000\nO 0 0 0\nO 0 0 1\n2\nenergy=-2013\nO 0 0 0\nH 0 0 1\n");
    expect_status(0, run(TRAIN EVERY_FRAME));
    assert_near(reference_energy(0), -13, 1e-6);
    assert_near(reference_energy(1), -2000, 1e-6);
    assert_true(isnan(in_summary(NULL, "valid")));

    /* One composition decides only their sum; both then get the mean. */
    write_text(
        "few.xyz",
        "3\nenergy=-2999\nO 0 0 0\nH 0 0 1\nH 0 1 0\n3\nenergy=-3001\nO 0 0 0\nH 0 0 2\nH 0 1 0\n");
    expect_status(0, run(TRAIN EVERY_FRAME));
    assert_near(reference_energy(0), -1000, 1e-3);
    assert_near(2 * reference_energy(0) + reference_energy(1), -3000, 1e-6);
}

static void takes_reference_energies_as_given_or_from_lone_atoms(void **state)
{
    (void)state;
    write_text("lone.xyz",
               "1\nenergy=-1\nSi 0 0 0\n1\nenergy=-2 Lattice=\"9 0 0 0 9 0 0 0 9\"\nO 0 0 0\n");
    const char *const ways[] = {"lone.xyz --set model.reference_energies=isolated",
                                "--set 'model.reference_energies={Si: -1, O: -2, N: 5}'"};
    for (size_t i = 0; i < LENGTH(ways); i++) {
        expect_status(0, run(TRAIN "--epochs 1 --train test.xyz %s", ways[i]));
        const program_run *r = expect_status(0, run("mlip eval run/model.bin lone.xyz --json"));
        assert_near(number_in(r->out, NULL, "energy_rmse"), 0, 0);
    }
    const program_run *r =
        expect_status(1, run(TRAIN "--train test.xyz --set model.reference_energies=isolated"));
    assert_contains(r->err, "test.xyz:2: ");
}

static void a_loss_that_is_not_finite_names_the_frame_and_leaves_a_model(void **state)
{
    (void)state;
    write_text(
        "huge.xyz",
        "\n2\nProperties=species:S:1:pos:R:3:forces:R:3\nSi 0 0 0 1e200 0 0\nO 0 0 2 0 0 0\n");
    const program_run *r = expect_status(
        1, run(TRAIN "--train train.xyz huge.xyz --valid test.xyz --set data.outliers=keep"));
    assert_contains(r->err, "huge.xyz:3: the loss is not finite");
    expect_status(0, run("mlip eval run/model.bin test.xyz"));

    r = expect_status(1, run(TRAIN "--train train.xyz --epochs 50 --set train.learning_rate=1e6"));
    assert_contains(r->err, "train.xyz:");
    assert_contains(r->err, "last good model");
    expect_status(0, run("mlip eval run/model.bin test.xyz"));
}

static void bad_data_stops_the_run_before_it_writes(void **state)
{
    (void)state;
    write_text("other.xyz", "1\nenergy=1\nCu 0 0 0\n");
    const program_run *r = expect_status(1, run(TRAIN "--train train.xyz --test other.xyz"));
    assert_contains(r->err, "other.xyz:3: the element Cu");
    r = expect_status(1, run(TRAIN "--train bare.xyz"));
    assert_contains(r->err, "bare.xyz:2: no frame has");
    r = expect_status(1, run(TRAIN "--train nowhere.xyz"));
    assert_contains(r->err, "nowhere.xyz: cannot open");
    assert_false(file_exists("run"));
}

static void a_bad_configuration_names_its_line(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"train:\n  epoch: 3\n",
         "job.yaml:2: unknown key 'train.epoch'; did you mean 'train.epochs'?"},
        {"cutoff: 3\n", "job.yaml:1: unknown key 'cutoff'; did you mean 'model.cutoff'?"},
        {"model:\n\n  layers: 19\n",
         "job.yaml:3: model.layers must be a whole number from 1 to 12"},
        {"model: {zbl: 3}\n", "job.yaml:1: model.zbl must be true or false"},
        {"data:\n  stress_unit: psi\n", "job.yaml:2: data.stress_unit must be one of"},
        {"train:\n  epochs: 2\n  epochs: 3\n", "job.yaml:3: train.epochs is set twice"},
        {"train:\n  max_time: soon\n", "job.yaml:2: train.max_time must be a time"},
        {"loss:\n  energy: [1, 2]\n", "job.yaml:2: loss.energy must be a single value"},
        {"preset: mace64\n", "job.yaml:1: unknown preset 'mace64'; did you mean 'mace-64'?"},
        {"train: [[[[[[[[[[[[[[[[[[[[\n", "job.yaml:1: lists and maps are nested"},
        {"loss:\n  tag_weights: {1: -2}\n", "job.yaml:2: loss.tag_weights must be a map"},
        {"data:\n\ttrain: x\n", "job.yaml:2: not valid YAML"},
        {"data:\n\ttrain: x\n", "indent with spaces, not tabs"},
        {"data:\n  train: &a [*a]\n", "job.yaml:2: the value of data.train is nested"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        write_text("job.yaml", cases[i][0]);
        const program_run *r =
            expect_status(1, run("mlip-train job.yaml --train test.xyz --out never"));
        assert_contains(r->err, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(learns_every_label),
        cmocka_unit_test(learns_from_energies_alone),
        cmocka_unit_test(mixes_frames_with_different_labels),
        cmocka_unit_test(a_test_set_may_lack_a_named_label),
        cmocka_unit_test(a_small_batch_takes_few_threads),
        cmocka_unit_test(its_config_reruns_the_job_bit_for_bit),
        cmocka_unit_test(the_clock_alone_ends_the_schedule),
        cmocka_unit_test(the_manual_has_the_schemas_tables),
        cmocka_unit_test(fits_reference_energies),
        cmocka_unit_test(takes_reference_energies_as_given_or_from_lone_atoms),
        cmocka_unit_test(a_loss_that_is_not_finite_names_the_frame_and_leaves_a_model),
        cmocka_unit_test(bad_data_stops_the_run_before_it_writes),
        cmocka_unit_test(a_bad_configuration_names_its_line),
    };
    return cmocka_run_group_tests(tests, write_data, NULL) > 0;
}
