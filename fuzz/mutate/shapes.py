"""Mutations of element types and shapes. A type changes throughout the program, so that its ops stay valid."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from mxfuzz.compiler.ir.attributes import Attribute, IntArray, Number
from mxfuzz.compiler.ir.dispatch import dispatch_tensor
from mxfuzz.compiler.ir.facts import record_of
from mxfuzz.compiler.ir.linalg import iteration_space
from mxfuzz.compiler.ir.ops import Op, Program
from mxfuzz.compiler.ir.types import (
    I1,
    INDEX,
    FloatType,
    IntType,
    MemRefType,
    Scalar,
    TensorType,
    Type,
    VectorType,
    element_of,
)
from mxfuzz.fuzz.generators.draft import Skip
from mxfuzz.fuzz.mutate.operands import nearby
from mxfuzz.fuzz.mutate.parent import Parent
from mxfuzz.fuzz.reduce.edit import Edit
from mxfuzz.fuzz.reduce.retyping import replacing, retyped, throughout, types_in
from mxfuzz.fuzz.reduce.shapes import dimension_classes, refit, resized, shape

_SHAPED = VectorType | MemRefType | TensorType
_SIZE_LISTS = ("static_sizes", "static_output_shape", "sizes", "mask_dim_sizes", "staticUpperBound")
_VECTOR_SHAPES = ((1,), (2,), (3,), (4,), (8,), (1, 4), (2, 2), (2, 1, 3), ())
# Sizes up to this are left alone when a program shrinks: they are often windows, tiles or lanes.
_SMALL = 8


def _inside(type_: Type) -> Type:
    """The tensor of a dispatch tensor, or else the type itself."""
    return found.tensor if (found := dispatch_tensor(type_)) else type_


def _everywhere(p: Parent, change: Callable[[Type], Type]) -> Edit:
    """Change types in the signatures of other functions and of globals too."""
    edit, deep = retyped(p.failing, change), throughout(change)
    for op in edit.program.module.walk():
        if types := {key: deep(value) for key, value in op.attrs.items() if isinstance(value, Type)}:
            refit(op, **types)
    return edit


def change_element(p: Parent) -> Edit:
    """The new type has the old one's place among the widths of its kind, so that casts still widen or narrow."""
    present = dict.fromkeys(element_of(_inside(type_)) for type_ in types_in(p.program))
    old = p.pick([t for t in present if isinstance(t, IntType | FloatType) and t is not I1])
    others = [t.width for t in present if isinstance(t, IntType | FloatType) and type(t) is type(old) and t is not old]

    def order(element: Scalar) -> list[int]:
        return [(element.width > width) - (element.width < width) for width in others]

    new = p.pick([t for t in p.material.elements if type(t) is type(old) and order(t) == order(old) and t is not old])
    return _everywhere(p, replacing({old: new}))


def _sizes(program: Program) -> list[int]:
    shapes = (type_.shape for type_ in map(_inside, types_in(program)) if isinstance(type_, _SHAPED))
    return sorted({size for sizes in shapes for size in sizes if size})


def _with_sizes(p: Parent, new: Mapping[int, int]) -> Edit:
    """Replace sizes in all types, and in the lists and index constants that repeat them."""

    def change(type_: Type) -> Type:
        if not isinstance(type_, _SHAPED):
            return type_
        sizes: tuple[Any, ...] = tuple(new.get(size or 0, size) for size in type_.shape)
        return replace(type_, shape=sizes)

    def in_attribute(value: Attribute) -> Attribute:
        if isinstance(value, IntArray):
            return replace(value, values=tuple(new.get(size, size) for size in value.values))
        if isinstance(value, Number):
            return replace(value, bits=new.get(value.bits, value.bits))
        return tuple(map(in_attribute, value)) if isinstance(value, tuple) else value

    edit = _everywhere(p, change)
    for op in edit.function.walk():
        is_size = record_of(op).literal and op.results[0].type is INDEX and getattr(op.attrs["value"], "bits", 0) != 1
        keys = [key for key in op.attrs if key in _SIZE_LISTS or (is_size and key == "value")]
        refit(op, **{key: in_attribute(op.attrs[key]) for key in keys})
    return edit


def change_size(p: Parent) -> Edit:
    old = p.pick(_sizes(p.program))
    return _with_sizes(p, {old: max(1, nearby(p, old))})


def shrinkings(p: Parent) -> Iterator[Edit]:
    """Make all large sizes small. Which way keeps the program valid depends on its ops, so there are several."""
    large = [size for size in _sizes(p.program) if size > _SMALL]
    for unit in (4, 16):
        # These keep the differences between near sizes, as a convolution needs, and their divisibility by the unit.
        yield _with_sizes(p, {size: size % unit + unit * (1 + (size >= 16 * unit)) for size in large if size > unit})
        yield _with_sizes(p, {size: size % unit + unit for size in large if size > unit})
    # These keep the ratios between the largest sizes, as a reshape needs.
    for least in (size for size in large if size > 2 * _SMALL):
        for left in (2, _SMALL):
            yield _with_sizes(p, {size: -(-size * left // least) for size in large if size >= least})


def volume(program: Program) -> int:
    """The most elements of a value, or iterations of a structured op."""

    def points(op: Op) -> int:
        space = iteration_space(op.form)
        loops = (space.extents_of(loop)[0] for loop in range(space.loops)) if space else ()
        return math.prod(shape(op.operands[at])[dim] or _SMALL for at, dim in loops)

    shapes = (type_.shape for type_ in map(_inside, types_in(program)) if isinstance(type_, _SHAPED))
    elements = (math.prod(size or _SMALL for size in sizes) for sizes in shapes)
    return max((1, *elements, *map(points, program.function.walk())))


def change_dimension(p: Parent) -> Edit:
    """Resize one iteration dimension of tensor ops, apart from others of the same size."""
    dims = p.pick(dimension_classes(p.failing, through_slices=False))
    least = min((size for value, dim in dims if (size := shape(value)[dim])), default=0)
    if not least:
        raise Skip
    return resized(p.failing, dims, least - max(1, nearby(p, least)))


def make_dynamic(p: Parent) -> Edit:
    """Make one size unknown. The ops must not need it as an operand, as an allocation does."""
    old, ops = p.pick(_sizes(p.program)), list(p.program.function.walk())
    # A script or a configuration may state vector sizes, and so promise that no size is larger.
    if any(form.name.startswith("transform.") or "lowering_config" in form.attrs for form in p.program.forms):
        raise Skip
    made = (type_ for op in ops if not record_of(op).structured for type_ in op.form.results)
    if any(isinstance(type_, MemRefType | TensorType) and old in type_.shape for type_ in made):
        raise Skip

    def change(type_: Type) -> Type:
        if not isinstance(type_, MemRefType | TensorType):
            return type_
        return replace(type_, shape=tuple(None if size == old else size for size in type_.shape))

    return _everywhere(p, change)


def change_rank(p: Parent) -> Edit:
    """Give a function of elementwise ops another shape, or none."""
    records = [record_of(op) for op in p.places]
    if not all((r.elementwise or r.literal or r.returns) and not (r.scalars_only or r.vectors_only) for r in records):
        raise Skip
    new = p.pick((None, *_VECTOR_SHAPES))

    def change(type_: Type) -> Type:
        element = element_of(type_)
        return type_ if not isinstance(element, Scalar) else element if new is None else VectorType(new, element)

    return retyped(p.failing, change)
