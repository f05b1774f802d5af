"""Integer arithmetic in `arith` and `index`, and chains for the range analyses."""

from collections.abc import Sequence
from dataclasses import replace

from compiler.ir.attributes import UNIT, DialectAttr, integer
from compiler.ir.formats import F32, F64
from compiler.ir.ops import Value
from compiler.ir.types import I1, I8, I16, I32, I64, INDEX, IndexType, IntType, Scalar
from fuzz.generators.constants import specials
from fuzz.generators.draft import Draft, int_types, scalar_of, shaped
from fuzz.generators.floats import INT_CASTS
from fuzz.generators.profile import Profile, Rule, among
from fuzz.generators.specs import (
    SELECT,
    SHAPES,
    Domain,
    Option,
    Signature,
    Spec,
    casting,
    compared,
    comparing,
    round_trip,
    rows,
    twice,
    undone,
    uniform,
)

_INTEGER = (IntType, IndexType)
_PAIR = uniform(_INTEGER, 2)


def _nonzero(d: Draft, value: Value) -> Value:
    return d.value(d.pick(("arith.ori", "arith.maxui")), [value, d.constant(1, value.type)])


def _below_width(d: Draft, value: Value) -> Value:
    return d.value("arith.remui", [value, d.constant(scalar_of(value.type).width, value.type)])


