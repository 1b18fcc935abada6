add_library(test-support STATIC
  support/angular.c support/cases.c support/files.c support/oracle.c support/structure.c)
target_include_directories(test-support PUBLIC .)
target_link_libraries(test-support PUBLIC mlip-internal mlip-trainer mlip::cmocka)
target_compile_definitions(test-support PUBLIC
  PROGRAM_FOLDER="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}"
  FIXTURE_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")

function(mlip_test_program folder name)
  add_executable(test_${name} ${folder}/test_${name}.c ${ARGN})
  target_link_libraries(test_${name} PRIVATE test-support)
  set_target_properties(test_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

# Runs a test program in a folder of its own, with the further arguments as its environment.
# Tests run side by side, so idle threads must sleep.
function(mlip_test name program)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/work/${name})
  file(MAKE_DIRECTORY ${folder})
  add_test(NAME ${name} COMMAND test_${program} WORKING_DIRECTORY ${folder})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900 ENVIRONMENT "OMP_WAIT_POLICY=passive;${ARGN}")
endfunction()

include(CheckCSourceRuns)
foreach(set ${MLIP_INSTRUCTION_SETS})
  check_c_source_runs("#include <stdbool.h>\nint main(void) { return !(${${set}_is_supported}); }"
    MLIP_CAN_RUN_${set})
  if(NOT MLIP_CAN_RUN_${set})
    message(NOTICE "This processor lacks ${set}: its kernels are built, but not tested")
  endif()
endforeach()

foreach(name physics engine gradients)
  mlip_test_program(core ${name})
  foreach(set ${MLIP_INSTRUCTION_SETS})
    if(MLIP_CAN_RUN_${set})
      mlip_test(${name}-${set} ${name} MLIP_ISA=${set})
    endif()
  endforeach()
endforeach()

foreach(name neighbours model_file)
  mlip_test_program(core ${name})
  mlip_test(${name} ${name})
endforeach()

foreach(name readers training commands)
  mlip_test_program(trainer ${name})
  mlip_test(${name} ${name})
endforeach()

if(TARGET mlipplugin AND LAMMPS_EXECUTABLE AND LAMMPS_MPI)
  mlip_add_plugin(other-version)
  target_include_directories(other-version BEFORE PRIVATE lammps/other_version)
  set_target_properties(other-version PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  find_program(MLIP_MPIEXEC NAMES mpiexec mpirun REQUIRED)
  mlip_test_program(lammps lammps)
  target_compile_definitions(test_lammps PRIVATE MPIEXEC="${MLIP_MPIEXEC}"
    PLUGIN="$<TARGET_FILE:mlipplugin>" OTHER_PLUGIN="$<TARGET_FILE:other-version>")
  mlip_test(lammps lammps)
  set_tests_properties(lammps PROPERTIES PROCESSORS 2)
endif()
