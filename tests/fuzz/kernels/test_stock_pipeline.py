"""From `linalg` to a launched ROCDL kernel, with the passes of `mlir-opt`."""

import subprocess
from pathlib import Path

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
