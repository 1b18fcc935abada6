#!/usr/bin/env bash
# Fine-tunes a universal model on crystals from all over the periodic table, and compares it with
# its start on other frames. Further options go to mlip-train.
#
#   run.sh UNIVERSAL_MODEL FRAMES TEST_FRAMES [OPTION]...
set -euo pipefail
universal=$1 frames=$2 test=$3

# A few frames have huge labels, which would rule a squared loss.
mlip-train --from "$universal" --train "$frames" --out tuned --overwrite --epochs 5 \
    --set loss.energy_form=absolute --set loss.forces_form=norm --set loss.stress_form=absolute \
    "${@:4}" >/dev/null

for model in "$universal" tuned/model.bin; do
    echo "$model:"
    mlip eval "$model" "$test" 2>/dev/null | sed -n 1,3p
done
