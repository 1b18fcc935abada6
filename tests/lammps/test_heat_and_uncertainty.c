/* The centroid virial, and a committee's deviation. */
#include "lammps/harness.h"

/* In eV, for each atom: xx yy zz xy xz yz yx zx zy. */
static void centroid_virials(int ranks, const char *setup, int n_atoms, double (*virial)[9])
{
    expect_status(0, run_lammps(ranks,
                                LOAD "%scompute c all centroid/stress/atom NULL virial\n"
                                     "dump d all custom 1 out.dump c_c[*]\ndump_modify d sort id "
                                     "format float %%.17g\nrun 0\n",
                                setup));
    read_numbers("out.dump", 9, virial[0], 9 * (size_t)n_atoms);
    for (int k = 0; k < 9 * n_atoms; k++)
        virial[k / 9][k % 9] /= -metal.pressure;
}

static void by_differences(const mlip_model *model, structure s, int j, double virial[9])
{
    static const int arm[9] = {0, 1, 2, 0, 0, 1, 1, 2, 2}, push[9] = {0, 1, 2, 1, 2, 2, 0, 0, 1};
    const double step = 1e-5;
    outcome moved[3][2];
    for (int k = 0; k < 6; k++) {
        structure other = s;
        other.position[3 * j + k / 2] += k % 2 ? step : -step;
        moved[k / 2][k % 2] = evaluate_on_cpu(model, &other);
    }
    for (int k = 0; k < 9; k++) {
        virial[k] = 0;
        for (int i = 0; i < s.n_atoms; i++)
            virial[k] += (s.position[3 * i + arm[k]] - s.position[3 * j + arm[k]]) *
                         (moved[push[k]][1].atom_energy[i] - moved[push[k]][0].atom_energy[i]) /
                         (2 * step);
    }
}

#define OTHER                                                                                      \
    "units metal\n" READ "pair_style mlip other.bin precision double device ${device}\n" COEFF

static const char *const shapes[] = {
    "'channels': 5, 'layers': 2, 'zbl': true, 'message_norm': 3",
    "'channels': 5, 'layers': 3, 'message_norm': 3",
    "'channels': 5, 'hidden_l': 0, 'wall': true",
    ("'architecture': 'm3gnet', 'channels': 5, 'hidden_width': 4, 'layers': 2, 'radial_basis': 3, "
     "'triplet_cutoff': 3.2"),
};

static void the_centroid_virial_of_a_cluster_matches_differences(void **state)
{
    (void)state;
    const structure s = random_crystal(16, 3, 1);
    write_data_file(&s);
    for (size_t k = 0; k < LENGTH(shapes); k++) {
        mlip_model *model = saved_model(shapes[k], 1, "other.bin");
        lammps_outcome(1, "boundary f f f\n" OTHER, 16, metal);
        double found[16][9], expected[4][9];
        for (int j = 0; j < 4; j++)
            by_differences(model, last_structure(), 5 * j, expected[j]);
        for (int ranks = 1; ranks <= 2; ranks++) {
            centroid_virials(ranks, "boundary f f f\n" OTHER, 16, found);
            for (size_t j = 0; j < 4; j++)
                assert_all_near(found[5 * j], expected[j], 9,
                                1e-6); /* the differences' own error */
        }
        mlip_model_destroy(&model);
    }
}

