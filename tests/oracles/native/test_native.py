import re
import subprocess

import numpy as np
import pytest

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.oracles.execute import execute
from mxfuzz.oracles.machine.setup import Setup
from mxfuzz.oracles.native import NotNative, lit_test, run_native

TO_LLVM = (
    "--convert-vector-to-llvm",
    "--convert-arith-to-llvm",
    "--convert-func-to-llvm",
    "--reconcile-unrealized-casts",
)
EXPAND = ("--arith-expand=include-f4e2m1=true",)
STRIDED = "memref<?x2xi16, strided<[?, 2], offset: ?>>"
SWAP = f"""func.func @f(%m: {STRIDED}, %v: i16) -> i16 {{
  %c1 = arith.constant 1 : index
  %old = memref.load %m[%c1, %c1] : {STRIDED}
  memref.store %v, %m[%c1, %c1] : {STRIDED}
  return %old : i16
}}"""


def unary(op, source, result, suffix=""):
    return f"""func.func @f(%a: {source}) -> {result} {{
      %r = {op} %a {suffix} : {source} to {result}
      return %r : {result} }}"""


def binary(op, type_):
    return f"""func.func @f(%a: {type_}, %b: {type_}) -> ({type_}, {type_}) {{
      %r = {op} %a, %b : {type_}
      return %r, %b : {type_}, {type_} }}"""


@pytest.fixture(scope="module")
def compiler(tool):
    for name in ("mlir-translate-22", "llc-22", "cc"):
        tool(name)
    return find_compiler(tool("mlir-opt-22"))


def run(compiler, *cases):
    sources = [Program(compiler.read(text.encode(), "f.mlir")) for text, _, _ in cases]
    programs = [compiler.compile([source], case[1])[0] for source, case in zip(sources, cases, strict=True)]
    return run_native(programs, [inputs for _, _, inputs in cases], sources)


def test_values_agree_with_numpy_through_every_change_of_signature(compiler):
    rng = np.random.default_rng(0)
    wide = list(rng.integers(0, 1 << 64, (2, 2, 3, 50), np.uint64))
    small = list(rng.integers(0, 16, (2, 3, 50), np.uint8))
    halves = np.arange(0x7C00, dtype=np.uint16)
    split = ("--arith-emulate-wide-int=widest-int-supported=32",)
    *mixes, nibbles, widened, f4 = run(
        compiler,
        *[(binary("arith.xori", "vector<2x3xi64>"), flags, wide) for flags in ((), TO_LLVM, split)],
        (binary("arith.addi", "vector<3xi4>"), (), small),
        (unary("arith.extf", "f16", "f32"), TO_LLVM, [halves]),
        (unary("arith.extf", "f4E2M1FN", "f32"), EXPAND, [np.arange(8, dtype=np.uint8)]),
    )
    for mix in mixes:
        np.testing.assert_array_equal(mix.results, [wide[0] ^ wide[1], wide[1]])
    np.testing.assert_array_equal(nibbles.results[0], (small[0] + small[1]) & 15)
    np.testing.assert_array_equal(widened.results[0].view(np.float32), halves.view(np.float16))
    assert f4.results[0].view(np.float32).tolist() == [0, 0.5, 1, 1.5, 2, 3, 4, 6]


def test_a_memref_goes_in_and_comes_back_as_its_logical_contents(compiler):
    memory, value = np.arange(12, dtype=np.uint16).reshape(3, 2, 2), np.array([100, 200], np.uint16)
    [result] = run(compiler, (SWAP, (), [memory, value]))
    assert result.results[0].tolist() == [6, 7]
    memory[1, 1] = value
    np.testing.assert_array_equal(result.memory, [memory])


