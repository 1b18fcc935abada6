add_library(test-support STATIC
  oracle/angular.c oracle/m3gnet.c oracle/mace.c oracle/nequip.c oracle/oracle.c oracle/painn.c
  oracle/radial.c oracle/wall.c support/cases.c support/files.c support/resident.c
  support/structure.c)
target_include_directories(test-support PUBLIC .)
target_link_libraries(test-support PUBLIC mlip-internal mlip-trainer mlip::cmocka)
find_program(MLIP_MPIEXEC NAMES mpiexec mpirun REQUIRED)
target_compile_definitions(test-support PUBLIC MPIEXEC="${MLIP_MPIEXEC}"
  PROGRAM_FOLDER="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}"
  FIXTURE_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

function(mlip_test_program folder name)
  add_executable(test_${name} ${folder}/test_${name}.c)
  target_link_libraries(test_${name} PRIVATE test-support)
endfunction()

# Open MPI otherwise looks for networks at each start, and waits a second after each error.
set(quick_mpi OMPI_MCA_pml=ob1 OMPI_MCA_odls_base_sigkill_timeout=0)

# Runs a test program in a folder of its own, with the further arguments as its environment.
# Tests run side by side, so the idle threads of Kokkos must sleep.
function(mlip_test name program)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/work/${name})
  file(MAKE_DIRECTORY ${folder})
  add_test(NAME ${name} COMMAND test_${program} WORKING_DIRECTORY ${folder})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900
    ENVIRONMENT "OMP_WAIT_POLICY=passive;${quick_mpi};${ARGN}")
endfunction()

foreach(set ${MLIP_INSTRUCTION_SETS})
  if(NOT MLIP_CAN_RUN_${set})
    message(NOTICE "This processor lacks ${set}: its kernels are built, but not tested")
  endif()
endforeach()

foreach(name physics engine wall gradients dipole soap)
  mlip_test_program(core ${name})
  foreach(set ${MLIP_INSTRUCTION_SETS})
    if(MLIP_CAN_RUN_${set})
      mlip_test(${name}-${set} ${name} MLIP_ISA=${set})
    endif()
  endforeach()
  if(MLIP_HAS_KOKKOS)
    mlip_test(${name}-kokkos ${name} MLIP_TEST_DEVICE=kokkos)
  endif()
  if(MLIP_EMULATOR)
    add_executable(test_${name}_emulated core/test_${name}.c)
    target_link_libraries(test_${name}_emulated PRIVATE test-support emulated-cuda)
    mlip_test(${name}-emulated ${name}_emulated MLIP_TEST_DEVICE=cuda)
  endif()
endforeach()

foreach(name neighbours model_file checkpoint crew ops)
  mlip_test_program(core ${name})
  mlip_test(${name} ${name})
endforeach()

add_library(fuzz-targets OBJECT fuzz/fuzz.c) # only compiled here; fuzz.sh runs them
target_link_libraries(fuzz-targets PRIVATE test-support)

foreach(name readers labels datasets schedule training defaults losses fine_tuning beyond bad_labels own_files cluster commands launcher)
  mlip_test_program(trainer ${name})
  mlip_test(${name} ${name})
endforeach()

target_link_libraries(test_launcher PRIVATE util) # forkpty

mlip_test_program(device device_training)
add_test(NAME device-check-cpu COMMAND mlip-device-check cpu compare --brief)
if(MLIP_HAS_KOKKOS)
  mlip_test(training-kokkos device_training MLIP_TEST_DEVICE=kokkos)
  add_test(NAME device-check-kokkos COMMAND mlip-device-check kokkos compare --brief)
endif()
if(MLIP_EMULATOR)
  add_executable(mlip-train-emulated ../trainer/commands/mlip_train.c)
  target_link_libraries(mlip-train-emulated PRIVATE mlip-trainer emulated-cuda)
  mlip_test(training-emulated device_training
    MLIP_TEST_DEVICE=cuda MLIP_TEST_TRAINER=$<TARGET_FILE:mlip-train-emulated>)
  add_executable(test_cuda_host device/test_cuda_host.cpp)
  target_link_libraries(test_cuda_host PRIVATE test-support emulated-cuda)
  mlip_test(cuda-host cuda_host MLIP_TEST_DEVICE=cuda MLIP_EMULATED_MIB=64)
  add_executable(test_counts device/test_counts.cpp)
  target_link_libraries(test_counts PRIVATE test-support device-systems emulated-cuda)
  mlip_test(counts counts)
  mlip_test(engine-resident engine_emulated MLIP_TEST_DEVICE=cuda MLIP_TEST_ON_DEVICE=1)
  # With cuBLAS for all products, where the other tests have our own kernel for them.
  add_test(NAME device-check-emulated COMMAND mlip-device-check-emulated cuda compare --brief)
  set_tests_properties(device-check-emulated PROPERTIES ENVIRONMENT MLIP_CUBLAS_MFLOP=0)
  add_test(NAME device-timing-emulated COMMAND mlip-device-check-emulated cuda time --brief)
