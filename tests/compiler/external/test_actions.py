import pytest

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.compiler.external.actions import rewrites_in
from mxfuzz.compiler.interface import Rewrite
from mxfuzz.compiler.ir.custom.parser import parse
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.pipelines.flags import stopping_after

DONE = "[thread mlir-opt] completed `apply-pattern`\n"


def attempt(pattern, op):
    return f"[thread mlir-opt] begins (no breakpoint) Action `apply-pattern pattern: {pattern} ({op})`\n"


def test_only_the_last_attempt_on_an_op_can_have_succeeded():
    add, store = '%0:2 = "a.add"(%x) : (i8) -> (i8, i8)', '"a.store"(%0) : (i8) -> ()'
    attempts = [
        attempt("(anonymous namespace)::First", add),
        attempt("{anonymous}::Second<mlir::a::AddOp>", add),
        # The op was changed in place, so the patterns start again.
        attempt("(anonymous namespace)::First", add),
        attempt("", store),
    ]
    assert list(rewrites_in(DONE.join(attempts))) == [
        Rewrite(2, "Second", "a.add"),
        Rewrite(3, "First", "a.add"),
        Rewrite(4, "", "a.store", finished=False),
    ]


@pytest.mark.parametrize("name", ["mlir-opt-19", "mlir-opt-22"])
def test_every_program_of_a_batch_stops_at_the_logged_rewrite(tool, name):
    compiler = find_compiler(tool(name))
    flags = ("--math-expand-ops" if "--math-expand-ops" in compiler.features else "--test-expand-math",)
    text = "func.func @f(%x: f32, %n: i32) -> f32 {\n%r = math.fpowi %x, %n : f32, i32\nreturn %r : f32\n}"
    program = Program(parse(text))
    first, second, *_ = compiler.rewrites(program, flags)
    assert (first.op, second.op) == ("math.fpowi", "math.powf")
    stopped = compiler.compile([program] * 40, stopping_after(flags, first.number))
    assert {tuple(op.name for op in output.body.ops) for output in stopped} == {
        ("arith.sitofp", "math.powf", "func.return")
    }
