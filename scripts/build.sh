#!/bin/bash
# Configures and builds in FOLDER, on every core.
# Usage: scripts/build.sh FOLDER [CMAKE_OPTION...]
set -euo pipefail
cd "$(dirname "$0")/.."

folder=$1
shift
cmake -S . -B "$folder" --log-level=WARNING -DCMAKE_RULE_MESSAGES=OFF "$@"
cmake --build "$folder" --parallel "$(nproc)"
