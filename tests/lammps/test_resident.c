/* What mlip/kk adds to the plain style. It needs a LAMMPS with KOKKOS, started with -sf kk. */
#include "lammps/harness.h"

static void count_messages(long *on_device, long *through_host)
{
    char *log = read_file("lammps.txt", NULL), *end;
    const char *lead = "halo messages, ", *line = strstr(log, lead);
    assert_non_null(line);
    *on_device = strtol(line + strlen(lead), &end, 10);
    *through_host = strtol(strstr(end, " and ") + strlen(" and "), NULL, 10);
    free(log);
}

/* The ghosts reach across both ranks, so an exchange has four messages. The model's three layers
 * make two exchanges each way for each of two blocks, and the forces make one more. */
static void halos_take_the_way_that_lammps_chooses(void **state)
{
    enum { IN_A_STEP = 4 * (2 * 2 * 2 + 1) };
    static const struct {
        int ranks;
        const char *setup;
        long on_device, through_host;
    } cases[] = {{1, "package kokkos comm device\n" USUAL, 0, 0},
                 {2, "package kokkos comm device\n" USUAL, IN_A_STEP, 0},
                 {2, "package kokkos comm no\n" USUAL, 0, IN_A_STEP}};
    const structure s = random_crystal(60, 3, 2);
    const outcome expected = evaluate_on_cpu(*state, &s);
    write_data_file(&s);
    for (size_t k = 0; k < LENGTH(cases); k++) {
        const outcome found = lammps_outcome(cases[k].ranks, cases[k].setup, s.n_atoms, metal);
        assert_within_1e9(&found, &expected, s.n_atoms);
        long on_device, through_host;
        count_messages(&on_device, &through_host);
        assert_int_equal(on_device, cases[k].on_device);
        assert_int_equal(through_host, cases[k].through_host);
    }
}

static void it_says_when_it_hands_over(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {USUAL "compute c all centroid/stress/atom NULL virial\n", "c needs the centroid virial"},
        {USUAL "fix mc all atom/swap 1 1 1 300 types 1 2\n", "fix atom/swap makes Monte Carlo"},
        {USUAL "neigh_modify exclude type 1 2\n", "since neigh_modify exclude"},
        {"units metal\n" READ "pair_style mlip model.bin model.bin\n" COEFF, "several models"}};
    const structure s = random_crystal(20, 3, 2);
    write_data_file(&s);
    for (size_t k = 0; k < LENGTH(cases); k++)
        assert_contains(expect_status(0, run_lammps(2, LOAD "%srun 0\n", cases[k][0]))->out,
                        cases[k][1]);
    assert_null(strstr(expect_status(0, run_lammps(2, LOAD USUAL "run 0\n"))->out, "handing over"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(halos_take_the_way_that_lammps_chooses),
                                       cmocka_unit_test(it_says_when_it_hands_over)};
    return run_on_model(tests, LENGTH(tests));
}
