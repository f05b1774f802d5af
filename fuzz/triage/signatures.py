"""The signature of a reduced case: enough to tell causes apart, and no more, so that each has one."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from mxfuzz.compiler.ir.attributes import AffineMap, AffineVar, Dense, Number
from mxfuzz.compiler.ir.ops import Op, Program
from mxfuzz.compiler.ir.types import FloatType, IntType, Type, element_of, shape_of
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.fuzz.reduce.accesses import Access, access_of
from mxfuzz.fuzz.reduce.draft import Specimen, bodies
from mxfuzz.fuzz.reduce.proposals import CONSTANTS, NEUTRAL
from mxfuzz.fuzz.reduce.retyping import types_in
from mxfuzz.fuzz.triage.case import Signature
from mxfuzz.fuzz.triage.symptoms import ERRORS, UNDEFINED, Symptom
from mxfuzz.oracles.floats.codec import decode
from mxfuzz.oracles.machine.memory import element_offsets
from mxfuzz.oracles.machine.values import Array, dtype, signed

BUFFERS = frozenset({"memref.alloc", "memref.alloca", "memref.dealloc", "memref.copy"})
# With these a program fills a local buffer and reads it back, or a kernel gets its operands.
PLAIN_ACCESSES = frozenset({"vector.load", "vector.store", "memref.load", "memref.store"})


def _statements(program: Program) -> list[Op]:
    return [op for block in bodies(program) for op in block.ops[:-1] if op.name not in CONSTANTS]


def op_names(program: Program) -> set[str]:
    return {op.name for op in _statements(program)}


def is_arithmetic(name: str) -> bool:
    return name.startswith(("arith.", "math.", "index."))


def type_name(element: Type) -> str:
    """Integer faults rarely depend on the width, but their constants do, which keeps them from one usual type."""
    if isinstance(element, IntType):
        return "i1" if element.width == 1 else "sub-byte integer" if element.width < 8 else "integer"
    return str(element)


def _floats(specimen: Specimen) -> Iterator[Array]:
    for argument, bits in zip(specimen.program.body.args, specimen.inputs or (), strict=False):
        if isinstance(element := element_of(argument.type), FloatType):
            yield decode(bits, element)
    for op in specimen.program.module.walk():
        value = op.attrs.get("value")
        if isinstance(value, Number | Dense) and isinstance(element := element_of(value.type), FloatType):
            yield decode(np.array(value.bits, dtype(element.width), ndmin=1), element)


def _is_unaligned(op: Op, access: Access) -> bool:
    _, element, view, indices = access
    return element.width < 8 and bool((element_offsets(view, indices, element) * element.width % 8).any())


def _passes_the_end(op: Op, access: Access) -> bool:
    """Only a transfer may."""
    if not isinstance(order := op.attrs.get("permutation_map"), AffineMap):
        return False
    extents = zip(order.results, shape_of((op.results or op.operands)[0].type), strict=False)
    dims = [(dim.position, extent) for dim, extent in extents if isinstance(dim, AffineVar)]
    return any((access.indices[dim] > signed(access.view.sizes[dim].bits, 64) - extent).any() for dim, extent in dims)


def _starts_outside(op: Op, access: Access) -> bool:
    """Only a masked access may."""
    return any((index < 0).any() for index in access.indices)


ACCESS_CLASSES = {
    "an index inside a byte": _is_unaligned,
    "a transfer out of bounds": _passes_the_end,
    "a negative index": _starts_outside,
}


def essential_ops(specimen: Specimen, symptom: Symptom) -> tuple[set[str], str]:
    """The ops that are more than scaffolding, and the class of the input. What reduction left in it is needed."""
    names = op_names(specimen.program) - NEUTRAL or op_names(specimen.program)
    if symptom.verdict is not Verdict.DIVERGENT:
        return names - BUFFERS - PLAIN_ACCESSES or names - BUFFERS or names, ""
    accesses = [(op, access) for op in _statements(specimen.program) if (access := access_of(op, specimen))]
    for input_class, holds in ACCESS_CLASSES.items():
        if found := [op.name for op, access in accesses if holds(op, access)]:
            return {found[-1]}, input_class
    if symptom.error == UNDEFINED and names & BUFFERS and names <= BUFFERS | PLAIN_ACCESSES:
        # The access is right on an argument, so the buffer is at fault.
        return names & BUFFERS, ""
    values = np.concatenate([np.zeros(1), *(found.ravel() for found in _floats(specimen))])
    special = "NaN" if np.isnan(values).any() else "infinity" if np.isinf(values).any() else ""
    computes = any(map(is_arithmetic, names))
    if computes and not special and any(len(shape_of(type_)) > 1 for type_ in types_in(specimen.program)):
        special = "vectors of several dimensions"
    observed = computes or names & BUFFERS or len({op.name for op, _ in accesses}) > 1
    scaffolding = BUFFERS | PLAIN_ACCESSES if observed else BUFFERS
    return names - scaffolding or names - BUFFERS or names, "" if symptom.readings else special


def signature_of(specimen: Specimen, symptom: Symptom, studied: bool, pass_name: str, origin: str) -> Signature:
    """A `studied` op's symptom has its class already.

    The verifier's complaint alone tells invalid IR apart, and a crash, a hang, a dispute or an ignored attribute
    is known by its ops.
    """
    ops, input_class = (
        (op_names(specimen.program), symptom.input_class) if studied else essential_ops(specimen, symptom)
    )
    names = {type_name(element_of(type_)) for type_ in types_in(specimen.program)}
    # Masks and indices go with the ops.
    types = names - {"i1", "index"} or names & {"index"} or names
    return Signature(
        verdict=symptom.verdict,
        pass_name=pass_name,
        origin=origin,
        ops=() if symptom.verdict is Verdict.INVALID else tuple(sorted(ops)),
        types=tuple(sorted(types)) if symptom.error in ERRORS else (),
        readings=symptom.readings,
        error=symptom.error,
        input_class=input_class,
    )
