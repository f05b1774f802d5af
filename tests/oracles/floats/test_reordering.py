import numpy as np

from mxfuzz.compiler.ir.custom.parser import parse
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.oracles.compare import Comparison
from mxfuzz.oracles.readings import Semantics


def test_a_product_may_overflow_in_another_order_though_its_first_factors_cancel():
    text = """func.func @f(%v: vector<2xf32>, %start: f32) -> f32 {
      %r = vector.reduction <mul>, %v, %start : vector<2xf32> into f32
      return %r : f32
    }"""
    inputs = [np.float32([[2.0], [2.0**127]]).view(np.uint32), np.float32([0.5]).view(np.uint32)]
    assert not Comparison(Program(parse(text)), Program(parse(text)), inputs, Semantics()).judgement.wrong.any()
