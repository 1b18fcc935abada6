/* The models as docs/model-format.md defines them: slow, dense, and sharing no code with the
 * engine. */
#ifndef TESTS_ORACLE_H
#define TESTS_ORACLE_H

#include "support/structure.h"

/* With `exact_radial`, each edge runs the radial network itself instead of its spline. */
double oracle_energy(const mlip_model *model, const structure *s, bool exact_radial,
                     double *atom_energy);

double true_zbl(int zi, int zj, double r);

#endif
