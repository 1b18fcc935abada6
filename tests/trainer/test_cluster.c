/* mlip-train on several ranks, and under every kind of interruption. */
#include "support/random.h"
#include "support/training.h"

#define JOB "mlip-train " SMALL "--train mixed.xyz "
#define ADAMW_JOB JOB "--set train.optimizer=adamw "
/* Waits until the job in the background has passed a validation. */
#define ONCE_RUNNING " & job=$!; until [ -d run/tensorboard ]; do sleep 0.02; done; "

/* Frames of 8 to 64 atoms, with different labels. */
static int write_data(void **state)
{
    (void)state;
    FILE *stream = fopen("mixed.xyz", "w");
    for (int i = 0; i < 42; i++) {
        const structure small = rattled_rock_salt((uint64_t)i),
                        s = supercell(&small, 1 + i % 2, 1 + (i % 3 == 0), 1 + (i % 5 == 0));
        const outcome labels = morse_labels(&s);
        write_frame(stream, &s, &labels, 1 + i % 7);
    }
    return fclose(stream);
}

/* Adam's first mean is the first gradient, times a constant. */
static void the_number_of_ranks_changes_only_the_rounding(void **state)
{
    (void)state;
    for (int ranks = 1; ranks <= 3; ranks++) {
        expect_status(0, run(RANKS "%d " ADAMW_JOB
                                   "--precision double --overwrite --out one%d --epochs "
                                   "1 --set train.batch_frames=100",
                             ranks, ranks));
        /* Batches of two frames leave the third rank with none. */
        expect_status(
            0,
            run(RANKS
                "%d " ADAMW_JOB
                "--precision double --overwrite --out many%d --epochs 1 --set train.batch_frames=2",
                ranks, ranks));
        assert_near(
            weights_differ_by("one1/checkpoints/step-1.safetensors:mean",
                              path_from("one%d/checkpoints/step-1.safetensors:mean", ranks).text),
            0, 1e-11);
        assert_near(weights_differ_by(
                        "many1/checkpoints/step-20.safetensors:weights",
                        path_from("many%d/checkpoints/step-20.safetensors:weights", ranks).text),
                    0, 1e-9);
    }
    assert_true(weights_differ_by("many1/checkpoints/step-20.safetensors:weights",
                                  "many1/checkpoints/step-0.safetensors:weights") > 1e-3);

    expect_status(0,
                  run(RANKS "2 " ADAMW_JOB "--precision double --overwrite --out parts --epochs 1 "
                            "--set train.batch_edges=2000 --set train.accumulate=50"));
    assert_near(weights_differ_by("one1/checkpoints/step-1.safetensors:mean",
                                  "parts/checkpoints/step-1.safetensors:mean"),
                0, 1e-11);

    expect_status(
        0, run("cp -r many1 moved; rm -r moved/checkpoints/step-20.*; " RANKS "2 " ADAMW_JOB
               "--precision double --resume --out moved --epochs 1 --set train.batch_frames=2"));
    assert_near(weights_differ_by("many1/model.bin", "moved/model.bin"), 0, 1e-9);
    expect_status(0, run("rm -r moved"));
}

/* SOAP resolves directions whose second moments are 1e-7 of the largest, and so magnifies the
 * rounding of the sums by up to that much. A rank that missed an element or a basis would be off by
 * whole steps, of 1e-2. */
static void soap_keeps_in_step_on_any_number_of_ranks(void **state)
{
    (void)state;
    write_text("water.xyz", "3\nenergy=-5\nO 0 0 0\nH 0 0 1\nH 0 1 0\n");
    for (int ranks = 1; ranks <= 3; ranks++) {
        expect_status(0,
                      run(RANKS "%d " JOB "water.xyz --precision double --overwrite --out soap%d "
                                "--epochs 1 --set train.batch_frames=2",
                          ranks, ranks));
        const double drift =
            weights_differ_by("soap1/model.bin", path_from("soap%d/model.bin", ranks).text);
        assert_near(drift, 0, 1e-7);
    }
}