endif()

if(TARGET mlipplugin AND LAMMPS_EXECUTABLE AND LAMMPS_MPI)
  mlip_add_plugin(other-version)
  target_include_directories(other-version BEFORE PRIVATE lammps/other_version)

  add_library(other-mpi MODULE lammps/other_mpi.c)
  add_library(lammps-harness STATIC lammps/harness.c)
  target_link_libraries(lammps-harness PUBLIC test-support)
  target_compile_definitions(lammps-harness PUBLIC PLUGIN="$<TARGET_FILE:mlipplugin>"
    OTHER_PLUGIN="$<TARGET_FILE:other-version>" OTHER_MPI="$<TARGET_FILE:other-mpi>")
  if(MLIP_EMULATOR)
    mlip_add_plugin(emulated-plugin)
    target_link_libraries(emulated-plugin PRIVATE emulated-cuda)
  endif()

  function(mlip_lammps_test name program)
    mlip_test(${name} ${program} ${ARGN})
    set_tests_properties(${name} PROPERTIES PROCESSORS 2 LABELS lammps
      FAIL_REGULAR_EXPRESSION " 0 test.s. run")
  endfunction()

  foreach(name lammps pair_style heat_and_uncertainty watch as_usual resident)
    mlip_test_program(lammps ${name})
    target_link_libraries(test_${name} PRIVATE lammps-harness)
    if(NOT MLIP_SANITIZE AND NOT name STREQUAL resident)
      mlip_lammps_test(${name} ${name})
    endif()
    if(TARGET mlipkkplugin)
      mlip_lammps_test(${name}-kk ${name} MLIP_TEST_KK_PLUGIN=$<TARGET_FILE:mlipkkplugin>
        "MLIP_TEST_LMP_FLAGS=-k on -sf kk -pk kokkos comm device")
    endif()
  endforeach()
  # The brief cases. LAMMPS is not instrumented and does not free all, so ASan is loaded first and
  # looks for no leaks there. It has to find the C++ library too, whose exceptions it intercepts.
  if(MLIP_SANITIZE)
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libasan.so
      OUTPUT_VARIABLE asan OUTPUT_STRIP_TRAILING_WHITESPACE)
    set(lmp "MLIP_TEST_LMP=env ASAN_OPTIONS=detect_leaks=0 LD_PRELOAD=${asan}:libstdc++.so.6 lmp")
    mlip_lammps_test(heat_and_uncertainty heat_and_uncertainty ${lmp})
    mlip_lammps_test(lammps-empty-ranks lammps ${lmp} MLIP_TEST_ONLY=empty_ranks*)
    mlip_lammps_test(lammps-not-finite lammps ${lmp} MLIP_TEST_ONLY=a_force_that_is_not_finite*)
    mlip_lammps_test(pair_style-changes pair_style ${lmp} MLIP_TEST_ONLY=boxes_ranks_and_atoms*)
    mlip_lammps_test(as_usual-exclusions as_usual ${lmp} MLIP_TEST_ONLY=the_model_sees*)
  endif()
  if(MLIP_HAS_KOKKOS)
    mlip_lammps_test(lammps-kokkos lammps MLIP_TEST_DEVICE=kokkos)
  endif()
  if(MLIP_EMULATOR)
    foreach(name lammps heat_and_uncertainty)
      mlip_lammps_test(${name}-emulated ${name}
        MLIP_TEST_DEVICE=cuda MLIP_TEST_PLUGIN=$<TARGET_FILE:emulated-plugin> MLIP_EMULATED_GPUS=2)
    endforeach()
  endif()
endif()

# The longest tests start first, so that none is left to run alone at the end.
get_directory_property(tests TESTS)
set(cost 0)
foreach(pattern "^(datasets|cluster|model_file)" "^(physics|engine|gradients)" "^(physics|engine|gradients)-emulated")
  math(EXPR cost "${cost} + 1000")
  foreach(test ${tests})
    if(test MATCHES ${pattern})
      set_tests_properties(${test} PROPERTIES COST ${cost})
    endif()
  endforeach()
endforeach()
