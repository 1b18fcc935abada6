/* A checkpoint holds all that a fit goes on from, or is refused. */
#include "base/lapack.h"
#include "model/file.h"
#include "support/files.h"

#include "mlip/fit.h"

#define FOLDER FIXTURE_FOLDER "/run-1/checkpoints/step-2"

static const char small[] = "'channels': 2, 'max_l': 1, 'radial_layers': 1, 'radial_width': 2";

static void assert_same_weights(const mlip_model *a, const mlip_model *b)
{
    assert_int_equal(a->program->n_weights, b->program->n_weights);
    assert_memory_equal(a->weight, b->weight, a->program->n_weights * sizeof(double));
}

static mlip_fit *make_fit(bool is_soap, const mlip_model *start, const char *precision)
{
    const mlip_options options = test_options(precision, 1);
    mlip_fit *fit = NULL;
    assert_ok(is_soap ? mlip_fit_create_soap(start, &options, orthonormalise, &fit, &err)
                      : mlip_fit_create(start, &options, &fit, &err));
    return fit;
}

static void take_step(mlip_fit *fit, int step)
{
    const structure s = random_crystal(4, 3, (uint64_t)step);
    mlip_batch *batch = make_batch(&s, 1, 5);
    const double zeros[12] = {0}, weight[MLIP_N_LABELS] = {1, 1, 0};
    const mlip_labels labels = {.energy = zeros, .force = zeros, .virial = zeros, .weight = weight};
    double errors[MLIP_N_LABELS], norm;
    assert_ok(mlip_fit_start_gradient(fit, mlip_batch_system(batch), &labels, errors, &err));
    assert_ok(mlip_fit_finish_gradient(fit, NULL, &norm, &err));
    assert_ok(mlip_fit_update(fit, &(mlip_update){0.01, 0.9, 0.99, 0.1, 1, 0.5, step, 0}, &err));
    mlip_batch_destroy(&batch);
}

static mlip_checkpoint *load(const char *path)
{
    mlip_checkpoint *checkpoint = NULL;
    assert_ok(mlip_checkpoint_load(path, &checkpoint, &err));
    return checkpoint;
}

static void assert_fit_has(mlip_fit *fit, mlip_fit_part part, const mlip_model *expected)
{
    mlip_model *found = NULL;
    assert_ok(mlip_model_copy(expected, &found, &err));
    memset(found->weight, 0, found->program->n_weights * sizeof(double));
    assert_ok(mlip_fit_export(fit, part, found, &err));
    assert_same_weights(found, expected);
    mlip_model_destroy(&found);
}

static void a_restored_fit_goes_on_bit_for_bit(void **state)
{
    (void)state;
    for (int trial = 0; trial < 4; trial++) {
        const bool is_double = trial % 2, is_soap = trial / 2;
        const char *precision = is_double ? "double" : "mixed";
        mlip_model *start = make_model(small, 1), *best = make_model(small, 2), *stored = NULL;
        mlip_fit *fit = make_fit(is_soap, start, precision),
                 *other = make_fit(is_soap, best, precision);
        take_step(fit, 1);
        assert_ok(mlip_checkpoint_save(fit, best, "{\"step\": 1}", "checkpoint.bin", &err));
        mlip_checkpoint *checkpoint = load("checkpoint.bin");
        assert_string_equal(mlip_checkpoint_run(checkpoint), "{\"step\":1}");
        assert_ok(mlip_checkpoint_model(checkpoint, "best", &stored, &err));
        assert_same_weights(stored, best);
        assert_ok(mlip_checkpoint_restore(checkpoint, other, &err));
        for (int step = 2; step <= 6; step++) {
            take_step(fit, step);
            take_step(other, step);
        }
        for (mlip_fit_part part = MLIP_FIT_WEIGHTS; part <= MLIP_FIT_GRADIENT; part++) {
            if (is_soap && (part == MLIP_FIT_MEAN || part == MLIP_FIT_VARIANCE))
                continue;
            assert_ok(mlip_fit_export(fit, part, stored, &err));
            assert_fit_has(other, part, stored);
        }
        mlip_checkpoint_destroy(&checkpoint);
        mlip_fit_destroy(&fit);
        mlip_fit_destroy(&other);
        mlip_model_destroy(&start);
        mlip_model_destroy(&best);
        mlip_model_destroy(&stored);
    }
}

