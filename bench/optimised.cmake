# Included in LAMMPS's project for the contest of error against cost. The other potentials get all
# that the compiler can do for this processor.
file(GLOB potentials ${CMAKE_SOURCE_DIR}/../src/ML-*/*.cpp)
set_source_files_properties(${potentials} PROPERTIES COMPILE_OPTIONS "-O3;-march=native")
