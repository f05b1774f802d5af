"""Reductions, contractions and scans, plain and masked, and masks as data."""

from collections.abc import Iterator, Sequence

from mxfuzz.compiler.ir.attributes import FALSE, TRUE, AffineMap, AffineVar, DialectAttr, integer
from mxfuzz.compiler.ir.formats import BF16, F16, F32, F64
from mxfuzz.compiler.ir.ops import Value
from mxfuzz.compiler.ir.types import (
    I1,
    I8,
    I16,
    I32,
    I64,
    FloatType,
    IntType,
    Scalar,
    VectorType,
    element_of,
    with_element,
)
from mxfuzz.fuzz.generators import vectors
from mxfuzz.fuzz.generators.draft import Draft, Shape, int_list, shaped
from mxfuzz.fuzz.generators.masks import mask, masked
from mxfuzz.fuzz.generators.profile import Profile, Rule, among
from mxfuzz.fuzz.generators.specs import OpRule, Option, OpTypes

INT_KINDS = ("add", "mul", "minui", "minsi", "maxui", "maxsi", "and", "or", "xor")
FLOAT_KINDS = ("add", "mul", "minnumf", "maxnumf", "minimumf", "maximumf")
_SHAPES = [shape for shape in vectors.SHAPES if shape and len(shape) < 4]
# The dimensions of the left, the right and the result; those that the result lacks are reduced.
_CONTRACTIONS = ("k k ", "mk k m", "km k m", "k mk m", "mk kn mn", "mk nk mn", "km kn mn", "mk kn nm", "km nk nm")
_CONTRACTIONS_WITH_MORE = ("bmk bkn bmn", "bk bk b", "kl kl ", "kl lk ", "mkl kln mn")


def _attribute(kind: str) -> DialectAttr:
    return DialectAttr("vector.kind", kind)


def _kind(d: Draft, add: float = 0.2) -> DialectAttr:
    kinds = FLOAT_KINDS if isinstance(d.types[0], FloatType) else INT_KINDS
    return _attribute("add" if d.chance(add) else d.swarm("kind", kinds))


def _terms(d: Draft, shape: Shape | None, kind: DialectAttr) -> Value:
    """An operand. Float sums and products are mostly of small integers, as their order is free."""
    type_ = shaped(shape, d.types[0])
    if isinstance(d.types[0], FloatType) and kind.body in ("add", "mul") and d.sometimes("whole terms", 0.9):
        return d.value("arith.sitofp", [d.variable(shaped(shape, IntType(4)))], type_)
    return d.latest(type_) if d.chance(0.5) else d.operand(type_)


def _lanes(d: Draft, shape: Shape) -> Value | None:
    return mask(d, shape) if d.sometimes("vector.mask", 0.15) else None


def _always_mask(d: Draft) -> None:
    d.once("vector.mask", lambda: True)


def _reduction(d: Draft) -> None:
    kind, shape = _kind(d), (d.pick((1, 2, 3, 4, 4, 5, 8, 16)),)
    operands = [_terms(d, shape, kind), *([_terms(d, None, kind)] if d.chance(0.5) else [])]
    masked(d, _lanes(d, shape), "vector.reduction", operands, [d.types[0]], kind=kind)


def _multi_reduction(d: Draft) -> None:
    kind, shape = _kind(d), d.swarm("shape", _SHAPES)
    reduced = sorted(d.shuffled(range(len(shape)))[: d.between(1, len(shape))])
    kept = tuple(size for dim, size in enumerate(shape) if dim not in reduced)
    operands = [_terms(d, shape, kind), _terms(d, kept or None, kind)]
    dims = int_list(d, reduced)
    masked(d, _lanes(d, shape), "vector.multi_reduction", operands, [operands[1].type], kind=kind, reduction_dims=dims)


