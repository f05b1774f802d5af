"""Lowerings that give `index` fewer than 64 bits."""

import pytest
from tests.oracles.checking import judged

from mxfuzz import check

NARROW = ["index-bitwidth=32"]
PASSES = ("arith-to-llvm", "index-to-llvm", "cf-to-llvm", "func-to-llvm")
ARITHMETIC = """
func.func @unsigned(%a: i64, %b: i64) -> (i64, i64, i64, i64) {
  %x = arith.index_cast %a : i64 to index
  %y = arith.index_cast %b : i64 to index
  %q = arith.divui %x, %y : index
  %s = arith.shrui %x, %y : index
  %p = arith.muli %x, %y : index
  %0 = arith.index_cast %q : index to i64
  %1 = arith.index_cast %s : index to i64
  %2 = arith.index_castui %p : index to i64
  %3 = arith.index_cast %p : index to i64
  return %0, %1, %2, %3 : i64, i64, i64, i64
}
func.func @mapped(%a: index, %b: index) -> index {
  %r = affine.apply affine_map<(d0)[s0] -> ((d0 * s0) floordiv 65536 + d0 mod 7)>(%a)[%b]
  return %r : index
}
func.func @summed(%m: memref<?x4xi32, strided<[?, 1], offset: ?>>, %from: index, %to: index, %step: index) -> i32 {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : index
  %r = scf.for %i = %from to %to step %step iter_args(%sum = %zero) -> i32 {
    %v = memref.load %m[%i, %one] : memref<?x4xi32, strided<[?, 1], offset: ?>>
    %next = arith.addi %sum, %v : i32
    scf.yield %next : i32
  }
  return %r : i32
}
"""


@pytest.mark.parametrize("passes", [PASSES[:1], PASSES])
def test_stock_lowerings_to_32_bits_are_right(tool, passes):
    flags = ["--lower-affine", "--convert-scf-to-cf", "--finalize-memref-to-llvm=index-bitwidth=32"]
    flags += [f"--convert-{name}=index-bitwidth=32" for name in passes]
    assert [r.verdict for r in check(ARITHMETIC, flags, compiler=tool("mlir-opt-22")).results] == ["agrees"] * 3


def test_a_data_layout_gives_the_width_too(tool):
    text = f"module attributes {{dlti.dl_spec = #dlti.dl_spec<index = 32>}} {{{ARITHMETIC}}}"
    flags = "--lower-affine --convert-scf-to-cf --convert-to-llvm=dynamic=true"
    assert [r.verdict for r in check(text, flags, compiler=tool("mlir-opt-22")).results] == ["agrees"] * 3


def _on_32_bits(op):
    casts = "%x = arith.index_cast %a : index to i32; %y = arith.index_cast %b : index to i32"
    return f"{casts}; %z = arith.{op} %x, %y : i32; arith.index_cast %z : i32 to index"


@pytest.mark.parametrize("op", ["addi", "muli", "divsi", "divui", "remui", "shli", "shrsi", "shrui", "maxui"])
def test_an_op_on_32_bits_is_right_only_with_the_permission(op):
    pair = f"arith.{op} %a, %b : index", _on_32_bits(op), ["index"] * 2, "index"
    assert (judged(*pair).verdict, judged(*pair, NARROW).verdict) == ("divergent", "agrees")


@pytest.mark.parametrize(("op", "wrong"), [("divsi", "divui"), ("shrsi", "shrui"), ("maxsi", "maxui"), ("addi", "ori")])
def test_a_wrong_op_still_shows(op, wrong):
    assert (
        judged(f"arith.{op} %a, %b : index", _on_32_bits(wrong), ["index"] * 2, "index", NARROW).verdict == "divergent"
    )
