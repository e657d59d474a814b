#!/bin/bash
# Fuzzes the snapshot importer under ASan and UBSan: a short run with a fixed seed, unless options
# say otherwise. An input that fails is left in build-fuzz.
# Usage: tests/fuzz/run.sh [LIBFUZZER_OPTION...]      Such as: -seed=0 -runs=-1 -max_total_time=600
set -euo pipefail
cd "$(dirname "$0")/../.."

scripts/setup.sh fuzz
cmake -S . -B build-fuzz --log-level=WARNING -DCMAKE_C_COMPILER=clang -DVT_TESTS=ON \
    -DVT_SANITIZE=fuzzer-no-link,address,undefined >/dev/null
cmake --build build-fuzz --parallel "$(nproc)" --target import_fuzzer >/dev/null
rm -rf build-fuzz/corpus
python3 tests/fuzz/write_seeds.py build-fuzz/corpus
cd build-fuzz
bin/import_fuzzer -seed=1 -runs=10000 -timeout=20 -verbosity=0 -print_funcs=0 -print_final_stats=1 "$@" corpus
