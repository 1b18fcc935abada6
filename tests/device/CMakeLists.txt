# What needs no library but the engine: the check that tests/gpu.sh runs, and the emulated GPU.

find_package(Threads REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(device-systems STATIC check/crystal.c check/domains.c)
target_link_libraries(device-systems PUBLIC mlip-internal mlip-core Threads::Threads m)
add_library(device-check OBJECT check/main.c check/timing.c)
target_link_libraries(device-check PUBLIC device-systems)
add_executable(mlip-device-check)
target_link_libraries(mlip-device-check PRIVATE device-check)

# The emulator takes over the compiler's ThreadSanitizer hooks, which excludes other sanitizers.
if(NOT MLIP_EMULATOR)
  return()
endif()
find_package(BLAS REQUIRED)
add_library(cuda-emulator SHARED
  emulator/cublas.cpp emulator/memory.cpp emulator/runtime.cpp emulator/threads.cpp)
target_include_directories(cuda-emulator PUBLIC emulator/include)
target_link_libraries(cuda-emulator PRIVATE BLAS::BLAS Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(cuda-emulator PRIVATE -fno-semantic-interposition -fno-plt
  -U_FORTIFY_SOURCE) # which forbids a longjmp to another stack
target_link_options(cuda-emulator PRIVATE LINKER:-Bsymbolic-functions)

add_library(watched INTERFACE)
target_link_libraries(watched INTERFACE cuda-emulator)
# Only -O2 unrolls early enough to keep a kernel's arrays out of the hooks' sight, in registers.
target_compile_options(watched INTERFACE -O2 -fsanitize=thread -fno-plt
  $<$<CXX_COMPILER_ID:GNU>:--param=tsan-instrument-func-entry-exit=0>)

set(cuda ${PROJECT_SOURCE_DIR}/kokkos/cuda)
file(CONFIGURE OUTPUT launch_on_host.cpp CONTENT "#include \"${cuda}/launch.cu\"\n")
mlip_add_launchers(emulated ${CMAKE_CURRENT_BINARY_DIR}/launch_on_host.cpp launchers watched)
file(CONFIGURE OUTPUT probe_on_host.cpp CONTENT "#include \"${cuda}/probe.cu\"\n")
add_library(emulated-host OBJECT ${cuda}/blas.cpp ${cuda}/device.cpp ${cuda}/gpus.cpp
  ${cuda}/graphs.cpp ${CMAKE_CURRENT_BINARY_DIR}/probe_on_host.cpp)
target_link_libraries(emulated-host PRIVATE mlip-device-common cuda-emulator)
target_compile_definitions(emulated-host PRIVATE MLIP_CUBLAS_PATH="$<TARGET_FILE:cuda-emulator>"
  MLIP_CUDA_DRIVER="$<TARGET_FILE:cuda-emulator>")

# A program that links this gets these objects, and so never takes mlip-core's own CUDA back end.
add_library(emulated-cuda INTERFACE)
foreach(target emulated-host ${launchers})
  target_sources(emulated-cuda INTERFACE $<TARGET_OBJECTS:${target}>)
endforeach()
target_link_libraries(emulated-cuda INTERFACE cuda-emulator ${CMAKE_DL_LIBS})

add_executable(mlip-device-check-emulated)
target_link_libraries(mlip-device-check-emulated PRIVATE device-check emulated-cuda)

add_executable(planted-faults planted_faults.cpp)
target_link_libraries(planted-faults PRIVATE watched mlip-device-common)
target_compile_definitions(planted-faults PRIVATE MLIP_REAL=float)
foreach(case
    "none:^total 396\n" "missing-atomic:emulated GPU. a race" "skipped-shuffle:emulated GPU. a lane skipped"
    "host-read:emulated GPU. host code touched" "host-pointer:emulated GPU. a kernel touched host"
    "overrun:emulated GPU. a kernel went outside" "misaligned:emulated GPU. a misaligned" "pageable:emulated GPU. a copy from"
    "unwritten:total -?nan" "huge-block:invalid configuration")
  string(REPLACE ":" ";" case "${case}")
  list(GET case 0 fault)
  list(GET case 1 expected)
  add_test(NAME planted-${fault} COMMAND planted-faults ${fault})
  set_tests_properties(planted-${fault} PROPERTIES PASS_REGULAR_EXPRESSION "${expected}")
endforeach()