static void an_error_on_one_rank_ends_all_with_one_message(void **state)
{
    (void)state;
    write_text("huge.xyz",
               "2\nProperties=species:S:1:pos:R:3:forces:R:3\nSi 0 0 0 1e200 0 0\nO 0 0 2 0 0 0\n");
    static const char *const cases[][2] = {
        {"huge.xyz --set data.valid_fraction=0 --set data.outliers=keep --set "
         "train.batch_frames=50",
         "huge.xyz:2: the loss is not finite"},
        {"nowhere.xyz", "nowhere.xyz: cannot open"},
        {"--out /dev/null/run", "cannot make the folder"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        const char *said = expect_status(1, run(RANKS "3 mlip-train --overwrite --out run " SMALL
                                                      "--train mixed.xyz %s",
                                                cases[i][0]))
                               ->err;
        assert_contains(said, cases[i][1]);
        assert_null(strstr(strstr(said, cases[i][1]) + 1, cases[i][1]));
    }
    const program_run *r = expect_status(
        0, run(RANKS "2 " JOB "--overwrite --out run --epochs 100000 --set train.patience=2 --set "
                     "train.warmup=0 --set train.learning_rate=0"));
    assert_contains(r->err, "stopping early");
    assert_near(in_summary(NULL, "epochs"), 3, 0);
}

static void ranks_predict_and_relax_every_frame_once_and_in_order(void **state)
{
    (void)state;
    expect_status(0, run(JOB "--overwrite --out run --epochs 2"));
    static const char *const commands[] = {"eval", "relax --steps 3 --cell"};
    for (size_t i = 0; i < LENGTH(commands); i++) {
        expect_status(
            0, run("mlip %s run/model.bin mixed.xyz --precision double --output 1.xyz && " RANKS
                   "3 mlip %s run/model.bin mixed.xyz --precision double --output 3.xyz",
                   commands[i], commands[i]));
        frame_list one = frames_in("1.xyz", "energy_key=mlip_energy"),
                   three = frames_in("3.xyz", "energy_key=mlip_energy");
        assert_true(one.count == 42 && three.count == 42);
        for (size_t k = 0; k < one.count; k++)
            assert_near(three.frames.at[k].energy, one.frames.at[k].energy, 1e-9);
        frame_list_free(&one);
        frame_list_free(&three);
    }
}

#define LONG_JOB                                                                                   \
    JOB "--epochs 40 --set train.checkpoint_steps=7 --set train.valid_steps=5 --set "              \
        "train.schedule=plateau --set train.plateau_patience=2 --resume "
#define SAME_AS_WHOLE                                                                              \
    "cmp whole/model.bin run/model.bin && cut -d, -f1,3-11 whole/metrics.csv >expected && cut "    \
    "-d, -f1,3-11 run/metrics.csv | cmp - expected"

/* Each kill comes a random while after the job has gone on to a new checkpoint. */
static void twenty_kills_change_no_bit(void **state)
{
    (void)state;
    expect_status(0, run("rm -rf whole run; " LONG_JOB "--out whole"));
    uint64_t seed = 1;
    int n_killed = 0;
    for (int trial = 0; trial < 20; trial++) {
        const program_run *r =
            run("before=$(ls run/checkpoints | grep step); " LONG_JOB "--out run & job=$!; "
                "while [ \"$(ls run/checkpoints | grep step)\" = \"$before\" ] && [ ! -e "
                "run/summary.json ] && kill -0 $job; do sleep 0.002; done; "
                "sleep %.4f; kill -KILL $job; wait $job",
                0.03 * mlip_random_uniform(&seed));
        n_killed += r->status == 128 + 9;
        expect_status(0, run("mlip info run/model.bin"));
    }
    assert_true(n_killed > 0); /* how many land before the end depends on the machine */
    print_message("%d kills landed\n", n_killed);
    expect_status(0, run(LONG_JOB "--out run && " SAME_AS_WHOLE " && ! find run | grep tmp"));

    const program_run *r =
        expect_status(0, run("truncate -s -8 $(ls -dv run/checkpoints/* | tail -1); " LONG_JOB
                             "--out run && " SAME_AS_WHOLE));
    assert_contains(r->err, "a checkpoint is damaged");
    r = expect_status(1, run("truncate -s -8 run/checkpoints/*; " LONG_JOB "--out run"));
    assert_contains(r->err, "every checkpoint is damaged");
    expect_status(0, run(SAME_AS_WHOLE));
}

static void signals_save_and_stop(void **state)
{
    (void)state;
    static const char *const names[] = {"TERM", "USR1"};
    for (size_t i = 0; i < LENGTH(names); i++) {
        const program_run *r =
            expect_status(0, run("rm -rf run; " JOB "--out run --epochs 1000000" ONCE_RUNNING JOB
                                 "--out run --resume; kill -%s $job; wait $job",
                                 names[i]));
        assert_contains(r->err, "run is in use by another job");
        assert_contains(r->err, "interrupted, and saved");
        assert_false(file_exists("run/summary.json"));
        r = expect_status(0, run(JOB "--out run --epochs 1 --resume"));
        assert_contains(r->err, "resuming after step");
        assert_true(in_summary(NULL, "steps") > 1);
    }
    const program_run *r = expect_status(
        0, run("rm -rf run; ASAN_OPTIONS=detect_leaks=0 " MPIEXEC " -n 2 " JOB
               "--out run --epochs 1000000" ONCE_RUNNING "kill -USR1 $job; wait $job"));
    assert_contains(r->err, "interrupted, and saved");
}

/* The job waits at a pipe that nothing is written to. */
static void a_signal_while_reading_ends_the_job_at_once(void **state)
{
    (void)state;
    const program_run *r = expect_status(0, run("rm -rf run pipe; mkfifo pipe; mlip-train --train "
                                                "pipe --out run & job=$!; exec 3>pipe; "
                                                "kill -USR1 $job; wait $job"));
    assert_contains(r->err, "interrupted before training");
    assert_false(file_exists("run"));
}

static void resuming_refuses_another_log_or_starting_model(void **state)
{
    (void)state;
#define LOGGED                                                                                     \
    "mlip-train " SMALL "--train " FIXTURE_FOLDER "/data/frames.dump --set data.log=job.log "      \
    "--set data.energy_key=PotEng --epochs 1 --out run "
    expect_status(0, run("rm -rf run; cp " FIXTURE_FOLDER "/data/frames.log job.log; " LOGGED));
    expect_status(0, run("echo '# more' >>job.log; " LOGGED "--resume"));
    assert_contains(
        expect_status(1, run("sed -i 's/-3.75/-4.75/' job.log; " LOGGED "--resume"))->err,
        "data.log has changed");
#define TUNED(options)                                                                             \
    "mlip init --preset mace-32 --set model.channels=4 --elements Si,O --output "                  \
    "start.bin " options                                                                           \
    " && mlip-train --from start.bin --train mixed.xyz --epochs 1 --out tuned --resume"
    expect_status(0, run("rm -rf tuned; " TUNED("") " && " TUNED("")));
    assert_contains(expect_status(1, run(TUNED("--set model.reference_energies=1")))->err,
                    "the model of --from has changed");
}

static void a_run_is_not_lost_to_another_job_or_a_full_disk(void **state)
{
    (void)state;
    expect_status(0, run("rm -rf run kept; " JOB "--out run --epochs 2 && cp -r run kept"));
    static const char *const cases[][2] = {
        {JOB "--out run --epochs 2", "already holds a run"},
        {JOB "--out run --resume --seed 2", "train.seed has changed"},
        {"sed '3s/^Si 0/Si 1/; 3s/^Si -0/Si -1/' mixed.xyz >other.xyz; mlip-train " SMALL
         "--train other.xyz --out run --resume",
         "has changed"},
        {JOB
         "--out run --resume --epochs 2 --set data.cache=cache >/dev/null 2>&1; ulimit -f 8; " JOB
         "--out run --resume --epochs 3 --set data.cache=cache",
         "cannot write"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        assert_contains(expect_status(1, run("%s", cases[i][0]))->err, cases[i][1]);
        expect_status(
            0, run("cmp run/model.bin kept/model.bin && diff -r run/checkpoints kept/checkpoints"));
    }
    const program_run *r = expect_status(0, run("SLURM_JOB_ID=4711 mlip-train run/config.yaml "
                                                "--resume --epochs 3 && cat run/run.json"));
    assert_near(in_summary(NULL, "epochs"), 3, 0);
    assert_contains(r->out, "\"job_id\": \"4711\"");
    assert_contains(r->out, "\"crc32\": \"");
}

static void a_checkpoint_of_the_first_format_resumes(void **state)
{
    (void)state;
    const program_run *r =
        expect_status(0, run("rm -rf run; cp -r " FIXTURE_FOLDER
                             "/run-1 run; mlip-train run/config.yaml --resume --epochs 3 --out run "
                             "--train " FIXTURE_FOLDER "/data/frames.xyz"));
    assert_contains(r->err, "resuming after step 2");
    assert_near(in_summary(NULL, "steps"), 3, 0);
}

/* Its frames have an absurd force, a free energy and a test frame, which that version all ignored.
 * It was stopped after step 2, and finished.bin has the averaged weights that it ended on. */
static void a_run_of_the_first_release_goes_on_as_it_began(void **state)
{
    (void)state;
    expect_status(0, run("rm -rf run; cp -r " FIXTURE_FOLDER "/run-1-unscreened run"));
    for (int launch = 0; launch < 2;
         launch++) { /* the second is from a checkpoint of this version */
        expect_status(
            0, run("cd run; rm -rf checkpoints/step-4.*; mlip-train config.yaml --resume --out . "
                   "--train frames.xyz --test test.xyz --set train.checkpoint_steps=1"));
        assert_true(in_summary("train", "frames") == 9 && in_summary("valid", "frames") == 3);
        assert_near(
            weights_differ_by("run/finished.bin", "run/checkpoints/step-4.safetensors:average"), 0,
            1e-9);
        expect_status(
            0, run("for model in finished model; do mlip info run/$model.bin --json | grep -A2 "
                   "-e reference_energies -e energy_scale | head -6 >$model.txt; done; cmp "
                   "finished.txt model.txt"));
    }
}

/* Its config.yaml names no optimiser, and nor does a command that resumes it. */
static void a_run_of_the_first_release_keeps_its_optimiser(void **state)
{
    (void)state;
    static const char *const ways[] = {"old.yaml --overwrite", "--resume --epochs 3"};
    for (size_t i = 0; i < LENGTH(ways); i++) {
        const program_run *r = expect_status(
            0, run("rm -rf run; cp -r " FIXTURE_FOLDER
                   "/run-1 run; mv run/config.yaml old.yaml; mlip-train %s --out run "
                   "--train " FIXTURE_FOLDER "/data/frames.xyz && cat run/config.yaml",
                   ways[i]));
        static const char *const kept[] = {
            "optimizer: \"adamw\"",  "split_by: \"random\"", "beta2: 0.99\n",
            "energy_growth: 200",    "balance: 0",           "fit_pressure_offset: false",
            "settle_energies: false"};
        for (size_t k = 0; k < LENGTH(kept); k++)
            assert_contains(r->out, kept[k]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_number_of_ranks_changes_only_the_rounding),
        cmocka_unit_test(soap_keeps_in_step_on_any_number_of_ranks),
        cmocka_unit_test(an_error_on_one_rank_ends_all_with_one_message),
        cmocka_unit_test(ranks_predict_and_relax_every_frame_once_and_in_order),
        cmocka_unit_test(twenty_kills_change_no_bit),
        cmocka_unit_test(signals_save_and_stop),
        cmocka_unit_test(a_signal_while_reading_ends_the_job_at_once),
        cmocka_unit_test(resuming_refuses_another_log_or_starting_model),
        cmocka_unit_test(a_run_is_not_lost_to_another_job_or_a_full_disk),
        cmocka_unit_test(a_checkpoint_of_the_first_format_resumes),
        cmocka_unit_test(a_run_of_the_first_release_goes_on_as_it_began),
        cmocka_unit_test(a_run_of_the_first_release_keeps_its_optimiser),
    };
    return cmocka_run_group_tests(tests, write_data, NULL) > 0;
}
