# Copy this to .github/workflows/, and check_memory.sh to ci/. The runner needs a GPU and vramtrace.
name: GPU memory
on:
  pull_request:
  push:
    branches: [main]

jobs:
  memory:
    runs-on: [self-hosted, gpu]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache/restore@v4
        with:
          path: memory-baseline
          key: memory-baseline-${{ github.sha }}
          restore-keys: memory-baseline-
      - run: ci/check_memory.sh 8G memory-baseline python train.py --steps 3
        env:
          UPDATE_BASELINE: ${{ github.event_name == 'push' && '1' || '0' }}
      - if: github.event_name == 'push'
        uses: actions/cache/save@v4
        with:
          path: memory-baseline
          key: memory-baseline-${{ github.sha }}
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: memory-report
          path: memory-report.html
