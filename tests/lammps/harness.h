/* Runs the plugin in a real LAMMPS, under a real MPI. */
#ifndef TESTS_LAMMPS_HARNESS_H
#define TESTS_LAMMPS_HARNESS_H

#include "support/files.h"

#define LOAD "plugin load ${plugin}\n${load_kk}\n"
#define READ "atom_modify map array\nread_data in.data\nmass * 20\n"
#define STYLE "pair_style mlip model.bin precision double device ${device}\n"
#define COEFF "pair_coeff * * H Si O\n" /* not the model's order */
#define USUAL "units metal\n" READ STYLE COEFF

/* Each of these fills results.txt, for `results` to read. */
#define PRINT(numbers) "print \"" numbers "\" append results.txt screen no\n"

/* LAMMPS's own constants: energy per eV, and pressure times volume per energy. */
typedef struct {
    double energy, pressure;
} unit_system;
extern const unit_system metal, real;

void write_data_file(const structure *s); /* in.data */
PRINTF_LIKE(2) const program_run *run_lammps(int ranks, const char *format, ...);
void read_numbers(const char *path, int skipped_lines, double *values, size_t count);
void results(double *values, size_t count);

/* Runs `setup`, and takes the outcome where that leaves the atoms, in the order of their ids. */
outcome lammps_outcome(int ranks, const char *setup, int n_atoms, unit_system units);
structure last_structure(void); /* that those atoms had */
outcome sum_of(outcome a, const outcome *b);
void assert_within_1e9(const outcome *found, const outcome *expected, int n_atoms);

/* Writes model.bin, runs the tests with that model as their state, and returns an exit status.
 * MLIP_TEST_ONLY may hold a pattern for their names, such as "hybrids*". */
int run_on_model(const struct CMUnitTest *tests, size_t count);
mlip_model *saved_model(const char *shape, uint64_t seed, const char *path);
bool is_on_cpu(void);

#endif
