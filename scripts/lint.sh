#!/usr/bin/env bash
# Checks the layers, the format of all code and the types of the Python, and runs the linters.
#
#   scripts/lint.sh [--changed]     --changed takes only the C and C++ files that differ from main
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
cd "$root"

# A changed header stands for the source file of its name, and a kernel for the CPU's launcher.
case "$*" in
"") wanted=. ;;
--changed)
    base=$(git merge-base HEAD main 2>/dev/null || echo HEAD)
    wanted=$({ git diff --name-only "$base" && git ls-files --others --exclude-standard; } |
        sed 's|\.h$|.|; s|^core/kernels/.*|&\ncore/cpu/launch.c|')
    ;;
*) say "usage: scripts/lint.sh [--changed]" && exit 2 ;;
esac
sources() {
    find core kokkos pair_style support tests trainer -type f -regextype egrep -regex ".*\.($1)" | sort |
        { grep -F "${wanted:-no file}" || true; }
}

say "the layers, clang-format and shellcheck"
python3 tests/layers.py
sources 'c|h|cpp|cu' | xargs -r clang-format --dry-run --Werror
shellcheck --external-sources .ci/run scripts/*.sh tests/*.sh examples/*.sh examples/*/*.sh

say "ruff and mypy"
"$python_tools/bin/ruff" format --no-cache --check bench examples python tests
"$python_tools/bin/ruff" check --no-cache bench examples python tests
"$python_tools/bin/mypy" --cache-dir build/mypy

# Kernels are compiled many times over; one plain and one dual copy show all of a back end's code.
# A .cu file is seen as the emulator compiles it, and Kokkos's stand-in, which is not built, with
# its neighbours' flags and the core's headers. mlip/kk is left out: only a LAMMPS with the KOKKOS
# package has the headers that it needs.
say "clang-tidy"
configure build/lint "${with_lammps[@]}" -DMLIP_TESTS=on -DMLIP_WERROR=on -DMLIP_EMULATOR=on -DMLIP_CUDA=off
cmake --build build/lint --target mlip-generated mlip-commit >/dev/null
mkdir -p build/lint/once
python3 - <<'END'
import json, re
with open("build/lint/compile_commands.json") as stream:
    commands = json.load(stream)
repeated = re.compile(r"MLIP_ENTRY=(?!mlip_baseline_float|float_plain)|-emulated.dir"
                      r"|_emulated.dir|/other-version.dir|/emulated-plugin.dir")
with open("build/lint/once/compile_commands.json", "w") as stream:
    json.dump([c for c in commands if not repeated.search(c["command"])], stream)
END
sources 'c|cpp|cu' | sed -E '\|^pair_style/kokkos/|d; s|.*/(.*)\.cu$|build/lint/tests/device/\1_on_host.cpp|' |
    xargs -r -P "$jobs" -n 2 clang-tidy --quiet --config-file .clang-tidy -p build/lint/once \
        --extra-arg={-I"$root",-I"$root/core",-I"$root/core/include",-Qunused-arguments} 2>&1 |
    { grep -v ' generated\.$' || true; }
