"""The `llvm` dialect on registers: arithmetic, constants, aggregates, vectors, casts and branches."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from mxfuzz.compiler.ir.attributes import Attribute, Dense, Number, elided_note
from mxfuzz.compiler.ir.ops import Form
from mxfuzz.compiler.ir.types import ArrayType, FloatType, LlvmFunctionType, PointerType, StructType, Type, shape_of
from mxfuzz.oracles.abi.recast import recast
from mxfuzz.oracles.amd.buffers import Resource
from mxfuzz.oracles.dialects import arith, control
from mxfuzz.oracles.machine.arrays import is_traced
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.registry import (
    Kernel,
    LaneKernel,
    Results,
    Spec,
    kernel_of,
    lane_kernel_of,
    meaning,
    width_of,
)
from mxfuzz.oracles.machine.values import (
    POISON,
    UNBOUNDED,
    UNSPECIFIED,
    Array,
    Lanes,
    Runtime,
    Unsupported,
    choose,
    combine,
    full,
    inherit,
    junk,
    members_of,
    merge,
    repack,
    spread,
    wrap,
)

# The address spaces of AMD's fat pointers and buffer resources.
BUFFER_POINTERS = (PointerType(7), PointerType(8))


def borrowed(name: str, operands: Sequence[Type], result: Type, **attrs: Attribute) -> LaneKernel:
    """The kernel of another op, whose result is a scalar or a vector."""
    return lane_kernel_of(Form.of(name, operands, [result], attrs))


def unread(spec: Spec) -> dict[str, Attribute]:
    """The attributes left over, to hand on to `borrowed`."""
    return {name: value for name in sorted(spec.unread) if (value := spec.get(name)) is not None}


def same_as(spec: Spec, name: str) -> Kernel:
    spec.ignore("loop_annotation")
    return kernel_of(Form.of(name, spec.operands, spec.results, unread(spec)))


# Predicates have the same numbers in both dialects.
_ARITH = {
    "add": "addi",
    "sub": "subi",
    "mul": "muli",
    "sdiv": "divsi",
    "udiv": "divui",
    "srem": "remsi",
    "urem": "remui",
    "and": "andi",
    "or": "ori",
    "xor": "xori",
    "shl": "shli",
    "lshr": "shrui",
    "ashr": "shrsi",
    "icmp": "cmpi",
    "fadd": "addf",
    "fsub": "subf",
    "fmul": "mulf",
    "fdiv": "divf",
    "frem": "remf",
    "fneg": "negf",
    "fcmp": "cmpf",
    "sext": "extsi",
    "zext": "extui",
    "trunc": "trunci",
    "fpext": "extf",
    "fptrunc": "truncf",
    **{name: name for name in ("sitofp", "uitofp", "fptosi", "fptoui", "select")},
}
for _name, _other in _ARITH.items():
    meaning(f"llvm.{_name}")(partial(same_as, name=f"arith.{_other}"))
for _name in ("br", "cond_br", "switch"):
    meaning(f"llvm.{_name}")(partial(same_as, name=f"cf.{_name}"))
meaning("llvm.return")(control.yields)


def members(type_: StructType | ArrayType) -> tuple[Type, ...]:
    return type_.members if isinstance(type_, StructType) else (type_.element,) * type_.length


def _filled(type_: Type, zero: bool = False, mark: int = 0) -> Runtime:
    """Zeros or arbitrary bits throughout a value."""
    if isinstance(type_, StructType | ArrayType):
        return tuple(_filled(member, zero, mark) for member in members(type_))
    if type_ in BUFFER_POINTERS:
        return Resource(full(0, 64, mark=mark), full(0, 32, mark=mark))
    width, shape = width_of(type_), shape_of(type_)
    return (full(0, width, shape) if zero else junk(width, shape)).mark(np.full(1, bool(mark)), mark)


@meaning("llvm.mlir.zero", "llvm.mlir.poison")
def zero_or_poison(spec: Spec) -> Kernel:
    value = _filled(spec.result, zero=True) if spec.name.endswith("zero") else _filled(spec.result, mark=POISON)
    return lambda m: value


@meaning("llvm.mlir.undef")
def undef(spec: Spec) -> Kernel:
    in_source, in_target = _filled(spec.result, mark=UNSPECIFIED), _filled(spec.result)

    def run(m: Machine) -> Runtime:
        if isinstance(in_target, Lanes) and m.takes_second_choice():
            return in_target.with_planes({"undef": np.full(1, float(width_of(spec.result)))})
        return in_source if m.latitude else in_target

    return run


def constant_value(value: Attribute | None, type_: Type) -> Runtime:
    """The value of a constant. An integer attribute may have another width than its op, and is then sign-extended."""
    if not isinstance(value, Number | Dense):
        raise Unsupported(f"this constant of type {type_}{elided_note(value)}")
    if isinstance(value, Number) and (shape_of(type_) or not isinstance(value.type, FloatType)):
        return full(value.signed, width_of(type_), shape_of(type_))
    return recast(arith.constant_lanes(value, value.type), value.type, type_)


@meaning("llvm.mlir.constant")
def constant(spec: Spec) -> Kernel:
    value = constant_value(spec.get("value"), spec.result)
    return lambda m: value


@meaning("llvm.freeze")
def freeze(spec: Spec) -> Kernel:
    width = width_of(spec.result)

    def run(m: Machine, x: Lanes) -> Lanes:
        poison = x.marked(POISON)
        if m.takes_second_choice(poison):
            return Lanes(choose(poison, wrap(~x.bits, width), x.bits))
        planes = {name: plane for name, plane in (x.planes or {}).items() if name != "undef"}
        return m.allow(Lanes(x.bits, x.without(POISON).marks, planes or None), poison, UNBOUNDED)

    return run


@meaning("llvm.unreachable")
def unreachable(spec: Spec) -> Kernel:
    def run(m: Machine) -> list[Runtime]:
        m.undefined_if(np.ones(1, bool), "reaching llvm.unreachable")
        type_ = next(op for op in m.program.module.walk() if m.op in op.children()).attrs.get("function_type")
        return [_filled(result) for result in type_.results] if isinstance(type_, LlvmFunctionType) else []

    return run


@meaning("llvm.extractvalue")
def extractvalue(spec: Spec) -> Kernel:
    position = spec.integers("position")

    def run(m: Machine, value: Runtime) -> Runtime:
        for index in position:
            value = members_of(value)[index]
        return value

    return run


def _replaced(whole: Runtime, position: Sequence[int], part: Runtime) -> Runtime:
    index, old = position[0], members_of(whole)
    return (*old[:index], _replaced(old[index], position[1:], part) if position[1:] else part, *old[index + 1 :])


@meaning("llvm.insertvalue")
def insertvalue(spec: Spec) -> Kernel:
    position = spec.integers("position")
    return lambda m, whole, part: _replaced(whole, position, part)


def _fixed(index: Lanes, length: int) -> int | None:
    """An index that all inputs share and that is in range."""
    return int(index.bits[0]) if index.bits.size == 1 and index.marks is None and index.bits[0] < length else None


@meaning("llvm.extractelement")
def extractelement(spec: Spec) -> Kernel:
    (length,) = shape_of(spec.operands[0])

    def run(m: Machine, vector: Lanes, index: Lanes) -> Lanes:
        if (fixed := _fixed(index, length)) is not None:
            return vector.move(lambda a: a[fixed])
        beyond = index.bits >= length
        rows = (index.bits * ~beyond).astype(np.intp)[None]
        return inherit(vector.move(lambda a: np.take_along_axis(a, rows, 0)[0]), spread(index)).mark(beyond, POISON)

    return run


def _with_row(vector: Array, row: Array, index: int) -> Array:
    if is_traced(row):
        return np.where(np.arange(len(vector))[:, None] == index, row, vector)
    result = vector.copy() if vector.shape[-1] >= len(row) else vector.repeat(len(row), -1)
    result[index] = row
    return result


@meaning("llvm.insertelement")
def insertelement(spec: Spec) -> Kernel:
    (length,) = shape_of(spec.result)
    lanes = np.arange(length)[:, None]

    def run(m: Machine, vector: Lanes, element: Lanes, index: Lanes) -> Lanes:
        if (fixed := _fixed(index, length)) is None:
            inserted = merge(lanes == index.bits, element, vector)
            return inherit(inserted, spread(index)).mark(index.bits >= length, POISON)
        if vector.planes or element.planes:
            return combine(lambda both: _with_row(both[0], both[1], fixed), [vector, element])
        plain = vector.marks is None and element.marks is None
        marks = None if plain else _with_row(vector.all_marks(), element.all_marks(), fixed)
        return Lanes(_with_row(vector.bits, element.bits, fixed), marks if marks is not None and marks.any() else None)

    return run


@meaning("llvm.shufflevector")
def shufflevector(spec: Spec) -> Kernel:
    mask, (length,) = np.array(spec.integers("mask")), shape_of(spec.operands[0])
    rows, unset = np.maximum(mask, 0), (mask < 0)[:, None]
    if rows.max() < length:
        return lambda m, a, b: a.move(lambda lanes: lanes[rows]).mark(unset, POISON)
    return lambda m, a, b: combine(lambda both: np.concatenate(both)[rows], [a, b]).mark(unset, POISON)


@meaning("llvm.bitcast", "llvm.addrspacecast")
def bitcast(spec: Spec) -> Kernel:
    source, result = spec.operands[0], spec.result
    if (source in BUFFER_POINTERS) != (result in BUFFER_POINTERS):
        raise Unsupported(f"a cast from {source} to {result}")
    if isinstance(result, PointerType):
        return lambda m, pointer: pointer
    old, new, shape = width_of(source), width_of(result), shape_of(result)
    return arith.bitcast(spec) if shape == shape_of(source) else lambda m, x: repack(x, old, new, shape)


@meaning("llvm.ptrtoint", "llvm.inttoptr")
def pointer_cast(spec: Spec) -> Kernel:
    if {spec.operands[0], spec.result}.intersection(BUFFER_POINTERS):
        raise Unsupported(f"{spec.name} of a buffer pointer")
    resize, from_few_bits = arith.resize(spec, is_signed=False), width_of(spec.operands[0]) < 64

    def run(m: Machine, x: Lanes) -> Results:
        if from_few_bits and m.index_width < 64:
            raise Unsupported(f"a pointer made from an index of {m.index_width} bits")
        return resize(m, x)

    return run
