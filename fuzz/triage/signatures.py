"""The signature of a reduced case: enough to tell causes apart, and no more, so that each has one."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from compiler.ir.attributes import Dense, Number
from compiler.ir.ops import Program
from compiler.ir.types import FloatType, IntType, Type, element_of
from fuzz.findings import Signature
from fuzz.reduce.draft import bodies
from fuzz.reduce.proposals import CONSTANTS
from fuzz.reduce.retyping import types_in
from fuzz.triage.symptoms import Symptom
from fuzz.verdicts import Verdict
from oracles.execute import Inputs
from oracles.floats.codec import decode
from oracles.values import Array, dtype

# A program needs these to have memory at all.
_SCAFFOLDING = ("memref.alloc", "memref.alloca", "memref.dealloc", "memref.copy")


def op_names(program: Program) -> tuple[str, ...]:
    names = {op.name for block in bodies(program) for op in block.ops[:-1]}
    return tuple(sorted(names.difference(CONSTANTS, _SCAFFOLDING) or names.difference(CONSTANTS)))


def _type_name(element: Type) -> str:
    """Integer faults rarely depend on the width, but their constants do, which keeps them from one usual type."""
    if isinstance(element, IntType):
        return "i1" if element.width == 1 else "sub-byte integer" if element.width < 8 else "integer"
    return str(element)


def _floats(program: Program, inputs: Inputs) -> Iterator[Array]:
    for argument, bits in zip(program.body.args, inputs, strict=False):
        if isinstance(element := element_of(argument.type), FloatType):
            yield decode(bits, element)
    for op in program.module.walk():
        value = op.attrs.get("value")
        if isinstance(value, Number | Dense) and isinstance(element := element_of(value.type), FloatType):
            yield decode(np.array(value.bits, dtype(element.width), ndmin=1), element)


def special_values(program: Program, inputs: Inputs) -> str:
    """The class of a reduced input: a NaN or an infinity that is still there is needed."""
    values = np.concatenate([np.zeros(1), *(found.ravel() for found in _floats(program, inputs))])
    return "NaN" if np.isnan(values).any() else "infinity" if np.isinf(values).any() else ""


def signature_of(program: Program, symptom: Symptom, pass_name: str, folds: bool) -> Signature:
    """The verifier's complaint alone tells invalid IR apart, and a crash or a hang is known by its ops."""
    ops = () if symptom.verdict is Verdict.INVALID else op_names(program)
    elements = map(element_of, types_in(program)) if symptom.verdict is Verdict.DIVERGENT else ()
    names = set(map(_type_name, elements))
    # Masks and indices go with the ops.
    types = tuple(sorted(names - {"i1", "index"} or names))
    origin = "canonicalize" if folds else pass_name
    return Signature(
        symptom.verdict, pass_name, origin, ops, types, symptom.readings, symptom.error, symptom.input_class
    )
