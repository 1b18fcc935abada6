/* The plugin's forces on any number of ranks, and its refusals. */

#include "lammps/harness.h"

static const int rank_counts[] = {1, 2, 4};

static outcome eval_outcome(const structure *s)
{
    FILE *stream = fopen("in.xyz", "w");
    write_frame(stream, s, NULL, 0);
    fclose(stream);
    expect_status(
        0, run("mlip eval model.bin in.xyz --precision double --device cpu --output out.xyz"));
    frame_list set = frames_in(
        "out.xyz", "energy_key=mlip_energy;forces_key=mlip_forces;stress_key=mlip_stress");
    const frame *f = set.frames.at;
    outcome o = {.energy = f->energy};
    for (int k = 0; k < 6; k++)
        o.virial[k] = -f->stress[k] * frame_volume(f);
    for (int k = 0; k < 3 * s->n_atoms; k++)
        o.force[k] = f->atoms.at[k / 3].force[k % 3];
    frame_list_free(&set);
    return o;
}

static void any_number_of_ranks_gives_the_numbers_of_eval(void **state)
{
    const int sizes[] = {60, 4}; /* the second cell is thinner than the cutoff */
    for (size_t k = 0; k < LENGTH(sizes); k++) {
        const structure s = random_crystal(sizes[k], 3, 1);
        const outcome expected = eval_outcome(&s), direct = evaluate_on_cpu(*state, &s);
        write_data_file(&s);
        for (size_t i = 0; i < LENGTH(rank_counts); i++) {
            const outcome found = lammps_outcome(rank_counts[i], USUAL, s.n_atoms, metal);
            assert_within_1e9(&found, &expected, s.n_atoms);
            assert_all_near(found.atom_energy, direct.atom_energy, (size_t)s.n_atoms, 1e-11);
        }
    }
}

static void every_architecture_runs_on_any_number_of_ranks(void **state)
{
    (void)state;
    static const char *const shapes[] = {
        "'architecture': 'nequip', 'channels': 5, 'layers': 3, 'radial_layers': 1",
        "'architecture': 'painn', 'channels': 9, 'radial_basis': 6",
        ("'architecture': 'm3gnet', 'channels': 5, 'hidden_width': 4, 'layers': 2, 'radial_basis': "
         "3, 'triplet_cutoff': 3.2"),
        "'channels': 5, 'wall': true",
        "'channels': 5, 'density': true, 'transform': 'agnesi', 'table_spacing': 'logarithmic'",
    };
    const structure s = random_crystal(20, 3, 5);
    write_data_file(&s);
    for (size_t k = 0; k < LENGTH(shapes); k++) {
        mlip_model *model = saved_model(shapes[k], 2, "other.bin");
        const outcome expected = evaluate_on_cpu(model, &s);
        for (size_t i = is_on_cpu() ? 0 : 1; i < (is_on_cpu() ? LENGTH(rank_counts) : 2); i++) {
            const outcome found = lammps_outcome(
                rank_counts[i],
                "units metal\n" READ
                "pair_style mlip other.bin precision double device ${device}\n" COEFF,
                s.n_atoms, metal);
            assert_same_outcome(&found, &expected, s.n_atoms, 1e-10); /* sums in another order */
        }
        mlip_model_destroy(&model);
    }
}

static void other_settings_change_nothing(void **state)
{
    static const char *const setups[] = {
        "newton off\n" USUAL,
        USUAL "comm_style tiled\nbalance 0.9 rcb\n",
        "units metal\n" READ "pair_style mlip " FIXTURE_FOLDER
        "/format-1.bin\npair_coeff * * O O Si\nrun 0\n"
        "pair_style mlip model.bin precision double threads 2 device ${device}\n" COEFF,
        "units metal\n" READ
        "pair_style hybrid/overlay zero 5 mlip/graph model.bin precision double device ${device}\n"
        "pair_coeff * * zero\npair_coeff * * mlip/graph H Si O\n",
        USUAL "run 0\nclear\n" LOAD USUAL,
    };
    const structure s = random_crystal(60, 3, 2);
    const outcome expected = evaluate_on_cpu(*state, &s);
    write_data_file(&s);
    for (size_t i = 0; i < LENGTH(setups); i++) {
        const outcome found = lammps_outcome(2, setups[i], s.n_atoms, metal);
        assert_within_1e9(&found, &expected, s.n_atoms);
    }
    outcome found = lammps_outcome(2, "units real\n" READ STYLE COEFF, s.n_atoms, real);
    assert_within_1e9(&found, &expected, s.n_atoms);
    /* Floats travel two to a double. The tolerance is that of mixed precision in the core's tests.
     */
    found =
        lammps_outcome(4, "units metal\n" READ "pair_style mlip model.bin device ${device}\n" COEFF,
                       s.n_atoms, metal);
    assert_same_outcome(&found, &expected, s.n_atoms, 5e-5);
}

