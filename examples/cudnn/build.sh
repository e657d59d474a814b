#!/bin/bash
# Compiles a C program against the CUDA toolkit and cuDNN. cuDNN may come from PyTorch's wheels.
# Usage: examples/cudnn/build.sh OUTPUT [SOURCE]      The default source is convolution.c.
set -euo pipefail

toolkit=${CUDA_HOME:-/usr/local/cuda}
cudnn=$(python3 -c 'import nvidia.cudnn as n; print(n.__path__[0])' 2>/dev/null || echo "$toolkit")
"${CC:-cc}" -g -O1 -o "$1" "${2:-$(dirname "$0")/convolution.c}" \
    -isystem "$cudnn/include" -isystem "$toolkit/include" \
    -L"$cudnn/lib" -L"$toolkit/lib64" -L"$toolkit/lib64/stubs" \
    -Wl,--as-needed,--disable-new-dtags,-rpath,"$cudnn/lib:$toolkit/lib64" \
    -l:libcudnn.so.9 -lcudart -lcuda -ldl