def _shifts(type_: Scalar) -> Sequence[int]:
    width = type_.width
    return [n for n in dict.fromkeys((1, 0, width - 1, 2, width // 2, 3, 4, 8, width // 2 + 1)) if n < width]


_DIVISOR = Domain(lambda t: specials(t)[1:], _nonzero, hazards=lambda t: ((1 << t.width) - 1,))
_SHIFT = Domain(_shifts, _below_width)
_WRAP = Option("overflowFlags", tuple(DialectAttr("arith.overflow", f) for f in ("nsw", "nuw", "nsw,nuw")), 0.35)


def _exact(name: str, domain: Domain) -> Spec:
    return Spec(name, _PAIR, (Option("isExact", (UNIT,), 0.15, f"{name}:isExact"),), domain)


def _resizing(name: str, longer: bool, *options: Option) -> Spec:
    def fits(a: Scalar, b: Scalar) -> bool:
        return isinstance(a, IntType) and isinstance(b, IntType) and a is not b and (a.width < b.width) == longer

    return Spec(name, casting(fits), options)


def _crosses_index(a: Scalar, b: Scalar) -> bool:
    return isinstance(a, _INTEGER) and isinstance(b, _INTEGER) and (a is INDEX) != (b is INDEX)


RING = rows("arith: addi subi muli", _PAIR, _WRAP)
BITWISE = rows("arith: andi ori xori", _PAIR)
_EXTREMES = rows("arith: minsi maxsi minui maxui", _PAIR)
_DIVISIONS = (
    *(_exact(name, _DIVISOR) for name in ("arith.divsi", "arith.divui")),
    *rows("arith: ceildivsi ceildivui floordivsi remsi remui", _PAIR, domain=_DIVISOR),
)
_SHIFTS = (Spec("arith.shli", _PAIR, (_WRAP,), _SHIFT), _exact("arith.shrsi", _SHIFT), _exact("arith.shrui", _SHIFT))
_BINARY = (*RING, *BITWISE, *_EXTREMES, *_DIVISIONS, *_SHIFTS)
_EXTENDED = (
    *rows("arith: mulsi_extended mului_extended", uniform(IntType, 2, 2)),
    Spec("arith.addui_extended", lambda types: (Signature((t, t), (t, I1)) for t in types if isinstance(t, IntType))),
)
RESIZES = (
    _resizing("arith.extsi", True),
    _resizing("arith.extui", True, Option("nonNeg", (UNIT,), 0.15, "arith.extui:nonNeg")),
    _resizing("arith.trunci", False, replace(_WRAP, share=0.2, feature="arith.trunci:overflowFlags")),
)
_CASTS = (*RESIZES, *rows("arith: index_cast index_castui", casting(_crosses_index)))
CMPI = Spec("arith.cmpi", comparing(_INTEGER), (Option("predicate", tuple(map(integer, range(10)))),))


def _index_rows(names: str, domain: Domain | None = None) -> tuple[Spec, ...]:
    return tuple(Spec(f"index.{name}", uniform(IndexType, 2), (), domain, False) for name in names.split())


_INDEX_RING = _index_rows("add sub mul")
_INDEX_BINARY = (
    *_INDEX_RING,
    *_index_rows("and or xor mins maxs minu maxu"),
    *_index_rows("divs divu ceildivs ceildivu floordivs rems remu", _DIVISOR),
    *_index_rows("shl shrs shru", _SHIFT),
)
_INDEX_CASTS = tuple(Spec(f"index.{name}", casting(_crosses_index), elementwise=False) for name in ("casts", "castu"))
_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
_INDEX_CMP = Spec(
    "index.cmp",
    comparing(IndexType),
    (Option("pred", tuple(DialectAttr("index", f"cmp_predicate {name}") for name in _PREDICATES)),),
    elementwise=False,
)


def _use_index_dialect(d: Draft) -> None:
    d.fixed("shape", (None,))
    d.index_constant = d.pick(("index.constant", "index.constant", "arith.constant"))


def _with_constant(d: Draft, spec: Spec, value: Value) -> Value:
    signature = spec.signature(d, value.type)
    constant = d.special(value.type, spec.constants(signature, 1) if spec.domain else ())
    return spec.build(d, [value, constant], signature.results, spec.attributes(d)).results[0]


def _limited(d: Draft) -> Value:
    """A value of the program's first type, with a range that an analysis can see."""
    shape = d.fixed("shape", (None,) * 40 + SHAPES)
    type_, kind = shaped(shape, d.types[0]), d.between(0, 9)
    if kind == 0:
        return d.emit("arith.select", [d.variable(shaped(shape, I1)), d.special(type_), d.special(type_)])
    if kind <= 2:
        narrow = d.pick([t for t in (I1, IntType(4), I8, I8, I16, I32) if t.width < d.types[0].width])
        casts = ("arith.index_cast", "arith.index_castui") if d.types[0] is INDEX else ("arith.extsi", "arith.extui")
        return d.emit(d.pick(casts), [d.variable(shaped(shape, narrow))], type_)
    value = d.variable(type_)
    for _ in range(d.between(1, 2)):
        value = _with_constant(d, d.pick((*_EXTREMES * 3, *BITWISE[:2], *_DIVISIONS[-2:], *_SHIFTS[1:])), value)
    return value


def _range_chain(d: Draft) -> None:
    """Limit a value, compute on it, and end in an op that knowing the range can remove or narrow."""
    value = _limited(d)
    for _ in range(d.pick((1, 1, 1, 2, 3))):
        spec = d.swarm("middle", (*_BINARY, *_DIVISIONS, *RING), 3)
        if d.chance(0.25):
            other = _limited(d)
            other = spec.domain.limit(d, other) if spec.domain and spec.domain.limit else other
            value = spec.build(d, [value, other], [value.type], spec.attributes(d)).results[0]
        else:
            value = _with_constant(d, spec, value)
    if d.chance(0.25):
        value = d.pick([cast for cast in _CASTS if cast.takes(d, value.type)]).on(d, value)
    if d.chance(0.6):
        other = d.special(value.type, (0,) if d.chance(0.4) else ())
        CMPI.build(d, [value, other], CMPI.signature(d, value.type).results, CMPI.attributes(d))


_COMMON = among(I8, I8, I16, I32, I32, I64)
_ANY = among(*(I1, I8, I8, I16, I32, I64) * 3, INDEX, INDEX, *int_types(2, 3, 4, 7, 24, 33))
_ARITH_RULES: tuple[Rule, ...] = (
    *(*_BINARY, *_EXTENDED, *_CASTS, CMPI, CMPI, SELECT, SELECT),
    *(twice(RING), twice(_BINARY), undone(RING), undone(_BINARY), compared(_BINARY, CMPI)) * 3,
)
_INDEX_RULES: tuple[Rule, ...] = (
    *(*_INDEX_BINARY, *_INDEX_CASTS, _INDEX_CMP),
    round_trip(_INDEX_CASTS),
    *(twice(_INDEX_BINARY), undone(_INDEX_BINARY)) * 2,
    *(compared(_INDEX_RING, _INDEX_CMP), compared(_INDEX_BINARY, _INDEX_CMP)) * 4,
)

PROFILES = (
    Profile(
        "integers",
        "Integer arithmetic from i1 to i64, with flags and extended results",
        ("arith.addi",),
        (_COMMON, _ANY),
        _ARITH_RULES,
    ),
    Profile(
        "int-casts",
        "Chains of casts between integer widths and index",
        ("arith.extsi",),
        (_COMMON, _ANY, among(INDEX, INDEX, I32, I64)),
        (*_CASTS, *[round_trip(_CASTS)] * 3, compared(_CASTS, CMPI), *BITWISE, _SHIFTS[1], _SHIFTS[2], SELECT),
        longest=10,
    ),
    Profile(
        "wide-integers",
        "Arithmetic on i64, and its casts, for lowerings that split it",
        ("arith.addi",),
        (among(I64), among(I64, I64, I32, I16, F32, F64)),
        (*_BINARY, *RESIZES, *INT_CASTS, CMPI, CMPI, SELECT),
        longest=8,
    ),
    Profile(
        "index",
        "The index dialect",
        ("index.add",),
        (among(INDEX), among(I8, I16, I32, I64)),
        _INDEX_RULES,
        longest=16,
        start=_use_index_dialect,
    ),
    Profile(
        "ranges",
        "Range-limiting chains that end in comparisons, divisions and casts",
        ("arith.minsi",),
        (among(I8, I16, I32, I32, I64, INDEX), _COMMON),
        (_range_chain,),
        longest=20,
    ),
)
