import pytest

SLICE = """func.func @f(%a: tensor<8xf32>) -> tensor<?xf32> {
  %n = arith.constant SIZE : index
  %s = tensor.extract_slice %a[0] [%n] [1] : tensor<8xf32> to tensor<?xf32>
  return %s : tensor<?xf32>
}"""


@pytest.mark.parametrize("size", [0, 3])
def test_a_result_that_is_only_too_short_is_shown(mxfuzz, tool, tmp_path, size):
    source, target = tmp_path / "source.mlir", tmp_path / "target.mlir"
    source.write_text(SLICE.replace("SIZE", "4"))
    target.write_text(SLICE.replace("SIZE", str(size)))
    shown = mxfuzz("check", source, "--against", target, "--compiler", tool("mlir-opt-22"), code=1).stdout
    assert "tensor<4xf32>" in shown and f"tensor<{size}xf32>" in shown
