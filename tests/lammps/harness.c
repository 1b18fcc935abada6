#include "lammps/harness.h"

static const int type_of_element[] = {2, 3, 1};
const unit_system metal = {1, 1.6021765e6}, real = {23.060549, 68568.415};

void write_data_file(const structure *s)
{
    FILE *stream = fopen("in.data", "w");
    fprintf(stream, "test\n\n%d atoms\n3 atom types\n", s->n_atoms);
    for (int k = 0; k < 3; k++)
        fprintf(stream, "0 %.17g %clo %chi\n", s->cell[k][k], 'x' + k, 'x' + k);
    fprintf(stream, "%.17g %.17g %.17g xy xz yz\n\nAtoms # atomic\n\n", s->cell[1][0],
            s->cell[2][0], s->cell[2][1]);
    for (size_t i = 0; i < (size_t)s->n_atoms; i++)
        fprintf(stream, "%zu %d %.17g %.17g %.17g\n", i + 1, type_of_element[s->element[i]],
                s->position[3 * i], s->position[3 * i + 1], s->position[3 * i + 2]);
    fclose(stream);
}

static const char *setting(const char *name, const char *fallback)
{
    const char *value = getenv(name);
    return value ? value : fallback;
}

/* The time limit turns a hang into a failure. */
const program_run *run_lammps(int ranks, const char *format, ...)
{
    char script[8000];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(script, sizeof script, format, arguments);
    va_end(arguments);
    write_text("in.lammps", script);
    remove("results.txt");
    const file_path partitions =
        strstr(script, "\nneb ") ? path_from("-partition 4x%d -plog none -pscreen none", ranks / 4)
                                 : (file_path){0};
    const char *kk = getenv("MLIP_TEST_KK_PLUGIN");
    const file_path load_kk = kk ? path_from("plugin load %s", kk) : path_from(" ");
    return run("timeout 600 " MPIEXEC " -n %d %s -in in.lammps -log lammps.txt -var device %s -var "
               "plugin '%s' -var load_kk '%s' %s %s 2>&1",
               ranks, setting("MLIP_TEST_LMP", "lmp"), test_options(NULL, 0).device,
               setting("MLIP_TEST_PLUGIN", PLUGIN), load_kk.text,
               setting("MLIP_TEST_LMP_FLAGS", ""), partitions.text);
}

void read_numbers(const char *path, int skipped_lines, double *values, size_t count)
{
    char *text = read_file(path, NULL), *at = text;
    for (int i = 0; i < skipped_lines; i++)
        at = strchr(at, '\n') + 1;
    for (size_t i = 0; i < count; i++) {
        const char *start = at;
        values[i] = strtod(start, &at);
        assert_true(at != start);
    }
    free(text);
}

void results(double *values, size_t count)
{
    read_numbers("results.txt", 0, values, count);
}

structure last_structure(void)
{
    frame_list set = frames_in("atoms.dump", "elements=H,Si,O");
    const frame *f = set.frames.at;
    structure s = {.n_atoms = f->n_atoms,
                   .periodic = {f->periodic[0], f->periodic[1], f->periodic[2]}};
    memcpy(s.cell, f->cell, sizeof s.cell);
    for (size_t i = 0; i < (size_t)s.n_atoms; i++) {
        const atom *a = &f->atoms.at[i];
        memcpy(s.position + 3 * i, a->position, sizeof a->position);
        s.element[i] = a->atomic_number == 14 ? 0 : a->atomic_number == 8 ? 1 : 2;
    }
    frame_list_free(&set);
    return s;
}

bool is_on_cpu(void)
{
    return strcmp(test_options(NULL, 0).device, "cpu") == 0;
}

mlip_model *saved_model(const char *shape, uint64_t seed, const char *path)
{
    mlip_model *model = make_model(shape, seed);
    assert_ok(mlip_model_save(model, NULL, path, &err));
    return model;
}

outcome lammps_outcome(int ranks, const char *setup, int n_atoms, unit_system units)
{
    expect_status(
        0,
        run_lammps(
            ranks,
            LOAD
            "%scompute p all pressure NULL virial\ncompute e all pe/atom\n"
            "compute s all stress/atom NULL virial\ncompute t all reduce sum c_s[*]\nthermo_style "
            "custom step pe c_p[*] c_t[*]\n"
            "dump d all custom 1 out.dump fx fy fz c_e\ndump_modify d sort id format float "
            "%%.17g\nrun 0\n"
            "write_dump all custom atoms.dump id type x y z modify format float %%.17g\n"
            "print \"$(pe) $(c_p[1]*vol) $(c_p[2]*vol) $(c_p[3]*vol) $(c_p[4]*vol) $(c_p[5]*vol) "
            "$(c_p[6]*vol) "
            "$(-c_t[1]) $(-c_t[2]) $(-c_t[3]) $(-c_t[4]) $(-c_t[5]) $(-c_t[6])\" file totals.txt\n",
            setup));
    double totals[13], rows[4 * MAX_ATOMS];
    read_numbers("totals.txt", 0, totals, LENGTH(totals));
    read_numbers("out.dump", 9, rows, 4 * (size_t)n_atoms);
    assert_all_near(totals + 7, totals + 1, 6, 1e-12); /* per-atom stresses sum to the whole */
    outcome o = {.energy = totals[0] / units.energy};
    for (int k = 0; k < 6; k++)
        o.virial[k] = totals[1 + k] / units.pressure / units.energy;
    for (int k = 0; k < 4 * n_atoms; k++)
        *(k % 4 < 3 ? &o.force[k / 4 * 3 + k % 4] : &o.atom_energy[k / 4]) = rows[k] / units.energy;
    return o;
}

outcome sum_of(outcome a, const outcome *b)
{
    a.energy += b->energy;
    for (size_t k = 0; k < LENGTH(a.force); k++)
        a.force[k] += b->force[k];
    for (int k = 0; k < 6; k++)
        a.virial[k] += b->virial[k];
    return a;
}

void assert_within_1e9(const outcome *found, const outcome *expected, int n_atoms)
{
    assert_true(largest_of(expected->force, 3 * (size_t)n_atoms) > 0.01);
    assert_near(found->energy, expected->energy, 1e-9);
    for (int k = 0; k < 6; k++)
        assert_near(found->virial[k], expected->virial[k], 1e-9);
    for (int k = 0; k < 3 * n_atoms; k++)
        assert_near(found->force[k], expected->force[k], 1e-9);
}

/* Three layers reach 12 angstrom, through a halo of 4. */
static int write_model(void **state)
{
    *state = saved_model("'channels': 11, 'layers': 3, 'zbl': true, 'message_norm': 6, "
                         "'reference_energies': [-5, -3, -1]",
                         1, "model.bin");
    return 0;
}

static int free_model(void **state)
{
    mlip_model_destroy((mlip_model **)state);
    return 0;
}

int run_on_model(const struct CMUnitTest *tests, size_t count)
{
    cmocka_set_test_filter(setting("MLIP_TEST_ONLY", "*"));
    return _cmocka_run_group_tests("tests", tests, count, write_model, free_model) > 0;
}
