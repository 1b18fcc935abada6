/* Fine-tuning, the other architectures and the other targets, as a user runs them. */
#include "support/training.h"
#include "support/vector.h"

#define TUNE "rm -rf run; mlip-train --out run --threads 1 --device cpu --from start/model.bin "

/* The same kind of frames from another calculation: stiffer by `factor`, with another zero. */
static void write_other_frames(const char *path, int count, uint64_t seed, double factor)
{
    FILE *stream = fopen(path, "w");
    for (int i = 0; i < count; i++) {
        const structure s = rattled_rock_salt(seed + (uint64_t)i);
        outcome labels = morse_labels(&s);
        labels.energy = factor * labels.energy - 800;
        for (int k = 0; k < 24; k++)
            labels.force[k] *= factor;
        write_frame(stream, &s, &labels, WITH_ENERGY | WITH_FORCES);
    }
    fclose(stream);
}

static int train_start(void **state)
{
    (void)state;
    write_morse_frames("old.xyz", 60, 1, WITH_ALL);
    write_other_frames("new.xyz", 20, 100, 1.3);
    write_other_frames("new-test.xyz", 10, 200, 1.3);
    return run("mlip-train --out start --overwrite " SMALL "--train old.xyz --epochs 40")->status;
}

static double force_error(const char *model, const char *frames)
{
    return number_in(expect_status(0, run("mlip eval %s/model.bin %s --json", model, frames))->out,
                     NULL, "force_rmse");
}

static void fine_tuning_learns_new_labels_and_replay_keeps_the_old(void **state)
{
    (void)state;
    const program_run *r =
        expect_status(0, run(TUNE "--train new.xyz --test new-test.xyz --epochs 60"));
    assert_null(strstr(r->err, "warning"));
    assert_near(in_summary("test", "force_rmse"), 0, force_error("start", "new-test.xyz") / 2);
    assert_near(in_summary("test", "energy_rmse"), 0,
                20); /* the zeros are 100,000 meV/atom apart */
    assert_contains(run("mlip info run/model.bin --json")->out, "fine_tuned_from");
    const double forgotten = force_error("run", "old.xyz");

    r = expect_status(
        0, run(TUNE "--train new.xyz --replay old.xyz --epochs 20 --set data.replay_labels=model"));
    assert_contains(r->err, "model-labelled");
    assert_true(force_error("run", "old.xyz") < 0.7 * forgotten);
    r = expect_status(0, run(TUNE "--train new.xyz --replay old.xyz --epochs 1"));
    assert_contains(r->err, "train and replay energies differ");
    assert_contains(r->err, "model-labelled");
    assert_near(in_summary("train", "energy_rmse"), 0, 100); /* of 100,000 between the zeros */
}

static const char *elements_of(const char *model)
{
    return expect_status(
               0, run("mlip info %s --json | tr -d ' \\n' | grep -o '\"elements\":[^]]*'", model))
        ->out;
}

static void an_element_is_added_and_the_others_can_go(void **state)
{
    (void)state;
    expect_status(0, run("sed 's/^O /S /' old.xyz >sulphide.xyz"));
    const program_run *r = expect_status(
        0, run(TUNE "--train sulphide.xyz --epochs 10 --set train.keep_elements=data"));
    assert_contains(r->err, "gains S, which starts as O");
    assert_null(strstr(r->err, "replay"));
    assert_contains(elements_of("run/model.bin"), "[\"Si\",\"S\"\n");
    /* Its labels are oxygen's, so it has only the starting model's error to lose. */
    assert_true(force_error("run", "sulphide.xyz") < 1.5 * force_error("start", "old.xyz"));
    expect_status(0, run(TUNE "--train sulphide.xyz --epochs 2"));
    assert_contains(elements_of("run/model.bin"), "[\"O\",\"Si\",\"S\"\n");
}

/* The model of three elements is its own truth, on frames that it has never seen. */
static void its_own_replay_keeps_the_elements_that_the_frames_lack(void **state)
{
    (void)state;
    expect_status(
        0,
        run("sed 's/^O /S /' old.xyz >sulphide.xyz && rm -rf three && mlip-train --out three " SMALL
            "--train old.xyz sulphide.xyz --epochs 10 --set model.wall=false "
            "--set model.reference_energies=fit"));
    double error[2];
    for (int replays = 0; replays < 2; replays++) {
        const program_run *r = expect_status(
            0,
            run(TUNE "--from three/model.bin --train new.xyz --epochs 20 --set train.own_replay=%s",
                replays ? "true" : "false"));
        assert_int_equal(strstr(r->err, "model-labelled") != NULL, replays);
        error[replays] = force_error("run", "sulphide.xyz");
    }
    assert_true(error[1] < 0.7 * error[0]);
    /* Frames that were made up do not vouch for an element. */
    expect_status(
        0, run("mlip eval run/model.bin sulphide.xyz --output out.xyz && "
               "awk '$1 == \"S\" { n++; bad += $NF != 10 } END { exit bad || !n }' out.xyz"));
}

static void frozen_layers_stay(void **state)
{
    (void)state;
    expect_status(0, run(TUNE "--train new.xyz --epochs 2 --set train.freeze=embedding,layer0"));
    mlip_model *before = NULL, *after = NULL;
    assert_ok(mlip_model_load("start/model.bin", &before, &err));
    assert_ok(mlip_model_load("run/model.bin", &after, &err));
    mlip_weights x, y;
    for (int k = 0; mlip_model_weights(before, k, &x) && mlip_model_weights(after, k, &y); k++) {
        const bool is_same =
            memcmp(x.values, y.values, sizeof(double) * x.stack * x.rows * x.columns) == 0;
        assert_int_equal(is_same, !starts_with(x.name, "layer1"));
    }
    mlip_model_destroy(&before);
    mlip_model_destroy(&after);
}