static void another_optimisers_checkpoint_is_refused(void **state)
{
    (void)state;
    mlip_model *model = make_model(small, 1);
    mlip_fit *soap = make_fit(true, model, "mixed"), *adamw = make_fit(false, model, "mixed");
    assert_ok(mlip_checkpoint_save(soap, model, "{}", "checkpoint.bin", &err));
    mlip_checkpoint *checkpoint = load("checkpoint.bin");
    mlip_error cause;
    assert_int_equal(mlip_checkpoint_restore(checkpoint, adamw, &cause), MLIP_ERROR_INPUT);
    assert_contains(cause.message, "soap");
    mlip_checkpoint_destroy(&checkpoint);
    mlip_fit_destroy(&soap);
    mlip_fit_destroy(&adamw);
    mlip_model_destroy(&model);
}

static void assert_refused(const char *path, mlip_status status, const char *words)
{
    mlip_checkpoint *checkpoint = NULL;
    mlip_error cause;
    assert_int_equal(mlip_checkpoint_load(path, &checkpoint, &cause), status);
    assert_null(checkpoint);
    assert_contains(cause.message, path);
    assert_contains(cause.message, words);
}

static void damage_is_told_from_a_later_version(void **state)
{
    (void)state;
    mlip_model *model = make_model(small, 1);
    mlip_fit *fit = make_fit(false, model, "mixed");
    assert_ok(mlip_checkpoint_save(fit, model, "{}", "checkpoint.bin", &err));
    mlip_fit_destroy(&fit);
    mlip_model_destroy(&model);
    mlip_error cause;
    assert_int_equal(mlip_model_load("checkpoint.bin", &model, &cause), MLIP_ERROR_FILE);
    assert_contains(cause.message, "this is a checkpoint");
    assert_refused(FIXTURE_FOLDER "/format-1.bin", MLIP_ERROR_FILE, "not an mlip checkpoint");

    size_t size;
    char *bytes = read_file("checkpoint.bin", &size);
    for (size_t at = 0; at < size; at += 101) {
        write_bytes("bad.bin", bytes, at);
        assert_refused("bad.bin", MLIP_ERROR_FILE, "truncated");
        bytes[at] ^= 1 << at % 8;
        write_bytes("bad.bin", bytes, size);
        assert_refused("bad.bin", MLIP_ERROR_FILE, "");
        bytes[at] ^= 1 << at % 8;
    }
    uint64_t length;
    memcpy(&length, bytes, sizeof length);
    char *header = bytes + sizeof length;
    strstr(header, "version\":\"2")[strlen("version\":\"")] = '3';
    write_bytes("bad.bin", bytes, size);
    assert_refused("bad.bin", MLIP_ERROR_FILE, "checksum");
    mlip_checksum_renew(header, length, header + length, size - sizeof length - length);
    write_bytes("bad.bin", bytes, size);
    assert_refused("bad.bin", MLIP_ERROR_INPUT, "later version");
    free(bytes);
}

static void a_folder_of_version_1_opens_whole(void **state)
{
    (void)state;
    static const char *const parts[] = {"best", "weights", "average", "mean", "variance"};
    mlip_checkpoint *checkpoint = load(FOLDER);
    mlip_fit *fit = NULL;
    for (int i = 0; i < (int)LENGTH(parts); i++) {
        mlip_model *found = NULL, *expected = NULL;
        assert_ok(mlip_checkpoint_model(checkpoint, parts[i], &found, &err));
        assert_ok(mlip_model_load(path_from(FOLDER "/%s.bin", parts[i]).text, &expected, &err));
        assert_same_weights(found, expected);
        if (i == 0) {
            assert_string_equal(found->provenance, expected->provenance);
            fit = make_fit(false, found, "double");
            assert_ok(mlip_checkpoint_restore(checkpoint, fit, &err));
        } else {
            assert_fit_has(fit, (mlip_fit_part)(i - 1), expected);
        }
        if (i == 1)
            assert_string_equal(mlip_checkpoint_run(checkpoint), expected->provenance);
        mlip_model_destroy(&found);
        mlip_model_destroy(&expected);
    }
    mlip_fit_destroy(&fit);
    mlip_checkpoint_destroy(&checkpoint);
    expect_status(0, run("rm -rf old && cp -r " FOLDER " old && truncate -s -1 old/mean.bin"));
    assert_refused("old", MLIP_ERROR_FILE, "mean.bin");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_restored_fit_goes_on_bit_for_bit),
        cmocka_unit_test(another_optimisers_checkpoint_is_refused),
        cmocka_unit_test(damage_is_told_from_a_later_version),
        cmocka_unit_test(a_folder_of_version_1_opens_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) > 0;
}
