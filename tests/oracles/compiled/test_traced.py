"""numpy's functions on traced arrays, through the JIT and through the solver, against numpy itself."""

import itertools

import numpy as np
import pytest
from tests.oracles.compiled.running import Trace, unsigned

from mxfuzz.oracles.compiled.solver import Effort, solve
from mxfuzz.oracles.machine.values import Untraceable, wrap

FLOATS = [0.0, -0.0, 0.5, -1.5, 2.5, 3.0, 1e-45, -1e-39, 5e-324, 2e-308, 3e38, -1e308, np.inf, -np.inf, np.nan, 0.1]
INTEGERS = [0, 1, -1, 2, -3, 7, 8, 31, 64, 100, 127, -128, 1 << 31, (1 << 63) - 1, -(1 << 63), -1075]


def exact(x):
    return x.astype(object)


def on_integers(a, b):
    return [
        *(a + b, a - b, a * b, a // b, a % b, a - a // b * b, a & b, a | b, a ^ b, ~a, -a, abs(a), np.sign(a)),
        *(a << b, a >> b, a << 3, a >> 3, a < b, a <= b, a > 300, a >= -1, a == b, unsigned(a) != b, unsigned(a) < b),
        *(np.minimum(a, b), np.maximum(a, b), np.clip(a, 2, 9), np.isin(a, [1, 7]), np.bitwise_count(unsigned(a))),
        *(b ^ (a ^ b) * (a < 5), (a & 3) + (b & 1) < 4, (a & 6) * (b & 3) == 12, np.sort(np.stack([a, b, a & 5]), 0)),
        *(a.astype(kind) for kind in ("u1", "i2", "u8", "i8", "f4", "f8", bool)),
        (a & 0x7F).astype("u1").astype("i8"),
        *(wrap(x, 64) for x in (exact(a) * exact(b) >> 60, exact(a) - exact(b) >> 1, exact(a) << 40 >> 70)),
        np.take_along_axis(np.stack([a, b, a + b]), (unsigned(b) % 3).astype(np.intp)[None], 0),
        np.stack([a, b]).sum(0),
    ]


def on_floats(a, b):
    exponent = (unsigned(b) % 5000).astype(np.int64) - 2500
    return [
        *(a + b, a - b, a * b, a / b, np.sqrt(a), -a, abs(a), np.copysign(a, b), np.sign(a), np.nextafter(a, b)),
        *(np.floor(a), np.ceil(a), np.trunc(a), np.rint(a), *np.frexp(a), np.ldexp(a, exponent), np.ldexp(a, -140)),
        *(a < b, a <= b, a == b, a != b, a > 0.1, np.isnan(a), np.isinf(a), np.isfinite(a), np.signbit(a)),
        *(abs(function(a, b)) for function in (np.minimum, np.maximum, np.fmin, np.fmax)),
        *(a.astype("f4"), a.astype("f8"), a.astype(bool), np.nan_to_num(a, posinf=0, neginf=0), a * (b > 1)),
        np.where(abs(a) < 100, a, 0).astype(np.int64),
    ]


def comparable(function):
    """With one NaN, and with zeros unsigned where numpy's versions differ."""

    def run(*arrays):
        with np.errstate(all="ignore"):
            return [np.where(x == x, x, np.nan) if x.dtype.kind == "f" else x for x in function(*arrays)]

    return run


def pairs(kind):
    with np.errstate(over="ignore"):
        values = np.array(FLOATS if kind[0] == "f" else INTEGERS).astype(kind)
    return [np.array(column) for column in zip(*itertools.product(values, values), strict=True)]


@pytest.fixture(scope="module", params=["u1", "i1", "i4", "u8", "i8", "f4", "f8"])
def case(request):
    function, arrays = comparable(on_floats if request.param[0] == "f" else on_integers), pairs(request.param)
    return Trace(function, arrays, [8 * arrays[0].itemsize] * 2), function(*arrays)


def test_the_jit_gives_numpys_bits(case):
    trace, expected = case
    for place, (ours, numpys) in enumerate(zip(trace.by_jit(), expected, strict=True)):
        assert ours.dtype == numpys.dtype and np.array_equal(unsigned(ours), unsigned(numpys)), place


def test_the_solver_allows_numpys_bits_and_no_others(case):
    pytest.importorskip("bitwuzla")
    trace, expected = case
    g, results = trace.graph, [node for nodes in trace.results for node in nodes.flat]
    rows = [row for array in expected for row in unsigned(array).reshape(-1, array.shape[-1])]

    def all_equal(nodes, columns, index):
        found = g.constant(1, 1)
        for node, column in zip(nodes, columns, strict=True):
            found = g.apply("and", found, g.apply("eq", node, g.constant(int(column[index]), node.width)))
        return found

    for index in range(0, len(rows[0]), 37):
        given, right = all_equal(trace.inputs, trace.rows, index), all_equal(results, rows, index)
        assert solve(g.apply("and", given, right), Effort()) is not None, index
        assert solve(g.apply("and", given, g.negated(right)), Effort()) is None, index


@pytest.mark.parametrize(
    "function",
    [
        np.asarray,
        np.unique,
        lambda a: a.max(),
        lambda a: a[a > 1],
        lambda a: a + int(np.count_nonzero(a)),
        lambda a: np.arange(300)[a],
        lambda a: a if a[0] else -a,
        lambda a: a + np.arange(len(a)),
    ],
)
def test_what_needs_the_values_is_refused(function):
    with pytest.raises(Untraceable):
        Trace(lambda a: [function(a)], [np.zeros(16, np.uint8)], [8])
