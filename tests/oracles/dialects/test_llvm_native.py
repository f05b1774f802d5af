"""The simulator against this CPU, and its model of the APFloat library against the library."""

import ctypes
import itertools
import runpy
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.oracles.execute import execute
from mxfuzz.oracles.floats.codec import is_nan
from mxfuzz.oracles.machine.setup import Setup

BENCHMARK = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "native_differential.py"))


@pytest.fixture(scope="module")
def compiler(tool):
    tool("llc-22")
    return find_compiler(tool("mlir-opt-22"))


def function(compiler, arguments, result, body, around=""):
    text = f"{around}\nfunc.func @f({arguments}) -> {result} {{\n{body}\nreturn %r : {result}\n}}"
    return Program(compiler.read(text.encode(), "test.mlir"))


def test_generated_programs_compute_the_same_natively(compiler):
    sources = BENCHMARK["generated"](compiler, range(300))
    verdicts = Counter(verdict for verdict, _, _ in BENCHMARK["compare"](compiler, sources))
    assert verdicts["different"] == 0
    assert verdicts["same"] > 200


def intrinsic(name, operands, result, attrs=""):
    names = [f"%a{index}" for index in range(len(operands))]
    arguments = ", ".join(f"{value}: {type_}" for value, type_ in zip(names, operands, strict=True))
    return arguments, result, f'%r = "llvm.{name}"({", ".join(names)}) {attrs} : ({", ".join(operands)}) -> {result}'


def overflow_flag(name, type_):
    pair = f"!llvm.struct<({type_}, i1)>"
    arguments, _, body = intrinsic(f"intr.{name}.with.overflow", [type_] * 2, pair)
    return arguments, "i1", f"{body.replace('%r', '%p')}\n%r = llvm.extractvalue %p[1] : {pair}"


def atomic(name, type_):
    return (
        f"%a: {type_}, %b: {type_}",
        type_,
        f"""%n = llvm.mlir.constant(1 : i32) : i32
        %p = llvm.alloca %n x {type_} : (i32) -> !llvm.ptr
        llvm.store %a, %p : {type_}, !llvm.ptr
        %old = llvm.atomicrmw {name} %p, %b monotonic : !llvm.ptr, {type_}
        %r = llvm.load %p : !llvm.ptr -> {type_}""",
    )


