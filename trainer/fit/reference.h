/* Reference energies: the constant for each element that the network's energy is added to. */
#ifndef TRAINER_FIT_REFERENCE_H
#define TRAINER_FIT_REFERENCE_H

#include "data/dataset.h"

typedef struct {
    int count;
    int atomic_number[MLIP_MAX_ATOMIC_NUMBER];
    double energy[MLIP_MAX_ATOMIC_NUMBER + 1]; /* eV, by atomic number */
} element_table;

/* Least squares on the energies per atom. What the compositions leave open, as when every frame has
 * the same one, is settled by staying near the mean energy per atom. */
void fit_reference_energies(const dataset *set, element_table *elements);

/* The RMS of the energy per atom that is left after subtracting them; 0 with no energies. */
double residual_energy_rms(const dataset *set, const element_table *elements);

#endif