static void empty_ranks_and_null_types(void **state)
{
    structure s = random_crystal(12, 3, 3);
    s.cell[0][0] = 80;
    write_data_file(&s);
    outcome found = lammps_outcome(4, "processors 4 1 1\n" USUAL, s.n_atoms, metal);
    outcome expected = evaluate_on_cpu(*state, &s);
    assert_within_1e9(&found, &expected, s.n_atoms);

    found =
        lammps_outcome(2,
                       "units metal\n" READ
                       "pair_style hybrid zero 3 mlip model.bin precision double device ${device}\n"
                       "pair_coeff 1 * zero\npair_coeff * * mlip NULL Si O\n",
                       s.n_atoms, metal);
    for (int i = 2; i < s.n_atoms; i += 3)
        s.element[i] = MLIP_ABSENT;
    expected = evaluate_on_cpu(*state, &s);
    assert_within_1e9(&found, &expected, s.n_atoms);
}

static void faults_are_lammps_errors(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {LOAD "units metal\n" READ "pair_style mlip nowhere.bin\n", "nowhere.bin: cannot open"},
        {LOAD "units metal\n" READ "pair_style mlip cut.bin\n", "cut.bin: the file is truncated"},
        {LOAD "units metal\n" READ "pair_style mlip altered.bin\n", "checksum does not match"},
        {LOAD "units metal\n" READ "pair_style mlip model.bin precision half\n",
         "unknown precision"},
        {LOAD "units metal\n" READ "pair_style mlip model.bin device tpu\n", "unknown device"},
        {LOAD "units metal\n" READ "pair_style mlip model.bin speed 11\n",
         "unknown keyword 'speed'"},
        {LOAD "units lj\n" READ STYLE, "units metal or real"},
        {LOAD "units metal\n" READ STYLE "pair_coeff * * H Si Cu\n", "'Cu' is not an element"},
        {LOAD "units metal\n" READ STYLE "pair_coeff * * H Si\n", "each of the 3 atom types"},
        {LOAD "units metal\n" READ STYLE "run 0\n", "pair coeffs are not set"},
        {LOAD USUAL "create_atoms 1 single $(x[7]) $(y[7]) $(z[7]) units box\nrun 0\n", "overlap"},
        {LOAD "units metal\n" READ "pair_style mlip model.bin gap.bin\n",
         "gap.bin was fitted to another target"},
        {LOAD "units metal\n" STYLE "units si\n" READ COEFF "run 0\n",
         "units metal or real, not si"},
        {LOAD USUAL "fix 1 all pair 1 mlip deviation 1\n", "needs several models"},
        {LOAD "units metal\n" READ "pair_style mlip model.bin model.bin\n" COEFF
              "fix 1 all pair 1 mlip deviation 0\nrun 0\n",
         "use 'deviation 1'"},
        {LOAD "units metal\nfix ids all property/atom mol ghost yes\n" READ
              "set atom * mol 1\npair_style hybrid zero 4 mlip model.bin\npair_coeff 1 * "
              "zero\npair_coeff * * mlip NULL Si O\nfix 1 all mol/swap 1 9 1 2 1 300\nrun 1\n",
         "from a NULL type"},
        {"plugin load " OTHER_PLUGIN "\n" USUAL, "built for LAMMPS version 29 Aug 2024"},
    };
    const structure s = random_crystal(60, 3, 4);
    write_data_file(&s);
    expect_status(0, run("mlip init --elements Si --output gap.bin --preset mace-32 --set "
                         "model.target=mean --set model.target_name=gap"));
    size_t size;
    char *bytes = read_file("model.bin", &size);
    write_bytes("cut.bin", bytes, size - 100);
    bytes[size - 100] ^= 1;
    write_bytes("altered.bin", bytes, size);
    free(bytes);
    for (size_t i = 0; i < LENGTH(cases); i++) {
        if (!is_on_cpu() && !(strstr(cases[i][0], "${device}") && strstr(cases[i][0], "\nrun ")))
            continue; /* it is refused in the same way, whatever the device */
        const program_run *r = expect_status(1, run_lammps(1 + (int)i % 2, "%s", cases[i][0]));
        assert_contains(r->out, "ERROR");
        assert_contains(r->out, cases[i][1]);
    }
    write_text("in.lammps", "plugin load ${plugin}\n" USUAL);
    const program_run *r = run("LD_PRELOAD=" OTHER_MPI
                               " lmp -in in.lammps -log none -var device cpu -var plugin " PLUGIN);
    assert_contains(expect_status(1, r)->out, "another MPI than this LAMMPS's");
}

