# Makes the target mlip::NAME, if that C library is there.
function(mlip_look_for name header)
  find_path(${name}_INCLUDE_DIR ${header} HINTS ENV CONDA_PREFIX ENV CPATH PATH_SUFFIXES include)
  find_library(${name}_LIBRARY ${name} HINTS ENV CONDA_PREFIX ENV LIBRARY_PATH PATH_SUFFIXES lib)
  if(${name}_INCLUDE_DIR AND ${name}_LIBRARY)
    add_library(mlip::${name} UNKNOWN IMPORTED GLOBAL)
    set_target_properties(mlip::${name} PROPERTIES
      IMPORTED_LOCATION ${${name}_LIBRARY}
      INTERFACE_INCLUDE_DIRECTORIES ${${name}_INCLUDE_DIR})
  endif()
endfunction()

function(mlip_find_library name header package)
  mlip_look_for(${name} ${header})
  if(NOT TARGET mlip::${name})
    message(FATAL_ERROR "lib${name} was not found. Install it (Debian: ${package}), "
                        "or add its prefix to CMAKE_PREFIX_PATH.")
  endif()
endfunction()

# Defines MLIP_HAS_<NAME> as 1 or 0 for the target. -DMLIP_<NAME>=off leaves the library out.
function(mlip_use_if_found target name header package purpose)
  string(TOUPPER ${name} upper)
  option(MLIP_${upper} "Read ${purpose}, if lib${name} is found" ON)
  if(MLIP_${upper})
    mlip_look_for(${name} ${header})
  endif()
  if(TARGET mlip::${name})
    target_link_libraries(${target} PRIVATE mlip::${name})
  else()
    message(STATUS "Without lib${name} (Debian: ${package}), ${purpose} cannot be read")
  endif()
  target_compile_definitions(${target} PRIVATE MLIP_HAS_${upper}=$<TARGET_EXISTS:mlip::${name}>)
endfunction()

find_package(OpenMP REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)
if(MLIP_ENGINE_ONLY)
  return()
endif()
mlip_find_library(z zlib.h zlib1g-dev)
mlip_find_library(jansson jansson.h libjansson-dev)
if(MLIP_PROGRAMS)
  mlip_find_library(yaml yaml.h libyaml-dev)
  find_library(lapack_LIBRARY NAMES lapack openblas flexiblas mkl_rt
    HINTS ENV CONDA_PREFIX ENV LIBRARY_PATH PATH_SUFFIXES lib)
  if(NOT lapack_LIBRARY)
    message(FATAL_ERROR "LAPACK was not found. Install it (Debian: libopenblas-dev), "
                        "or set lapack_LIBRARY.")
  endif()
endif()
if(MLIP_TESTS)
  mlip_find_library(cmocka cmocka.h libcmocka-dev)
endif()
