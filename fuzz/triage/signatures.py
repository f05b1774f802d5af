"""The signature of a reduced case: enough to tell causes apart, and no more, so that each has one."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from compiler.ir.attributes import Dense, Number
from compiler.ir.ops import Op, Program
from compiler.ir.types import INDEX, FloatType, IntType, MemRefType, Scalar, Type, element_of
from fuzz.findings import Signature
from fuzz.reduce.draft import Specimen, bodies
from fuzz.reduce.proposals import CONSTANTS, NEUTRAL
from fuzz.reduce.retyping import types_in
from fuzz.triage.symptoms import Symptom
from fuzz.verdicts import Verdict
from oracles.floats.codec import decode
from oracles.memory import View, element_offsets
from oracles.values import Array, dtype, signed

_BUFFERS = frozenset({"memref.alloc", "memref.alloca", "memref.dealloc", "memref.copy"})
# With these a program fills a local buffer and reads it back.
_PLAIN_ACCESSES = frozenset({"vector.load", "vector.store"})


def _statements(program: Program) -> list[Op]:
    return [op for block in bodies(program) for op in block.ops[:-1] if op.name not in CONSTANTS]


def op_names(program: Program) -> set[str]:
    return {op.name for op in _statements(program)}


def _type_name(element: Type) -> str:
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


def _is_unaligned(op: Op, specimen: Specimen) -> bool:
    """Whether an access starts inside a byte of packed elements."""
    for place, memory in enumerate(op.operands):
        view, element = specimen.seen.get(memory), element_of(memory.type)
        if isinstance(memory.type, MemRefType) and isinstance(view, View) and isinstance(element, Scalar):
            given = op.operands[place + 1 :][: len(view.sizes)]
            indices = [signed(specimen.seen[index].bits, 64) for index in given if index.type is INDEX]
            if element.width < 8 and len(indices) == len(view.sizes) and op.name not in _BUFFERS:
                return bool((element_offsets(view, indices, element) * element.width % 8).any())
    return False


def _culprits(specimen: Specimen, symptom: Symptom) -> tuple[set[str], str]:
    """The ops that are more than scaffolding, and the class of the input. What reduction left in it is needed."""
    names = op_names(specimen.program) - NEUTRAL or op_names(specimen.program)
    if symptom.verdict is not Verdict.DIVERGENT:
        return names - _BUFFERS or names, ""
    if unaligned := {op.name for op in _statements(specimen.program) if _is_unaligned(op, specimen)}:
        return unaligned, "an index inside a byte"
    values = np.concatenate([np.zeros(1), *(found.ravel() for found in _floats(specimen))])
    special = "NaN" if np.isnan(values).any() else "infinity" if np.isinf(values).any() else ""
    scaffolding = _BUFFERS | _PLAIN_ACCESSES if names & _BUFFERS else _BUFFERS
    return names - scaffolding or names - _BUFFERS or names, "" if symptom.readings else special


def signature_of(specimen: Specimen, symptom: Symptom, studied: bool, pass_name: str, origin: str) -> Signature:
    """A `studied` op's symptom has its class already.

    The verifier's complaint alone tells invalid IR apart, and a crash, a hang or a dispute is known by its ops.
    """
    ops, input_class = (op_names(specimen.program), symptom.input_class) if studied else _culprits(specimen, symptom)
    names = {_type_name(element_of(type_)) for type_ in types_in(specimen.program)}
    # Masks and indices go with the ops.
    types = names - {"i1", "index"} or names & {"index"} or names
    return Signature(
        symptom.verdict,
        pass_name,
        origin,
        () if symptom.verdict is Verdict.INVALID else tuple(sorted(ops)),
        tuple(sorted(types)) if symptom.verdict is Verdict.DIVERGENT and not symptom.readings else (),
        symptom.readings,
        symptom.error,
        input_class,
    )