static void a_force_that_is_not_finite_names_its_atom(void **state)
{
    (void)state;
    mlip_model *model = make_model("'channels': 4, 'max_l': 1", 1);
    mlip_weights weights;
    for (int k = 0; mlip_model_weights(model, k, &weights); k++)
        for (int i = 0; i < weights.stack * weights.rows * weights.columns; i++)
            weights.values[i] *= 1e6; /* beyond floats, once two atoms meet */
    assert_ok(mlip_model_save(model, NULL, "wild.bin", &err));
    mlip_model_destroy(&model);
    const structure s = {
        3, {1, 1, 1, 20, 1, 1, 22, 1, 1}, {0, 1, 1}, {{30}, {0, 9}, {0, 0, 9}}, {0}};
    write_data_file(&s);
    for (int ranks = 1; ranks <= 2; ranks++) {
        const program_run *r = expect_status(
            1,
            run_lammps(ranks, LOAD "units metal\n" READ
                                   "pair_style mlip wild.bin device ${device}\n" COEFF "run 0\n"));
        assert_contains(r->out, "not finite; atom id ");
    }
}

/* LAMMPS labels frames with a pair potential and dumps them; a model is trained on the dump; and it
 * runs 10,000 steps of 1 fs in mixed precision, while lists are rebuilt and atoms change ranks. */
static void a_model_trained_on_a_dump_conserves_energy(void **state)
{
    (void)state;
#define HOT_COPPER                                                                                 \
    "units metal\nlattice fcc 3.65\nregion r block 0 2 0 2 0 2\ncreate_box 1 r\ncreate_atoms 1 "   \
    "box\n"                                                                                        \
    "mass 1 63.5\nneighbor 0.4 bin\nneigh_modify delay 0\nfix 1 all nve\n"
    expect_status(
        0,
        run_lammps(1, HOT_COPPER
                   "pair_style morse/smooth/linear 4.9\npair_coeff * * 0.3429 1.3588 "
                   "2.866\nvelocity all create 3000 1\n"
                   "compute pe all pe/atom\ncompute stress all stress/atom NULL virial\n"
                   "dump d all custom 40 copper.dump id element x y z fx fy fz c_pe c_stress[*]\n"
                   "dump_modify d element Cu units yes\ntimestep 0.002\nrun 1600\n"));
    const program_run *r = expect_status(
        0, run("mlip-train --train copper.dump --out copper --overwrite --preset mace-32 "
               "--set model.channels=16 --epochs 30 --threads 1 >/dev/null && cat "
               "copper/summary.json"));
    /* The labels' own sizes are 1,200 meV/A and 26 GPa, so a wrong sign or unit would show. */
    assert_near(number_in(r->out, "valid", "force_rmse"), 0, 100);
    assert_near(number_in(r->out, "valid", "stress_rmse"), 0, 0.5);

    expect_status(
        0,
        run_lammps(2, LOAD HOT_COPPER
                   "pair_style mlip copper/model.bin\npair_coeff * * Cu\nvelocity all "
                   "create 2000 2\ntimestep 0.001\n"
                   /* Verlet's energy is offset by a term that settles only as the heat spreads. */
                   "thermo 100\nrun 500\nfix 2 all print 100 \"$(etotal/atoms) $(temp)\" file "
                   "energy.txt screen no\nrun 10000\n"));
    double series[2 * 100];
    read_numbers("energy.txt", 1, series, LENGTH(series));
    for (size_t i = 1; i < 100; i++) {
        assert_near(series[2 * i], series[0], 0.05e-3);
        assert_true(series[2 * i + 1] > 300);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_number_of_ranks_gives_the_numbers_of_eval),
        cmocka_unit_test(every_architecture_runs_on_any_number_of_ranks),
        cmocka_unit_test(other_settings_change_nothing),
        cmocka_unit_test(empty_ranks_and_null_types),
        cmocka_unit_test(faults_are_lammps_errors),
        cmocka_unit_test(a_force_that_is_not_finite_names_its_atom),
        cmocka_unit_test(a_model_trained_on_a_dump_conserves_energy),
    };
    /* A device that is only emulated would take hours over 10,000 steps. */
    if (!is_on_cpu())
        cmocka_set_skip_filter("*conserves_energy");
    return run_on_model(tests, LENGTH(tests));
}
