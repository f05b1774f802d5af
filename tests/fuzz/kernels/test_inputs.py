"""The inputs that a whole kernel gets."""

from mxfuzz.compiler.discover import find_iree_compile
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.fuzz.kernels.inputs import Inputs, Style

BLOCKS = """
func.func @f(%a: tensor<?xi8>, %scales: tensor<?xi8>) -> tensor<?x32xf32> {
  %0 = arith.constant 0 : index
  %n = tensor.dim %scales, %0 : tensor<?xi8>
  %blocks = tensor.expand_shape %a [[0, 1]] output_shape [%n, 32] : tensor<?xi8> into tensor<?x32xi8>
  %out = tensor.empty(%n) : tensor<?x32xf32>
  %r = linalg.generic {iterator_types = ["parallel", "parallel"],
      indexing_maps = [affine_map<(b, e) -> (b, e)>, affine_map<(b, e) -> (b)>, affine_map<(b, e) -> (b, e)>]}
      ins(%blocks, %scales : tensor<?x32xi8>, tensor<?xi8>) outs(%out : tensor<?x32xf32>) {
  ^bb0(%x: i8, %s: i8, %old: f32):
    %element = arith.bitcast %x : i8 to f8E5M2
    %scale = arith.bitcast %s : i8 to f8E8M0FNU
    %y = arith.scaling_extf %element, %scale : f8E5M2, f8E8M0FNU to f32
    linalg.yield %y : f32
  } -> tensor<?x32xf32>
  return %r : tensor<?x32xf32>
}"""


def test_bytes_are_drawn_as_the_kernel_uses_them_and_in_sizes_that_fit(tool):
    source = Program(find_iree_compile(tool("iree-compile")).read(BLOCKS.encode(), "blocks"))
    planned = [Inputs(source).draw(Style.EXACT, 0), Inputs(source).large(growth=100)]
    for elements, scales in planned:
        assert (str(elements.element), scales.is_scale) == ("f8E5M2", True)
        assert elements.codes.size == 32 * scales.codes.size
    assert max(elements.codes.size for elements, _ in planned) > 2048
