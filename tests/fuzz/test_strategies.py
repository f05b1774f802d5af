import math

import ml_dtypes
import numpy as np
import pytest
from hypothesis import find, given, settings
from hypothesis import strategies as st

from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.ops import functions
from mxfuzz.fuzz.common.probed import probed_compiler
from mxfuzz.strategies import codes, edges, programs, ties, values


def drawn(strategy):
    """All of a small strategy: Hypothesis stops once it has no new choice."""
    found = []
    settings(max_examples=1000)(given(strategy)(lambda value: found.append(value)))()
    return found


def test_ties_of_f4_are_the_midpoints_and_the_start_of_overflow():
    assert set(drawn(ties("f4E2M1FN"))) == {s * x for x in (0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5, 7) for s in (1, -1)}


def test_neighbours_are_one_step_of_the_wider_format_away():
    near = {x for x in drawn(ties("f4E2M1FN", neighbours_in="f16")) if 2 < x < 3}
    assert near == {2.5, *(float(np.nextafter(np.float16(2.5), np.float16(to))) for to in (0, 9))}


@given(ties("bf16").filter(lambda x: abs(x) < 3.39e38))
def test_a_tie_of_bf16_has_only_the_first_dropped_bit_set(x):
    assert float(np.float32(x)) == x
    assert np.float32(x).view(np.uint32) & 0xFFFF == 0x8000


def test_codes_and_values_cover_the_format():
    assert set(drawn(codes("f6E2M3FN"))) == set(range(64))
    expected = np.arange(64, dtype=np.uint8).view(ml_dtypes.float6_e2m3fn).astype(float).tolist()
    assert set(map(repr, drawn(values("f6E2M3FN")))) == set(map(repr, expected))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("f8E4M3FN", [s * x for x in (0.0, 2**-9, 7 * 2**-9, 2**-6, 1.0, 448.0) for s in (1, -1)]),
        ("f8E8M0FNU", [2.0**-127, 1.0, 2.0**127]),
    ],
)
def test_edges_are_those_that_the_format_has(name, expected):
    assert set(map(repr, drawn(edges(name)))) == set(map(repr, [*expected, math.nan]))


@pytest.mark.parametrize("name", ["builtin", "mlir-opt-19", "mlir-opt-22"])
@settings(max_examples=20)
@given(data=st.data())
def test_the_compiler_reads_every_program(tool, name, data):
    name = name if name == "builtin" else tool(name)
    text = data.draw(programs(compiler=name))
    assert any(functions(probed_compiler(name, None).read(text.encode(), "drawn")))


def test_programs_shrink():
    text = find(programs("conversions", compiler="builtin"), lambda text: "arith.truncf" in text, settings=settings())
    assert text.count(" = ") <= 4


@pytest.mark.parametrize(
    "make",
    [
        lambda: codes("f9"),
        lambda: ties("f64"),
        lambda: ties("bf16", neighbours_in="f16"),
        lambda: programs("scalng", compiler="builtin"),
    ],
)
def test_a_wrong_name_or_too_narrow_a_format_is_refused(make):
    with pytest.raises(InputError):
        make()
