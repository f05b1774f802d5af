# A nightly campaign in four shards, for a checkout of llvm-project. Copy it to .github/workflows/.
# Set the repository variable MXFUZZ_URL to where you keep mxfuzz, such as git+https://example.com/mxfuzz.git@COMMIT.
name: mxfuzz nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  MXFUZZ_URL: ${{ vars.MXFUZZ_URL }}

jobs:
  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - name: Build mlir-opt
        run: |
          cmake -S llvm -B build -G Ninja -DCMAKE_BUILD_TYPE=Release -DLLVM_ENABLE_ASSERTIONS=ON \
            -DLLVM_ENABLE_PROJECTS=mlir -DLLVM_TARGETS_TO_BUILD="host;AMDGPU"
          cmake --build build --target mlir-opt
      - uses: actions/upload-artifact@v4
        with:
          name: compiler
          path: build/bin/mlir-opt
          retention-days: 1

  fuzz:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      # For mxfuzz.toml, and the accepted cases that its `known` names.
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          name: compiler
          path: build/bin
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install "${MXFUZZ_URL:?set the repository variable MXFUZZ_URL}"
      - name: Fuzz
        env:
          SHARD: ${{ matrix.shard }}
          SHARDS: ${{ strategy.job-total }}
        run: |
          chmod +x build/bin/mlir-opt
          mxfuzz run --compiler build/bin/mlir-opt --time 1h --seed "$GITHUB_RUN_ID" --shard "$SHARD/$SHARDS" \
            --out "shards/$SHARD"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.shard }}
          path: shards

  report:
    needs: [build, fuzz]
    # A shard that finds something fails, and the report is wanted then most of all.
    if: ${{ !cancelled() && needs.build.result == 'success' }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/download-artifact@v5
        with:
          pattern: shard-*
          merge-multiple: true
          path: shards
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install "${MXFUZZ_URL:?set the repository variable MXFUZZ_URL}"
      - name: Merge the shards
        run: mxfuzz report shards/* --out report/index.html --junit report/junit.xml --markdown "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: report
          path: report
