#!/usr/bin/env bash
# Distils a large model into mace-32. The large one labels the frames, which need no labels of their
# own: take them from its dynamics. Further options go to mlip-train.
#
#   run.sh LARGE_MODEL FRAMES TEST_FRAMES [OPTION]...
set -euo pipefail
large=$1 frames=$2 test=$3

# A lone atom of each element, so that the small model binds them as the large one does.
for element in $(mlip data "$frames" | sed -n 's/^read: .* atoms, of //p'); do
    printf '1\n\n%s 0 0 0\n' "$element"
done >lone.xyz

mlip eval "$large" "$frames" lone.xyz --output model-labelled.xyz >/dev/null
mlip-train --preset mace-32 --train model-labelled.xyz --out small --overwrite \
    --set data.energy_key=mlip_energy --set data.forces_key=mlip_forces \
    --set data.stress_key=mlip_stress "${@:4}" >/dev/null

# The speed gained, and the accuracy lost against the test frames' own labels.
for model in "$large" small/model.bin; do
    echo "$model: $(mlip bench "$model" "$test" | sed -n 1p)"
    mlip eval "$model" "$test" 2>/dev/null | sed -n 1,3p
done
