/* The rows of kernels/op_table.h name every input that a backward kernel reads.
 *
 * The engine passes NULL for the inputs that a row does not save. Here the back end is wrapped, to
 * put NaN in their place, so a kernel that reads one spoils the forces or the gradient. */
#include "model/model.h"
#include "support/cases.h"
#include "train/fit.h"

enum { N_ATOMS = 4, POISON_REALS = 1 << 20 };

static _Alignas(64) double poison[POISON_REALS];
static mlip_backend unwrapped;
static bool has_gone_backward[MLIP_N_OP_KINDS], is_fault_caught[MLIP_N_OP_KINDS];

static void launch_with_poison(mlip_backend *self, const mlip_launch *launch)
{
    mlip_launch poisoned = *launch;
    mlip_op_args args;
    for (int kind = 0; kind < MLIP_N_OP_KINDS; kind++) {
        const mlip_op_row *row = &mlip_op_rows[kind];
        if (!(row->n_kernels >= 2 && launch->kernel == row->backward) &&
            !(row->n_kernels == 3 && launch->kernel == row->gradient))
            continue;
        has_gone_backward[kind] = true;
        args = *(const mlip_op_args *)launch->args;
        for (int i = 0; i < MLIP_MAX_BLOCKS; i++)
            args.in[i].data = args.in[i].data ? args.in[i].data : poison;
        args.weight = args.weight ? args.weight : poison;
        poisoned.args = &args;
    }
    unwrapped.launch(self, &poisoned);
}

static void gemm_with_poison(mlip_backend *self, const mlip_gemm *gemm)
{
    mlip_gemm poisoned = *gemm;
    has_gone_backward[MLIP_OP_linear] |= gemm->transpose_a;
    poisoned.a = gemm->a ? gemm->a : poison;
    unwrapped.gemm(self, &poisoned);
}

static void use_poison(mlip_backend *backend)
{
    unwrapped = *backend;
    backend->launch = launch_with_poison;
    backend->gemm = gemm_with_poison;
}

/* Plans as if the row of `kind` saved nothing, and returns whether that changed any op. */
static bool plant_fault(mlip_engine *engine, int kind)
{
    bool is_planted = false;
    for (int k = 0; k < engine->program->n_ops; k++) {
        mlip_op *op = &engine->program->op[k];
        if ((int)op->kind == kind && op->saved != MLIP_SAVES_NOTHING) {
            op->saved = MLIP_SAVES_NOTHING;
            is_planted = true;
        }
    }
    for (int run = 0; run < MLIP_N_RUNS; run++)
        mlip_plan_create(engine->program, (mlip_run)run, &engine->plan[run]);
    return is_planted;
}

/* Goes backward in each kind of run: for forces, on dual numbers, and for energies alone. */
static mlip_status go_backward(mlip_fit *fit, const mlip_model *model)
{
    use_poison(fit->engine->backend);
    const structure s = random_crystal(N_ATOMS, model->settings.n_elements, 1);
    mlip_batch *batch = make_batch(&s, 1, mlip_model_cutoff(model));
    const double zeros[3 * N_ATOMS] = {0}, weight[2][MLIP_N_LABELS] = {{1, 1, 1}, {1, 0, 0}};
    mlip_status status = MLIP_OK;
    for (int k = 0; k < 2 && status == MLIP_OK; k++) {
        const mlip_labels labels = {
            .energy = zeros, .force = zeros, .virial = zeros, .weight = weight[k]};
        double squared_error[MLIP_N_LABELS], norm;
        mlip_error err;
        status =
            mlip_fit_start_gradient(fit, mlip_batch_system(batch), &labels, squared_error, &err);
        if (status == MLIP_OK)
            status = mlip_fit_finish_gradient(fit, NULL, &norm, &err);
    }
    mlip_batch_destroy(&batch);
    return status;
}

static mlip_fit *make_fit(const mlip_model *model)
{
    const mlip_options options = {.device = "cpu", .precision = "double", .threads = 1};
    mlip_fit *fit = NULL;
    assert_ok(mlip_fit_create(model, &options, &fit, &err));
    return fit;
}

static void no_kernel_reads_what_its_row_does_not_save(void **state)
{
    mlip_fit *fit = make_fit(*state);
    assert_int_equal(go_backward(fit, *state), MLIP_OK);
    mlip_fit_destroy(&fit);
}

/* A fit has no wall, so its records never go backward. */
static void nor_does_one_of_the_wall(void **state)
{
    const mlip_options options = {.device = "cpu", .precision = "double", .threads = 1};
    mlip_engine *engine = NULL;
    assert_ok(mlip_engine_create(*state, &options, &engine, &err));
    use_poison(engine->backend);
    const structure s = random_crystal(5, 3, 2);
    mlip_batch *batch = make_batch(&s, 1, mlip_model_cutoff(*state));
    double force[3 * 5];
    assert_ok(
        mlip_evaluate(engine, mlip_batch_system(batch), &(mlip_result){.force = force}, &err));
    mlip_batch_destroy(&batch);
    mlip_engine_destroy(&engine);
}

static void plant_each_fault(void **state)
{
    for (int kind = 0; kind < MLIP_N_OP_KINDS; kind++) {
        if (is_fault_caught[kind] || mlip_op_rows[kind].saved == MLIP_SAVES_NOTHING)
            continue;
        mlip_fit *fit = make_fit(*state);
        if (plant_fault(fit->engine, kind)) {
            const mlip_status status = go_backward(fit, *state);
            assert_true(status == MLIP_OK || status == MLIP_ERROR_NOT_FINITE);
            is_fault_caught[kind] = status == MLIP_ERROR_NOT_FINITE;
        }
        mlip_fit_destroy(&fit);
    }
}

static void each_kind_was_tried_and_each_fault_caught(void **state)
{
    (void)state;
    for (int kind = 0; kind < MLIP_N_OP_KINDS; kind++) {
        const mlip_op_row *row = &mlip_op_rows[kind];
        if (!has_gone_backward[kind])
            stop_test("no model of support/cases.c has a '%s'", row->name);
        if (row->saved != MLIP_SAVES_NOTHING && !is_fault_caught[kind])
            stop_test("'%s' does without the inputs that its row saves", row->name);
    }
}

int main(void)
{
    for (size_t i = 0; i < POISON_REALS; i++)
        poison[i] = NAN;
    const struct CMUnitTest on_each[] = {
        cmocka_unit_test(no_kernel_reads_what_its_row_does_not_save),
        cmocka_unit_test(plant_each_fault),
    };
    const struct CMUnitTest on_walled[] = {cmocka_unit_test(nor_does_one_of_the_wall)};
    const struct CMUnitTest at_last[] = {
        cmocka_unit_test(each_kind_was_tried_and_each_fault_caught),
    };
    const int failed = run_on_each_model(on_each, LENGTH(on_each)) +
                       run_on_shortcuts(on_each, LENGTH(on_each)) +
                       run_on_walled_models(on_walled, LENGTH(on_walled));
    return failed + cmocka_run_group_tests(at_last, NULL, NULL) > 0;
}
