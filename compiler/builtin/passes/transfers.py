"""Lowers vector memory ops to one masked access, or to a guarded access for each lane."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from mxfuzz.compiler.builtin.passes.emit import (
    Int,
    extract,
    from_lanes,
    guarded,
    index,
    ints_attr,
    loops,
    positions,
    segments,
)
from mxfuzz.compiler.builtin.passes.rewrite import Replacement, Rewriter, rewrite
from mxfuzz.compiler.ir.attributes import AffineMap, AffineVar
from mxfuzz.compiler.ir.ops import Op, Value
from mxfuzz.compiler.ir.types import I1, INDEX, MemRefType, Scalar, VectorType, shape_of

TRANSFERS = ("vector.transfer_read", "vector.transfer_write")
VECTOR_ACCESSES = (*TRANSFERS, "vector.load", "vector.store", "vector.maskedload", "vector.maskedstore")


@dataclass(frozen=True)
class VectorAccess:
    """A common description of the ops in `VECTOR_ACCESSES`."""

    memref: Value
    type: MemRefType
    indices: Sequence[Value]
    vector: VectorType
    # For each dimension of the vector: the memref's dimension, or None for a broadcast.
    dims: tuple[int | None, ...]
    # The memref's dimensions in which a lane may be out of bounds.
    unchecked: tuple[int, ...]
    mask: Value | None
    # None for a read.
    stored: Value | None
    # What a read gives in a lane that it skips: a scalar, or a vector.
    padding: Value | None

    @staticmethod
    def of(op: Op) -> VectorAccess | None:
        """Describe an op.

        None for tensors, scalable vectors, memrefs of vectors, and maps that do more than permute.
        """
        rest, stored, padding, mask = list(op.operands), None, None, None
        if not op.name.endswith(("load", "read")):
            stored = rest.pop(-1 if op.name == "vector.maskedstore" else 0)
        memref = rest.pop(0)
        type_, vector = memref.type, (stored or op.results[0]).type
        if not (isinstance(type_, MemRefType) and isinstance(type_.element, Scalar) and isinstance(vector, VectorType)):
            return None
        indices, rest = rest[: len(type_.shape)], rest[len(type_.shape) :]
        if op.name in ("vector.transfer_read", "vector.maskedload"):
            padding = rest.pop(0 if op.name in TRANSFERS else -1)
        mask = rest[0] if rest else None
        map_ = op.attrs.get("permutation_map", AffineMap.minor_identity(len(indices), len(vector.shape)))
        if not isinstance(map_, AffineMap) or not all(isinstance(r, AffineVar) or r == 0 for r in map_.results):
            return None
        dims = tuple(result.position if isinstance(result, AffineVar) else None for result in map_.results)
        if any(dim is not None and dim < 0 for dim in dims):
            return None
        checked = (*ints_attr(op, "in_bounds"), *[op.name not in TRANSFERS] * len(dims))
        unchecked = tuple(dim for dim, inside in zip(dims, checked, strict=False) if dim is not None and not inside)
        return VectorAccess(memref, type_, indices, vector, dims, unchecked, mask, stored, padding)

    @property
    def contiguous(self) -> bool:
        """Whether the access is 1-D, has a minor-identity map, and matches a vector's layout in a register."""
        last, element = len(self.indices) - 1, self.vector.element
        whole_bytes = isinstance(element, Scalar) and element.width in (8, 16, 32, 64)
        return self.dims == (last,) and self.type.strided.strides[-1] == 1 and whole_bytes

    def room(self, b: Rewriter, dim: int) -> Int:
        """How many elements lie between the first index and the end of a dimension."""
        size = Int(b, dim_size(b, self.memref, dim))
        return size - size.apply("minui", Int(b, self.indices[dim]))


def dim_size(b: Rewriter, memref: Value, dim: int) -> Value:
    assert isinstance(memref.type, MemRefType)
    size = memref.type.shape[dim]
    return b.value("memref.dim", [memref, b.constant(dim, INDEX)]) if size is None else b.constant(size, INDEX)


def by_lanes(b: Rewriter, op: Op) -> Replacement:
    """Emit a `memref.load` or `memref.store` for each lane, guarded by that lane's mask and bounds."""
    access = VectorAccess.of(op)
    if access is None:
        return None
    rooms = {dim: access.room(b, dim) for dim in access.unchecked}

    def lane(position: tuple[int, ...]) -> Sequence[Value]:
        steps = {dim: step for dim, step in zip(access.dims, position, strict=True) if dim is not None}
        at = [(Int(b, start) + steps.get(dim, 0)).value for dim, start in enumerate(access.indices)]
        guards = [room.compare("ugt", steps[dim]) for dim, room in rooms.items()]
        if access.mask:
            # A mask is shaped like the memory that it covers, before the permutation and without broadcasts.
            covered = tuple(step for _, step in sorted(steps.items()))
            guards.append(Int(b, extract(b, access.mask, covered or (0,) * len(shape_of(access.mask.type)))))
        guard = reduce(Int.__and__, guards) if guards else None
        if access.stored:
            value = extract(b, access.stored, position)
            return guarded(b, guard, lambda b: b.op("memref.store", [value, access.memref, *at]).results)
        otherwise = [extract(b, access.padding, position)] if access.padding else []
        return guarded(
            b, guard, lambda b: [b.value("memref.load", [access.memref, *at], access.type.element)], otherwise
        )

    lanes = [value for position in positions(access.vector.shape) for value in lane(position)]
    return [] if access.stored else from_lanes(b, lanes, access.vector)


def masked_path(b: Rewriter, op: Op) -> Replacement:
    access = VectorAccess.of(op)
    if access is None or not access.contiguous:
        return by_lanes(b, op)
    if op.name not in TRANSFERS:
        return None
    place, mask_type = [access.memref, *access.indices], VectorType(access.vector.shape, I1)
    room = access.room(b, access.unchecked[0]) if access.unchecked else index(b, access.vector.size)
    mask = Int(b, b.value("vector.create_mask", [room.value], mask_type))
    mask = mask & Int(b, access.mask) if access.mask else mask
    if access.stored:
        return b.op("vector.maskedstore", [*place, mask.value, access.stored]).results
    assert access.padding
    padding = b.value("vector.broadcast", [access.padding], access.vector)
    return b.value("vector.maskedload", [*place, mask.value, padding])


def absorb_mask(b: Rewriter, op: Op) -> Replacement:
    """Fold a `vector.mask` around a transfer into the transfer's mask operand."""
    inner = op.regions[0][0].ops[0]
    if inner.name not in TRANSFERS or len(op.operands) > 1:
        return None
    counts = segments(*ints_attr(inner, "operandSegmentSizes")[:-1], 1)
    return b.like(inner, [*inner.operands, *op.operands], op.form.results, operandSegmentSizes=counts).results


def copy_by_elements(b: Rewriter, op: Op) -> Replacement:
    source, target = op.operands
    if not isinstance(type_ := source.type, MemRefType) or not isinstance(target.type, MemRefType):
        return None

    def move(b: Rewriter, at: list[Value]) -> None:
        b.op("memref.store", [b.value("memref.load", [source, *at], type_.element), target, *at])

    loops(b, [dim_size(b, source, dim) for dim in range(len(type_.shape))], move)
    return []


def convert_vector_to_scf(module: Op) -> None:
    """Lower transfers to masked accesses, and whatever is not contiguous to a guarded access for each lane."""
    rewrite(module, {**dict.fromkeys(VECTOR_ACCESSES, masked_path), "vector.mask": absorb_mask})
