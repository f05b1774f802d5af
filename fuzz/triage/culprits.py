"""A cause as its guilty rewrite defines it, whichever pass ran that and whichever ops made the fault visible."""

from __future__ import annotations

import re
from collections import Counter

from mxfuzz.compiler.interface import Failure
from mxfuzz.compiler.ir.ops import Op, Program
from mxfuzz.compiler.ir.types import I1, MemRefType, element_of
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.fuzz.reduce.accesses import is_permuted
from mxfuzz.fuzz.reduce.draft import Specimen
from mxfuzz.fuzz.reduce.retyping import types_in
from mxfuzz.fuzz.triage.blame import DRIVERS
from mxfuzz.fuzz.triage.case import Culprit, Signature
from mxfuzz.fuzz.triage.relatives import core_ops
from mxfuzz.fuzz.triage.rewrites import Blame
from mxfuzz.fuzz.triage.signatures import ACCESS_CLASSES, PLAIN_ACCESSES, is_arithmetic, op_names, type_name
from mxfuzz.fuzz.triage.studies import scalar_form
from mxfuzz.fuzz.triage.symptoms import NEW_POISON, OF_A_PASS, UNDEFINED, WRONG_VALUE
from mxfuzz.oracles.machine.values import POISON, Lanes

IN_CONTEXT = "in context"
# Reduction leaves these types wherever the type does not matter.
_ANY_TYPE = frozenset({"integer", "index", "f32"})
_METHOD = re.compile(r"(?P<dialect>\w+)::(?P<op>\w+)Op::\w+")
_HOOK = re.compile(r"\b(fold|verify\w*|build|create)$")


def _pattern(blame: Blame | None) -> str:
    """One that has no name is known by what it makes. Empty where that cannot be seen."""
    if not blame:
        return ""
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


def _family(name: str, signature: Signature, program: Program) -> str:
    """A pattern that makes the same integer op on other types cares only for its signedness and its flags."""
    if not (found := re.fullmatch(r"arith\.\w+?([su]?)i", name)):
        return name
    if any(form.name == name and "overflowFlags" in form.attrs for form in program.forms):
        return "arith.*i with flags"
    if signature.error == NEW_POISON:
        return "arith.*i"
    return f"arith.*{found[1]}i" if found[1] else name


def _ops(signature: Signature, blame: Blame) -> set[str]:
    root, before, after = blame.rewrite.op, blame.before, blame.after
    if not before or not isinstance(after, Program):
        return set(signature.ops)
    if any(op.regions for op in before.module.walk() if op.name == root):
        # Such a pattern is written for one thing that it finds inside.
        return set()
    others = _involved(before, after, root).intersection(signature.ops) - {root}
    retyped = not others and any(form.name == root and form not in before.forms for form in after.forms)
    return others | {_family(root, signature, before) if retyped else root}


def _access_class(signature: Signature, specimen: Specimen) -> str:
    """A transfer that mixes up dimensions shows that in bounds or out of them, as the sizes happen to be."""
    permuted = [op for op in specimen.program.module.walk() if is_permuted(op)]
    if permuted and len(signature.ops) == 1:
        masked = any(element_of(type_) is I1 for type_ in permuted[0].form.operands)
        return "a permuted transfer" + " with a mask" * masked
    return signature.input_class if signature.input_class in ACCESS_CLASSES else ""


def _of_crash(signature: Signature, program: Program, blame: Blame | None, failure: Failure) -> Culprit | None:
    frames, given = failure.frames, {name.replace("_", "") for name in op_names(program)}
    # The drivers' own functions say something only of a frame inside them.
    hook = next((frame for frame in frames if _HOOK.search(frame) and (frame != frames[0] or "Op::" in frame)), None)
    for method in filter(None, map(_METHOD.fullmatch, frames)):
        if not _HOOK.search(method[0]) and f"{method['dialect']}.{method['op']}".lower() in given:
            # A method that dies on an op of the source does so for every caller.
            return Culprit(Verdict.CRASH, method[0])
    if hook and not blame:
        # A driver calls it on whatever the pass has left.
        return Culprit(Verdict.CRASH, hook, traits=(signature.origin, frames[0]))
    # One op usually crashes each of its patterns by the same mistake.
    pattern = _pattern(blame) if len(signature.ops) != 1 else ""
    return Culprit(Verdict.CRASH, pattern) if pattern else None


