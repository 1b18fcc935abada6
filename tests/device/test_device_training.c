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

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(twenty_steps_give_the_weights_of_the_cpu)};
    return cmocka_run_group_tests(tests, NULL, NULL) > 0;
}
