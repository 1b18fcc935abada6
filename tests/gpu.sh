#!/usr/bin/env bash
# The one command for a machine with an NVIDIA GPU. It needs a compiler, CMake and the CUDA toolkit,
# and no network. It checks the GPU against the CPU, runs compute-sanitizer, and prints timings.
# Nothing is skipped: with no GPU, it fails.
#
#   tests/gpu.sh [--rehearse]      --rehearse takes the emulated GPU instead, which needs a BLAS
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../scripts/common.sh"

options=(-DMLIP_ENGINE_ONLY=on -DMLIP_KOKKOS=off -DMLIP_INSTRUCTION_SETS=baseline)

rehearse() {
    local folder=$root/build/gpu-rehearsal
    build_project "$folder" "${options[@]}" -DMLIP_CUDA=off -DMLIP_EMULATOR=on
    "$folder/tests/device/mlip-device-check-emulated" cuda compare --brief
    say "these timings are the emulator's, and say nothing of a GPU"
    "$folder/tests/device/mlip-device-check-emulated" cuda time --brief
}

run_on_gpu() {
    local folder=$root/build/gpu capability check
    has_command nvcc || PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin
    has_command nvcc || die "nvcc is not on the PATH"
    capability=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | sed -n '1s/\.//p') ||
        die "nvidia-smi finds no GPU; --rehearse runs on an emulated one"
    nvidia-smi --query-gpu=name,driver_version,memory.total --format=csv,noheader
    build_project "$folder" "${options[@]}" -DCMAKE_CUDA_ARCHITECTURES="$capability-real" -DCMAKE_CUDA_FLAGS=-lineinfo
    check=$folder/tests/device/mlip-device-check
    "$check" cuda compare
    "$check" cuda time
    has_command compute-sanitizer || die "compute-sanitizer is not on the PATH; it comes with the CUDA toolkit"
    # No kernel uses shared memory, which is all that racecheck looks at.
    for tool in memcheck initcheck synccheck; do
        say "compute-sanitizer --tool $tool"
        compute-sanitizer --tool "$tool" --error-exitcode 1 "$check" cuda compare --brief | { grep -v '^ok' || true; }
    done
}

case "$*" in
"") run_on_gpu ;;
--rehearse) rehearse ;;
*) say "usage: tests/gpu.sh [--rehearse]" && exit 2 ;;
esac
say "all GPU checks passed, in $SECONDS s"