static void labels_that_contradict_the_model_are_pointed_out(void **state)
{
    (void)state;
    write_text("copper.xyz", "2\nenergy=1\nCu 0 0 0\nCu 2 0 0\n");
    write_other_frames("kcal.xyz", 10, 1, 23.06);
    static const struct {
        int status;
        const char *options, *message;
    } cases[] = {
        {1, "--train old.xyz --set data.forces_sign=-1", "forces labels have the opposite sign"},
        {1, "--train old.xyz --set data.stress_sign=-1", "stress labels have the opposite sign"},
        {1, "--train kcal.xyz", "check data.forces_unit"},
        {0, "--train kcal.xyz --set data.outliers=keep", "they look like kcal/mol/A"},
        {1, "--train new.xyz --test copper.xyz",
         "copper.xyz:3: the element Cu is not one that the model knows"},
        {1, "--train new.xyz --set model.cutoff=6", "keeps its shape"},
        {1, "--train new.xyz --set train.freeze=layer7", "no weights called 'layer7'"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++)
        assert_contains(
            expect_status(cases[i].status, run(TUNE "--epochs 1 %s", cases[i].options))->err,
            cases[i].message);
}

static void every_architecture_learns(void **state)
{
    (void)state;
    static const char *const shapes[] = {
        "nequip --set model.layers=2 --set model.radial_width=16", "painn --set model.layers=2",
        "m3gnet --set model.layers=1 --set model.hidden_width=16 --set model.readout_width=8"};
    const char *labels = expect_status(0, run("mlip data old.xyz --json"))->out;
    json_t *all = json_loads(labels, 0, NULL);
    const double rms =
        1000 * json_number_value(json_object_get(
                   json_object_get(json_object_get(all, "labels"), "forces"), "rms"));
    json_decref(all);
    for (size_t i = 0; i < LENGTH(shapes); i++) {
        expect_status(0, run("rm -rf run; mlip-train --out run --train old.xyz --epochs 15 "
                             "--threads 1 --device cpu --set train.batch_frames=2 "
                             "--set model.channels=8 --set model.cutoff=4 --preset %s",
                             shapes[i]));
        assert_near(in_summary("valid", "force_rmse"), 0, rms / 3);
    }
}

/* Clusters with charges of +0.5 on Si and -0.5 on O, and a gap that is the Morse energy per atom.
 */
static void write_clusters(const char *path)
{
    FILE *stream = fopen(path, "w");
    for (uint64_t seed = 0; seed < 100; seed++) {
        structure s = rattled_rock_salt(seed);
        s.periodic[0] = s.periodic[1] = s.periodic[2] = false;
        double dipole[3] = {0};
        for (int i = 0; i < s.n_atoms; i++)
            for (int x = 0; x < 3; x++)
                dipole[x] += (0.5 - s.element[i]) * s.position[3 * i + x];
        fprintf(stream, "8\ngap=%g mu=%g vector=\"%g %g %g\"\n", morse_labels(&s).energy / 8,
                mlip_length(dipole), dipole[0], dipole[1], dipole[2]);
        for (size_t i = 0; i < 8; i++)
            fprintf(stream, "%s %g %g %g\n", s.element[i] ? "O" : "Si", s.position[3 * i],
                    s.position[3 * i + 1], s.position[3 * i + 2]);
    }
    fclose(stream);
}

static void other_targets_are_learnt_in_their_own_units(void **state)
{
    (void)state;
    write_clusters("clusters.xyz");
    static const char *const targets[][2] = {
        {"mean", "gap"}, {"sum", "gap"}, {"dipole", "vector"}, {"dipole", "mu"}};
    for (size_t i = 0; i < LENGTH(targets); i++) {
        const file_path job = path_from(TRAIN "--train clusters.xyz --set model.target=%s --set "
                                              "model.target_name=%s --set model.target_unit=u",
                                        targets[i][0], targets[i][1]);
        expect_status(
            0, run("%.1000s --epochs 1 --set train.learning_rate=0 --set model.energy_scale=1e-9",
                   job.text));
        const double before = in_summary("train", "target_rmse");
        expect_status(0, run("%.1000s --epochs 40", job.text));
        assert_near(in_summary("train", "target_rmse"), 0, before / 2);
        const program_run *r = expect_status(
            0, run("mlip eval run/model.bin clusters.xyz --output out.xyz && head -2 out.xyz"));
        assert_contains(r->out, path_from("%s (u)", targets[i][1]).text);
        assert_contains(r->out, path_from(" mlip_%s=", targets[i][1]).text);
    }
    assert_contains(
        expect_status(1, run("mlip relax run/model.bin clusters.xyz --output out.xyz"))->err,
        "no forces");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fine_tuning_learns_new_labels_and_replay_keeps_the_old),
        cmocka_unit_test(an_element_is_added_and_the_others_can_go),
        cmocka_unit_test(its_own_replay_keeps_the_elements_that_the_frames_lack),
        cmocka_unit_test(frozen_layers_stay),
        cmocka_unit_test(labels_that_contradict_the_model_are_pointed_out),
        cmocka_unit_test(every_architecture_learns),
        cmocka_unit_test(other_targets_are_learnt_in_their_own_units),
    };
    return cmocka_run_group_tests(tests, train_start, NULL) > 0;
}
