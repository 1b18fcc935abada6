/* mlip-train on a device, against the CPU. MLIP_TEST_TRAINER may name another build of it. */
#include "model/model.h"
#include "support/files.h"

static mlip_model *trained_on(const char *device, const char *more)
{
    const char *trainer = getenv("MLIP_TEST_TRAINER");
    const program_run *r =
        expect_status(0, run("'%s' --train frames.xyz --out run --overwrite --epochs 2 --precision "
                             "double --device %s --threads 1 "
                             "--set data.valid_fraction=0 --set train.batch_atoms=8 --set "
                             "model.channels=12 --set model.cutoff=3.2 "
                             "--set model.zbl=true --set model.table_intervals=24 %s >/dev/null && "
                             "cat run/summary.json",
                             trainer ? trainer : "mlip-train", device, more));
    assert_near(number_in(r->out, NULL, "steps"), 20, 0);
    char chosen[40];
    snprintf(chosen, sizeof chosen, "training on %s", device);
    assert_contains(r->err, chosen);
    mlip_model *model = NULL;
    assert_ok(mlip_model_load("run/model.bin", &model, &err));
    return model;
}

static void compare_with_the_cpu(const char *options, double tolerance)
{
    write_morse_frames("frames.xyz", 10, 1, WITH_ALL);
    mlip_model *start =
        trained_on("cpu", "--set train.learning_rate=0 --set train.settle_energies=false");
    mlip_model *expected = trained_on("cpu", options),
               *found = trained_on(test_options(NULL, 0).device, options);
    double furthest = 0;
    for (size_t i = 0; i < expected->program->n_weights; i++) {
        assert_near(found->weight[i], expected->weight[i], tolerance);
        furthest = fmax(furthest, fabs(expected->weight[i] - start->weight[i]));
    }
    assert_true(furthest > 0.01);
    mlip_model_destroy(&start);
    mlip_model_destroy(&expected);
    mlip_model_destroy(&found);
}

static void twenty_steps_give_the_weights_of_the_cpu(void **state)
{
    (void)state;
    compare_with_the_cpu("--set train.optimizer=adamw --set train.settle_energies=false", 1e-9);
    /* SOAP resolves directions whose second moments are 1e-7 of the largest, and so magnifies the
     * gradient's rounding, of 1e-14, by up to that much. A wrong step would be 1e-2. */
    compare_with_the_cpu("", 1e-7);
}

static const char *choices_on(const char *device, const char *length)
{
    const char *trainer = getenv("MLIP_TEST_TRAINER");
    return run("rm -rf run; '%s' --train many.xyz --out run --device %s --set model.channels=1 "
               "--set "
               "model.hidden_l=0 --set model.max_l=0 --set model.cutoff=2.5 %s 2>&1 | sed "
               "'/^loss/q'",
               trainer ? trainer : "mlip-train", device, length)
        ->out;
}

/* Each run ends at its next words, which find no reader. */
static void a_device_gets_larger_batches_if_the_run_has_steps_to_spare(void **state)
{
    (void)state;
    const char *device = test_options(NULL, 0).device;
    write_morse_frames("many.xyz", 1400, 1, WITH_FORCES);
    const char *said = choices_on("cpu", "--max-time 1s");
    assert_contains(said, "at most 0.04,");
    assert_contains(said, "batches of about 64 atoms");
    said = choices_on(device, "--max-time 1s");
    assert_contains(said, "at most 0.08,");
    assert_contains(said, "batches of about 512 atoms");
    assert_null(strstr(said, "to be busy"));
    said = choices_on(device, "--epochs 1");
    assert_contains(said, "batches of about 64 atoms");
    assert_contains(said, "to be busy");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(twenty_steps_give_the_weights_of_the_cpu),
        cmocka_unit_test(a_device_gets_larger_batches_if_the_run_has_steps_to_spare)};
    return cmocka_run_group_tests(tests, NULL, NULL) > 0;
}
