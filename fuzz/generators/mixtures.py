"""Profiles that mix the ops of several families, since many rewrites match across them."""

from mxfuzz.compiler.ir.builder import make_constant
from mxfuzz.compiler.ir.formats import BF16, F16, F32, F64
from mxfuzz.compiler.ir.types import I1, I8, I16, I32, I64, INDEX, FloatType, VectorType, with_element
from mxfuzz.fuzz.generators import floats, integers, maths, reductions, vectors
from mxfuzz.fuzz.generators.draft import Draft, Skip
from mxfuzz.fuzz.generators.masks import mask
from mxfuzz.fuzz.generators.profile import Profile, Rule, among
from mxfuzz.fuzz.generators.specs import SELECT, OpRule

SCALAR_RULES: tuple[OpRule, ...] = (
    *integers.ARITH_OPS,
    *(*floats.BINARY, floats.NEGF, floats.CMPF, floats.EXTF, floats.TRUNCF, floats.BITCAST, *floats.INT_CASTS),
    *(maths.ABSF, maths.ABSI, SELECT),
)


def _elementwise(d: Draft) -> None:
    """Any elementwise op on the newest vector. Its other operands are often made in the same way as that one."""
    value = d.recent(lambda type_: isinstance(type_, VectorType)) or d.operand(
        VectorType(d.pick(vectors.SHAPES), d.types[0])
    )
    rule = d.pick([rule for rule in SCALAR_RULES if not rule.domain and rule.takes(d, value.type)])
    signature, producer = rule.signature(d, value.type), next((op for op in d.block.ops if value in op.results), None)
    if producer is None or producer.regions or signature.operands[1:] != (value.type,) or d.chance(0.4):
        rule.on(d, value)
        return
    sources = [old if old.type is INDEX or d.chance(0.2) else d.operand(old.type) for old in producer.operands]
    twin = d.op(producer.name, sources, producer.form.results, **producer.attrs).results[0]
    rule.build(d, [value, twin], signature.results, rule.attributes(d))


def _select(d: Draft) -> None:
    """A choice between vectors, by a mask or as a whole."""
    value = d.recent(lambda type_: isinstance(type_, VectorType) and bool(type_.shape))
    if value is None or not isinstance(value.type, VectorType):
        raise Skip
    condition = d.operand(I1) if d.chance(0.3) else mask(d, value.type.shape)
    d.emit("arith.select", [condition, *d.shuffled([value, d.operand(value.type)])])


def _mask(d: Draft) -> None:
    d.keep(mask(d, d.pick([shape for shape in vectors.SHAPES if shape])))


def _splat(d: Draft) -> None:
    d.emit("vector.broadcast", [d.operand(d.types[0])], VectorType(d.pick(vectors.SHAPES), d.types[0]))


def _accumulated(d: Draft) -> None:
    """A reduction that starts from a constant, and a sum on its result."""
    d.pick((*reductions.REDUCTIONS, reductions.contract, reductions.contract))(d)
    if (op := d.block.ops[-1]).regions or op.operands[-1].type is not op.results[0].type:
        raise Skip
    start = make_constant(d.pick((0, 0, 1)), type_ := op.results[0].type)
    d.block.ops.insert(-1, start)
    op.operands = [*op.operands[:-1], *start.results]
    name = "arith.addf" if isinstance(d.types[0], FloatType) else "arith.addi"
    d.emit(name, d.shuffled([op.results[0], d.argument(type_)]))


def _compared_step(d: Draft) -> None:
    """The lane numbers against a bound, which is how a mask is lowered."""
    type_ = VectorType((d.between(1, 8),), INDEX)
    pair = [d.value("vector.step", [], type_), d.constant(d.between(-1, type_.size + 1), type_)]
    integers.CMPI.build(d, d.shuffled(pair), [with_element(type_, I1)], integers.CMPI.attributes(d))


def _poison(d: Draft) -> None:
    """A vector with no value, which later ops fill in part."""
    type_ = VectorType(d.pick([shape for shape in vectors.SHAPES if len(shape) == 1]), d.types[0])
    value = d.value("ub.poison", [], type_, value=vectors.POISON)
    for position in d.shuffled(range(type_.size))[: d.pick((type_.size, type_.size, 1 + type_.size // 2))]:
        value = vectors.insert_at(d, d.operand(type_.element), value, (position,))
    d.keep(value)


def _scalar_lanes(d: Draft) -> None:
    """Take a vector apart, and put its lanes, mostly in order, into another."""
    value = d.recent(lambda type_: isinstance(type_, VectorType) and 0 < type_.size <= 6)
    if value is None:
        raise Skip
    vectors.regather(d, value)


_SOURCES = (_mask, _splat, _compared_step, _poison)
VECTOR_RULES: tuple[Rule, ...] = (*dict.fromkeys(vectors.MOVES), _elementwise, _select, _scalar_lanes)

PROFILES = (
    Profile(
        "scalars",
        "Integer and float ops of arith together, with the casts between them",
        ("arith.addi",),
        (among(I8, I16, I32, I32), among(I1, I8, I32, I64, INDEX), among(F32, F32, F16), among(F32, F64, BF16, F16)),
        SCALAR_RULES,
        longest=8,
        priority=2,
        enumerated=False,
    ),
    Profile(
        "vector-chains",
        "Data movement, masks, reductions and elementwise ops on each other's results",
        ("vector.extract",),
        (among(I32, I32, I8, I16, F32, F32, F16), among(I1, I8, I32, I64, F32, F16)),
        (*VECTOR_RULES, *[_elementwise] * 3, *reductions.REDUCTIONS, _accumulated, *_SOURCES),
        longest=8,
        priority=2,
    ),
)
