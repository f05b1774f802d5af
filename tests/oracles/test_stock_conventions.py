"""Stock passes that change how a function is called, or that run other passes. None of them is wrong."""

import pytest

from mxfuzz import check

TAIL = "memref<2xf32, strided<[2], offset: 1>>"
RETURNS_A_VIEW = f"""func.func @f(%a: memref<4xf32>) -> {TAIL} {{
  %s = memref.subview %a[1][2][2] : memref<4xf32> to {TAIL}
  return %s : {TAIL}
}}"""
LAID_OUT = """func.func @f(%a: tensor<2x3xf32> {bufferization.buffer_layout = LAYOUT}) -> f32 {
  %i = arith.constant 1 : index
  %x = tensor.extract %a[%i, %i] : tensor<2x3xf32>
  return %x : f32
}"""
SHIFTED = """func.func @f(%a: memref<4xf32, affine_map<(i) -> (i + 2)>>) -> f32 {
  %x = affine.load %a[1] : memref<4xf32, affine_map<(i) -> (i + 2)>>
  return %x : f32
}"""
ALLOCATES = """func.func @f(%x: f32) -> f32 {
  %m = memref.alloc() : memref<f32>
  memref.store %x, %m[] : memref<f32>
  %y = memref.load %m[] : memref<f32>
  memref.dealloc %m : memref<f32>
  return %y : f32
}"""
AXPY = """func.func @f(%x: bf16, %y: bf16, %z: bf16) -> bf16 {
  %p = arith.mulf %x, %y : bf16
  %s = arith.addf %p, %z : bf16
  return %s : bf16
}"""
EMULATE, OP = "arith-emulate-unsupported-floats", "(!transform.any_op) -> !transform.any_op"
WITH_SCRIPT = f"""module attributes {{transform.with_named_sequence}} {{ {AXPY}
  transform.named_sequence @__transform_main(%root: !transform.any_op) {{
    %f = transform.structured.match ops{{["func.func"]}} in %root : {OP}
    %g = transform.apply_registered_pass "{EMULATE}" with options = {{"source-types" = "bf16"}} to %f : {OP}
    %h = transform.apply_registered_pass "canonicalize" to %g : {OP}
    transform.yield
  }}
}}"""
BARE = "--expand-strided-metadata", "--convert-func-to-llvm=use-bare-ptr-memref-call-conv", "--convert-to-llvm"
BUFFERIZE = "--one-shot-bufferize=bufferize-function-boundaries", "--convert-to-llvm"
CASES = {
    "a view behind a bare pointer": (RETURNS_A_VIEW, BARE),
    "a stated layout": (LAID_OUT.replace("LAYOUT", "strided<[4, 1], offset: 3>"), BUFFERIZE),
    "a stated map": (LAID_OUT.replace("LAYOUT", "affine_map<(i, j) -> (i + j * 2)>"), BUFFERIZE),
    "generic allocation": (ALLOCATES, ["--finalize-memref-to-llvm=use-generic-functions"]),
    "a list given twice": (AXPY, [f"--{EMULATE}=source-types=bf16 source-types=f16", "--canonicalize"]),
    "a pipeline in an option": (
        AXPY,
        [f"--composite-fixed-point-pass=name=x pipeline={EMULATE}{{source-types=bf16}},canonicalize"],
    ),
    "passes in a script": (WITH_SCRIPT, ["--transform-interpreter"]),
}


@pytest.mark.parametrize("name", CASES)
def test_it_agrees(tool, name):
    assert [result.verdict for result in check(*CASES[name], compiler=tool("mlir-opt-22")).results] == ["agrees"]


def test_another_layout_for_an_argument_is_not_taken_for_a_fault(tool):
    [result] = check(SHIFTED, "--normalize-memrefs", compiler=tool("mlir-opt-22")).results
    assert result.verdict == "unsupported" and "into memref<6xf32>" in result.message
