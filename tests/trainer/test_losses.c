/* The loss's weights and forms, as they reach the gradient; and what the report makes of names. */
#include "support/training.h"

/* One step on all frames, with nothing that the data decide about the model. AdamW's first mean is
 * the gradient, times a constant. */
#define STEP                                                                                       \
    "mlip-train " SMALL "--precision double --overwrite --epochs 1 --set data.valid_fraction=0 "   \
    "--set train.batch_frames=99 "                                                                 \
    "--set model.reference_energies=-2 --set model.energy_scale=1 --set model.message_norm=2 "     \
    "--set train.gradient_clip=0 --set data.outliers=keep --set train.optimizer=adamw "
#define COLUMNS "Properties=species:S:1:pos:R:3:forces:R:3:tags:I:1:move_mask:L:1 "
#define FIRST(keys, force)                                                                         \
    "2\n" COLUMNS "config_type=a energy=-5 " keys "\nSi 0 0 0 " force                              \
    " 0 0 0 F\nO 2 0 0 -1 0 0 2 T\n"
#define SECOND(keys)                                                                               \
    "2\n" COLUMNS "config_type=b energy=-3 " keys "\nSi 0 0 0 0 0 2 0 F\nO 0 0 1.5 0 0 -2 2 T\n"

static double gradients_differ_by(const char *data, const char *options, const char *other_data,
                                  const char *other_options)
{
    write_text("a.xyz", data);
    write_text("b.xyz", other_data);
    expect_status(0, run(STEP "--out a --train a.xyz %s && " STEP "--out b --train b.xyz %s",
                         options, other_options));
    return weights_differ_by("a/checkpoints/step-1.safetensors:mean",
                             "b/checkpoints/step-1.safetensors:mean");
}

static void each_weight_acts_as_its_equivalent_does(void **state)
{
    (void)state;
    const char *const plain = FIRST("", "1") SECOND(""), *const spoilt = FIRST("", "50") SECOND("");
    const struct {
        const char *data, *options, *other_data, *other_options;
    } cases[] = {
        /* A mean over four frames, of which three are the same. */
        {FIRST("weight=1.5", "1") SECOND("config_weight=0.5"), "",
         FIRST("", "1") FIRST("", "1") FIRST("", "1") SECOND(""), ""},
        {plain, "--set 'loss.config_type_weights={a: 3}'", FIRST("weight=3", "1") SECOND(""), ""},
        {FIRST("config_energy_weight=3", "1") SECOND("config_energy_weight=3"),
         "--set loss.energy=1", plain, "--set loss.energy=3"},
        {FIRST("config_forces_weight=3", "1") SECOND("config_energy_weight=0.5"), "",
         FIRST("weight=2 config_energy_weight=0.5 config_forces_weight=1.5", "1")
             SECOND("weight=0.5 config_forces_weight=2"),
         ""},
        /* Free atoms are half of all, and the mean is over them alone. */
        {spoilt, "--set loss.free_atoms_only=true", plain, "--set 'loss.tag_weights={0: 0, 2: 2}'"},
        {plain, "--set loss.forces_form=huber --set loss.forces_delta=1000", plain, ""},
        {spoilt, "--set loss.forces_form=absolute", FIRST("", "500") SECOND(""),
         "--set loss.forces_form=absolute"},
        /* These forces lie along one axis each, where a norm is the size of one component in three.
         */
        {plain, "--set loss.forces_form=norm", plain,
         "--set loss.forces_form=huber --set loss.forces_delta=1e-9 --set loss.forces=1.5e9"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        print_message("case %zu\n", i);
        /* The last has the rounding of the other two components, over its delta. */
        assert_near(gradients_differ_by(cases[i].data, cases[i].options, cases[i].other_data,
                                        cases[i].other_options),
                    0, i + 1 == LENGTH(cases) ? 1e-6 : 1e-12);
    }
    assert_true(gradients_differ_by(plain, "", spoilt, "") > 0.1);
}

/* Of 6 and 18 frames, the mean kind has 12. */
static void the_energies_of_a_rare_kind_weigh_more(void **state)
{
    (void)state;
#define SIX(frame) frame frame frame frame frame frame
#define MANY SIX(SECOND("")) SIX(SECOND("")) SIX(SECOND(""))
    const char *const plain = SIX(FIRST("", "1")) MANY;
    assert_near(gradients_differ_by(plain, "", SIX(FIRST("config_energy_weight=2", "1")) MANY,
                                    "--set loss.balance=0"),
                0, 1e-12);
    assert_true(gradients_differ_by(plain, "", plain, "--set loss.balance=0") > 1e-3);
}

static void a_weight_needs_something_to_act_on(void **state)
{
    (void)state;
    write_morse_frames("plain.xyz", 3, 1, WITH_ENERGY | WITH_FORCES);
    static const char *const cases[][2] = {
        {"loss.stress=5", "plain.xyz:2: loss.stress is 5, but no frame has"},
        {"'loss.tag_weights={1: 2}'", "no frame has tags"},
        {"'loss.config_type_weights={bulk: 2}'", "'bulk', but no frame has"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++)
        assert_contains(expect_status(1, run(TRAIN "--train plain.xyz --set %s", cases[i][0]))->err,
                        cases[i][1]);
    expect_status(
        0, run(TRAIN "--train plain.xyz --epochs 1 && mlip-train run/config.yaml --overwrite"));
}

static void a_batch_keeps_to_its_budget(void **state)
{
    (void)state;
    write_morse_frames("plain.xyz", 12, 1, WITH_ALL); /* each has 8 atoms, and about 210 edges */
    static const struct {
        const char *budget;
        double steps;
    } cases[] = {{"batch_atoms=31", 4},
                 {"batch_atoms=3", 12},
                 {"batch_frames=5", 3},
                 {"batch_edges=500", 6},
                 {"batch_frames=2 --set train.accumulate=4", 2}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        expect_status(0, run(TRAIN "--train plain.xyz --valid plain.xyz --epochs 1 --set train.%s",
                             cases[i].budget));
        assert_near(in_summary(NULL, "steps"), cases[i].steps, 0);
    }
}

static void names_stay_text_in_the_report(void **state)
{
    (void)state;
    write_text(
        "<i>.xyz",
        FIRST("", "1") "2\n" COLUMNS
                       "config_type='=1+\"<script>&'\nSi 0 0 0 0 0 2 0 F\nO 0 0 1.5 0 0 -2 2 T\n");
    expect_status(0, run(STEP "--out run --train '<i>.xyz'"));
    char *page = read_file("run/report.html", NULL);
    assert_true(!strstr(page, "<script") && !strstr(page, "<i>") && !strstr(page, "nan"));
    assert_contains(page, "=1+&#34;&#60;script&#62;&#38;");
    assert_contains(page, "O–Si");
    free(page);
    assert_contains(run("cat run/errors.csv")->out, "train,config_type,\"'=1+\"\"<script>&\",2,,,");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_weight_acts_as_its_equivalent_does),
        cmocka_unit_test(the_energies_of_a_rare_kind_weigh_more),
        cmocka_unit_test(a_weight_needs_something_to_act_on),
        cmocka_unit_test(a_batch_keeps_to_its_budget),
        cmocka_unit_test(names_stay_text_in_the_report),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) > 0;
}
