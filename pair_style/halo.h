// Moves the engine's rows into and out of LAMMPS's buffers. Those are arrays of doubles, copied
// without arithmetic, so two floats share one. Padding is left out: ranks on different processors
// pad differently.
#ifndef MLIP_PAIR_STYLE_HALO_H
#define MLIP_PAIR_STYLE_HALO_H

#include "mlip/mlip.h"

namespace mlip_lammps
{

// The atoms of one message: those in `list`, or if that is null, those from `first` on.
struct Atoms {
    int count;
    const int *list;
    int first;
};

int doubles_for(size_t bytes);

// Returns the number of doubles filled.
int pack_rows(const mlip_rows &rows, Atoms atoms, double *buffer);
void unpack_rows(const mlip_rows &rows, Atoms atoms, const double *buffer);
void add_rows(const mlip_rows &rows, Atoms atoms, const double *buffer);

} // namespace mlip_lammps

#endif
