import numpy as np
import pytest
from tests.oracles.checking import judged
from tests.oracles.dialects.evaluating import one_op, program

from mxfuzz.fuzz.judging.subject import Lowered
from mxfuzz.oracles.readings import Semantics

SOURCE = program(one_op('"gpu.subgroup_reduce"(%a) <{op = #gpu<all_reduce_op add>}> : (i32) -> i32', ["i32"], "i32"))


def butterfly(width, steps):
    ops = [f"%w = arith.constant {width} : i32", "%s0 = arith.ori %a, %a : i32"]
    for step in range(steps):
        ops += [
            f"%by{step} = arith.constant {1 << step} : i32",
            f"%v{step}, %ok{step} = gpu.shuffle xor %s{step}, %by{step}, %w : i32",
            f"%s{step + 1} = arith.addi %s{step}, %v{step} : i32",
        ]
    return program(one_op(";".join([*ops, f"arith.ori %s{steps}, %s{steps} : i32"]), ["i32"], "i32"))


def judge(target, chip="cpu", *readings):
    return Lowered(SOURCE, target, Semantics(chip, readings)).judge([np.array([1, 0], np.uint32)])[0]


@pytest.mark.parametrize(("width", "steps"), [(32, 5), (64, 6)])
def test_without_a_chip_a_lowering_that_is_right_for_one_size_is_contested(width, steps):
    target = butterfly(width, steps)
    result = judge(target)
    assert (result.verdict, result.readings) == ("divergent", (f"subgroup-size={width}",))
    assert (
        judge(target, "cpu", *result.readings).verdict
        == judge(target, "cpu", "subgroup-size=32,64").verdict
        == "agrees"
    )
    result = judge(target, "cpu", f"subgroup-size={96 - width}")
    assert (result.verdict, result.readings) == ("divergent", ())


def test_a_lowering_for_32_lanes_is_wrong_on_a_chip_with_64():
    example = judge(butterfly(32, 5), "gfx950").counterexample
    assert (example.expected[0].lanes, example.actual[0].lanes) == ((64,) * 64, (32,) * 32 + ("poison",) * 32)


def test_a_fault_in_a_lowering_for_32_lanes_is_shown_on_32_lanes():
    example = judge(butterfly(32, 4)).counterexample
    assert (example.expected[0].lanes, example.actual[0].lanes) == ((32,) * 32, (16,) * 32)


def test_a_gate_judges_head_at_the_size_that_base_is_right_for():
    gate = Lowered(SOURCE, butterfly(64, 4), Semantics("cpu"), butterfly(64, 6))
    assert gate.judge([np.array([1, 2, 7], np.uint32)])[0].verdict == "divergent"


def test_a_float_sum_of_a_wave_can_be_stored_for_several_inputs():
    def storing(value):
        return f"%lane = gpu.lane_id; {value}; memref.store %sum, %b[%lane] : memref<64xf32>"

    reduced = '%sum = "gpu.subgroup_reduce"(%a) <{op = #gpu<all_reduce_op add>}> : (f32) -> f32'
    scaled = "%n = arith.constant COUNT : f32; %sum = arith.mulf %a, %n : f32"
    for count, verdict in ("64.0", "agrees"), ("63.0", "divergent"):
        target = storing(scaled.replace("COUNT", count))
        found = judged(storing(reduced), target, ["f32", "memref<64xf32>"], readings=["subgroup-size=64"], count=64)
        assert found.verdict == verdict
