import itertools
import math
import operator
import random
from functools import reduce

import numpy as np
import pytest
from tests.oracles.dialects.evaluating import ANY, P, allows, counting, one_op, run

from mxfuzz.compiler.ir.formats import BF16, F8E5M2, F16, F32, F64
from mxfuzz.oracles.floats.codec import decode, encode

V2, V3, V23 = "vector<2xi8>", "vector<3xi8>", "vector<2x3xi8>"
A, B = counting(2, 3), counting(2, 3, start=7)


@pytest.mark.parametrize(
    ("op", "types", "arguments", "expected"),
    [
        ("broadcast %a : vector<2x1xi8> to {r}", ["vector<2x1xi8>", V23], [[[1], [2]]], [[1, 1, 1], [2, 2, 2]]),
        ("transpose %a, [1, 0] : {a} to {r}", [V23, "vector<3x2xi8>"], [A], [[1, 4], [2, 5], [3, 6]]),
        ("shape_cast %a : {a} to {r}", [V23, "vector<3x2xi8>"], [A], [[1, 2], [3, 4], [5, 6]]),
        ("shuffle %a, %b [3, -1] : {a}, {a}", [V23, V23, V23], [A, B], [[10, 11, 12], [P, P, P]]),
        ("shuffle %a, %b [1, 0] : {a}, {a}", ["vector<i8>", "vector<i8>", V2], [1, 2], [2, 1]),
        ("interleave %a, %b : {a} -> {r}", [V2, V2, "vector<4xi8>"], [[1, 2], [3, 4]], [1, 3, 2, 4]),
        ("extract %a[1] : {r} from {a}", [V23, V3], [A], [4, 5, 6]),
        ("extract %a[-1] : {r} from {a}", [V23, V3], [A], [P, P, P]),
        ("extract %a[] : {r} from {a}", ["vector<i8>", "i8"], [5], 5),
        ("insert %a, %b[] : {a} into {r}", ["i8", "vector<i8>", "vector<i8>"], [5, 6], 5),
        ("insert %a, %b[1, 0] : {a} into {r}", ["i8", V23, V23], [9, A], [[1, 2, 3], [9, 5, 6]]),
        ("insert %a, %b[-1] : {a} into {r}", ["i8", V2, V2], [9, [1, 2]], [P, P]),
        ("from_elements %b, %a, %b : {r}", ["i8", "i8", V3], [1, 2], [2, 1, 2]),
        ("bitcast %a : {a} to {r}", ["vector<4xi4>", V2], [[1, 2, 3, 4]], [0x21, 0x43]),
        (
            "insert_strided_slice %a, %b {{offsets = [1, 1], strides = [1]}} : {a} into {r}",
            [V2, V23, V23],
            [[8, 9], A],
            [[1, 2, 3], [4, 8, 9]],
        ),
        (
            "extract_strided_slice %a {{offsets = [1], sizes = [1], strides = [1]}} : {a} to {r}",
            [V23, "vector<1x3xi8>"],
            [A],
            [[4, 5, 6]],
        ),
    ],
)
def test_data_movement_puts_each_lane_where_the_documentation_says(op, types, arguments, expected):
    text = one_op("vector." + op.format(a=types[0], r=types[-1]), types[:-1], types[-1])
    assert run(text, [arguments]) == [[expected]]


def test_a_dynamic_position_differs_by_input_and_gives_poison_out_of_range():
    places = list(itertools.product(range(-1, 4), repeat=2))
    extract = one_op(f"vector.extract %a[%b, %c] : i8 from {V23}", [V23, "index", "index"], "i8")
    insert = one_op(f"vector.insert %d, %a[%b, %c] : i8 into {V23}", [V23, "index", "index", "i8"], V23)
    inside = [0 <= i < 2 and 0 <= j < 3 for i, j in places]
    assert run(extract, [[A, *at] for at in places]) == [
        [A[i][j] if ok else P] for (i, j), ok in zip(places, inside, strict=True)
    ]
    assert run(insert, [[A, *at, 9] for at in places]) == [
        [[[P if not ok else 9 if (i, j) == at else A[i][j] for j in range(3)] for i in range(2)]]
        for at, ok in zip(places, inside, strict=True)
    ]


def test_create_mask_clamps_its_bounds():
    bounds = list(itertools.product([-(2**63), -1, 0, 1, 2, 3, 2**40], repeat=2))
    text = one_op("vector.create_mask %a, %b : vector<2x3xi1>", ["index"] * 2, "vector<2x3xi1>")
    assert run(text, bounds) == [[[[int(i < a and j < b) for j in range(3)] for i in range(2)]] for a, b in bounds]


def as_i8(value):
    return (value + 128) % 256 - 128


KINDS = {
    "add": operator.add,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "minsi": min,
    "maxsi": max,
    "minui": lambda a, b: min(a % 256, b % 256),
    "maxui": lambda a, b: max(a % 256, b % 256),
}


def random_rows(*shapes, low=-128, high=128):
    rng = np.random.default_rng(1)
    return [[rng.integers(low, high, shape).tolist() for shape in shapes] for _ in range(40)]


@pytest.mark.parametrize("kind", KINDS)
def test_a_masked_reduction_combines_only_the_active_lanes(kind):
    inner = f"vector.multi_reduction <{kind}>, %a, %b [0] : {V23} to {V3}"
    text = one_op(f"vector.mask %c {{ {inner} }} : vector<2x3xi1> -> {V3}", [V23, V3, "vector<2x3xi1>"], V3)
    rows = random_rows((2, 3), 3, (2, 3))
    assert run(text, rows) == [
        [[as_i8(reduce(KINDS[kind], [a[i][j] for i in range(2) if c[i][j] % 2], b[j])) for j in range(3)]]
        for a, b, c in rows
    ]


