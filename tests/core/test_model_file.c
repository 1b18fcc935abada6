/* model.bin: whole or refused. */
#include "model/file.h"
#include "model/json.h"
#include "oracle/oracle.h"
#include "support/files.h"

static const char small[] =
    "'channels': 2, 'max_l': 1, 'radial_layers': 1, 'radial_width': 2, "
    "'wall': true, 'readout_width': 2, 'reference_energies': [-1029.4889999855063, 0.1, 3]";

static char *saved_model(size_t *size)
{
    mlip_model *model = make_model(small, 1);
    assert_ok(mlip_model_save(model, NULL, "model.bin", &err));
    mlip_model_destroy(&model);
    return read_file("model.bin", size);
}

static mlip_error refusal(const char *bytes, size_t size)
{
    write_bytes("bad.bin", bytes, size);
    mlip_model *model = NULL;
    mlip_error cause;
    assert_int_not_equal(mlip_model_load("bad.bin", &model, &cause), MLIP_OK);
    assert_null(model);
    assert_contains(cause.message, "bad.bin: ");
    return cause;
}

static void round_trips_exactly(void **state)
{
    (void)state;
    mlip_model *model = make_model(small, 1), *loaded = NULL;
    model->range[1].lone_energy = model->shortest[0] = NAN;
    const char *provenance = "{\"checksum\":\"crc32:12345678 \\\"\"}";
    size_t size[2];
    for (int as_floats = 0; as_floats < 2; as_floats++) {
        for (size_t i = 0; i < model->program->n_weights && as_floats; i++)
            model->weight[i] = (float)model->weight[i];
        assert_ok(mlip_model_save(model, provenance, "model.bin", &err));
        assert_ok(mlip_model_load("model.bin", &loaded, &err));
        assert_memory_equal(loaded->weight, model->weight,
                            model->program->n_weights * sizeof(double));
        assert_memory_equal(loaded->grade, model->grade, mlip_grade_size(model) * sizeof(double));
        assert_memory_equal(loaded->range, model->range, 3 * sizeof *model->range);
        assert_memory_equal(loaded->shortest, model->shortest, 9 * sizeof(double));
        json_t *before = mlip_settings_to_json(&model->settings);
        json_t *after = mlip_settings_to_json(&loaded->settings);
        assert_true(json_equal(before, after));
        assert_string_equal(loaded->provenance, provenance);
        json_decref(before);
        json_decref(after);
        mlip_model_destroy(&loaded);
        free(read_file("model.bin", &size[as_floats]));
    }
    assert_true(size[1] < size[0]);
    mlip_model_destroy(&model);
}

static void every_truncation_and_every_changed_byte_is_refused(void **state)
{
    (void)state;
    size_t size;
    char *bytes = saved_model(&size);
    for (size_t at = 0; at < size; at++) {
        const mlip_error cut = refusal(bytes, at);
        assert_contains(cut.message, "truncated");
        bytes[at] ^= 1 << at % 8;
        refusal(bytes, size);
        bytes[at] ^= 1 << at % 8;
    }
    refusal(bytes, size + 1);
    free(bytes);
}

/* With the checksum made good again, so that the checks behind it are reached. */
static void assert_edit_refused(const char *before, const char *after, const char *cause)
{
    size_t size;
    char *bytes = saved_model(&size), *header = bytes + sizeof(uint64_t);
    uint64_t length;
    memcpy(&length, bytes, sizeof length);
    char *place = strstr(header, before);
    assert_non_null(place);
    for (size_t i = 0; after[i]; i++)
        place[i] = after[i];
    mlip_checksum_renew(header, length, header + length, size - sizeof length - length);
    const mlip_error found = refusal(bytes, size);
    assert_contains(found.message, cause);
    free(bytes);
}

static void a_header_that_lies_is_refused(void **state)
{
    (void)state;
    assert_edit_refused("version\":\"2", "version\":\"9", "format 9");
    assert_edit_refused("channels\\\":2", "channels\\\":9", "more weights");
    assert_edit_refused("channels\\\":2", "channels\\\":1", "wrong shape");
    assert_edit_refused("layers\\\":2", "layers\\\":7", "layers must be");
    assert_edit_refused("zbl", "zbx", "unknown setting");
    assert_edit_refused("\\\"Si", "\\\"Qz", "unknown element");
    assert_edit_refused("F64", "F16", "neither F32 nor F64");
    assert_edit_refused("offsets\":[0,48", "offsets\":[0,40", "wrong shape or size");
    assert_edit_refused("shortest\\\":[[2.5", "shortest\\\":[[0.0", "the ranges");
    assert_edit_refused("most_crowding", "mist_crowding", "the ranges");
    assert_edit_refused("eV ", "Ha ", "units");
}

