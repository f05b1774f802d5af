"""The evaluator's tensors against this CPU."""

import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest

from mxfuzz.compiler.ir.ops import Program
from mxfuzz.fuzz.checking.sources import read_programs
from mxfuzz.fuzz.inputs import dimensions_of, make_inputs
from mxfuzz.oracles.execute import execute, subset
from mxfuzz.oracles.machine.setup import Setup
from mxfuzz.oracles.machine.values import Lanes
from mxfuzz.oracles.native import NativeResult, lit_test, run_native
from mxfuzz.oracles.refinement import wrong_lanes

BUFFERIZE = "--one-shot-bufferize=bufferize-function-boundaries"
IDENTITY = f"{BUFFERIZE} function-boundary-type-conversion=identity-layout-map"


@pytest.fixture(scope="module")
def kernels(opt, tool):
    tool("llc-22")
    # No stock conversion takes arithmetic on fp4 to LLVM.
    return {k.entry[0]: k for k in read_programs(Path(__file__).with_name("kernels.mlir"), opt)[1:]}


def defined_inputs(source):
    inputs = make_inputs(source, 0, 32, sizes=dimensions_of(source).usual(0))
    return subset(inputs, ~execute(source, inputs, Setup()).undefined)


def assert_allowed(sources, targets):
    inputs = list(map(defined_inputs, sources))
    for source, given, native in zip(sources, inputs, run_native(targets, inputs, sources), strict=True):
        assert isinstance(native, NativeResult), (source.entry, native)
        pairs = zip(execute(source, given, Setup()).outputs, native.results + native.memory, strict=True)
        assert not any(wrong_lanes(o.value, Lanes(bits), o.element).any() for o, bits in pairs), source.entry


def test_native_results_are_among_those_that_the_kernels_allow(kernels):
    assert_allowed(list(kernels.values()), list(kernels.values()))


@pytest.mark.parametrize(
    "flags",
    [(BUFFERIZE,), (IDENTITY, "--buffer-results-to-out-params=modify-public-functions")],
    ids=["views", "out-parameters"],
)
def test_bufferized_signatures_run_natively(opt, kernels, flags):
    sources = [kernels[name] for name in ("argmax", "kv_update", "dyn_matmul")]
    assert_allowed(sources, opt.compile(sources, ("--convert-elementwise-to-linalg", *flags)))


def test_a_dropped_result_is_read_from_its_argument(opt):
    def read(text):
        return Program(opt.read(text.encode(), "test.mlir"))

    t, m = "tensor<2xi32>", "memref<2xi32>"
    source = read(f"func.func @f(%a: {t}, %b: {t}) -> {t} {{ %r = arith.addi %a, %b : {t}\n return %r : {t} }}")
    target = read(f"func.func @f(%a: {m}, %b: {m}) {{ linalg.add ins(%a, %b : {m}, {m}) outs(%b : {m})\n return }}")
    assert_allowed([source], [target])


@pytest.mark.parametrize("wrong", [0, 1])
def test_a_lit_test_counts_the_wrong_elements_of_a_tensor(kernels, tool, tmp_path, wrong):
    source = kernels["argmax"]
    inputs = subset(defined_inputs(source), slice(1))
    expected = [output.value.bits.ravel().tolist() for output in execute(source, inputs, Setup()).outputs]
    expected[1][2] += wrong
    test = lit_test(source, ["--canonicalize"], [bits[..., 0] for bits in inputs], expected)
    commands = " ".join(line[7:].rstrip("\\") for line in test.splitlines() if line.startswith("// RUN:")).split("|")
    for command in commands[:-1]:
        name, *arguments = (
            word for word in shlex.split(command.replace("env MALLOC_PERTURB_=90", "")) if "%" not in word
        )
        done = subprocess.run([tool(f"{name}-22"), *arguments], input=test, capture_output=True, text=True, check=True)
        test = done.stdout
    assert int(test) == wrong


@pytest.mark.parametrize("alloc", ["alloc", "alloca"])
def test_memory_that_was_never_written_is_not_zero(opt, alloc):
    text = f"""func.func @f(%i: index) -> i32 {{
      %m = memref.{alloc}() : memref<2xi32>
      %r = memref.load %m[%i] : memref<2xi32>
      return %r : i32
    }}"""
    program = Program(opt.read(text.encode(), "test.mlir"))
    (native,) = run_native([program], [[np.ones(1, np.uint64)]], [program])
    assert native.results[0].tolist() == [0xA5A5A5A5]
