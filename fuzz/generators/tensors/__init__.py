"""Programs on tensors: structured ops, data movement, updates in place and quantized kernels."""

from collections.abc import Sequence

from mxfuzz.compiler.ir.formats import F16, F32, F64
from mxfuzz.compiler.ir.types import I1, I8, I16, I32, I64, TensorType
from mxfuzz.fuzz.generators.draft import Draft, Skip
from mxfuzz.fuzz.generators.floats import MX_ELEMENTS
from mxfuzz.fuzz.generators.profile import Profile, Rule, among
from mxfuzz.fuzz.generators.tensors import effects, movement, named, quantized, structured, updates, values
from mxfuzz.fuzz.generators.tensors.named import Describe
from mxfuzz.fuzz.generators.tensors.updates import Step

# The type of most values, and the one that casts lead to.
_TYPES = (among(*[I32] * 5, *[F32] * 4, *[I8] * 4, I1, I1, I16, F16), among(*[I32] * 4, F32, F32, I64, F64))


def _op(describe: Describe) -> Rule:
    """The rule that adds a structured op, mostly on the newest tensor."""
    return lambda d: d.pool.extend(structured.build(d, describe(d, values.newest(d))))


def _step(step: Step) -> Rule:
    """The rule that adds an op on one tensor, mostly the newest."""

    def rule(d: Draft) -> None:
        result = step(d, values.subject(d))
        if isinstance(result.type, TensorType):
            d.keep(result)

    return rule


def _pair(producers: Sequence[Rule], consumers: Sequence[Rule]) -> Rule:
    """An op and its user, which is what most rewrites look for."""

    def rule(d: Draft) -> None:
        d.pick(producers)(d)
        if not d.pool or d.pool[-1] in d.entry.args:
            raise Skip
        d.pick(consumers)(d)

    return rule


def _built(d: Draft) -> None:
    d.keep(values.built(d, values.new_sizes(d, d.between(1, 3)), d.types[0]))


def _on_buffers(d: Draft) -> None:
    d.once("on buffers", lambda: True)


def _uses_again(d: Draft) -> None:
    d.once("used again", lambda: d.chance(0.8))


def _static(d: Draft) -> None:
    d.once("dynamic sizes", lambda: False)


_ELEMENTWISE, _REDUCTION, _LOOKALIKE = map(_op, (structured.elementwise, structured.reduction, named.lookalike))
_GENERICS = (_ELEMENTWISE, _ELEMENTWISE, _REDUCTION)
_SIMPLE, _CONTRACTING = tuple(map(_op, named.SIMPLE)), tuple(map(_op, named.CONTRACTING))
_FILL, _COPY, _TRANSPOSE = map(_op, (named.fill, named.copy, named.transpose))
_RESHAPES = tuple(map(_step, (movement.collapse, movement.expand)))
_SLICES = tuple(map(_step, (movement.extract_slice, movement.insert_slice, movement.pad)))
_MOVES = (
    *_RESHAPES * 2,
    *_SLICES * 3,
    *map(_step, (movement.concat, movement.cast, movement.varying_slice, movement.reshape, movement.overwrite_slice)),
)
_READS = tuple(map(_step, (movement.extract, movement.extract, updates.transfer_read, movement.dim)))
_PACKS = tuple(map(_step, (movement.pack, movement.pack, movement.unpack, movement.unpack, movement.repack)))
_UPDATES, _CONTROL = tuple(map(_step, updates.PLAIN)), tuple(map(_step, updates.CONTROL))


def _profile(
    name: str, description: str, rules: Sequence[Rule], start: Rule | None = None, priority: int = 1
) -> Profile:
    return Profile(
        name, description, ("linalg.generic",), _TYPES, tuple(rules), longest=18, priority=priority, start=start
    )


