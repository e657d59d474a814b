#!/bin/bash
# Configures and builds in FOLDER, on every core. Only a failure's output is shown.
# Usage: scripts/build.sh FOLDER [CMAKE_OPTION...]
set -euo pipefail
cd "$(dirname "$0")/.."

folder=${1:?usage: $0 FOLDER [CMAKE_OPTION...]}
shift
echo "Building in $folder (a minute or two the first time)"
mkdir -p "$folder"
log=$folder/build.log
if ! { cmake -S . -B "$folder" -DCMAKE_RULE_MESSAGES=OFF "$@" &&
    cmake --build "$folder" --parallel "$(nproc)"; } >"$log" 2>&1; then
    tail -n 60 "$log" >&2
    echo "The build failed; $log has all of its output." >&2
    exit 1
fi
