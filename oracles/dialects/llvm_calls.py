"""Calls, and the libraries that lowered code calls. A library follows its contract here: it is not under test."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache, partial

import numpy as np

from mxfuzz.compiler.ir.attributes import Symbol, integer
from mxfuzz.compiler.ir.formats import FORMATS
from mxfuzz.compiler.ir.types import I1, I32, FloatType, IntType, Type
from mxfuzz.oracles.dialects import control
from mxfuzz.oracles.dialects.launch import launch_size
from mxfuzz.oracles.dialects.llvm import borrowed
from mxfuzz.oracles.dialects.llvm_intrinsics import FLOAT_FUNCTIONS
from mxfuzz.oracles.dialects.llvm_memory import HERE, counted
from mxfuzz.oracles.dialects.printing import is_printing, printing_function, record
from mxfuzz.oracles.floats.codec import Mode, decode
from mxfuzz.oracles.floats.rules import arithmetic
from mxfuzz.oracles.machine import heap, memory
from mxfuzz.oracles.machine.arrays import as_array
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.registry import Kernel, LaneKernel, Results, Spec, meaning, width_of
from mxfuzz.oracles.machine.values import (
    Array,
    Lanes,
    Runtime,
    Unsupported,
    full,
    signed,
    spread,
    wrap,
)


def _constant(value: Lanes, role: str) -> int:
    if value.bits.min() != value.bits.max():
        raise Unsupported(f"{role} that depends on the input")
    return int(value.bits[0])


def _malloc(m: Machine, *operands: Lanes) -> Lanes:
    """Allocate as `malloc`, or as `aligned_alloc`, which takes an alignment before the size."""
    *alignment, size = operands
    pointer = memory.allocate(m, signed(wrap(m.known(size, "a size"), 64), 64), lifetime="heap")
    asked = [_constant(value, "an alignment") for value in alignment]
    memory.buffer_at(m, pointer).sure_alignment = max([memory.HEAP_ALIGNMENT, *asked])
    return pointer


def _memref_copy(m: Machine, element_size: Lanes, source: Lanes, destination: Lanes) -> None:
    """MLIR's `memrefCopy`.

    Each side is a rank and a pointer to a descriptor: two pointers, the offset, the sizes and the strides.
    """

    def word(pointer: Lanes, index: int) -> Lanes:
        return memory.read(m, pointer, HERE + 8 * index, 64)

    if m.index_width < 64:
        raise Unsupported(f"memrefCopy with an index of {m.index_width} bits")
    rank = int((word(source, 0).bits * m.running()).max())
    descriptors = [word(side, 1) for side in (source, destination)]
    mask, offsets = np.ones(1, bool), [signed(word(descriptor, 2).bits, 64) for descriptor in descriptors]
    for dim in range(rank):
        indices, valid = counted(m, word(descriptors[0], 3 + dim))
        strides = [signed(word(descriptor, 3 + rank + dim).bits, 64) for descriptor in descriptors]
        mask = mask[..., None, :] & valid
        offsets = [offset[..., None, :] + indices * stride for offset, stride in zip(offsets, strides, strict=True)]
    size = _constant(element_size, "an element size")
    old, new = (offset[..., None, :] * size + np.arange(size)[:, None] for offset in offsets)
    data = memory.read(m, word(descriptors[0], 1), old, 8, mask[..., None, :])
    memory.write(m, word(descriptors[1], 1), new, data, mask[..., None, :])


_RUNTIME: dict[str, Kernel] = {
    "malloc": _malloc,
    "aligned_alloc": _malloc,
    "free": heap.free,
    # The names of `use-generic-functions`.
    "_mlir_memref_to_llvm_alloc": _malloc,
    "_mlir_memref_to_llvm_aligned_alloc": _malloc,
    "_mlir_memref_to_llvm_free": heap.free,
    "__ockl_get_num_groups": launch_size("gpu.grid_dim"),
    "__ockl_get_local_size": launch_size("gpu.block_dim"),
    "memrefCopy": _memref_copy,
    "abort": lambda m: m.abort_if(np.ones(1, bool), "a call of abort"),
    # A lowered assertion prints its message first.
    "puts": lambda m, text: full(0, 32),
}

_MATH = {
    **FLOAT_FUNCTIONS,
    **{name: f"math.{name}" for name in ("expm1", "log1p", "erf", "erfc", "cbrt", "rsqrt", "asinh", "acosh", "atanh")},
    "pown": "math.fpowi",
    "fmod": "arith.remf",
    "fmax": "arith.maxnumf",
    "fmin": "arith.minnumf",
}
_MATH_NAME = re.compile(r"__ocml_(\w+)_f(?:16|32|64)|(erf|\w+?)f?")

# `APFloatBase::Semantics` as LLVM 22 numbers it. Earlier versions have no such library.
_APFLOAT_FORMATS = {
    **dict(enumerate(("f16", "bf16", "f32", "f64"))),
    **dict(enumerate(("f8E5M2", "f8E5M2FNUZ", "f8E4M3", "f8E4M3FN", "f8E4M3FNUZ", "f8E4M3B11FNUZ", "f8E3M4"), 7)),
    **dict(enumerate(("tf32", "f8E8M0FNU", "f6E3M2FN", "f6E2M3FN", "f4E2M1FN"), 14)),
}
_APFLOAT_OPS = {
    "add": "arith.addf",
    "subtract": "arith.subf",
    "multiply": "arith.mulf",
    "divide": "arith.divf",
    **{name: f"arith.{name}f" for name in ("maximum", "minimum", "maxnum", "minnum", "neg")},
    "abs": "math.absf",
    "fused_multiply_add": "math.fma",
}
_APFLOAT_TESTS = {"isfinite": "isfinite", "isinfinite": "isinf", "isnan": "isnan", "isnormal": "isnormal"}
# How many operands come before the values, where that is not just the format.
_APFLOAT_SETTINGS = {"convert": 2, "convert_to_int": 3, "convert_from_int": 3}


def _apfloat_format(number: int) -> FloatType:
    if number not in _APFLOAT_FORMATS:
        raise Unsupported(f"the APFloat format number {number}")
    return FORMATS[_APFLOAT_FORMATS[number]]


def _compare(fmt: FloatType, m: Machine, a: Lanes, b: Lanes) -> Lanes:
    """Compare two floats as APFloat does: less, equal, greater or unordered."""
    x, y = decode(a.bits, fmt), decode(b.bits, fmt)
    return Lanes(np.select([x < y, x == y, x > y], [0, 1, 2], 3).astype(np.uint8), spread(a, b))


def _ieee_remainder(a: Array, b: Array, fmt: FloatType, mode: Mode) -> Array:
    """IEEE's remainder. Its quotient is rounded to nearest even, where `fmod` truncates it."""
    divisor = np.abs(b)
    rest = np.fmod(np.abs(a), 2 * divisor)
    once = rest - divisor
    rest = np.where(2 * rest > divisor, np.where(2 * once >= divisor, once - divisor, once), rest)
    return as_array(np.where(np.signbit(a), -rest, rest))


