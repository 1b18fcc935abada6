#!/usr/bin/env bash
# Sets up, builds and runs every test and every linter, and prints the time of each stage.
#
#   tests/run.sh [--quick]
#
# --quick builds only this processor's instruction set, in build/quick. It leaves out the devices,
# the sanitizers and the examples, and lints the C and C++ files that differ from main.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../scripts/common.sh"
cd "$root"

build=$root/build sanitized=$root/build/sanitize
cpu_only=(-DMLIP_CUDA=off -DMLIP_KOKKOS=off)
times=()
declare -A background # the process of each stage that is under way

# stage NAME COMMAND...
stage() {
    local start=$SECONDS
    say "$1"
    "${@:2}"
    times+=("$(printf '%5d s  %s' $((SECONDS - start)) "$1")")
}

# start NAME COMMAND... runs beside the next stages, until `finish NAME`.
start() {
    mkdir -p "$build"
    set -m # in a process group of its own, which can be ended as a whole
    (TIMEFORMAT="mlip: $1 took %0R s, and %0U s of CPU" && time "${@:2}") </dev/null &>"$build/$1.log" &
    set +m
    background[$1]=$!
}

finish() {
    local status=0
    wait "${background[$1]}" || status=$?
    unset "background[$1]"
    cat "$build/$1.log" >&2
    return $status
}

end() {
    local process
    for process in "${background[@]}"; do kill -- "-$process" 2>/dev/null || true; done
    printf '%s\n' "${times[@]}" "$(printf '%5d s  in all' $SECONDS)" >&2
}

build_tests() {
    build_project "$build" "${with_lammps[@]}" -DMLIP_TESTS=on -DMLIP_WERROR=on "$@"
    [[ -x $build/tests/test_lammps ]] || die "there is no lmp to test; set LAMMPS_EXECUTABLE"
}

# The instruction sets share their source, so the sanitizers need to see only one. __NO_INLINE__
# keeps the kernels from being unrolled, and leaves the compiler to inline what is small.
build_sanitized() {
    build_project "$sanitized" "${with_lammps[@]}" "${cpu_only[@]}" -DMLIP_TESTS=on -DMLIP_SANITIZE=on \
        -DMLIP_INSTRUCTION_SETS=baseline -DCMAKE_BUILD_TYPE=Debug \
        -DCMAKE_C_FLAGS_DEBUG="-g1 -O1 -D__NO_INLINE__" -DCMAKE_CXX_FLAGS_DEBUG=-g1
}

run_ctest() { ctest --test-dir "$@" --parallel "$jobs" --output-on-failure --no-tests=error; }

# As users install it. The compiler and its flags are those of $build, so ccache has every object.
install_package() {
    local options=(-DMLIP_INSTRUCTION_SETS=native -DMLIP_CUDA=off -DMLIP_WERROR=on)
    "$python_tools/bin/python" -m venv --clear --without-pip "$build/python"
    echo "$python_tools"/lib/python*/site-packages >"$(echo "$build"/python/lib/python*/site-packages)/tools.pth"
    CC=${CC:-cc} CCACHE_BASEDIR=$build/wheel CMAKE_ARGS=${options[*]} "$build/python/bin/python" -m pip \
        install --quiet --no-deps --no-build-isolation --config-settings=build-dir="$build/wheel" "$root"
}

test_package() {
    install_package
    MLIP_TEST_BUILD=$build OMPI_MCA_pml=ob1 PYTHONPYCACHEPREFIX=$root/build/bytecode \
        "$build/python/bin/python" -m pytest --quiet "$@"
}

# run_tests [PYTEST_OPTION...]. Nothing runs beside LAMMPS's tests: ranks that meet at every step
# are a hundred times slower on a busy machine.
run_tests() {
    start pytest test_package "$@"
    stage "CTest" run_ctest "$build" --label-exclude lammps
    stage "the rest of pytest" finish pytest
    stage "the rest of the linters" finish lint
    stage "CTest in LAMMPS" run_ctest "$build" --label-regex lammps
}

[[ $# == 0 || $* == --quick ]] || { say "usage: tests/run.sh [--quick]" && exit 2; }
trap end EXIT
stage "setup" scripts/setup.sh --tests
if (($#)); then
    build=$root/build/quick
    start lint scripts/lint.sh --changed
    stage "build" build_tests -DMLIP_INSTRUCTION_SETS=native "${cpu_only[@]}"
    run_tests -k "not kokkos and not cuda and not test_examples and not molten"
else
    start lint scripts/lint.sh
    # The quickstart may have made this folder, with less in it.
    stage "build" build_tests -UMLIP_INSTRUCTION_SETS -DMLIP_CUDA=on -DMLIP_KOKKOS=on -DMLIP_EMULATOR=on
    [[ -e $build/tests/work/physics-kokkos ]] || die "there is no Kokkos to test; set Kokkos_ROOT"
    run_tests
    stage "the quickstart, briefly" examples/quickstart.sh --brief
    stage "build with ASan and UBSan" build_sanitized
    stage "CTest with ASan and UBSan" run_ctest "$sanitized"
fi
say "all ${1:+quick }tests and checks passed"
