#include "base/communicator.h"
#include "base/signals.h"
#include "commands/commands.h"
#include "report/run_folder.h"

/* A lone process need not read on once it is told to stop, but ranks have to stop together. */
static mlip_status prepare(config *c, run_folder *f, job *j, bool *is_interrupted, mlip_error *err)
{
    exit_on_interruption(comm_size() == 1);
    json_auto_t *model = json_pack("[s]", c->train.from);
    MLIP_TRY(run_folder_claim(f, model, false, err));
    if (c->resumes)
        MLIP_TRY(open_checkpoint(f, err));
    if (f->resumed.checkpoint) {
        config_keep_choices(c, f->identity, f->resumed.is_from_first_release);
        MLIP_TRY(config_apply_preset(c, err));
    }
    MLIP_TRY(job_prepare(j, &c->train, f->resumed.checkpoint ? &f->resumed : NULL, err));
    MLIP_TRY(identify_job(f, j, config_to_json(c, &j->options, BINDING_KEYS), err));
    exit_on_interruption(false);
    double n_interrupted = was_interrupted();
    MLIP_TRY(comm_allreduce(&n_interrupted, 1, err));
    *is_interrupted = n_interrupted > 0;
    return MLIP_OK;
}

static mlip_status begin(const config *c, run_folder *f, const training *t, mlip_error *err)
{
    MLIP_TRY(run_folder_claim(f, t->job->inputs, true, err));
    json_auto_t *settings = config_to_json(c, &t->job->options, ALL_KEYS);
    scoped_text yaml = yaml_of(settings);
    return run_folder_begin(f, t, &yaml, err);
}

static mlip_status finish(const run_folder *f, training *t, mlip_error *err)
{
    MLIP_TRY(training_finish(t, err));
    MLIP_TRY(training_calibrate(t, err));
    training_result *result = allocate(1, sizeof *result);
    mlip_status status = training_evaluate(t, result, err);
    if (status == MLIP_OK)
        status = run_folder_finish(f, t, result, err);
    committee_free(&result->model);
    free(result);
    return status;
}

static mlip_status train(config *c, run_folder *f, job *j, training *t, mlip_error *err)
{
    bool is_interrupted;
    MLIP_TRY(prepare(c, f, j, &is_interrupted, err));
    if (is_interrupted) {
        say(NOTHING_HAS_CHANGED);
        return MLIP_OK;
    }
    MLIP_TRY(training_start(t, j, run_folder_callbacks(f), err));
    mlip_checkpoint_destroy(&f->resumed.checkpoint); /* it is as large as five models */
    MLIP_TRY(begin(c, f, t, err));
    MLIP_TRY(training_run(t, err));
    if (t->state.progress == 1)
        return finish(f, t, err);
    say("interrupted, and saved; add --resume to go on");
    return MLIP_OK;
}

static mlip_status run(invocation *call, mlip_error *err)
{
    config *c = &call->config;
    if (c->resumes && c->overwrites)
        return fail(err, "--resume keeps a run and --overwrite replaces it; choose one");
    MLIP_TRY(config_apply_preset(c, err));
    run_folder f = {c->out,        c->resumes, c->overwrites, call->command_line,
                    seconds_now(), .lock = -1};
    job j = {0};
    training t = {0};
    const mlip_status status = train(c, &f, &j, &t, err);
    training_free(&t);
    job_free(&j);
    run_folder_free(&f);
    return status;
}

const command train_command = {
    .name = "mlip-train",
    .synopsis = "[CONFIG.yaml] --train FILE... --out DIR [OPTION]...",
    .purpose = "Fits a potential to energies, forces and stresses. Options override the file.",
    .options = {"--train", "--out", "--valid", "--test", "--replay", "--resume", "--overwrite",
                "--preset", "--from", "--epochs", "--max-time", "--seed", ENGINE_OPTIONS, "--set"},
    .n_required = 2,
    .settable = "",
    .max_operands = 1,
    .reads_config = true,
    .is_parallel = true,
    .run = run,
};