static void a_failed_save_keeps_the_old_file(void **state)
{
    (void)state;
    free(saved_model(NULL));
    mlip_model *model = make_model(small, 2), *loaded = NULL;
    mlip_error cause;
    assert_int_equal(mlip_model_save(model, NULL, "no/such/folder.bin", &cause), MLIP_ERROR_FILE);
    assert_int_equal(mlip_model_save(model, NULL, "/dev/full", &cause), MLIP_ERROR_FILE);
    model->weight[3] = NAN;
    assert_int_equal(mlip_model_save(model, NULL, "model.bin", &cause), MLIP_ERROR_NOT_FINITE);
    assert_ok(mlip_model_load("model.bin", &loaded, &err));
    mlip_model_destroy(&loaded);
    mlip_model_destroy(&model);
}

/* A stored file has to mean the same for ever. The number pins the oracle too, so that the two
 * cannot drift together. */
static void format_1_keeps_its_meaning(void **state)
{
    (void)state;
    mlip_model *model = NULL;
    assert_ok(mlip_model_load(FIXTURE_FOLDER "/format-1.bin", &model, &err));
    const structure s = {
        4, {0, 0, 0, 1.5, 0.2, -0.3, -0.4, 1.9, 0.6, 0.9, -0.8, 1.4}, {0, 1, 1, 0}, {{0}}, {0}};
    double atom_energy[MAX_ATOMS];
    const double stored = 5.43791223171175;
    assert_near(oracle_energy(model, &s, false, atom_energy), stored, 1e-11);
    assert_near(evaluate(model, &s).energy, stored, 1e-11);
    assert_false(mlip_model_has_grade(model));
    mlip_model_destroy(&model);
}

static void format_2_keeps_its_meaning(void **state)
{
    (void)state;
    mlip_model *model = NULL;
    assert_ok(mlip_model_load(FIXTURE_FOLDER "/format-2.bin", &model, &err));
    const structure s = random_crystal(5, 3, 2);
    double atom_energy[MAX_ATOMS], grade[5];
    const double stored = 3.61030070078315, stored_grade = 9.92270508143169;
    assert_near(oracle_energy(model, &s, false, atom_energy), stored, 1e-11);
    assert_near(evaluate(model, &s).energy, stored, 1e-11);
    mlip_engine *engine = make_engine(model, "double", 1);
    mlip_batch *batch = make_batch(&s, 1, mlip_model_cutoff(model));
    assert_ok(mlip_evaluate_with(engine, mlip_batch_system(batch), &(mlip_result){0},
                                 &(mlip_extras){.grade = grade}, &err));
    assert_near(largest_of(grade, 5), stored_grade, 1e-11);
    mlip_batch_destroy(&batch);
    mlip_engine_destroy(&engine);
    mlip_model_destroy(&model);
}

static void each_setting_is_described(void **state)
{
    (void)state;
    mlip_setting s;
    int n_found = 0;
    for (int i = 0; mlip_setting_at(i, &s); i++) {
        assert_true(ends_with(s.help, "."));
        const file_path row =
            path_from("%s: %s %s (%s)", s.name, s.type, s.limits, s.architectures);
        n_found += is_one_of(row.text, "cutoff: real from 1 to 20 ()",
                             "envelope: choice polynomial, cosine or xplor (nequip, painn)");
    }
    assert_int_equal(n_found, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(round_trips_exactly),
        cmocka_unit_test(every_truncation_and_every_changed_byte_is_refused),
        cmocka_unit_test(a_header_that_lies_is_refused),
        cmocka_unit_test(a_failed_save_keeps_the_old_file),
        cmocka_unit_test(format_1_keeps_its_meaning),
        cmocka_unit_test(format_2_keeps_its_meaning),
        cmocka_unit_test(each_setting_is_described),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) > 0;
}
