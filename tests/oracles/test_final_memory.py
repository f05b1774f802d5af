"""Public globals, and arguments that are freed."""

import numpy as np
import pytest
from tests.oracles.dialects.evaluating import P, one_op, program, run

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.fuzz.judging.subject import Lowered
from mxfuzz.oracles.native.lowering import TO_LLVM
from mxfuzz.oracles.readings import Semantics

GLOBAL = "memref.global @g : memref<3xi4> = dense<[1, 2, 3]>\n"
STORE = "%g = memref.get_global @g : memref<3xi4>; memref.store %a, %g[%b] : memref<3xi4>"
STORING, IDLE = (one_op(op, ["i4", "index"]) for op in (STORE, ""))


def judge(source, target):
    target = program(target) if isinstance(target, str) else target
    return Lowered(program(source), target, Semantics()).judge([np.array([7], np.uint8), np.array([1], np.uint64)])[0]


def test_a_dropped_store_to_a_public_global_diverges():
    example = judge(GLOBAL + STORING, GLOBAL + IDLE).counterexample
    shown = [(item.name, item.lanes) for item in (*example.expected, *example.actual)]
    assert shown == [("global @g", (1, 7, 3)), ("global @g", (1, 2, 3))]


def test_a_private_global_may_be_optimized_away_and_a_public_one_may_not():
    assert judge(GLOBAL.replace("@g", '"private" @g') + STORING, IDLE).message == "it returns and writes nothing"
    assert judge(GLOBAL + STORING, IDLE).message == "the public global @g, which the passes removed"


@pytest.mark.parametrize(("packed", "verdict"), [("[0x71, 3]", "agrees"), ("[0x17, 3]", "divergent")])
def test_a_packed_global_has_its_first_element_in_the_low_bits(packed, verdict):
    assert judge(GLOBAL + STORING, f"memref.global @g : memref<2xi8> = dense<{packed}>\n{IDLE}").verdict == verdict


def test_a_global_of_another_size_is_not_judged():
    result = judge(GLOBAL + STORING, f"memref.global @g : memref<2xi4> = dense<1>\n{IDLE}")
    assert result.message == "a global that turns memref<3xi4> into memref<2xi4>"


def test_a_global_is_found_again_in_the_llvm_dialect(tool):
    right, wrong = find_compiler(tool("mlir-opt-22")).compile([program(GLOBAL + f) for f in (STORING, IDLE)], TO_LLVM)
    assert judge(GLOBAL + STORING, right).verdict == "agrees"
    assert judge(GLOBAL + STORING, wrong).counterexample.actual[0].lanes == (1, 2, 3)


def test_an_argument_is_poison_on_the_inputs_that_free_it():
    text = one_op("scf.if %b { memref.dealloc %a : memref<2xi8> }", ["memref<2xi8>", "i1"])
    assert run(text, [[[1, 2], 0], [[3, 4], 1]], as_target=True) == [[[1, 2]], [[P, P]]]


def test_a_target_may_free_an_argument_only_if_its_source_does():
    store, free = "memref.store %b, %a[] : memref<i8>", "memref.dealloc %a : memref<i8>"

    def verdict(*bodies):
        source, target = (
            program(one_op(f"{ops}; arith.addi %b, %b : i8", ["memref<i8>", "i8"], "i8")) for ops in bodies
        )
        return Lowered(source, target, Semantics()).judge(0)[0].verdict

    assert verdict(store, f"{store}; {free}") == "divergent"
    assert verdict(f"{store}; {free}", free) == "agrees"
