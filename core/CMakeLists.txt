set(CMAKE_C_VISIBILITY_PRESET hidden) # but for what the headers of include/ declare

add_executable(mlip-generate codegen/generate.c codegen/clebsch_gordan.c codegen/contraction.c)
target_link_libraries(mlip-generate PRIVATE m)
set_target_properties(mlip-generate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
foreach(part clebsch_gordan terms term_list)
  add_custom_command(OUTPUT ${generated}/${part}.h
    COMMAND mlip-generate ${part} ${generated}/${part}.h DEPENDS mlip-generate)
  list(APPEND generated_headers ${generated}/${part}.h)
endforeach()
file(GLOB ops CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} kernels/ops/*.h)
list(JOIN ops "\"\n#include \"" ops)
file(CONFIGURE OUTPUT ${generated}/op_kernels.h CONTENT "#include \"${ops}\"\n")
add_custom_target(mlip-generated DEPENDS ${generated_headers})

# For the core's own files and its tests. Everything else sees only include/.
add_library(mlip-internal INTERFACE)
target_include_directories(mlip-internal INTERFACE . .. include)
target_include_directories(mlip-internal SYSTEM INTERFACE ${CMAKE_CURRENT_BINARY_DIR})
add_dependencies(mlip-internal mlip-generated)

file(GLOB sources CONFIGURE_DEPENDS geometry/*.c settings/*.c program/*.c architectures/*.c engine/*.c train/*.c)
list(FILTER sources EXCLUDE REGEX /checkpoint\\.c$)
add_library(mlip-core STATIC ${sources} cpu/cpu.c model/elements.c model/model.c model/ranges.c)
set_target_properties(mlip-core PROPERTIES OUTPUT_NAME mlip)
target_include_directories(mlip-core PUBLIC include)
target_compile_definitions(mlip-core PRIVATE MLIP_VERSION="${PROJECT_VERSION}")
target_link_libraries(mlip-core PRIVATE mlip-internal OpenMP::OpenMP_C Threads::Threads m)
# A crew's threads outlive the engines, so a library that holds their code is never unloaded.
target_link_options(mlip-core INTERFACE LINKER:-z,nodelete)
if(NOT MLIP_ENGINE_ONLY)
  target_sources(mlip-core PRIVATE model/json.c model/file.c model/output.c model/ranges_json.c
    model/safetensors.c train/checkpoint.c ../support/output_file.c)
  target_link_libraries(mlip-core PRIVATE mlip::jansson mlip::z)

  # libmlip.so, which is installed, and which the Python package carries.
  add_library(mlip-shared SHARED $<TARGET_OBJECTS:mlip-core>)
  set_target_properties(mlip-shared PROPERTIES OUTPUT_NAME mlip EXPORT_NAME mlip)
  target_include_directories(mlip-shared INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(mlip-shared PRIVATE mlip-core)
  target_link_options(mlip-shared PRIVATE LINKER:--no-undefined
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
endif()

include(cpu/InstructionSets.cmake)