/* The cell is thinner than the cutoff, so atoms are their own neighbours. */
static void a_periodic_cell_has_the_centroid_virial_of_its_supercell(void **state)
{
    (void)state;
    const structure s = random_crystal(5, 3, 2);
    write_data_file(&s);
    for (size_t k = 0; k < LENGTH(shapes); k++) {
        mlip_model *model = saved_model(shapes[k], 1, "other.bin");
        double cell[5][9], large[60][9], total[6] = {0};
        centroid_virials(1, OTHER, 5, cell);
        centroid_virials(3,
                         "newton off\nunits metal\n" READ
                         "replicate 3 2 2\npair_style hybrid/overlay mlip other.bin precision "
                         "double device ${device}\npair_coeff * * mlip H Si O\n",
                         60, large);
        for (int i = 0; i < 60; i++)
            assert_all_near(large[i], cell[i % 5], 9, 1e-9);
        for (int i = 0; i < 30; i++)
            total[i % 6] += cell[i / 6][i % 6];
        assert_all_near(total, evaluate_on_cpu(model, &s).virial, 6, 1e-9);
        /* Floats lose a digit more here than in forces, to arms of several angstrom. */
        centroid_virials(
            2, "units metal\n" READ "pair_style mlip other.bin device ${device}\n" COEFF, 5, large);
        assert_all_near(large[0], cell[0], 45, 5e-4);
        mlip_model_destroy(&model);
    }
}

#define COMMITTEE                                                                                  \
    "units metal\n" READ                                                                           \
    "pair_style mlip model.bin b.bin c.bin precision double device ${device}\n" COEFF              \
    "fix uncertainty all pair 5 mlip deviation 1\nvelocity all create 3000 1 loop geom\n"          \
    "neighbor 0.1 bin\nneigh_modify delay 0\nfix 1 all nve/limit 0.05\n"

/* The members differ in their cutoffs, their halos' widths and the order of their elements. */
static void a_committee_gives_each_atoms_deviation(void **state)
{
    mlip_model *models[] = {
        *state,
        saved_model("'channels': 20, 'cutoff': 4.7, 'elements': ['H', 'O', 'Si']", 2, "b.bin"),
        saved_model("'architecture': 'painn', 'channels': 3, 'cutoff': 3", 3, "c.bin")};
    const structure first = random_crystal(20, 3, 3);
    write_data_file(&first);
    for (int ranks = 1; ranks <= 3; ranks += 2) {
        const outcome found =
            lammps_outcome(ranks,
                           COMMITTEE "run 10\nwrite_dump all custom uncertainty.dump f_uncertainty "
                                     "modify sort id format float %.17g\n",
                           20, metal);
        const structure s = last_structure();
        structure reordered = s;
        for (int i = 0; i < 20; i++)
            reordered.element[i] = 2 - s.element[i];
        const outcome each[] = {evaluate_on_cpu(models[0], &s),
                                evaluate_on_cpu(models[1], &reordered),
                                evaluate_on_cpu(models[2], &s)};
        assert_within_1e9(&found, &each[0], 20);
        double deviation[20], expected[20] = {0};
        for (int k = 0; k < 3 * 60; k++) {
            const int at = k % 60;
            expected[at / 3] +=
                pow(each[k / 60].force[at] -
                        (each[0].force[at] + each[1].force[at] + each[2].force[at]) / 3,
                    2) /
                3;
        }
        for (int i = 0; i < 20; i++)
            expected[i] = sqrt(expected[i]);
        read_numbers("uncertainty.dump", 9, deviation, 20);
        assert_all_near(deviation, expected, 20, 1e-9);
        const program_run *r =
            expect_status(0, run("mlip eval model.bin b.bin c.bin atoms.dump --set "
                                 "data.elements=H,Si,O --precision double --json"));
        assert_near(number_in(r->out, NULL, "force_deviation_max"), 1000 * largest_of(expected, 20),
                    1e-6);

        expect_status(
            0,
            run_lammps(
                ranks, LOAD COMMITTEE
                "compute worst all reduce max f_uncertainty\nvariable worst equal c_worst\n"
                "fix stop all halt 5 v_worst > 1e-6 error continue\nrun 100\n" PRINT("$(step)")));
        results(deviation, 1);
        assert_near(deviation[0], 5, 0);
    }
    mlip_model_destroy(&models[1]);
    mlip_model_destroy(&models[2]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_centroid_virial_of_a_cluster_matches_differences),
        cmocka_unit_test(a_periodic_cell_has_the_centroid_virial_of_its_supercell),
        cmocka_unit_test(a_committee_gives_each_atoms_deviation),
    };
    return run_on_model(tests, LENGTH(tests));
}
