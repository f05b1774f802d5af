"""Casts between a type and its lowered form, poison, and IREE's hints."""

from __future__ import annotations

import itertools
import re

import numpy as np

from mxfuzz.compiler.ir.attributes import DialectAttr
from mxfuzz.compiler.ir.types import MemRefType, StructType, TensorType, Type, shape_of
from mxfuzz.oracles.abi.recast import converted, descriptor_of, require_same_bits, view_of
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.memory import View, in_one_buffer, size_of
from mxfuzz.oracles.machine.registry import Kernel, Spec, meaning, width_of
from mxfuzz.oracles.machine.tensors import elements_of, with_elements
from mxfuzz.oracles.machine.values import (
    POISON,
    Array,
    Lanes,
    Runtime,
    Unsupported,
    any_lane,
    as_bits,
    full,
    wrap,
)


def _memref_cast(old: Type, new: Type) -> Kernel:
    if isinstance(old, StructType):
        return lambda m, descriptor: view_of(descriptor)
    if isinstance(new, StructType):
        return lambda m, view: descriptor_of(m, view, new.members[2])[: len(new.members)]
    layouts = {
        (t.shape, width_of(t.element), size_of(t.element)) if isinstance(t, MemRefType) else t for t in (old, new)
    }
    if len(layouts) == 1:
        return lambda m, view: view
    raise Unsupported(f"a cast from {old} to {new}")


@meaning("builtin.unrealized_conversion_cast")
def conversion_cast(spec: Spec) -> Kernel:
    if len(spec.operands) != 1 or len(spec.results) != 1:
        raise Unsupported(f"a cast from {len(spec.operands)} values to {len(spec.results)}")
    old, new = spec.operands[0], spec.result
    if isinstance(old, MemRefType) or isinstance(new, MemRefType):
        return _memref_cast(old, new)
    if isinstance(old, TensorType) and isinstance(new, TensorType) and old.shape == new.shape:
        require_same_bits(old.element, new.element)
        return lambda m, tensor: with_elements(tensor, as_bits(elements_of(tensor)))
    return lambda m, value: converted(m, value, old, new)


def _poison(type_: Type) -> Runtime:
    if isinstance(type_, MemRefType):
        word = full(0, 64, mark=POISON)
        return View(word, word, word, (word,) * len(type_.shape), (word,) * len(type_.shape))
    if isinstance(type_, TensorType) and not type_.is_static:
        raise Unsupported(f"poison of type {type_}")
    return full(0, width_of(type_), shape_of(type_), POISON)


@meaning("ub.poison")
def poison(spec: Spec) -> Kernel:
    spec.ignore("value")
    value = _poison(spec.result)
    return lambda m: value


@meaning("memref.distinct_objects")
def distinct_objects(spec: Spec) -> Kernel:
    """Only overlapping arguments are checked. Two views of one allocation may well be distinct."""

    def run(m: Machine, *views: View) -> list[Runtime]:
        for a, b in itertools.combinations((view.aligned for view in views), 2) if m.setup.scenario.overlap else ():
            if isinstance(a, Lanes) and isinstance(b, Lanes):
                m.undefined_if(in_one_buffer(a, b), "memrefs that overlap though they are declared distinct")
        return list(views)

    return run


@meaning("util.optimization_barrier")
def unchanged(spec: Spec) -> Kernel:
    return lambda m, *operands: list(operands)


def _holds(bits: Array, assumption: DialectAttr) -> Array:
    stated = {name: int(number) for name, number in re.findall(r"(\w+) = (\d+)", assumption.body or "")}
    in_range = (bits >= stated.get("umin", 0)) & (bits <= stated.get("umax", (1 << 64) - 1))
    holds: Array = in_range & (bits % (stated.get("udiv") or 1) == 0)
    return holds


@meaning("util.assume.int")
def assume(spec: Spec) -> Kernel:
    """Each operand has one assumption, or one for each of several cases, of which at least one holds."""
    rows = spec.attr("assumptions", tuple)

    def run(m: Machine, *operands: Lanes) -> list[Runtime]:
        cases = np.ones((1, 1), bool)
        for operand, row in zip(operands, rows, strict=True):
            bits = wrap(m.known(operand, "the subject of an assumption"), 64)
            cases = cases & np.array([_holds(bits, assumption) for assumption in row] or [np.ones(1, bool)])
        m.undefined_if(~any_lane(cases), "a broken assumption")
        return list(operands)

    return run
