#!/bin/bash
# Installs what is missing, builds, and runs every test that needs no GPU; then the tests of the C
# code again under the sanitizers.
# Usage: tests/run.sh [plain|asan|tsan]...      The default is all three.
set -euo pipefail
cd "$(dirname "$0")/.."

build() {
    scripts/build.sh "$@" -DVT_TESTS=ON
}

unit_tests() {
    (cd "$1" && ctest --output-on-failure --parallel "$(nproc)")
}

python_tests() {
    VRAMTRACE_BUILD=$1 .venv/bin/python -m pytest -q --numprocesses auto --maxprocesses 8 "${@:2}"
}

scripts/setup.sh test
[ $# -gt 0 ] || set -- plain asan tsan
for stage in "$@"; do
    case $stage in
    plain)
        build build ${CI:+-DVT_WERROR=ON}
        unit_tests build
        python_tests build tests --ignore tests/gpu --ignore tests/install
        ;;
    asan)
        build build-asan -DVT_SANITIZE=address,undefined
        unit_tests build-asan
        python_tests build-asan tests/plugin tests/cli
        ;;
    tsan)
        build build-tsan -DVT_SANITIZE=thread
        python_tests build-tsan tests/plugin -k thread
        ;;
    *)
        echo "usage: $0 [plain|asan|tsan]..." >&2
        exit 2
        ;;
    esac
done
