"""Find the address that a load or store used on the failing input, and simplify how it is computed."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mxfuzz.compiler.ir.attributes import AffineMap, IntArray
from mxfuzz.compiler.ir.builder import make_constant, make_op
from mxfuzz.compiler.ir.facts import Role, roles_of
from mxfuzz.compiler.ir.ops import Op, Value
from mxfuzz.compiler.ir.types import INDEX, MemRefType, Scalar, element_of
from mxfuzz.fuzz.reduce.edit import Edit, FailingProgram, bodies
from mxfuzz.oracles.machine.memory import View, element_offsets, grid
from mxfuzz.oracles.machine.values import Array, signed

_LARGEST_SEARCH = 1 << 16


class SeenAccess(NamedTuple):
    """Where a load or store pointed. `place` is the memref's position among the operands; the indices follow it."""

    place: int
    element: Scalar
    view: View
    indices: list[Array]


def access_of(op: Op, failing: FailingProgram) -> SeenAccess | None:
    roles = roles_of(op.form)
    if Role.MEMORY not in roles:
        return None
    place = roles.index(Role.MEMORY)
    view, element = failing.seen.get(op.operands[place]), element_of(op.operands[place].type)
    if not isinstance(view, View) or not isinstance(element, Scalar):
        return None
    given = [failing.seen.get(index) for index in op.operands[place + 1 :][: len(view.sizes)] if index.type is INDEX]
    indices = [signed(index.bits, 64) for index in given if index is not None]
    return SeenAccess(place, element, view, indices) if len(indices) == len(view.sizes) else None


def is_permuted(op: Op) -> bool:
    order = op.attrs.get("permutation_map")
    return isinstance(order, AffineMap) and order != _plain_order(order, order.dims)


def _plain_order(order: AffineMap, rank: int) -> AffineMap:
    return AffineMap.minor_identity(rank, min(rank, len(order.results)))


def drop_permutations(failing: FailingProgram) -> Iterator[Edit]:
    for op in failing.program.module.walk():
        if is_permuted(op) and isinstance(order := op.attrs["permutation_map"], AffineMap):
            edit, attrs = Edit(failing), {**op.attrs, "permutation_map": _plain_order(order, order.dims)}
            plain = make_op(op.name, edit.ops[op].operands, op.form.results, attrs)
            edit.splice(op, [plain], plain.results)
            yield edit


def _indices_in(base: View, access: SeenAccess) -> list[int] | None:
    """The indices in `base` of the first element that the access reaches."""
    sizes = [int(size.bits.flat[0]) for size in base.sizes]
    if not 0 < math.prod(sizes) <= _LARGEST_SEARCH:
        return None
    wanted = element_offsets(access.view, access.indices, access.element)
    found = np.argwhere((element_offsets(base, grid(sizes), access.element) == wanted)[..., 0])
    return list(map(int, found[0])) if len(found) else None


def _through(source: Value, op: Op, edit: Edit) -> Op | None:
    """Rewrite an access to reach the same address through `source`."""
    access, base = access_of(op, edit.failing), edit.failing.seen.get(source)
    if not access or not isinstance(base, View) or (indices := _indices_in(base, access)) is None:
        return None
    attrs, rank = dict(op.attrs), len(indices)
    if isinstance(order := attrs.get("permutation_map"), AffineMap):
        attrs["permutation_map"] = _plain_order(order, rank)
    if isinstance(segments := attrs.get("operandSegmentSizes"), IntArray):
        counts = segments.values
        attrs["operandSegmentSizes"] = IntArray((*counts[: access.place + 1], rank, *counts[access.place + 2 :]), 32)
    operands = list(edit.ops[op].operands)
    address = [edit.value(source), *(edit.prepend(make_constant(index, INDEX)) for index in indices)]
    operands[access.place : access.place + 1 + len(access.indices)] = address
    return make_op(op.name, operands, op.form.results, attrs)


def skip_views(failing: FailingProgram) -> Iterator[Edit]:
    """SeenAccess a view's source in place of the view. Unlike a new argument, that keeps the aliasing."""
    ops = [op for block in bodies(failing.program) for op in block.ops]
    for view in ops:
        if view.operands and view.results and isinstance(view.results[0].type, MemRefType):
            edit = Edit(failing)
            for user in (op for op in ops if view.results[0] in op.operands):
                if direct := _through(view.operands[0], user, edit):
                    edit.splice(user, [direct], direct.results)
            yield edit
