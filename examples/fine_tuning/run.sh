#!/usr/bin/env bash
# Fine-tunes a model on new frames, without and with a replay of old ones, and shows what each has
# learnt and forgotten. Further options go to mlip-train.
#
#   run.sh MODEL NEW_TRAIN NEW_TEST OLD_TRAIN OLD_TEST [OPTION]...
set -euo pipefail
model=$1 new=$2 new_test=$3 old=$4 old_test=$5

mlip-train --from "$model" --train "$new" --out tuned --overwrite --set train.own_replay=false \
    "${@:6}" >/dev/null
mlip-train --from "$model" --train "$new" --replay "$old" --out replayed --overwrite "${@:6}" >/dev/null

for candidate in "$model" tuned/model.bin replayed/model.bin; do
    for frames in "$new_test" "$old_test"; do
        echo "$candidate on $frames"
        mlip eval "$candidate" "$frames" 2>/dev/null | sed -n 1,3p
    done
done
