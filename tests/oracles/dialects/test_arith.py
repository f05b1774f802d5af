import itertools
import math
import operator
import random
from fractions import Fraction

import numpy as np
import pytest

from mxfuzz.compiler.ir.attributes import UNIT, DialectAttr, integer, to_signed
from mxfuzz.compiler.ir.builder import Builder, make_op
from mxfuzz.compiler.ir.formats import F32, TF32
from mxfuzz.compiler.ir.ops import Value
from mxfuzz.compiler.ir.types import I1, I8, I32, INDEX, IntType, MemRefType
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.registry import kernel_of
from mxfuzz.oracles.machine.setup import Setup
from mxfuzz.oracles.machine.values import NAN_BITS, POISON, UNSPECIFIED, Lanes, Unsupported, dtype, repack

WIDTHS = [*range(1, 66), 128]
UB = "undefined"


def rows(width, arity=2):
    """Every combination at small widths. Otherwise limits, products near overflow, and random values."""
    if width <= 4:
        return list(itertools.product(range(1 << width), repeat=arity))
    rng, top = random.Random(width), 1 << (width - 1)
    values = [0, 1, -1, top, top - 1, width - 1, width, math.isqrt(top) + 1, 1 << (width + 1) // 2]
    values += [rng.getrandbits(width), -rng.getrandbits(width // 2), rng.randrange(width)]
    return list(itertools.product([value % (2 * top) for value in values], repeat=arity))


def evaluate(name, operands, results, table, marks=None, **attrs):
    """For each result and row: the bits, `None` for poison, or `UB`."""
    op = make_op(f"arith.{name}", [Value(type_) for type_ in operands], results, attrs)
    m = Machine(Builder().finish([]), Setup(), len(table))
    columns = zip(zip(*table, strict=True), operands, marks or [0] * len(operands), strict=True)
    lanes = [Lanes(np.array(c, dtype(t.width)), np.array([k], np.uint8) if k else None) for c, t, k in columns]
    with np.errstate(all="ignore"):
        values = kernel_of(op.form)(m, *lanes)
    found = []
    for value, type_ in zip(values if isinstance(values, list) else [values], results, strict=True):
        assert value.bits.dtype == dtype(type_.width)
        poison = np.broadcast_to(value.marked(POISON), len(table))
        found.append(
            [UB if u else None if p else b for b, p, u in zip(value.bits.tolist(), poison, m.undefined, strict=True)]
        )
    return found


def read(bits, width, sign):
    return to_signed(bits, width) if sign == "s" else bits


def fits(number, width, sign):
    return read(number % (1 << width), width, sign) == number


def overflow_flags(signs):
    return {"overflowFlags": DialectAttr("arith.overflow", ", ".join(f"n{sign}w" for sign in signs) or "none")}


def check(name, width, model, result=None, **attrs):
    type_, table = IntType(width), rows(width)
    result = result or type_
    want = [model(a, b) for a, b in table]
    want = [value % (1 << result.width) if isinstance(value, int) else value for value in want]
    assert evaluate(name, [type_] * 2, [result], table, **attrs) == [want], width


@pytest.mark.parametrize("name", ["add", "sub", "mul", "shl"])
@pytest.mark.parametrize("signs", ["", "s", "u", "su"])
def test_overflow_wraps_or_is_poison_under_its_flag(name, signs):
    def model(a, b):
        if name == "shl" and b >= width:
            return None
        apply = operator.lshift if name == "shl" else getattr(operator, name)
        exact = [(apply(read(a, width, s), b if name == "shl" else read(b, width, s)), s) for s in signs]
        return apply(a, b) if all(fits(number, width, sign) for number, sign in exact) else None

    for width in WIDTHS:
        check(f"{name}i", width, model, **overflow_flags(signs))


@pytest.mark.parametrize("sign", "su")
@pytest.mark.parametrize("exact", [False, True])
def test_a_right_shift_is_poison_when_too_far_or_inexact(sign, exact):
    def model(a, b):
        return None if b >= width or (exact and a % (1 << b)) else read(a, width, sign) >> b

    for width in WIDTHS:
        check(f"shr{sign}i", width, model, **({"isExact": UNIT} if exact else {}))


@pytest.mark.parametrize(
    ("name", "exact"),
    [(f"{kind}{sign}i", False) for kind in ("div", "rem", "ceildiv") for sign in "su"]
    + [("floordivsi", False), ("divsi", True), ("divui", True)],
)
def test_division_rounds_its_own_way_and_is_undefined_on_zero_or_overflow(name, exact):
    def model(a, b):
        a, b = read(a, width, name[-2]), read(b, width, name[-2])
        if b == 0 or not fits(math.trunc(Fraction(a, b)), width, name[-2]):
            return UB
        quotient = {"c": math.ceil, "f": math.floor}.get(name[0], math.trunc)(Fraction(a, b))
        return None if exact and a % b else a - quotient * b if name[0] == "r" else quotient

    for width in WIDTHS:
        check(name, width, model, **({"isExact": UNIT} if exact else {}))


@pytest.mark.parametrize("name", ["andi", "ori", "xori", "maxsi", "maxui", "minsi", "minui"])
def test_bitwise_ops_and_extrema_agree_with_python(name):
    apply = {"and": operator.and_, "ori": operator.or_, "xor": operator.xor, "max": max, "min": min}[name[:3]]
    for width in WIDTHS:
        check(name, width, lambda *pair, w=width: apply(*(read(bits, w, name[-2]) for bits in pair)))


@pytest.mark.parametrize(
    ("number", "name"), list(enumerate(["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]))
)
def test_comparisons_agree_with_python(number, name):
    def model(a, b):
        return getattr(operator, name[-2:])(read(a, width, name[0]), read(b, width, name[0]))

    for width in WIDTHS:
        check("cmpi", width, model, I1, predicate=integer(number))


@pytest.mark.parametrize("name", ["addui", "mului", "mulsi"])
def test_extended_ops_give_both_halves(name):
    for width in WIDTHS:
        type_, table = IntType(width), rows(width)
        exact = [getattr(operator, name[:3])(*(read(bits, width, name[3]) for bits in row)) for row in table]
        halves = [[(number >> shift) % (1 << width) for number in exact] for shift in (0, width)]
        assert evaluate(f"{name}_extended", [type_] * 2, [type_, I1 if name == "addui" else type_], table) == halves


@pytest.mark.parametrize("old", WIDTHS)
def test_casts_extend_by_their_sign_and_truncate_under_their_flags(old):
    source, table = IntType(old), rows(old, 1)
    for new in (1, 3, 8, 9, 16, 31, 32, 33, 64, 65, 128):
        for signs in ("", "s", "u", "su") if new < old else ():
            want = [a % (1 << new) if all(fits(read(a, old, s), new, s) for s in signs) else None for (a,) in table]
            assert evaluate("trunci", [source], [IntType(new)], table, **overflow_flags(signs)) == [want]
        for sign in "su" if new > old else ():
            want = [read(a, old, sign) % (1 << new) for (a,) in table]
            assert evaluate(f"ext{sign}i", [source], [IntType(new)], table) == [want]
    for name, sign in (("index_cast", "s"), ("index_castui", "u")):
        assert evaluate(name, [source], [INDEX], table) == [[read(a, old, sign) % (1 << 64) for (a,) in table]]
        assert evaluate(name, [INDEX], [source], rows(64, 1)) == [
            [read(a, 64, sign) % (1 << old) for (a,) in rows(64, 1)]
        ]


def test_select_ignores_poison_in_the_other_arm_but_not_in_the_condition():
    types, table = [I1, I8, I8], [(1, 5, 6), (0, 5, 6)]
    assert evaluate("select", types, [I8], table, [0, 0, POISON]) == [[5, None]]
    assert evaluate("select", types, [I8], table, [POISON, 0, 0]) == [[None, None]]


def test_poison_spreads_and_is_undefined_where_it_could_trap():
    assert evaluate("andi", [I8] * 2, [I8], [(7, 0)], [POISON, 0]) == [[None]]
    assert evaluate("divui", [I8] * 2, [I8], [(7, 1)], [0, POISON]) == [[UB]]
    assert evaluate("divsi", [I8] * 2, [I8], [(7, 1), (7, 255)], [POISON, 0]) == [[None, UB]]


@pytest.mark.parametrize(
    ("name", "source", "result"),
    [
        ("bitcast", TF32, I32),
        ("bitcast", MemRefType((2,), F32), MemRefType((2,), I32)),
        ("index_cast", MemRefType((2,), I32), MemRefType((2,), INDEX)),
    ],
)
def test_a_cast_that_is_not_modelled_is_unsupported(name, source, result):
    with pytest.raises(Unsupported):
        kernel_of(make_op(f"arith.{name}", [Value(source)], [result]).form)


@pytest.mark.parametrize(("old", "new"), list(itertools.permutations([1, 3, 4, 6, 8, 16, 19, 32, 64, 128], 2)))
def test_repacking_keeps_the_bits_in_little_endian_order_and_spreads_marks(old, new):
    size = 2 * math.lcm(old, new)
    numbers = [random.Random(seed).getrandbits(size) for seed in range(3)]

    def lanes(width):
        return [[number >> shift & (1 << width) - 1 for number in numbers] for shift in range(0, size, width)]

    marks = np.zeros((size // old, 1), np.uint8)
    marks[0], marks[-1] = POISON, NAN_BITS
    packed = repack(Lanes(np.array(lanes(old), dtype(old)), marks), old, new, (size // new,))
    assert packed.bits.dtype == dtype(new) and packed.bits.tolist() == lanes(new)
    assert packed.marks[:, 0].tolist() == [
        POISON * (start < old) | UNSPECIFIED * (start + new > size - old) for start in range(0, size, new)
    ]
