# Adds the device back ends to mlip-core, or stand-ins that say how to get them.

set(CMAKE_CXX_VISIBILITY_PRESET hidden)
add_library(mlip-device-common INTERFACE)
target_include_directories(mlip-device-common INTERFACE .)
target_link_libraries(mlip-device-common INTERFACE mlip-internal)

# Compiles a launcher for each precision and number type, as the object libraries that `result`
# lists. The further arguments are what they link.
function(mlip_add_launchers prefix source result)
  foreach(real float double)
    foreach(number plain dual)
      set(target ${prefix}-${real}-${number})
      add_library(${target} OBJECT ${source})
      target_link_libraries(${target} PRIVATE mlip-device-common ${ARGN})
      target_compile_definitions(${target} PRIVATE
        MLIP_ENTRY=${real}_${number} MLIP_REAL=${real} MLIP_DUAL=$<STREQUAL:${number},dual>)
      list(APPEND targets ${target})
    endforeach()
  endforeach()
  set(${result} ${targets} PARENT_SCOPE)
endfunction()

function(mlip_add_to_core)
  foreach(target ${ARGN})
    target_sources(mlip-core PRIVATE $<TARGET_OBJECTS:${target}>)
  endforeach()
endfunction()

if(MLIP_HAS_CUDA OR MLIP_HAS_KOKKOS OR MLIP_EMULATOR)
  add_library(mlip-device-queue OBJECT common/queue.cpp)
  target_link_libraries(mlip-device-queue PRIVATE mlip-device-common)
  mlip_add_to_core(mlip-device-queue)
endif()

if(MLIP_HAS_CUDA)
  add_library(mlip-nvcc-options INTERFACE)
  # In float a spill is an error; double is for tests and phonons, where speed matters less.
  target_compile_options(mlip-nvcc-options INTERFACE --diag-suppress=177 # unused in this variant
    $<$<BOOL:${MLIP_WERROR}>:-Werror=all-warnings>)
  if(NOT CMAKE_CUDA_ARCHITECTURES) # making PTX is the slow part, so all cards share one
    target_compile_options(mlip-nvcc-options INTERFACE -arch=compute_80 -code=sm_80,sm_90,compute_80)
  endif()
  mlip_add_launchers(mlip-cuda cuda/launch.cu launchers mlip-nvcc-options)
  add_library(mlip-cuda-probe OBJECT cuda/probe.cu)
  target_link_libraries(mlip-cuda-probe PRIVATE mlip-device-common mlip-nvcc-options)
  foreach(number plain dual)
    target_compile_options(mlip-cuda-float-${number} PRIVATE -Xptxas=--warn-on-spills)
  endforeach()
  add_library(mlip-cuda-host OBJECT cuda/blas.cpp cuda/device.cpp cuda/gpus.cpp cuda/graphs.cpp)
  target_link_libraries(mlip-cuda-host PRIVATE mlip-device-common CUDA::cudart_static)
  target_compile_definitions(mlip-cuda-host PRIVATE
    MLIP_CUBLAS_PATH="${MLIP_CUBLAS}" MLIP_CUDA_DRIVER="libcuda.so.1")
  mlip_add_to_core(mlip-cuda-host mlip-cuda-probe ${launchers})
  # The static runtime looks for the driver only when asked for a GPU.
  target_link_libraries(mlip-core PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})
else()
  target_sources(mlip-core PRIVATE cuda/absent.c)
endif()

if(MLIP_HAS_KOKKOS)
  mlip_add_launchers(mlip-kokkos portable/launch.cpp launchers mlip-kokkos-library)
  add_library(mlip-kokkos-host OBJECT portable/device.cpp)
  target_link_libraries(mlip-kokkos-host PRIVATE mlip-device-common mlip-kokkos-library)
  get_target_property(type ${MLIP_KOKKOS_CORE} TYPE)
  if(type STREQUAL SHARED_LIBRARY)
    target_compile_definitions(mlip-kokkos-host PRIVATE
      MLIP_KOKKOS_LIBRARY="$<TARGET_FILE:${MLIP_KOKKOS_CORE}>")
  endif()
  if(type STREQUAL SHARED_LIBRARY OR MLIP_KOKKOS_FROM_LAMMPS)
    target_compile_definitions(mlip-kokkos-host PRIVATE MLIP_SHARES_KOKKOS)
  endif()
  mlip_add_to_core(mlip-kokkos-host ${launchers})
  # A plugin that shares LAMMPS's Kokkos leaves its symbols for LAMMPS to supply.
  set(is_plugin $<STREQUAL:$<TARGET_PROPERTY:TYPE>,MODULE_LIBRARY>)
  target_link_libraries(mlip-core INTERFACE ${CMAKE_DL_LIBS}
    $<$<NOT:$<AND:$<BOOL:${MLIP_KOKKOS_FROM_LAMMPS}>,${is_plugin}>>:$<LINK_ONLY:${MLIP_KOKKOS_CORE}>>)
else()
  target_sources(mlip-core PRIVATE portable/absent.c)
endif()