def _left_invalid(blame: Blame) -> Culprit | None:
    """With its op, since one pattern may be a template for many."""
    return Culprit(Verdict.INVALID, pattern, traits=(blame.rewrite.op,)) if (pattern := _pattern(blame)) else None


def _of_invalid_ir(signature: Signature, program: Program, blame: Blame | None) -> Culprit | None:
    if found := OF_A_PASS.search(signature.error):
        # The verifier has several complaints about what is put in a region.
        if found["region"]:
            return Culprit(Verdict.INVALID, signature.pass_name, (found["region"],))
        # The known oversights are of rare types and shapes, and must not cover an op that fails on any.
        if _is_alone(program) and _ANY_TYPE.issuperset(type_name(element_of(t)) for t in types_in(program)):
            return Culprit(Verdict.INVALID, signature.origin, tuple(op_names(program)), (signature.error,))
        return None
    if not blame and signature.origin in DRIVERS:
        # A folder gave a value of the wrong type, and the complaint is about whichever op uses it.
        return Culprit(Verdict.INVALID, signature.origin, tuple(sorted(op_names(program))))
    return _left_invalid(blame) if blame and blame.before else None


def _traits(signature: Signature, specimen: Specimen, root: str, ops: set[str]) -> tuple[str, ...]:
    """The circumstances that tell two miscompilations by one pattern apart."""
    computes = any(map(is_arithmetic, ops))
    # As for an access.
    error = WRONG_VALUE if signature.error in (UNDEFINED, NEW_POISON) and not computes else signature.error
    types = set(signature.types) - _ANY_TYPE
    if len(ops) > 1 and computes:
        # Reduction cannot change the widths of a bitcast and of the casts around it together.
        types.discard("sub-byte integer")
    # A fault that takes a constant or a vector must not stand for one that the op has on any operands.
    context = IN_CONTEXT * (computes and not _is_alone(specimen.program))
    layout = "a dynamic stride" * _has_dynamic_stride(specimen.program, root)
    return tuple(filter(None, (*sorted(types), *signature.readings, error, signature.input_class, context, layout)))


def _of_divergence(signature: Signature, specimen: Specimen, blame: Blame | None) -> Culprit | None:
    pattern, folds = _pattern(blame), signature.origin in DRIVERS
    if blame and pattern and isinstance(blame.after, Failure):
        return _left_invalid(blame) if blame.after.kind == "invalid" else None
    if (access := _access_class(signature, specimen)) and (blame or folds):
        # The sizes decide whether a wrong address gives wrong data or is out of bounds, and no type matters.
        return Culprit(Verdict.DIVERGENT, pattern or signature.origin, signature.ops, (access,))
    # One mistake in the canonicalizations of arithmetic is usually in several, and the signature is the same for all.
    if not blame or not pattern or (folds and all(map(is_arithmetic, signature.ops))):
        return None
    if signature.error == NEW_POISON and _has_poison(specimen):
        return Culprit(Verdict.DIVERGENT, pattern, traits=("spreads poison",))
    ops = _ops(signature, blame)
    return Culprit(Verdict.DIVERGENT, pattern, tuple(sorted(ops)), _traits(signature, specimen, blame.rewrite.op, ops))


def culprit_of(
    signature: Signature, specimen: Specimen, blame: Blame | None, failure: Failure | None
) -> Culprit | None:
    """`None` where the signature does better without one."""
    if not failure:
        return _of_divergence(signature, specimen, blame)
    if failure.kind == "crash":
        return _of_crash(signature, specimen.program, blame, failure)
    return _of_invalid_ir(signature, specimen.program, blame) if failure.kind == "invalid" else None
