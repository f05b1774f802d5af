"""The signatures that bufferization leaves, and the rules for the buffers behind them."""

import pytest
from tests.oracles.checking import judged
from tests.oracles.dialects.evaluating import program, run, to_inputs

from mxfuzz.compiler.ir.types import I32, I64, PointerType, StructType, TensorType
from mxfuzz.compiler.pipelines.permissions import permissions
from mxfuzz.fuzz.judging.subject import Lowered
from mxfuzz.oracles.abi.signatures import match_signatures
from mxfuzz.oracles.readings import Semantics

T, M, ANY_LAYOUT = "tensor<2xi32>", "memref<2xi32>", "memref<2xi32, strided<[?], offset: ?>>"
DOUBLE = f"func.func @f(%a: {T}, %b: {T}) -> {T} {{ %r = arith.addi %b, %b : {T}\n return %r : {T} }}"
NEW = f"%n = memref.alloc() : {M}"
FREES = ("deallocation=complete",)


def doubled_into(out, type_=M):
    return f"linalg.add ins(%b, %b : {type_}, {type_}) outs({out} : {type_})"


def target(*ops, returns="%n", type_=M, extra=""):
    ending = f"return {returns} : {type_}" if returns else "return"
    head = f"func.func @f(%a: {type_}, %b: {type_}{extra}) -> ({type_ if returns else ''})"
    return "\n".join([head + " {", *ops, ending, "}"])


@pytest.mark.parametrize(
    "text",
    [
        target(NEW, doubled_into("%n")),
        target(doubled_into("%a", ANY_LAYOUT), returns="%a", type_=ANY_LAYOUT),
        target(doubled_into("%out"), returns=None, extra=f", %out: {M}"),
        target(doubled_into("%a"), returns=None),
        target(doubled_into("%b"), returns=None),
    ],
    ids=["new", "view of an argument", "out-parameter", "dropped, in the first", "dropped, in the second"],
)
def test_a_result_may_arrive_by_any_route(generic, text):
    assert judged(generic(DOUBLE), generic(text), (), readings=FREES).verdict == "agrees"


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (target(NEW), None),
        (target(returns=None, extra=f", %out: {M}"), None),
        (target(returns=None), None),
        (target(NEW, doubled_into("%n"), f"memref.dealloc %n : {M}"), "out of bounds"),
        (target(NEW, doubled_into("%n"), f"memref.dealloc %a : {M}"), "a free of argument 0"),
        (target(NEW, doubled_into("%b"), *[f"memref.dealloc %n : {M}"] * 2, returns="%b"), "a double free"),
        (target(NEW, doubled_into("%b"), returns="%b"), "a leak"),
    ],
    ids=["unwritten", "unwritten out-parameter", "dropped and lost", "freed", "argument freed", "freed twice", "leak"],
)
def test_a_lost_result_or_a_misused_buffer_is_a_finding(generic, text, reason):
    result = judged(generic(DOUBLE), generic(text), (), readings=FREES)
    assert result.verdict == "divergent"
    found = result.counterexample.undefined_behavior
    assert reason in found if reason else found is None


def test_a_leak_counts_only_after_a_deallocation_pass(generic):
    assert judged(generic(DOUBLE), generic(target(NEW, doubled_into("%b"), returns="%b")), ()).verdict == "agrees"
    bufferize, free = "--one-shot-bufferize", "--buffer-deallocation-pipeline"
    assert [permissions(flags) for flags in ((bufferize, free), (free, bufferize), (bufferize,))] == [FREES, (), ()]


def test_a_write_to_a_read_only_argument_is_a_finding(generic):
    source = generic(DOUBLE.replace(f"%b: {T}", f"%b: {T} {{bufferization.writable = false}}"))
    assert judged(source, generic(target(doubled_into("%a"), returns="%a")), ()).verdict == "agrees"
    result = judged(source, generic(target(doubled_into("%b"), returns="%b")), ())
    assert result.counterexample.undefined_behavior == "a write to argument 1, which is read-only"


def test_tensor_arguments_never_alias(generic):
    """The target writes its first argument before it reads the second."""
    early = f"%z = arith.constant 0 : i32\n linalg.fill ins(%z : i32) outs(%a : {M})"
    assert judged(generic(DOUBLE), generic(target(early, doubled_into("%a"), returns="%a")), ()).verdict == "agrees"


def test_a_tensor_in_a_buffer_of_any_layout_has_gaps(generic):
    flat = f"%v = memref.reinterpret_cast %b to offset: [0], sizes: [2], strides: [1] : {ANY_LAYOUT} to {M}"
    add = f"linalg.add ins(%v, %v : {M}, {M}) outs(%a : {ANY_LAYOUT})"
    assert (
        judged(generic(DOUBLE), generic(target(flat, add, returns="%a", type_=ANY_LAYOUT)), ()).verdict == "divergent"
    )


def test_a_dynamic_result_must_have_the_sizes_of_the_source(generic):
    def sliced(count):
        text = f"""func.func @f(%a: tensor<4xi32>, %n: index) -> tensor<?xi32> {{
          %all = arith.constant 4 : index
          %r = tensor.extract_slice %a[0] [{count}] [1] : tensor<4xi32> to tensor<?xi32>
          return %r : tensor<?xi32>
        }}"""
        return program(generic(text))

    source = sliced("%n")
    inputs = to_inputs(source, [([1, 2, 3, 4], 4), ([1, 2, 0, 0], 2)])
    result, comparison = Lowered(source, sliced("%all"), Semantics()).judge(inputs)
    assert comparison.differs.tolist() == [False, True]
    assert [item.lanes for item in result.counterexample.expected] == [(1, 2), (2,)]
    assert [item.lanes for item in result.counterexample.actual] == [(1, 2, 0, 0), (4,)]


def test_dealloc_frees_a_buffer_once_unless_it_is_retained(generic):
    text = generic(f"""func.func @f(%c: i1, %keep: i1, %v: i32) -> (i1, i32) {{
      %z = arith.constant 0 : index
      {NEW}
      %m = memref.alloc() : {M}
      memref.store %v, %n[%z] : {M}
      %kept = arith.select %keep, %n, %m : {M}
      %owned = bufferization.dealloc (%n, %n : {M}, {M}) if (%c, %c) retain (%kept : {M})
      %r = memref.load %n[%z] : {M}
      return %owned, %r : i1, i32
    }}""")
    assert run(text, [(1, 1, 7), (0, 0, 7), (1, 0, 7)]) == [[1, 7], [0, 7], "undefined"]


def test_a_struct_of_bare_pointers_is_not_taken_for_a_descriptor():
    pointer, tensor = PointerType(), TensorType((2,), I32)
    returned = (StructType((pointer, pointer, I64)),)
    (several,) = match_signatures((), (tensor, tensor, I64), (), returned)
    (one,) = match_signatures((), (TensorType((), I32),), (), returned)
    assert [route.in_struct for route in (*several.routes, *one.routes)] == [True, True, True, False]


@pytest.mark.parametrize(("layout", "verdict"), [("", "proved"), (", strided<[?], offset: ?>", "agrees")])
def test_all_inputs_in_one_of_many_layouts_are_no_proof(generic, layout, verdict):
    t, m = "tensor<2xi2>", f"memref<2xi2{layout}>"
    source, lowered = (generic(f"func.func @f(%a: {x}) -> {x} {{ return %a : {x} }}") for x in (t, m))
    assert judged(source, lowered, ()).verdict == verdict