V4 = "vector<4xi8>"
RARE = [
    *(intrinsic(f"intr.{s}{op}.sat", [t] * 2, t) for s in "su" for op in ("add", "sub") for t in (V4, "i64")),
    *(overflow_flag(s + op, t) for s in "su" for op in ("add", "sub", "mul") for t in ("i8", "i64")),
    *(intrinsic("intr.is.fpclass", ["f32"], "i1", f"<{{bit = {1 << bit} : i32}}>") for bit in range(10)),
    *(intrinsic(f"intr.vector.reduce.{name}", [V4], "i8") for name in ("smax", "umin", "xor", "mul")),
    intrinsic("intr.vp.reduce.add", ["i8", V4, "vector<4xi1>", "i32"], "i8"),
    intrinsic("extractelement", [V4, "i8"], "i8"),
    intrinsic("insertelement", [V4, "i8", "i8"], V4),
    intrinsic("bitcast", ["vector<3xi32>"], "vector<16xi6>"),
    intrinsic("shufflevector", [V4, V4], "vector<3xi8>", "<{mask = array<i32: 7, -1, 0>}>"),
    *(atomic(name, "i16") for name in ("xchg", "add", "sub", "_and", "_or", "_xor", "max", "min", "umax", "umin")),
    *(atomic(name, "f32") for name in ("fadd", "fsub", "fmax", "fmin", "fmaximum", "fminimum")),
    (
        "%a: i8, %b: vector<3xi16>, %c: i64",
        "i64",
        """%n = llvm.mlir.constant(2 : i32) : i32
        %p = llvm.alloca %n x !llvm.struct<(i8, vector<3xi16>, i64)> : (i32) -> !llvm.ptr
        %q = llvm.getelementptr inbounds %p[1, 1] : (!llvm.ptr) -> !llvm.ptr, !llvm.struct<(i8, vector<3xi16>, i64)>
        %all = llvm.mlir.constant(48 : i64) : i64
        "llvm.intr.memset"(%p, %a, %all) <{isVolatile = false}> : (!llvm.ptr, i8, i64) -> ()
        llvm.store %b, %q : vector<3xi16>, !llvm.ptr
        %s = llvm.getelementptr %p[30] : (!llvm.ptr) -> !llvm.ptr, i8
        %r = llvm.load %s {alignment = 2 : i64} : !llvm.ptr -> i64""",
    ),
    (
        "%a: memref<2x3xi16>, %b: memref<2x3xi16, strided<[8, 2], offset: 1>>, %i: index",
        "i16",
        """memref.copy %a, %b : memref<2x3xi16> to memref<2x3xi16, strided<[8, 2], offset: 1>>
        %g = memref.get_global @g : memref<2x2xi16>
        %r = memref.load %g[%i, %i] : memref<2x2xi16>""",
        "memref.global constant @g : memref<2x2xi16> = dense<[[1, 2], [3, 4]]>",
    ),
    (
        "%a: vector<2x5xi4>, %i: index",
        "vector<5xi4>",
        """%p = memref.alloca() : memref<vector<2x5xi4>>
        memref.store %a, %p[] : memref<vector<2x5xi4>>
        %q = vector.type_cast %p : memref<vector<2x5xi4>> to memref<2xvector<5xi4>>
        %r = memref.load %q[%i] : memref<2xvector<5xi4>>""",
    ),
]


def test_ops_that_lowerings_rarely_emit_compute_the_same_natively(compiler):
    sources = [function(compiler, *case) for case in RARE]
    verdicts = {source: verdict for verdict, source, _ in BENCHMARK["compare"](compiler, sources)}
    assert [(verdicts.get(s), case) for s, case in zip(sources, RARE, strict=True) if verdicts.get(s) != "same"] == []


@pytest.mark.parametrize(
    "name", ["add", "subtract", "multiply", "divide", "remainder", "maximum", "minimum", "compare"]
)
@pytest.mark.parametrize(("number", "type_"), [(7, "f8E5M2"), (9, "f8E4M3"), (13, "f8E3M4")])
def test_the_apfloat_contract_is_what_the_library_does(compiler, tool, name, number, type_):
    library = ctypes.CDLL(str(next(Path(tool("mlir-opt-22")).resolve().parents[1].glob("lib/*apfloat_wrappers.so*"))))
    real = library[f"_mlir_apfloat_{name}"]
    real.argtypes, real.restype = [ctypes.c_int32, ctypes.c_uint64, ctypes.c_uint64], ctypes.c_uint8
    result, wide = ("i8", "i8") if name == "compare" else (type_, "i64")
    body = f"""%n = arith.constant {number} : i32
        %w = func.call @_mlir_apfloat_{name}(%n, %a, %b) : (i32, i64, i64) -> {wide}
        %t = {"arith.bitcast" if wide == "i8" else "arith.trunci"} %w : {wide} to i8
        %r = arith.bitcast %t : i8 to {result}"""
    declaration = f"func.func private @_mlir_apfloat_{name}(i32, i64, i64) -> {wide}"
    pairs = list(itertools.product(range(0, 256, 4), range(256)))
    program = function(compiler, "%a: i64, %b: i64", result, body, declaration)
    (output,) = execute(program, list(np.array(pairs, np.uint64).T.copy()), Setup(latitude=False)).outputs
    expected = np.array([real(number, a, b) for a, b in pairs], np.uint8)
    same = output.value.bits == expected
    if name != "compare":
        same |= is_nan(expected, output.element) & is_nan(output.value.bits, output.element)
    assert same.all()
