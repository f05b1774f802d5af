"""A cause as its guilty rewrite defines it, whichever pass ran that and whichever ops made the fault visible."""

from __future__ import annotations

import re
from collections import Counter

from compiler.interface import Failure
from compiler.ir.ops import Op, Program
from compiler.ir.types import I1, MemRefType, element_of
from fuzz.findings import Culprit, Signature
from fuzz.reduce.accesses import is_permuted
from fuzz.reduce.draft import Specimen
from fuzz.triage.blame import DRIVERS
from fuzz.triage.relatives import core_ops
from fuzz.triage.rewrites import Blame
from fuzz.triage.signatures import ACCESS_CLASSES, PLAIN_ACCESSES, is_arithmetic, op_names
from fuzz.triage.studies import scalar_form
from fuzz.triage.symptoms import NEW_POISON, OF_A_PASS, UNDEFINED, WRONG_VALUE
from fuzz.verdicts import Verdict
from oracles.values import POISON, Lanes

# Reduction leaves these types wherever the type does not matter.
_ANY_TYPE = frozenset({"integer", "index", "f32"})


def _pattern(blame: Blame) -> str:
    """One that has no name is known by what it makes. Empty where that cannot be seen."""
    if blame.rewrite.pattern or not blame.before or not isinstance(blame.after, Program):
        return blame.rewrite.pattern
    made = {name for name in core_ops(blame.after) - core_ops(blame.before) if not name.startswith("vector.")}
    return f"{blame.rewrite.op} to {', '.join(sorted(made))}" if made else ""


def _involved(before: Program, after: Program, root: str) -> set[str]:
    """The ops that the rewrite replaced, and those that feed them. What only uses their results is left out."""
    ops = list(before.module.walk())
    gone = Counter(op.form for op in ops) - Counter(op.form for op in after.module.walk())
    pending = [op for op in ops if op.form in gone or op.name == root]
    names = {op.name for op in pending}
    makers: dict[object, Op] = {value: op for op in ops for value in op.results}
    while pending:
        feeders = [makers.pop(value) for value in pending.pop().operands if value in makers]
        names.update(op.name for op in feeders if op.name not in PLAIN_ACCESSES)
        pending += feeders
    return names


def _has_poison(specimen: Specimen) -> bool:
    return any(isinstance(value, Lanes) and value.marked(POISON).any() for value in specimen.seen.values())


def _is_alone(program: Program) -> bool:
    first, *rest = program.body.ops
    return len(rest) == 1 and scalar_form(first.form) is first.form


def _has_dynamic_stride(program: Program, name: str) -> bool:
    types = (type_ for form in program.forms if form.name == name for type_ in form.operands)
    return any(isinstance(type_, MemRefType) and type_.layout and None in type_.layout.strides for type_ in types)


def _ops(signature: Signature, blame: Blame) -> set[str]:
    root, before, after = blame.rewrite.op, blame.before, blame.after
    if not before or not isinstance(after, Program):
        return set(signature.ops)
    if any(op.regions for op in before.module.walk() if op.name == root):
        # Such a pattern is written for one thing that it finds inside.
        return set()
    others = _involved(before, after, root).intersection(signature.ops) - {root}
    retyped = not others and any(form.name == root and form not in before.forms for form in after.forms)
    # A pattern that makes the same op on other types cares only for its signedness.
    return others | {re.sub(r"^arith\.\w+([su]i)$", r"arith.*\1", root) if retyped else root}


def _is_plain_already(signature: Signature, blame: Blame) -> bool:
    """Where one mistake is usually in several patterns, and the signature is the same for all of them."""
    if signature.verdict is Verdict.CRASH:
        return len(signature.ops) == 1
    if signature.verdict is Verdict.INVALID:
        return not blame.before
    return signature.origin in DRIVERS and all(map(is_arithmetic, signature.ops))


def _access_class(signature: Signature, specimen: Specimen) -> str:
    """A transfer that mixes up dimensions shows that in bounds or out of them, as the sizes happen to be."""
    permuted = [op for op in specimen.program.module.walk() if is_permuted(op)]
    if permuted and len(signature.ops) == 1 and signature.verdict is Verdict.DIVERGENT:
        masked = any(element_of(type_) is I1 for type_ in permuted[0].form.operands)
        return "a permuted transfer" + " with a mask" * masked
    return signature.input_class if signature.input_class in ACCESS_CLASSES else ""


def culprit_of(signature: Signature, specimen: Specimen, blame: Blame | None) -> Culprit | None:
    """`None` where the signature does better without one."""
    verdict, error = signature.verdict, signature.error
    if verdict is Verdict.INVALID and (found := OF_A_PASS.search(error)):
        # The verifier has several complaints about what is put in a region.
        return Culprit(verdict, signature.pass_name, (found["region"],)) if found["region"] else None
    pattern = _pattern(blame) if blame else ""
    if verdict is Verdict.DIVERGENT and blame and pattern and isinstance(blame.after, Failure):
        return Culprit(Verdict.INVALID, pattern) if blame.after.kind == "invalid" else None
    if (access := _access_class(signature, specimen)) and (blame or signature.origin in DRIVERS):
        # The sizes decide whether a wrong address gives wrong data or is out of bounds, and no type matters.
        return Culprit(verdict, pattern or signature.origin, signature.ops, (access,))
    if verdict is Verdict.INVALID and not blame and signature.origin in DRIVERS:
        # A folder gave a value of the wrong type, and the complaint is about whichever op uses it.
        return Culprit(verdict, signature.origin, tuple(sorted(op_names(specimen.program))))
    if not blame or not pattern or _is_plain_already(signature, blame):
        return None
    if verdict is not Verdict.DIVERGENT:
        return Culprit(verdict, pattern)
    if error == NEW_POISON and _has_poison(specimen):
        return Culprit(verdict, pattern, traits=("spreads poison",))
    ops = _ops(signature, blame)
    if error in (UNDEFINED, NEW_POISON) and not any(map(is_arithmetic, ops)):
        # As for an access.
        error = WRONG_VALUE
    types = set(signature.types) - _ANY_TYPE
    if len(ops) > 1 and any(map(is_arithmetic, ops)):
        # Reduction cannot change the widths of a chain one at a time.
        types.discard("sub-byte integer")
    # A fault that takes a constant or a vector must not stand for one that the op has on any operands.
    context = "in context" * (any(map(is_arithmetic, ops)) and not _is_alone(specimen.program))
    layout = "a dynamic stride" * _has_dynamic_stride(specimen.program, blame.rewrite.op)
    traits = (*sorted(types), *signature.readings, error, signature.input_class, context, layout)
    return Culprit(verdict, pattern, tuple(sorted(ops)), tuple(filter(None, traits)))
