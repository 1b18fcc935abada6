# Adds the plugin with pair_style mlip/kk.

find_file(kokkos_config KokkosCore_config.h NO_CACHE NO_DEFAULT_PATH
  PATHS ${LAMMPS_KOKKOS_BUILD}/lib/kokkos ${LAMMPS_KOKKOS_BUILD}/include)
if(NOT kokkos_config)
  message(FATAL_ERROR "LAMMPS_KOKKOS_BUILD is ${LAMMPS_KOKKOS_BUILD}, which holds no "
    "lib/kokkos/KokkosCore_config.h. For a LAMMPS with an external Kokkos, give that Kokkos's prefix")
endif()
get_filename_component(configured ${kokkos_config} DIRECTORY)
set(kokkos_headers ${configured})
if(NOT EXISTS ${configured}/Kokkos_Core.hpp)
  set(bundled ${lammps_headers}/../lib/kokkos)
  list(APPEND kokkos_headers ${configured}/core/src ${bundled}/core/src ${bundled}/containers/src
    ${bundled}/algorithms/src ${bundled}/tpls/desul/include ${bundled}/tpls/mdspan/include)
endif()

file(STRINGS ${kokkos_config} back_ends REGEX "^#define KOKKOS_ENABLE_(CUDA|OPENMP)$")
set(sources plugin.cpp kokkos/halo_kokkos.cpp kokkos/pair_mlip_kokkos.cpp)
if(back_ends MATCHES CUDA)
  if(NOT MLIP_HAS_CUDA)
    message(FATAL_ERROR "That LAMMPS's Kokkos is for CUDA, so mlip/kk needs nvcc")
  endif()
  # Copies under another suffix, since the plain plugin has one of these files as C++.
  set(for_cuda)
  foreach(source ${sources})
    get_filename_component(name ${source} NAME_WE)
    file(CONFIGURE OUTPUT ${name}.cu CONTENT "#include \"${CMAKE_CURRENT_SOURCE_DIR}/${source}\"\n")
    list(APPEND for_cuda ${CMAKE_CURRENT_BINARY_DIR}/${name}.cu)
  endforeach()
  set(sources ${for_cuda})
endif()

mlip_add_plugin_from(mlipkkplugin ${CMAKE_CURRENT_LIST_DIR}/exports.map ${sources})
target_compile_definitions(mlipkkplugin PRIVATE LMP_KOKKOS)
target_include_directories(mlipkkplugin SYSTEM PRIVATE ${lammps_headers}/KOKKOS ${kokkos_headers})
if(back_ends MATCHES CUDA)
  # Kokkos insists on the architecture that it was configured for.
  file(STRINGS ${kokkos_config} card REGEX "^#define KOKKOS_ARCH_(VOLTA|TURING|AMPERE|ADA|HOPPER|BLACKWELL)[0-9]+$")
  string(REGEX MATCH "[0-9]+$" card "${card}")
  set_target_properties(mlipkkplugin PROPERTIES CUDA_ARCHITECTURES ${card})
  target_compile_options(mlipkkplugin PRIVATE --extended-lambda --expt-relaxed-constexpr)
endif()
# GCC 12 mistakes Kokkos's counts of references for this fault.
target_compile_options(mlipkkplugin PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-use-after-free>)
if(back_ends MATCHES OPENMP)
  target_compile_options(mlipkkplugin PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=>-fopenmp)
endif()
# What Kokkos defines in its headers has to be LAMMPS's one copy, so it cannot be hidden.
set_target_properties(mlipkkplugin PROPERTIES CXX_VISIBILITY_PRESET default CUDA_VISIBILITY_PRESET default
  VISIBILITY_INLINES_HIDDEN off)