def contract(d: Draft) -> None:
    parts = d.pick(_CONTRACTIONS * 2 + _CONTRACTIONS_WITH_MORE).split(" ")
    sizes = {name: d.pick((1, 2, 2, 3)) for name in "bmnkl" if name in parts[0] + parts[1]}
    names = list(sizes)
    operands = [_terms(d, tuple(sizes[name] for name in part) or None, _attribute("add")) for part in parts]
    masked(
        d,
        _lanes(d, tuple(sizes.values())),
        "vector.contract",
        operands,
        [operands[2].type],
        kind=_kind(d, add=0.8),
        indexing_maps=tuple(
            AffineMap(len(names), 0, tuple(AffineVar("d", names.index(name)) for name in part)) for part in parts
        ),
        iterator_types=tuple(
            DialectAttr("vector.iterator_type", "parallel" if name in parts[2] else "reduction") for name in names
        ),
    )


def _outer_product(d: Draft) -> None:
    kind, rows, columns = _kind(d, add=0.5), (d.between(1, 4),), d.pick(((), (1,), (2,), (3,), (4,)))
    operands = [_terms(d, rows, kind), _terms(d, columns or None, kind)]
    # Without an accumulator, the inactive lanes of a masked product have no value.
    accumulates = d.chance(0.75)
    operands += [_terms(d, rows + columns, kind)] if accumulates else []
    lanes = _lanes(d, rows + columns) if accumulates else None
    masked(d, lanes, "vector.outerproduct", operands, [VectorType(rows + columns, d.types[0])], kind=kind)


def _scan(d: Draft) -> None:
    kind, shape = _kind(d), d.swarm("shape", _SHAPES)
    dim = d.between(0, len(shape) - 1)
    operands = [_terms(d, shape, kind), _terms(d, shape[:dim] + shape[dim + 1 :], kind)]
    types = [value.type for value in operands]
    masked(
        d, None, "vector.scan", operands, types, kind=kind, reduction_dim=integer(dim), inclusive=d.pick((TRUE, FALSE))
    )


def _moved_mask(d: Draft) -> None:
    """A mask that is reshaped before it selects."""
    d.keep(mask(d, d.swarm("shape", _SHAPES)))
    moves = (vectors.extract, vectors.extract_slice, vectors.transpose, vectors.shape_cast, vectors.broadcast)
    for _ in range(d.between(0, 2)):
        d.attempt(d.pick(moves))
    lanes = d.pool[-1]
    if element_of(lanes.type) is I1 and d.chance(0.5):
        type_ = with_element(lanes.type, d.types[0])
        d.emit("arith.select", [lanes, d.operand(type_), d.operand(type_)])


def _single_reduction(kind: type, kinds: Sequence[str]) -> OpRule:
    def typing(types: Sequence[Scalar]) -> Iterator[OpTypes]:
        for length in (2, 1, 3, 8):
            for t in (t for t in types if isinstance(t, kind)):
                yield from (OpTypes((VectorType((length,), t), *rest), (t,)) for rest in ((), (t,)))

    return OpRule("vector.reduction", typing, (Option("kind", tuple(map(_attribute, kinds))),))


REDUCTIONS: tuple[Rule, ...] = (_reduction, _multi_reduction, contract, _outer_product)

PROFILES = (
    Profile(
        "reductions",
        "Reductions, contractions, outer products and scans of every kind",
        ("vector.reduction",),
        (among(*(I32, I8, F32) * 3, I1, I16, I64, F16, BF16, F64),),
        (*REDUCTIONS * 2, _scan, vectors.transpose, vectors.broadcast),
        singles=(_single_reduction(IntType, INT_KINDS), _single_reduction(FloatType, FLOAT_KINDS)),
        longest=12,
    ),
    Profile(
        "masks",
        "Masks of every origin: reshaped, selecting, and around reductions",
        ("vector.create_mask",),
        (vectors.ELEMENTS,),
        (*REDUCTIONS, *[_moved_mask] * 4),
        longest=12,
        start=_always_mask,
    ),
)