PROFILES = (
    _profile(
        "generics",
        "Chains of linalg.generic: broadcasts, permutations, reductions, shifted maps, bodies that read outs",
        (
            *_GENERICS * 2,
            *[_pair((_ELEMENTWISE,), _GENERICS)] * 3,
            _pair(_GENERICS, _RESHAPES),
            _pair(_MOVES, _GENERICS),
        ),
    ),
    _profile(
        "named-ops",
        "Named linalg ops that map, copy, fill, transpose, broadcast and reduce, and arith on tensors",
        (
            *_SIMPLE,
            *[_pair((*_SIMPLE, _TRANSPOSE, _built), _SIMPLE)] * 6,
            # What a fill writes is known, so most of its users fold.
            *[_pair((_FILL,), (_COPY, _COPY, _TRANSPOSE, *_READS[:1], _ELEMENTWISE))] * 6,
            *[_pair((*_SIMPLE, _FILL, _FILL), (*_MOVES, *_READS))] * 2,
            _step(movement.arith_on_tensors),
        ),
    ),
    _profile(
        "contractions",
        "Matmuls, convolutions and poolings with casts, strides and dilations, and their producers and consumers",
        (*_CONTRACTING, _pair((*_SIMPLE, _ELEMENTWISE), _CONTRACTING), _pair(_CONTRACTING, (*_SIMPLE, _ELEMENTWISE))),
    ),
    _profile(
        "lookalikes", "Generics that equal a named op, or are one change away from one", (_LOOKALIKE,), priority=2
    ),
    _profile(
        "slices",
        "Slices, pads, reshapes, concatenations and casts of tensors, alone and in pairs",
        (
            *_SLICES,
            *[_pair((*_MOVES, *[_built] * 4), (*_MOVES, *_READS))] * 6,
            _pair(_SLICES, _SLICES),
            _pair(_UPDATES, (*_SLICES, *_READS)),
            _step(updates.write_then_use),
        ),
    ),
    _profile(
        "subsets",
        "Transfers through slices, slices of slices, and loops that update the same parts on each trip",
        (
            *[_pair(_SLICES[:1], (_READS[2], _READS[2], _SLICES[0]))] * 2,
            *[_pair((_step(updates.transfer_write), _SLICES[1]), _SLICES[1:2])] * 2,
            *[_step(updates.subset_loop)] * 2,
        ),
    ),
    _profile(
        "packs",
        "Packs and unpacks with partial tiles, around transposes, pads, reshapes and generics; softmax",
        (
            *_PACKS,
            *[_pair((_TRANSPOSE, _FILL, _built, _ELEMENTWISE, *_SLICES, *_RESHAPES), _PACKS)] * 3,
            *[_pair(_PACKS, (_TRANSPOSE, _ELEMENTWISE, *_SLICES, *_RESHAPES))] * 3,
            _step(movement.softmax),
        ),
    ),
    _profile(
        "destinations",
        "Updates of tensors that are used again, in loops, branches, scf.forall and calls",
        (*_UPDATES, *_CONTROL, *_READS[:3], *_RESHAPES, _SLICES[0], _step(updates.write_then_use)),
        _uses_again,
    ),
    _profile(
        "tensor-effects",
        "Tensors beside memory: bodies that load and store, materialized tensors, and loops of transfers",
        (
            *(effects.generate_from_buffer, effects.materialize, effects.through_buffer, effects.access),
            *(effects.body_with_effect, effects.transfer_loop) * 2,
        ),
        _static,
    ),
    _profile(
        "linalg-buffers",
        "Structured ops on memrefs and subviews",
        (*_GENERICS, *_SIMPLE, *_CONTRACTING[3:]),
        _on_buffers,
    ),
    Profile(
        "quantized",
        "Dequantize, matmul, activation and requantize, in fp4, fp8, MX blocks and i8",
        ("linalg.generic",),
        (among(*MX_ELEMENTS),),
        (*[quantized.kernel] * 6, quantized.integer_kernel),
        longest=8,
    ),
)
