"""Integer arithmetic in `arith` and `index`, and chains for the range analyses."""

from collections.abc import Sequence
from dataclasses import replace

from mxfuzz.compiler.ir.attributes import UNIT, DialectAttr, integer
from mxfuzz.compiler.ir.formats import F32, F64
from mxfuzz.compiler.ir.ops import Value
from mxfuzz.compiler.ir.types import I1, I8, I16, I32, I64, INDEX, IndexType, IntType, Scalar, Type
from mxfuzz.fuzz.generators.constants import specials
from mxfuzz.fuzz.generators.draft import Draft, int_types, scalar_of, shaped
from mxfuzz.fuzz.generators.floats import INT_CASTS
from mxfuzz.fuzz.generators.profile import Profile, Rule, among
from mxfuzz.fuzz.generators.specs import (
    SELECT,
    SHAPES,
    Domain,
    OpRule,
    Option,
    OpTypes,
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


def _exact(name: str, domain: Domain) -> OpRule:
    return OpRule(name, _PAIR, (Option("isExact", (UNIT,), 0.15, f"{name}:isExact"),), domain)


def _resizing(name: str, longer: bool, *options: Option) -> OpRule:
    def fits(a: Scalar, b: Scalar) -> bool:
        return isinstance(a, IntType) and isinstance(b, IntType) and a is not b and (a.width < b.width) == longer

    return OpRule(name, casting(fits), options)


def _crosses_index(a: Scalar, b: Scalar) -> bool:
    return isinstance(a, _INTEGER) and isinstance(b, _INTEGER) and (a is INDEX) != (b is INDEX)


RING = rows("arith: addi subi muli", _PAIR, _WRAP)
BITWISE = rows("arith: andi ori xori", _PAIR)
_EXTREMES = rows("arith: minsi maxsi minui maxui", _PAIR)
_DIVISIONS = (
    *(_exact(name, _DIVISOR) for name in ("arith.divsi", "arith.divui")),
    *rows("arith: ceildivsi ceildivui floordivsi remsi remui", _PAIR, domain=_DIVISOR),
)
_SHIFTS = (OpRule("arith.shli", _PAIR, (_WRAP,), _SHIFT), _exact("arith.shrsi", _SHIFT), _exact("arith.shrui", _SHIFT))
_BINARY = (*RING, *BITWISE, *_EXTREMES, *_DIVISIONS, *_SHIFTS)
_EXTENDED = (
    *rows("arith: mulsi_extended mului_extended", uniform(IntType, 2, 2)),
    OpRule("arith.addui_extended", lambda types: (OpTypes((t, t), (t, I1)) for t in types if isinstance(t, IntType))),
)
RESIZES = (
    _resizing("arith.extsi", True),
    _resizing("arith.extui", True, Option("nonNeg", (UNIT,), 0.15, "arith.extui:nonNeg")),
    _resizing("arith.trunci", False, replace(_WRAP, share=0.2, feature="arith.trunci:overflowFlags")),
)
_CASTS = (*RESIZES, *rows("arith: index_cast index_castui", casting(_crosses_index)))
CMPI = OpRule("arith.cmpi", comparing(_INTEGER), (Option("predicate", tuple(map(integer, range(10)))),))


def _index_rows(names: str, domain: Domain | None = None) -> tuple[OpRule, ...]:
    return tuple(OpRule(f"index.{name}", uniform(IndexType, 2), (), domain) for name in names.split())


_INDEX_BINARY = (
    *_index_rows("add sub mul and or xor mins maxs minu maxu"),
    *_index_rows("divs divu ceildivs ceildivu floordivs rems remu", _DIVISOR),
    *_index_rows("shl shrs shru", _SHIFT),
)
_INDEX_CASTS = tuple(OpRule(f"index.{name}", casting(_crosses_index)) for name in ("casts", "castu"))
_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
_INDEX_CMP = OpRule(
    "index.cmp",
    comparing(IndexType),
    (Option("pred", tuple(DialectAttr("index", f"cmp_predicate {name}") for name in _PREDICATES)),),
)


def _use_index_dialect(d: Draft) -> None:
    d.fixed("shape", (None,))
    d.index_constant = d.pick(("index.constant", "index.constant", "arith.constant"))


def _with_constant(d: Draft, spec: OpRule, value: Value) -> Value:
    signature = spec.signature(d, value.type)
    constant = d.special(value.type, spec.constants(signature, 1) if spec.domain else ())
    return spec.build(d, [value, constant], signature.results, spec.attributes(d)).results[0]


def _window(d: Draft, type_: Type) -> Value:
    """Limit a value to a narrow range, often at a limit of its type."""
    element, order = d.types[0], d.pick(("si", "si", "ui"))
    least = -(1 << (element.width - 1)) if order == "si" else 0
    most, spread = least + (1 << element.width) - 1, d.pick((0, 1, 2, 7, 100))
    inner = least + (d.pick(specials(element)) - least) % (1 << element.width)
    low = min(d.pick((least, most, inner, max(inner - spread, least))), most - spread)
    value = d.value(f"arith.max{order}", [d.shared(type_), d.constant(low, type_)])
    return d.emit(f"arith.min{order}", [value, d.constant(low + spread, type_)])


def _limited(d: Draft) -> Value:
    """A value of the program's first type, with a range that an analysis can see."""
    shape = d.fixed("shape", (None,) * 60 + SHAPES)
    type_, kind = shaped(shape, d.types[0]), d.pick(("window", "window", "window", "select", "cast", "op", "op", "op"))
    if kind == "window":
        return _window(d, type_)
    if kind == "select":
        return d.emit("arith.select", [d.shared(shaped(shape, I1)), d.special(type_), d.special(type_)])
    if kind == "cast":
        narrow = d.pick([t for t in (I1, IntType(4), I8, I8, I16, I32) if t.width < d.types[0].width])
        casts = ("arith.index_cast", "arith.index_castui") if d.types[0] is INDEX else ("arith.extsi", "arith.extui")
        return d.emit(d.pick(casts), [d.shared(shaped(shape, narrow))], type_)
    value = d.variable(type_)
    for _ in range(d.pick((1, 1, 2))):
        value = _with_constant(d, d.pick((*_EXTREMES * 2, *BITWISE[:2], *_DIVISIONS[-2:], *_SHIFTS[1:])), value)
    return value


def _step(d: Draft, value: Value) -> Value:
    spec = d.pick((*_BINARY, *_DIVISIONS, *RING))
    if d.chance(0.8):
        return _with_constant(d, spec, value)
    other = _limited(d)
    other = spec.domain.limit(d, other) if spec.domain and spec.domain.limit else other
    return spec.build(d, [value, other], [value.type], spec.attributes(d)).results[0]


def _range_chains(d: Draft) -> None:
    """Limit a value and compute on it in a few ways, each ending in ops that knowing the range can remove or narrow."""
    limited = _limited(d)
    for _ in range(d.between(1, 4)):
        value = _step(d, _step(d, limited) if d.chance(0.25) else limited)
        casts = [cast for cast in _CASTS if cast.takes(d, value.type)] if d.chance(0.2) else []
        value = d.pick(casts).on(d, value) if casts else value
        for _ in range(d.pick((0, 1, 1, 2))):
            other = d.special(value.type, (0,) if d.chance(0.5) else ())
            CMPI.build(d, [value, other], CMPI.signature(d, value.type).results, CMPI.attributes(d))


_COMMON = among(I8, I8, I16, I32, I32, I64)
_ANY = among(*(I1, I8, I8, I16, I32, I64) * 3, INDEX, INDEX, *int_types(2, 3, 4, 7, 24, 33))
_PAIRS = (*(rule(specs) for rule in (twice, undone) for specs in (RING, _BINARY)), compared(_BINARY, CMPI))
ARITH_OPS = (*_BINARY, *_EXTENDED, *_CASTS, CMPI)
_ARITH_RULES: tuple[Rule, ...] = (*ARITH_OPS, CMPI, SELECT, SELECT, *_PAIRS * 2)
_INDEX_RULES: tuple[Rule, ...] = (
    *(*_INDEX_BINARY, *_INDEX_CASTS, _INDEX_CMP),
    round_trip(_INDEX_CASTS),
    *(twice(_INDEX_BINARY), undone(_INDEX_BINARY), compared(_INDEX_BINARY, _INDEX_CMP)) * 2,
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
        "int-patterns",
        "Pairs of integer ops that rewrites merge, often with overflow flags",
        ("arith.addi",),
        (_COMMON,),
        _PAIRS,
        longest=16,
        start=lambda d: d.fixed(_WRAP.key, (True, True, False)),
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
        # It alone has this dialect, where a dozen profiles share arith.
        priority=2,
        start=_use_index_dialect,
    ),
    Profile(
        "ranges",
        "Range-limiting chains that end in comparisons, divisions and casts",
        ("arith.minsi",),
        (among(I8, I16, I32, I32, I64, INDEX), _COMMON),
        (_range_chains,),
        longest=20,
    ),
)
