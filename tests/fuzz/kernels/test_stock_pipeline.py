"""From `linalg` to a launched ROCDL kernel, with the passes of `mlir-opt`."""

import subprocess
from pathlib import Path

import pytest

MATMUL = """
func.func @f(%a: tensor<9x3xf16>, %b: tensor<3x10xf16>, %c: tensor<9x10xf32>) -> tensor<9x10xf32> {
  %d = linalg.matmul ins(%a, %b : tensor<9x3xf16>, tensor<3x10xf16>) outs(%c : tensor<9x10xf32>) -> tensor<9x10xf32>
  return %d : tensor<9x10xf32>
}"""


def test_a_matmul_as_a_rocdl_kernel(tool, mxfuzz):
    Path("matmul.mlir").write_text(MATMUL)
    inputs = [word for size in (27, 30, 90) for word in ("--input", str([n % 7 for n in range(size)]))]
    check = "check", "matmul.mlir", "--compiler", tool("mlir-opt-22"), *inputs
    (result,) = mxfuzz.json(*check, "--pipeline", "linalg-gfx942")["results"]
    assert (result["verdict"], result["compared_share"]) == ("agrees", 1)
    lowered = subprocess.check_output([tool("mlir-opt-22"), "matmul.mlir", *result["flags"]], text=True)
    Path("wrong.mlir").write_text(lowered.replace("rocdl.workgroup.id.y", "rocdl.workgroup.id.x"))
    assert mxfuzz.verdicts(*check, "--against", "wrong.mlir", code=1) == ["divergent"]


@pytest.mark.parametrize("distance", [5, 16, 32])
def test_a_shuffle_is_the_swizzle_or_the_swap_of_rows_that_it_lowers_to(tool, mxfuzz, distance):
    Path("shuffle.mlir").write_text(f"""func.func @f(%a: i32) -> i32 {{
      %lane = gpu.lane_id
      %number = arith.index_cast %lane : index to i32
      %own = arith.addi %a, %number : i32
      %distance = arith.constant {distance} : i32
      %width = arith.constant 64 : i32
      %other, %valid = gpu.shuffle xor %own, %distance, %width : i32
      return %other : i32
    }}""")
    script = """module attributes {transform.with_named_sequence} {
      transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
        %f = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
        transform.apply_patterns to %f {
          transform.apply_patterns.gpu.gpu_shuffle_to_amdgpu chipset = "gfx950"
        } : !transform.any_op
        transform.yield
      }
    }"""
    Path("script.mlir").write_text(script)
    flags = ["--transform-preload-library=transform-library-paths=script.mlir", "--transform-interpreter"]
    for last, op in ([], "amdgpu."), (["--convert-amdgpu-to-rocdl=chipset=gfx950"], "rocdl."):
        lowered = subprocess.check_output([tool("mlir-opt-22"), "shuffle.mlir", *flags, *last], text=True)
        assert op in lowered and "gpu.shuffle" not in lowered
        Path("lowered.mlir").write_text(lowered)
        options = "--compiler", tool("mlir-opt-22"), "--target", "gfx950", "--input", "7"
        assert mxfuzz.verdicts("check", "shuffle.mlir", *options, "--against", "lowered.mlir") == ["agrees"]
