#ifndef MLIP_GEOMETRY_ELEMENTS_H
#define MLIP_GEOMETRY_ELEMENTS_H

/* In angstrom, from Cordero et al., Dalton Trans. 2832 (2008), as ASE lists them; 2 beyond Cm. */
double mlip_covalent_radius(int atomic_number);

#endif