@pytest.mark.parametrize("inclusive", [True, False])
def test_a_scan_gives_every_prefix(inclusive):
    attrs = f"{{inclusive = {str(inclusive).lower()}, reduction_dim = 1 : i64}}"
    text = f"""func.func @f(%a: {V23}, %b: {V2}) -> ({V23}, {V2}) {{
      %r:2 = vector.scan <add>, %a, %b {attrs} : {V23}, {V2}
      return %r#0, %r#1 : {V23}, {V2} }}"""
    expected = [[[1, 3, 6], [4, 9, 15]], [6, 15]] if inclusive else [[[10, 11, 13], [20, 24, 29]], [13, 29]]
    assert run(text, [[A, [10, 20]]]) == [expected]


@pytest.mark.parametrize(("narrow", "wide"), [("i8", "i32"), ("f16", "f32")])
def test_a_contraction_promotes_its_operands_and_follows_its_maps(narrow, wide):
    maps = ", ".join(f"affine_map<(k, m, n) -> ({dims})>" for dims in ("k, m", "n, k", "n, m"))
    types = [f"vector<4x2x{narrow}>", f"vector<3x4x{narrow}>", f"vector<3x2x{wide}>"]
    op = f"""vector.contract {{indexing_maps = [{maps}], iterator_types = ["reduction", "parallel", "parallel"]}}
        %a, %b, %c : {types[0]}, {types[1]} into {types[2]}"""
    rows = random_rows((4, 2), (3, 4), (3, 2))
    assert run(one_op(op, types, types[2]), rows) == [[(np.einsum("km,nk->nm", a, b) + c).tolist()] for a, b, c in rows]


def test_an_outer_product_with_an_accumulator_rounds_once():
    types = ["vector<1xf32>", "vector<1xf32>", "vector<1x1xf32>"]
    text = one_op("vector.outerproduct %a, %b, %c : vector<1xf32>, vector<1xf32>", types, types[2])
    assert run(text, [[[1 + 2**-12], [1 + 2**-12], [[-1]]]]) == [[[[2**-11 + 2**-24]]]]


@pytest.mark.parametrize(("kind", "inexact", "exact"), [("mul", [-124, -123.5], -111.0), ("maximumf", [214], 192.0)])
@pytest.mark.parametrize(
    "op",
    [
        "outerproduct %a, %b, %c {{kind = #vector.kind<{kind}>}} : vector<1xbf16>, vector<1xbf16>",
        """contract {{indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
            affine_map<(m, n, k) -> (m, n)>], iterator_types = ["parallel", "parallel", "reduction"],
            kind = #vector.kind<{kind}>}} %a, %b, %c : vector<1x1xbf16>, vector<1x1xbf16> into vector<1x1xbf16>""",
    ],
    ids=["outerproduct", "contract"],
)
def test_an_inner_product_need_not_round_where_that_would_show(op, kind, inexact, exact):
    """24 * 8.9375 is 214.5. Times -0.578125 that gives -124 in bf16, and -123.5 if it is rounded first."""
    flat = op.startswith("outerproduct")
    types = ["vector<1xbf16>" if flat else "vector<1x1xbf16>"] * 2 + ["vector<1x1xbf16>"]
    rows = [[*([x] if flat else [[x]] for x in (24.0, factor)), [[-0.578125]]] for factor in (8.9375, 8.0)]
    text = one_op("vector." + op.format(kind=kind), types, types[2])
    assert all(allows(text, rows[0], value) for value in inexact)
    assert not allows(text, rows[0], inexact[0] * 1.1)
    assert allows(text, rows[1], exact) and not allows(text, rows[1], exact * 1.008)


def every_order(terms, compute, fmt):
    if len(terms) == 1:
        return {terms[0].hex()}
    found = set()
    for i, j in itertools.combinations(range(len(terms)), 2):
        with np.errstate(all="ignore"):
            value = float(decode(encode(np.array([compute(terms[i], terms[j])]), fmt).bits, fmt)[0])
        found |= every_order([value, *(t for k, t in enumerate(terms) if k not in (i, j))], compute, fmt)
    return found


@pytest.mark.parametrize("fmt", [F8E5M2, BF16, F16, F32, F64], ids=str)
@pytest.mark.parametrize("kind", ["add", "mul"])
def test_a_float_reduction_allows_every_order_and_is_exact_where_nothing_rounds(kind, fmt):
    rng, largest = random.Random(1), float(decode(np.array([fmt.max_code], f"u{fmt.width // 8}"), fmt)[0])
    pool = [0.0, 1.0, -1.0, 2.0, 3.0, -0.5, 5.0] * 2 + [largest, -largest, math.inf, 2.0**fmt.min_exponent]
    pool += [2.0 ** (fmt.mantissa_bits + 1), 1 + 2.0**-fmt.mantissa_bits]
    rows = [[[rng.choice(pool) for _ in range(4)]] for _ in range(80)]
    text = one_op(f"vector.reduction <{kind}>, %a : vector<4x{fmt}> into {fmt}", [f"vector<4x{fmt}>"], fmt)
    exact = 0
    for row, (usual,) in zip(rows, run(text, rows), strict=True):
        assert all(allows(text, row, float.fromhex(value)) for value in every_order(*row, KINDS[kind], fmt)), row
        exact += usual != ANY and not allows(text, row, usual * (1 + 2.0**-fmt.mantissa_bits))
    assert 10 < exact < len(rows)
