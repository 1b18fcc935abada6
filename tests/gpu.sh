#!/usr/bin/env bash
# The one command for a machine with an NVIDIA GPU. It needs a compiler, CMake and the CUDA toolkit,
# and no network. It checks the GPU against the CPU, prints timings, and runs compute-sanitizer and
# the profiler. Each stage has a time limit, and runs whatever became of the others. With no GPU, it
# fails.
#
#   tests/gpu.sh [--rehearse | PROGRAM]
#
# --rehearse takes the emulated GPU instead, which needs a BLAS. PROGRAM is an mlip-device-check that
# was built elsewhere. The log goes to MLIP_GPU_LOG, or else to build/gpu.log.
set -uo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../scripts/common.sh"

options=(-DMLIP_ENGINE_ONLY=on -DMLIP_KOKKOS=off -DMLIP_INSTRUCTION_SETS=baseline)
log=${MLIP_GPU_LOG:-$root/build/gpu.log}
failed=()

# stage NAME SECONDS COMMAND...
stage() {
    local start=$SECONDS status=0
    say "$1"
    timeout --kill-after 10 "${@:2}" || status=$?
    ((status == 0)) || failed+=("$1")
    ((status != 124)) || say "$1 ran out of its $2 s"
    say "$1 ended with status $status after $((SECONDS - start)) s"
}

# build FOLDER [CMAKE_OPTION...]
build() {
    stage "configuring" 120 cmake -S "$root" -B "$1" --log-level=WARNING "${options[@]}" "${@:2}"
    stage "building" 900 cmake --build "$1" --parallel "$jobs"
    ((${#failed[@]} == 0)) || die "nothing can run without a build"
}

rehearse() {
    local folder=$root/build/gpu-rehearsal
    build "$folder" -DMLIP_CUDA=off -DMLIP_EMULATOR=on
    stage "comparing" 900 "$folder/tests/device/mlip-device-check-emulated" cuda compare --brief
    stage "timing the emulator" 900 "$folder/tests/device/mlip-device-check-emulated" cuda time --brief
}

# run_on_gpu [PROGRAM]
run_on_gpu() {
    local check=${1:-$root/build/gpu/tests/device/mlip-device-check} capability tool
    PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin
    capability=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | sed -n '1s/\.//p') ||
        die "nvidia-smi finds no GPU; --rehearse runs on an emulated one"
    nvidia-smi --query-gpu=name,driver_version,memory.total --format=csv,noheader
    if (($# == 0)); then
        has_command nvcc || die "nvcc is not on the PATH"
        build "$root/build/gpu" -DCMAKE_CUDA_ARCHITECTURES="$capability-real" -DCMAKE_CUDA_FLAGS=-lineinfo
    fi
    stage "comparing" 300 "$check" cuda compare
    stage "comparing, with cuBLAS for all products" 120 env MLIP_CUBLAS_MFLOP=0 "$check" cuda compare --brief
    stage "timing" 300 "$check" cuda time
    # No kernel uses shared memory, which is all that racecheck looks at. The brief systems keep
    # cuBLAS out, in whose kernels initcheck has false alarms.
    for tool in memcheck initcheck synccheck; do
        stage "$tool" 120 compute-sanitizer --tool "$tool" --error-exitcode 1 "$check" cuda compare --brief
    done
    # Many machines keep the counters from their users, so this stage cannot fail the run.
    say "profiling the convolutions"
    timeout 120 ncu --clock-control none --kernel-name-base demangled --kernel-name regex:convolve \
        --launch-count 4 "$check" cuda profile || say "there is no profile"
}

main() {
    if [[ ${1:-} == --rehearse ]]; then rehearse; else run_on_gpu "$@"; fi
    ((${#failed[@]} == 0)) || die "these stages failed: $(printf '%s; ' "${failed[@]}")see $log"
    say "all GPU checks passed, in $SECONDS s; see $log"
}

[[ $# == 0 || ($# == 1 && ($1 == --rehearse || -x $1)) ]] ||
    { say "usage: tests/gpu.sh [--rehearse | PROGRAM]" && exit 2; }
mkdir -p "$(dirname "$log")" && main "$@" 2>&1 | tee "$log"