@cache
def _apfloat_kernel(name: str, count: int, number: int, *settings: int) -> tuple[Type, LaneKernel]:
    """The type of the values that a function takes, and what it does with them."""
    fmt = _apfloat_format(number)
    if name in _APFLOAT_OPS:
        return fmt, borrowed(_APFLOAT_OPS[name], [fmt] * count, fmt)
    if name in _APFLOAT_TESTS:
        return fmt, borrowed(f"math.{_APFLOAT_TESTS[name]}", [fmt], I1)
    if name == "compare":
        return fmt, partial(_compare, fmt)
    if name == "remainder":
        return fmt, lambda m, *operands: arithmetic(m, _ieee_remainder, operands, fmt, Mode.to_nearest_even)
    if name == "convert":
        return fmt, borrowed("arith.convertf", [fmt], _apfloat_format(*settings), roundingmode=integer(0, I32))
    if name not in _APFLOAT_SETTINGS:
        raise Unsupported(f"the APFloat function {name}")
    whole, sign = IntType(settings[0]), "su"[settings[1]]
    if name == "convert_to_int":
        return fmt, borrowed(f"arith.fpto{sign}i", [fmt], whole)
    return whole, borrowed(f"arith.{sign}itofp", [whole], fmt)


def _apfloat(name: str, result_width: int) -> Kernel:
    """A function of MLIR's APFloat runtime. Values travel in the low bits of an i64."""
    first = _APFLOAT_SETTINGS.get(name, 1)

    def run(m: Machine, *operands: Lanes) -> Lanes:
        settings = (_constant(operand, "an APFloat format") for operand in operands[:first])
        type_, kernel = _apfloat_kernel(name, len(operands) - first, *settings)
        result = kernel(m, *(Lanes(wrap(x.bits, width_of(type_)), x.marks) for x in operands[first:]))
        return Lanes(wrap(result.bits, result_width), spread(result, by_bits=True))

    return run


def _print_apfloat(m: Machine, number: Lanes, value: Lanes) -> None:
    fmt = _apfloat_format(_constant(number, "an APFloat format"))
    record(m, fmt, Lanes(wrap(value.bits, fmt.width), value.marks))


def _library(spec: Spec, name: str) -> Callable[[], Kernel] | None:
    if name in _RUNTIME:
        return lambda: _RUNTIME[name]
    if is_printing(name):
        return lambda: printing_function(spec, name)
    if name == "printApFloat":
        return lambda: _print_apfloat
    if name.startswith("_mlir_apfloat_") and spec.results:
        return lambda: _apfloat(name.removeprefix("_mlir_apfloat_"), width_of(spec.result))
    if (match := _MATH_NAME.fullmatch(name)) and (function := match[1] or match[2]) in _MATH:
        return lambda: borrowed(_MATH[function], spec.operands, spec.result)
    return None


@meaning("func.call", "llvm.call")
def call(spec: Spec) -> Kernel:
    """Extends `control.call` to functions that are only declared."""
    # Fast-math flags on a call only permit more results.
    spec.ignore("CConv", "TailCallKind", "op_bundle_sizes", "operandSegmentSizes", "fastmathFlags", "branch_weights")
    spec.ignore("arg_attrs", "res_attrs", "memory_effects", "convergent", "no_unwind", "will_return", "always_inline")
    defined, callee = control.call(spec), spec.attr("callee", Symbol)
    if (library := _library(spec, callee.path[-1])) is None:
        return defined
    declared = cache(library)

    def run(m: Machine, *operands: Runtime) -> Results:
        return (defined if any(m.lookup(callee).regions) else declared())(m, *operands)

    return run
