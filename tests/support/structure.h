/* Small structures and models to test on, and their evaluation. */
#ifndef TESTS_STRUCTURE_H
#define TESTS_STRUCTURE_H

#include "support/check.h"

enum { MAX_ATOMS = 216 };

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): in the order that tests list it */
typedef struct {
    int n_atoms;
    double position[3 * MAX_ATOMS];
    int32_t element[MAX_ATOMS];
    double cell[3][3];
    bool periodic[3];
} structure;

typedef struct {
    double energy, virial[6];
    double force[3 * MAX_ATOMS], atom_energy[MAX_ATOMS];
} outcome;

/* A triclinic cell, thinner than twice any cutoff here, with no two atoms within 1.2 angstrom. */
structure random_crystal(int n_atoms, int n_elements, uint64_t seed);
structure supercell(const structure *s, int na, int nb, int nc);
structure transformed(const structure *s, double matrix[3][3]); /* x -> matrix x */
mlip_frame frame_view(const structure *s);

/* `shape` is JSON members, with ' for ". The elements are Si, O and H unless it says otherwise.
 * One with a wall gets such narrow ranges that a random crystal meets each part of it. */
mlip_model *make_model(const char *shape, uint64_t seed);
/* The grade is `offset`, but for random numbers of that size in its map. */
void give_random_grade(mlip_model *model, double offset, double size);
/* The tests' device is MLIP_TEST_DEVICE, or else the CPU. */
mlip_options test_options(const char *precision, int threads);
/* mlip_evaluate_with, through device pointers if MLIP_TEST_ON_DEVICE is set. */
mlip_status evaluate_as_set(mlip_engine *engine, const mlip_system *s, const mlip_result *result,
                            const int32_t *image_of, mlip_error *err);
mlip_engine *make_engine(const mlip_model *model, const char *precision, int threads);
mlip_engine *make_cpu_engine(const mlip_model *model, const char *precision, int threads);
mlip_batch *make_batch(const structure *s, int count, double cutoff);

outcome evaluate_system(mlip_engine *engine, const mlip_system *system);
outcome evaluate(const mlip_model *model, const structure *s); /* in double */
/* What a test expects comes from the CPU, so that a device cannot agree with its own fault. */
outcome evaluate_on_cpu(const mlip_model *model, const structure *s);

/* Forces, virial and energies, each relative to its own largest number. */
void assert_same_outcome(const outcome *found, const outcome *expected, int n_atoms,
                         double relative);

#endif
