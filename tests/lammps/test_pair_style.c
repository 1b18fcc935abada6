/* What users do with any pair style, each on one rank and on several. Whatever has moved or changed
 * the atoms, the outcome has to be that of the model on the atoms as they then are. */
#include "lammps/harness.h"

#define MLIP "mlip model.bin precision double device ${device}"
#define HEAT                                                                                       \
    "velocity all create 3000 1 loop geom\nneighbor 0.3 bin\nneigh_modify every 1 delay 0\n"
#define MOVE "fix move all nve/limit 0.05\n"

/* With three ranks, a swap goes to two different neighbours. */
static const int rank_counts[] = {1, 3};

static void check_script(const mlip_model *model, const char *setup, int n_atoms)
{
    for (size_t i = 0; i < LENGTH(rank_counts); i++) {
        const outcome found = lammps_outcome(rank_counts[i], setup, n_atoms, metal);
        const structure s = last_structure();
        const outcome expected = evaluate_on_cpu(model, &s);
        assert_int_equal(s.n_atoms, n_atoms);
        assert_same_outcome(&found, &expected, n_atoms, 1e-10); /* sums in another order */
    }
}

static void boxes_ranks_and_atoms_may_change(void **state)
{
    static const struct {
        int n_atoms;
        const char *setup;
    } cases[] = {
        {40, USUAL HEAT "fix 1 all npt temp 300 300 0.1 tri 0 0 1\nrun 30\n"},
        {40, USUAL "fix 1 all box/relax tri 0 vmax 0.002\nminimize 0 0 8 30\nunfix 1\n"},
        {40, "boundary f f m\n" USUAL HEAT MOVE
             "change_box all x delta -3 3 y delta -3 3 units box\nrun 10\n"},
        {40, USUAL HEAT MOVE "change_box all z final 0 90 units box\nfix b all balance 5 1.0 shift "
                             "xyz 9 1.0\nrun 20\n"},
        {40,
         "newton off\n" USUAL HEAT MOVE "comm_style tiled\nfix b all balance 5 0.9 rcb\nrun 20\n"},
        {37,
         USUAL MOVE "run 2\ngroup gone id 1 7 8 30 31\ndelete_atoms group gone compress no\nrun 2\n"
                    "create_atoms 2 random 2 5 NULL overlap 1.2 maxtry 999\nrun 2\n"},
        {40, USUAL HEAT MOVE "run 5\nwrite_restart saved.restart\nclear\n" LOAD
                             "read_restart saved.restart\n" STYLE COEFF MOVE "run 5\n"},
        {40, USUAL HEAT MOVE "dump old all custom 5 old.dump id x y z\nrun 10\nundump old\nunfix "
                             "move\nrerun old.dump last 5 dump x y z\n"},
        {40, "units metal\natom_style full\n"
             "region r block 0 9 0 9 0 9\ncreate_box 3 r\nmass * 20\ncreate_atoms 1 random 20 1 "
             "NULL overlap 1.3 maxtry 999\n"
             "create_atoms 3 random 20 2 NULL overlap 1.3 maxtry 999\n" STYLE
             "pair_coeff * * O O O\nrun 0\n" COEFF},
    };
    const structure s = random_crystal(40, 3, 1);
    write_data_file(&s);
    for (size_t k = 0; k < LENGTH(cases); k++) {
        print_message("case %zu\n", k);
        check_script(*state, cases[k].setup, cases[k].n_atoms);
    }
    const program_run *r = run_lammps(1, LOAD USUAL "run 0\n");
    assert_contains(r->out, "mlip: atom types 1=H 2=Si 3=O");
    assert_contains(r->out, " in double precision");
    assert_contains(r->out, "mlip: memory of at most ");
}

#define MORSE "pair_coeff * * morse 0.1 1.2 2.5\n"

