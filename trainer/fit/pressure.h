/* A basis of plane waves that is too small lowers every pressure label by the Pulay stress, while
 * the energies, each found with a new basis, do not show it. That stress belongs to the atoms and
 * not to the vacuum between slabs, so the offset is a constant virial for each atom. */
#ifndef TRAINER_FIT_PRESSURE_H
#define TRAINER_FIT_PRESSURE_H

#include "predict/predict.h"

/* Zeros where the data cannot tell. */
typedef struct {
    double per_atom; /* eV, to add to each label's pressure times its volume per atom */
    double gpa;      /* the same, at the volume of the frames that showed it */
} pressure_offset;

/* Compares how the energies change with the volume with what the stresses say. The model only
 * takes out what else differs between the frames, so it may follow either label. */
mlip_status find_pressure_offset(committee *model, const dataset *set, pressure_offset *offset,
                                 mlip_error *err);

void add_pressure_offset(pressure_offset offset, frame *f);

#endif
