"""Names the site and the symptom of a reduced case."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from mxfuzz.compiler.ir.attributes import AffineMap, AffineVar
from mxfuzz.compiler.ir.facts import Effect, record_of
from mxfuzz.compiler.ir.formats import F32
from mxfuzz.compiler.ir.ops import Op, Program
from mxfuzz.compiler.ir.types import FloatType, IntType, element_of, shape_of
from mxfuzz.compiler.pipelines.scripts import INTERPRETER, steps_of
from mxfuzz.fuzz.common.structured import common_traits, traits
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.fuzz.reduce.accesses import SeenAccess, access_of
from mxfuzz.fuzz.reduce.edit import FailingProgram, statements
from mxfuzz.fuzz.reduce.retyping import types_in
from mxfuzz.fuzz.triage.blame import FOLDING_PASSES, Blame
from mxfuzz.fuzz.triage.case import FOLD, Signature, Site
from mxfuzz.fuzz.triage.dependences import dependences
from mxfuzz.fuzz.triage.loops import has_long_step, nest_classes, nest_kind
from mxfuzz.fuzz.triage.single_ops import lowering_of, only_scalar_op, scalar_form
from mxfuzz.fuzz.triage.symptoms import ERRORS, OF_A_PASS, UNDEFINED, WRONG_VALUE, Symptom
from mxfuzz.oracles.floats.codec import decode
from mxfuzz.oracles.machine.memory import element_offsets
from mxfuzz.oracles.machine.values import Lanes, signed

ACCESS_CLASSES = ("an index inside a byte", "a transfer out of bounds", "a negative index")
# With these a program fills a local buffer and reads it back, or a kernel gets its operands.
_PLAIN_ACCESSES = frozenset({"vector.load", "vector.store", "memref.load", "memref.store"})
# Frames of a stack dump: a method of an op, and a function that MLIR's drivers call on whatever a pass has left.
_METHOD, _HOOK = re.compile(r"(\w+)::(\w+)Op::\w+"), re.compile(r"\b(fold|verify\w*|build|create)$")


def todays_name(pass_name: str) -> str:
    return {"test-expand-math": "math-expand-ops"}.get(pass_name, pass_name)


def _statements(program: Program) -> list[Op]:
    return [op for op in statements(program) if not record_of(op).literal]


def op_names(program: Program) -> set[str]:
    return {op.name for op in (*_statements(program), *steps_of(program.module))}


def _access_classes(op: Op, access: SeenAccess) -> Iterator[str]:
    _, element, view, indices = access
    order = op.attrs.get("permutation_map")
    extents = zip(
        order.results if isinstance(order, AffineMap) else (),
        shape_of((op.results or op.operands)[0].type),
        strict=False,
    )
    dims = [(dim.position, extent) for dim, extent in extents if isinstance(dim, AffineVar)]
    unaligned = element.width < 8 and (element_offsets(view, indices, element) * element.width % 8).any()
    past_the_end = any((indices[dim] > signed(view.sizes[dim].bits, 64) - extent).any() for dim, extent in dims)
    negative = any((index < 0).any() for index in indices)
    return (name for name, holds in zip(ACCESS_CLASSES, (unaligned, past_the_end, negative), strict=True) if holds)


def input_classes(failing: FailingProgram, symptom: Symptom) -> dict[str, Op | None]:
    """The unusual things in a program and its input, the most telling first, each with its access if it is one.

    Reduction removes those that the fault does not need.
    """
    found: dict[str, Op | None] = {}
    if symptom.verdict is Verdict.DIVERGENT:
        accesses = [(op, access) for op in _statements(failing.program) if (access := access_of(op, failing))]
        found = dict(
            sorted(
                {name: op for op, access in accesses for name in _access_classes(op, access)}.items(),
                key=lambda item: ACCESS_CLASSES.index(item[0]),
            )
        )
        found |= dict.fromkeys(nest_classes(failing, _statements(failing.program)))
        computed = {value for op in _statements(failing.program) for value in op.results}
        given = [(element_of(value.type), seen) for value, seen in failing.seen.items() if value not in computed]
        floats = [
            decode(seen.bits, fmt) for fmt, seen in given if isinstance(fmt, FloatType) and isinstance(seen, Lanes)
        ]
        found |= {
            name: None
            for name, test in (("NaN", np.isnan), ("infinity", np.isinf))
            if any(test(values).any() for values in floats)
        }
    found |= dict.fromkeys(traits(_statements(failing.program)))
    elements = set(map(element_of, types_in(failing.program)))
    if any(isinstance(element, FloatType) and element is not F32 for element in elements):
        found["floats other than f32"] = None
    if any(isinstance(element, IntType) and 1 < element.width < 8 for element in elements):
        found["sub-byte integers"] = None
    return found


def common_classes(failing: FailingProgram, symptom: Symptom) -> list[str]:
    """Classes that many programs are in, the rarest first. They count where a wrong value has no other class.

    Without one, a known fault of a loop pass or of a script's step would hide every other fault at its site.
    """
    if symptom.verdict is not Verdict.DIVERGENT:
        return []
    ops = _statements(failing.program)
    of_loops = dependences(failing) + ["a step other than 1"] * has_long_step(failing, ops) if nest_kind(ops) else []
    return [*of_loops, *common_traits(ops)]


def essential_ops(failing: FailingProgram, symptom: Symptom) -> list[Op]:
    """In order, the ops of a reduced program that do more than make the fault visible."""
    ops = _statements(failing.program)
    if access := next(iter(input_classes(failing, symptom).values()), None):
        return [access]
    buffers = [op for op in ops if record_of(op).effects in (Effect.ALLOCATE, Effect.FREE) or op.name == "memref.copy"]
    accesses = [op for op in ops if op.name in _PLAIN_ACCESSES]
    others = [op for op in ops if op not in buffers and op not in accesses]
    # An access that is right on an argument and undefined on a local buffer shows a fault of the buffer.
    return others or (buffers if symptom.error == UNDEFINED else []) or accesses or ops


def _site(pass_name: str, blame: Blame, ops: list[Op], symptom: Symptom, frames: Sequence[str]) -> Site:
    names = {op.name.replace("_", "") for op in ops}
    for method in filter(None, map(_METHOD.fullmatch, frames)):
        if not _HOOK.search(method[0]) and f"{method[1]}.{method[2]}".lower() in names:
            # A method that dies on an op of the source does so for every pattern that calls it.
            return Site(method[0])
    named, owner = re.match(r"'(\S+)' op", symptom.error), FOLDING_PASSES[0] if blame.folds else pass_name
    if OF_A_PASS.search(symptom.error) or (symptom.verdict is Verdict.INVALID and not (blame.rewrite or blame.folds)):
        return Site(owner, named[1] if named else "")
    if blame.rewrite:
        return Site(blame.rewrite.pattern) if blame.rewrite.pattern else Site(owner, blame.rewrite.op)
    if any(_HOOK.search(frame) and (frame != frames[0] or "Op::" in frame) for frame in frames):
        return Site(pass_name, frames[0])
    if symptom.verdict is Verdict.TIMEOUT:
        # Rewrites that undo each other do so on any elementwise op that stands beside them.
        ops = [op for op in ops if not record_of(op).elementwise] or ops
    # Each op says for itself whether it may run where it did not.
    trapping = [op.name for op in ops if symptom.error == UNDEFINED and record_of(op).may_trap and scalar_form(op.form)]
    return Site(FOLD if blame.folds else pass_name, [*trapping, nest_kind(ops) or (ops[-1].name if ops else "")][0])


def _in_words(ops: list[Op]) -> str:
    form = ops[0].form if len(ops) == 1 else None
    if not form or not form.operands or not record_of(form).elementwise:
        return ", ".join(dict.fromkeys(op.name for op in ops))
    operands, result = ", ".join(dict.fromkeys(map(str, form.operands))), form.results[0]
    return f"{form.name} {operands}" + (f" to {result}" if record_of(form).cast else "")


def signature_of(
    failing: FailingProgram,
    symptom: Symptom,
    pass_name: str,
    blame: Blame,
    target: Program | None,
    frames: Sequence[str] = (),
) -> Signature:
    """The signature of a reduced program. The symptom of a wrong scalar op has its class of input already."""
    single, ops = only_scalar_op(failing.program), essential_ops(failing, symptom)
    site, variant = _site(todays_name(pass_name), blame, ops, symptom, frames), ""
    steps = [op.name for op in steps_of(failing.program.module)] if pass_name == INTERPRETER else []
    if steps and site.name == INTERPRETER:
        # Reduction ends a script at the step that goes wrong. A step has one implementation for all structured ops.
        outer = [op for op in failing.program.body.ops if op in ops]
        site = Site(steps[-1], "" if not outer or any(record_of(op).structured for op in ops) else outer[-1].name)
    if target and symptom.error in ERRORS and len(ops) == 1 and scalar_form(ops[0].form) and not blame.folds:
        counts = sorted(lowering_of(ops[0].form, target).items())
        # How often an op occurs in the lowering may depend on a constant operand.
        variant = f"{ops[0].name} as {', '.join(f'{count} {name}' if single else name for name, count in counts)}"
    if symptom.verdict is not Verdict.DIVERGENT or (symptom.error in ERRORS and not single):
        error = symptom.error
        if symptom.verdict is Verdict.INVALID and not OF_A_PASS.search(error) and (blame.rewrite or blame.folds):
            # What the verifier says of a pattern's output depends on the ops around it.
            error = ""
        elif site.op == "vector.mask":
            # It also has several complaints about what is put in that op's region.
            error = ""
        elif error in ERRORS and (nest_kind(ops) or not any(record_of(op).elementwise for op in ops)):
            # The sizes decide whether a wrong address gives wrong data, poison or undefined behaviour.
            error = WRONG_VALUE
        # A pattern or a folder is a narrow site already.
        is_narrow = blame.folds or blame.rewrite
        classes = list(input_classes(failing, symptom)) or ([] if is_narrow else common_classes(failing, symptom))
        symptom = replace(symptom, error=error, input_class=next(iter(classes), ""))
        variant = single.name if single and symptom.verdict is Verdict.INVALID and not symptom.input_class else variant
    types = sorted({str(element_of(type_)) for op in ops for type_ in (*op.form.operands, *op.form.results)})
    return Signature(
        site,
        symptom,
        variant,
        pass_name,
        tuple(sorted({*steps, *(op.name for op in ops)})),
        tuple(types),
        " of ".join([*steps[-1:], _in_words(ops)]),
    )
