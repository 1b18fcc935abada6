# Accept the top of LAMMPS's tree as well as its src folder.
set(lammps_headers ${LAMMPS_SOURCE_DIR})
if(EXISTS ${LAMMPS_SOURCE_DIR}/src/lammpsplugin.h)
  set(lammps_headers ${LAMMPS_SOURCE_DIR}/src)
endif()
if(NOT EXISTS ${lammps_headers}/lammpsplugin.h)
  message(FATAL_ERROR "LAMMPS_SOURCE_DIR is ${LAMMPS_SOURCE_DIR}, which holds no lammpsplugin.h")
endif()

set(LAMMPS_SIZES smallbig CACHE STRING "LAMMPS's integer sizes: smallbig or bigbig")
option(LAMMPS_MPI "Whether LAMMPS was built with MPI" ON)
string(TOUPPER ${LAMMPS_SIZES} sizes)

add_library(lammps-headers INTERFACE)
target_include_directories(lammps-headers SYSTEM INTERFACE ${lammps_headers})
target_compile_definitions(lammps-headers INTERFACE LAMMPS_${sizes})
if(LAMMPS_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI REQUIRED COMPONENTS CXX)
  target_link_libraries(lammps-headers INTERFACE MPI::MPI_CXX)
else()
  target_include_directories(lammps-headers SYSTEM INTERFACE ${lammps_headers}/STUBS)
endif()

add_library(mlip-pair OBJECT halo.cpp neighbours.cpp pair_mlip.cpp pair_mlip_checks.cpp
  pair_mlip_step.cpp pair_mlip_watch.cpp potential.cpp)
set_source_files_properties(pair_mlip_checks.cpp PROPERTIES COMPILE_OPTIONS -fno-access-control)
target_link_libraries(mlip-pair PUBLIC mlip-core lammps-headers)

# LAMMPS binds a plugin's symbols globally, so export only its entry.
function(mlip_add_plugin_from name exports)
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} PRIVATE mlip-pair)
  target_compile_definitions(${name} PRIVATE MLIP_VERSION="${PROJECT_VERSION}")
  set_target_properties(${name} PROPERTIES PREFIX "")
  target_link_options(${name} PRIVATE LINKER:--version-script=${exports})
endfunction()

function(mlip_add_plugin name)
  set(folder ${PROJECT_SOURCE_DIR}/pair_style)
  mlip_add_plugin_from(${name} ${folder}/exports.map ${folder}/plugin.cpp)
endfunction()
mlip_add_plugin(mlipplugin)

# mlip/kk takes Kokkos's symbols from LAMMPS, so it needs only the headers, as LAMMPS's build has
# configured them.
set(LAMMPS_KOKKOS_BUILD "" CACHE PATH "The build folder of a LAMMPS with KOKKOS, for mlip/kk")
if(LAMMPS_KOKKOS_BUILD)
  include(kokkos/Plugin.cmake)
endif()

if(LAMMPS_EXECUTABLE)
  file(MAKE_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  file(CREATE_LINK ${LAMMPS_EXECUTABLE} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/lmp SYMBOLIC)
endif()