static void hybrids_add_up_in_either_order(void **state)
{
    structure s = random_crystal(40, 3, 2);
    write_data_file(&s);
    const outcome own = evaluate_on_cpu(*state, &s);
    const outcome with_morse = sum_of(
        lammps_outcome(1, "units metal\n" READ "pair_style morse 6\npair_coeff * * 0.1 1.2 2.5\n",
                       40, metal),
        &own);
    mlip_model *second =
        saved_model("'architecture': 'painn', 'channels': 17, 'cutoff': 4.6", 2, "second.bin");
    for (int i = 0; i < s.n_atoms; i++) /* Si is left out, and the other two are both O */
        s.element[i] = s.element[i] == 0 ? MLIP_ABSENT : 1;
    const outcome with_second = sum_of(evaluate_on_cpu(second, &s), &own);
    mlip_model_destroy(&second);
    const struct {
        const char *styles;
        const outcome *expected;
    } cases[] = {
        {"morse 6 " MLIP "\n" MORSE "pair_coeff * * mlip H Si O\n", &with_morse},
        {MLIP " morse 6\npair_coeff * * mlip H Si O\n" MORSE, &with_morse},
        {MLIP " mlip second.bin precision double\npair_coeff * * mlip 1 H Si O\npair_coeff * * "
              "mlip 2 O NULL O\n",
         &with_second},
    };
    for (size_t k = 0; k < 2 * LENGTH(cases); k++) {
        const file_path setup =
            path_from("newton %s\nunits metal\n" READ "pair_style hybrid/overlay %s",
                      k % 4 < 2 ? "on" : "off", cases[k / 2].styles);
        const outcome found = lammps_outcome(rank_counts[k % 2], setup.text, 40, metal);
        assert_within_1e9(&found, cases[k / 2].expected, 40);
    }
}

#define BONDED                                                                                     \
    "units metal\natom_style full\nregion r block 0 9 0 9 0 9\ncreate_box 3 r bond/types 1 "       \
    "extra/bond/per/atom 9 extra/special/per/atom 99\n"                                            \
    "mass * 20\ncreate_atoms 2 random 15 1 NULL overlap 1.3 maxtry 999\ncreate_atoms 3 random 15 " \
    "2 NULL overlap 1.3 maxtry 999\n"                                                              \
    "set type 2 charge 0.3\nset type 3 charge -0.3\npair_style zero 4\npair_coeff * "              \
    "*\nbond_style zero\nbond_coeff *\n"                                                           \
    "create_bonds many all all 1 0 1.9\n"
#define EWALD "pair_coeff * * coul/long\nkspace_style ewald 1e-4\n"

static void bonds_and_kspace_leave_the_model_its_pairs(void **state)
{
    check_script(*state, BONDED "special_bonds lj/coul 1 1 1\n" STYLE COEFF, 30);
    for (size_t i = 0; i < LENGTH(rank_counts); i++) {
        const int ranks = rank_counts[i];
        const outcome charges = lammps_outcome(
            ranks, BONDED "pair_style hybrid/overlay coul/long 4\n" EWALD, 30, metal);
        const outcome found = lammps_outcome(ranks,
                                             BONDED "pair_style hybrid/overlay coul/long 4 " MLIP
                                                    "\npair_coeff * * mlip H Si O\n" EWALD,
                                             30, metal);
        const structure s = last_structure();
        const outcome expected = sum_of(evaluate_on_cpu(*state, &s), &charges);
        assert_within_1e9(&found, &expected, 30);
    }
}

/* Rounding grows as the atoms collide, but over 500 steps it stays far below any real fault. */
static void a_hot_liquid_follows_one_trajectory(void **state)
{
    (void)state;
    const structure s = random_crystal(40, 3, 3);
    write_data_file(&s);
    structure last[2];
    for (int i = 0; i < 2; i++) {
        lammps_outcome(
            i ? 4 : 1,
            USUAL HEAT
            "compute rank all property/atom proc\nfix first all store/state 0 c_rank\n" MOVE
            "variable moved atom c_rank!=f_first\ncompute moved all reduce sum "
            "v_moved\nthermo_style custom step c_moved\nrun 500\n" PRINT("$(c_moved)"),
            40, metal);
        last[i] = last_structure();
    }
    double n_moved;
    results(&n_moved, 1);
    assert_true(n_moved >= 5);
    assert_all_near(last[1].position, last[0].position, 120, 1e-8);
}

/* At a temperature of 1e-6 K, a move is taken exactly if the trial says that it lowers the energy.
 */
static void check_trials(const mlip_model *model, int ranks, const char *fix)
{
    const file_path setup =
        path_from(USUAL "%s\nthermo_style custom step pe atoms f_mc[*]\nrun 0\n" PRINT(
                      "$(pe) $(atoms)") "variable i loop 12\nlabel again\nrun 1 post "
                                        "no\n" PRINT("$(pe) $(atoms)") "next i\njump "
                                                                       "in.lammps again\n",
                  fix);
    double history[13][2];
    expect_status(0, run_lammps(ranks, LOAD "%s", setup.text));
    results(history[0], 26);
    const outcome found = lammps_outcome(ranks, setup.text, (int)history[12][1], metal);
    const structure s = last_structure();
    const outcome expected = evaluate_on_cpu(model, &s);
    assert_within_1e9(&found, &expected, s.n_atoms);
    assert_true(history[12][0] < history[0][0] - 1e-3);
    for (int step = 1; step <= 12; step++)
        assert_true(history[step][0] <= history[step - 1][0] + 1e-9);
}

