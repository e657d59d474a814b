#!/bin/bash
# A CI step: records a command, and fails if its peak of GPU memory is over a budget or has grown.
# Usage: check_memory.sh BUDGET BASELINE_DIR CMD...
# With UPDATE_BASELINE=1, a run within the budget becomes the baseline: set that on the main branch.
set -euo pipefail

if [ $# -lt 3 ]; then
    echo "usage: $0 BUDGET BASELINE_DIR CMD..." >&2
    exit 2
fi
budget=$1 baseline=$2
shift 2
run=$(mktemp -d)
trap 'rm -rf "$run"' EXIT

vramtrace run -o "$run" -- "$@"
vramtrace report "$run" --html memory-report.html >/dev/null

if [ "${UPDATE_BASELINE:-0}" = 1 ]; then
    vramtrace check "$run" --max-peak "$budget"
    mkdir -p "$baseline"
    rm -f "$baseline"/*.db
    cp "$run"/*.db "$baseline"
elif [ -d "$baseline" ]; then
    vramtrace check "$run" --max-peak "$budget" --baseline "$baseline" --tolerance 2%
else
    echo "There is no baseline in $baseline yet, so only the budget is checked." >&2
    vramtrace check "$run" --max-peak "$budget"
fi
