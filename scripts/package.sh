#!/bin/bash
# Builds the wheel, the tarball and the .deb into dist/, so that they need only glibc 2.28.
# Usage: scripts/package.sh [wheel]      With `wheel`, only that is built.
set -euo pipefail
cd "$(dirname "$0")/.."

glibc=2.28
work=$PWD/build-package
sysroot=$PWD/.venv/glibc/x86_64-conda-linux-gnu/sysroot

# SQLite and zlib were compiled for this machine's glibc, so load the result with the old one.
check_glibc() {
    # The loader would only warn of a preload that is missing.
    test -f "$1/lib/libvramtrace.so"
    LD_BIND_NOW=1 LD_PRELOAD=$1/lib/libvramtrace.so "$sysroot/lib64/ld-linux-x86-64.so.2" \
        --library-path "$sysroot/lib64" "$1/bin/vramtrace" --version >/dev/null
}

build_wheel() {
    .venv/bin/python -m pip wheel --quiet --no-deps --wheel-dir dist . \
        --config-settings "build-dir=$work/wheel" \
        --config-settings "wheel.tags=py3-none-manylinux_${glibc/./_}_x86_64"
    check_glibc "$work/wheel"
}

build_archives() {
    scripts/build.sh "$work/archives" -DCMAKE_BUILD_TYPE=Release
    check_glibc "$work/archives"
    # dpkg-shlibdeps would name this machine's glibc.
    cpack --config "$work/archives/CPackConfig.cmake" -B "$work/archives" \
        -D CPACK_DEBIAN_PACKAGE_SHLIBDEPS=OFF -D "CPACK_DEBIAN_PACKAGE_DEPENDS=libc6 (>= $glibc)"
    mv "$work"/archives/vramtrace*.{tar.gz,deb} dist/
}

scripts/setup.sh package
# The machine's own include folders come last, for the headers of SQLite and zlib alone.
export CFLAGS="--sysroot=$sysroot -idirafter /usr/include -idirafter /usr/include/x86_64-linux-gnu"
export LDFLAGS="-B$sysroot/usr/lib64 -L$sysroot/usr/lib64"
mkdir -p dist
rm -f dist/vramtrace*
build_wheel
[ "${1:-}" = wheel ] || build_archives
ls dist/*
