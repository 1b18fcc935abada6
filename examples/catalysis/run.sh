#!/usr/bin/env bash
# Fine-tunes a universal model on relaxations of adsorbates, tests it on systems that were held out,
# and relaxes those from their first frames. Further options go to mlip-train.
#
#   run.sh UNIVERSAL_MODEL FRAMES 'HELD_OUT_SYSTEM|ANOTHER' [OPTION]...
set -euo pipefail
universal=$1 frames=$2 held_out=$3

mlip-train "$(dirname "${BASH_SOURCE[0]}")/train.yaml" --from "$universal" --train "$frames" \
    --out run --overwrite --set "data.filter=system!=$held_out" "${@:4}"
mlip eval run/model.bin "$frames" --set "data.filter=system=$held_out"

rm -f first.xyz last.xyz
for system in ${held_out//|/ }; do
    for end in first=:1 last=-1:; do
        mlip data "$frames" --set "data.filter=system=$system" \
            --set "data.range=${end#*=}" --output one.xyz >/dev/null 2>&1
        cat one.xyz >>"${end%=*}.xyz"
    done
done
mlip relax run/model.bin first.xyz --reference last.xyz --output relaxed.xyz
