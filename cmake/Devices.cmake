# Looks for CUDA and Kokkos, and sets MLIP_HAS_CUDA and MLIP_HAS_KOKKOS.

option(MLIP_CUDA "Build the CUDA back end if nvcc is found" ON)
option(MLIP_KOKKOS "Build the Kokkos back end if Kokkos is found" ON)
option(MLIP_KOKKOS_FROM_LAMMPS "That Kokkos is the one inside LAMMPS: share it" OFF)

if(MLIP_CUDA)
  include(CheckLanguage)
  if(NOT CMAKE_CUDA_COMPILER)
    unset(CMAKE_CUDA_COMPILER CACHE) # look again: the toolkit may have been loaded since
  endif()
  check_language(CUDA)
endif()
if(MLIP_CUDA AND CMAKE_CUDA_COMPILER)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES OFF CACHE STRING "") # kokkos/CMakeLists.txt then chooses
  endif()
  enable_language(CUDA)
  set(CMAKE_CUDA_STANDARD 17)
  set(CMAKE_CUDA_RUNTIME_LIBRARY None) # mlip-core links it, for users of any language
  find_package(CUDAToolkit REQUIRED)
  if(CUDAToolkit_VERSION VERSION_LESS 11.8)
    message(WARNING "CUDA ${CUDAToolkit_VERSION} is older than 11.8, so its back end is left out")
  else()
    set(MLIP_HAS_CUDA ON)
  endif()
  # Many machines have cuBLAS only as NVIDIA's Python package. The build can do without it.
  execute_process(COMMAND python3 -c "import nvidia; print(*nvidia.__path__, sep=';', end='')"
    OUTPUT_VARIABLE python_packages ERROR_QUIET)
  find_library(MLIP_CUBLAS libcublas.so.${CUDAToolkit_VERSION_MAJOR}
    HINTS ${CUDAToolkit_LIBRARY_DIR} ${python_packages}
    PATH_SUFFIXES cublas/lib cu${CUDAToolkit_VERSION_MAJOR}/lib)
endif()

if(MLIP_KOKKOS)
  find_package(Kokkos QUIET)
endif()
if(MLIP_KOKKOS AND Kokkos_FOUND)
  set(MLIP_HAS_KOKKOS ON)
  add_library(mlip-kokkos-library INTERFACE)
  if(TARGET Kokkos::kokkoscore)
    set(MLIP_KOKKOS_CORE Kokkos::kokkoscore)
    target_link_libraries(mlip-kokkos-library INTERFACE Kokkos::kokkos)
  else() # as Trilinos packages it
    set(MLIP_KOKKOS_CORE trilinos_kokkoscore)
    target_include_directories(mlip-kokkos-library SYSTEM INTERFACE ${Kokkos_INCLUDE_DIRS})
  endif()
elseif(MLIP_KOKKOS_FROM_LAMMPS OR (MLIP_KOKKOS AND Kokkos_ROOT))
  message(FATAL_ERROR "Kokkos was not found; set Kokkos_ROOT to where it is installed")
endif()

foreach(device CUDA KOKKOS)
  if(MLIP_HAS_${device})
    message(STATUS "The ${device} back end is built")
  else()
    message(STATUS "The ${device} back end is left out")
  endif()
endforeach()