/* Whether the one oxygen atom is deleted, when that is worth `gain` in chemical potential. */
static bool is_deleted(int ranks, double gain)
{
    expect_status(
        0, run_lammps(
               ranks,
               LOAD
               "units metal\n" READ
               "pair_style mlip even.bin precision double device ${device}\n" COEFF
               "group oxygen type 3\nfix mc oxygen gcmc 1 20 0 3 1 1e-3 %g 0 max 0\nrun 1\n" PRINT(
                   "$(atoms)"),
               -gain));
    double count;
    results(&count, 1);
    return count == 11;
}

static void monte_carlo_trials_see_the_true_change(void **state)
{
    structure s = random_crystal(12, 3, 4); /* thin, so that an atom meets its own images */
    write_data_file(&s);
    for (size_t i = 0; i < LENGTH(rank_counts); i++) {
        check_trials(*state, rank_counts[i], "fix mc all atom/swap 1 1 7 1e-6 types 2 3 ke no");
        /* Every insertion lands on an atom, and has to be rejected without an error. */
        expect_status(
            0, run_lammps(rank_counts[i], LOAD USUAL
                          "region spot sphere $(x[1]) $(y[1]) $(z[1]) 1e-4 units box\n"
                          "fix mc all gcmc 1 9 0 1 1 300 50 0 region spot min 12\nrun 1\n" PRINT(
                              "$(atoms) $(f_mc[3])")));
        double counts[2];
        results(counts, 2);
        assert_true(counts[0] == 12 && counts[1] > 0);
    }
    for (int i = 0; i < s.n_atoms; i++)
        s.element[i] = i == 5 ? 1 : 2 * (i % 2);
    write_data_file(&s);
    const double with = evaluate_on_cpu(*state, &s).energy;
    s.element[5] = MLIP_ABSENT;
    /* fix gcmc overflows unless the cost is near zero, so the reference energy makes it so. */
    mlip_model *even = NULL;
    assert_ok(mlip_model_load("model.bin", &even, &err));
    mlip_model_shift_energy(even, 1, evaluate_on_cpu(*state, &s).energy - with);
    assert_ok(mlip_model_save(even, NULL, "even.bin", &err));
    mlip_model_destroy(&even);
    /* At 1e-3 K, the ideal gas's entropy is worth 1e-6 eV. */
    for (size_t i = 0; i < LENGTH(rank_counts); i++)
        assert_true(is_deleted(rank_counts[i], 1e-5) && !is_deleted(rank_counts[i], -1e-5));
}

static void each_partition_has_its_own_forces(void **state)
{
    const structure s = random_crystal(20, 3, 5);
    write_data_file(&s);
    write_text(
        "final.txt",
        path_from("1\n1 %g %g %g\n", s.position[0] + 0.6, s.position[1], s.position[2]).text);
    for (int ranks = 4; ranks <= 8; ranks += 4) {
        expect_status(0, run_lammps(ranks, LOAD USUAL
                                    "variable me world 0 1 2 3\nfix 1 all neb 1\nmin_style "
                                    "quickmin\nneb 0 0 4 2 2 final final.txt\n"
                                    "write_dump all custom atoms-${me}.dump id type x y z modify "
                                    "format float %%.17g\nprint $(pe) file energy-${me}.txt\n"));
        for (int k = 0; k < 4; k++) {
            double energy;
            read_numbers(path_from("energy-%d.txt", k).text, 0, &energy, 1);
            expect_status(0, run("mv atoms-%d.dump atoms.dump", k));
            const structure image = last_structure();
            assert_near(energy, evaluate_on_cpu(*state, &image).energy, 1e-9);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(boxes_ranks_and_atoms_may_change),
        cmocka_unit_test(hybrids_add_up_in_either_order),
        cmocka_unit_test(bonds_and_kspace_leave_the_model_its_pairs),
        cmocka_unit_test(a_hot_liquid_follows_one_trajectory),
        cmocka_unit_test(monte_carlo_trials_see_the_true_change),
        cmocka_unit_test(each_partition_has_its_own_forces),
    };
    if (getenv("MLIP_TEST_KK_PLUGIN")) /* the KOKKOS package has no minimiser that NEB can use */
        cmocka_set_skip_filter("each_partition*");
    return run_on_model(tests, LENGTH(tests));
}
