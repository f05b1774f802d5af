# Fails a pull request to llvm-project for what it breaks, and not for older bugs. Copy it to .github/workflows/.
# Set the repository variable MXFUZZ_URL to where you keep mxfuzz, such as git+https://example.com/mxfuzz.git@COMMIT.
name: mxfuzz gate

on:
  pull_request:
    paths: ["mlir/**"]

permissions:
  contents: read

concurrency:
  group: mxfuzz-gate-${{ github.ref }}
  cancel-in-progress: true

env:
  MXFUZZ_URL: ${{ vars.MXFUZZ_URL }}

jobs:
  gate:
    runs-on: ubuntu-24.04
    steps:
      # The pull request's merge commit, whose first parent is the base.
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install "${MXFUZZ_URL:?set the repository variable MXFUZZ_URL}"
      - name: Build base, then head on top of it
        run: |
          git checkout HEAD^1
          cmake -S llvm -B build -G Ninja -DCMAKE_BUILD_TYPE=Release -DLLVM_ENABLE_ASSERTIONS=ON \
            -DLLVM_ENABLE_PROJECTS=mlir -DLLVM_TARGETS_TO_BUILD="host;AMDGPU"
          cmake --build build --target mlir-opt
          cp build/bin/mlir-opt build/bin/mlir-opt-base
          git checkout "$GITHUB_SHA"
          cmake --build build --target mlir-opt
      - name: Gate
        run: |
          mxfuzz gate --base build/bin/mlir-opt-base --head build/bin/mlir-opt --time 5m --out gate \
            --junit gate/junit.xml --markdown "$GITHUB_STEP_SUMMARY"
      - name: Write the page
        if: ${{ failure() && hashFiles('gate/summary.json') != '' }}
        run: mxfuzz report gate
      - uses: actions/upload-artifact@v4
        if: ${{ failure() }}
        with:
          name: gate
          path: gate