def test_the_cpu_is_no_judge_of_a_bf16_fma(compiler):
    text = "func.func @f(%a: bf16, %b: bf16, %c: bf16) -> bf16 { %r = math.fma %a, %b, %c : bf16\n return %r : bf16 }"
    # -3 * 19.875 lies halfway between -59.5 and -59.75. The addend, -8e-11, breaks the tie, but is lost in f32.
    inputs = [np.array([bits], np.uint16) for bits in (0xC040, 0x419F, 0xAEB1)]
    assert execute(Program(compiler.read(text.encode(), "f.mlir")), inputs, Setup()).outputs[0].value.bits == [0xC26F]
    assert "twice" in run(compiler, (text, (), inputs))[0].reason


def test_what_cannot_run_says_why_and_costs_the_rest_nothing(compiler):
    one, zero = np.ones(1, np.uint32), np.zeros(1, np.uint32)
    calling = "func.func private @puts()\nfunc.func @f() { call @puts() : () -> ()\n return }"
    wild = """func.func @f(%p: i64) {
      %q = llvm.inttoptr %p : i64 to !llvm.ptr
      llvm.store %p, %q : i64, !llvm.ptr
      return }"""
    *refused, fine = run(
        compiler,
        (unary("arith.extf", "f8E4M3FN", "f32"), ("--convert-arith-to-amdgpu=chipset=gfx950",), [one]),
        (unary("arith.truncf", "f32", "f16", "upward"), (), [one]),
        (unary("arith.extf", "f8E5M2", "f32"), (), [one]),
        (calling, (), []),
        (wild, (), [zero]),
        (binary("arith.subi", "i32"), (), [one, zero]),
    )
    for result, cause in zip(refused, ["GPU", "rounding mode", "f8E5M2", "@puts", "SIGSEGV"], strict=True):
        assert cause in result.reason
    assert fine.results[0].tolist() == [1]


def test_missing_tools_are_a_reason(compiler, monkeypatch):
    program = Program(compiler.read(SWAP.encode(), "f.mlir"))
    monkeypatch.setenv("PATH", "")
    assert isinstance(run_native([program], [[]], [program])[0], NotNative)


@pytest.mark.parametrize(
    ("text", "flags", "inputs", "right", "wrong"),
    [
        (unary("arith.truncf", "f32", "f4E2M1FN"), EXPAND, [0x40400000], [[5]], [[4]]),
        (
            binary("arith.addf", "vector<2xf32>"),
            (),
            [[0x7FC00001, 0], [0, 7]],
            [[0xFFC00000, 7], [None, 7]],
            [[0x7FC00000] * 2, [0, 7]],
        ),
        (
            binary("arith.addi", "vector<1x2xindex>"),
            ("--cse",),
            [[[1, 2]], [[3, 4]]],
            [[4, 6], [3, 4]],
            [[4, 6], [3, 5]],
        ),
        (SWAP, ("--canonicalize",), [[[1, 2], [3, 4]], 9], [[4], [1, 2, 3, 9]], [[4], [1, 2, 3, 4]]),
    ],
)
def test_a_lit_test_passes_on_the_right_value_only(compiler, tool, tmp_path, text, flags, inputs, right, wrong):
    source, file = Program(compiler.read(text.encode(), "f.mlir")), tmp_path / "test.mlir"
    for expected, code in (right, 0), (wrong, 1):
        file.write_text(lit_test(source, flags, [np.array(bits, np.uint64) for bits in inputs], expected))
        command = "\n".join(re.findall(r"// RUN:(.*)", file.read_text())).replace("%s", str(file))
        command = re.sub(r"mlir-opt|mlir-runner|FileCheck", lambda name: tool(f"{name[0]}-22"), command)
        done = subprocess.run(["bash", "-o", "pipefail", "-c", command], capture_output=True, text=True)
        assert done.returncode == code, done.stderr


def test_there_is_no_lit_test_for_a_gpu_or_with_nothing_to_check(compiler):
    source, inputs = Program(compiler.read(unary("arith.extf", "f16", "f32").encode(), "f")), [np.array(0, np.uint16)]
    assert lit_test(source, ("--convert-arith-to-amdgpu",), inputs, [[0]]) is None
    assert lit_test(source, (), inputs, [[None]]) is None
