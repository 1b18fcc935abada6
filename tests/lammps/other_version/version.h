/* Stands in for the header of another LAMMPS. */
#define LAMMPS_VERSION "29 Aug 2024"
