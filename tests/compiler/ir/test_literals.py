import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

from mxfuzz.compiler.ir import formats as f
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.literals import float_bits, float_value
from mxfuzz.compiler.ir.types import FloatType

DTYPES = {
    f.F4E2M1FN: ml_dtypes.float4_e2m1fn,
    f.F6E2M3FN: ml_dtypes.float6_e2m3fn,
    f.F6E3M2FN: ml_dtypes.float6_e3m2fn,
    f.F8E5M2: ml_dtypes.float8_e5m2,
    f.F8E4M3: ml_dtypes.float8_e4m3,
    f.F8E3M4: ml_dtypes.float8_e3m4,
    f.F8E4M3FN: ml_dtypes.float8_e4m3fn,
    f.F8E5M2FNUZ: ml_dtypes.float8_e5m2fnuz,
    f.F8E4M3FNUZ: ml_dtypes.float8_e4m3fnuz,
    f.F8E4M3B11FNUZ: ml_dtypes.float8_e4m3b11fnuz,
    f.F8E8M0FNU: ml_dtypes.float8_e8m0fnu,
}


@pytest.mark.parametrize("fmt", DTYPES, ids=str)
def test_every_code_has_the_value_that_ml_dtypes_gives_it(fmt):
    values = np.arange(1 << fmt.width, dtype=np.uint8).view(DTYPES[fmt]).astype(np.float64).tolist()
    assert [repr(float_value(code, fmt)) for code in range(len(values))] == list(map(repr, values))
    assert all(float_bits(value, fmt) == code for code, value in enumerate(values) if not math.isnan(value))


@pytest.mark.parametrize(
    "fmt", [f.F4E2M1FN, f.F8E4M3FN, f.F8E5M2FNUZ, FloatType("f8E5M3FNU", 5, 3, 15, "all-ones", False)]
)
def test_ties_go_to_even_and_their_neighbours_to_the_nearer(fmt):
    for code in range(fmt.max_code):
        tie, nudge = Fraction(float_value(code, fmt) + float_value(code + 1, fmt)) / 2, Fraction(1, 10**40)
        assert [float_bits(x, fmt) for x in (tie - nudge, tie, tie + nudge)] == [code, code + code % 2, code + 1]


@pytest.mark.parametrize(
    ("value", "fmt", "bits"),
    [
        (65520.0, f.F16, 0x7C00),
        (-1e9, f.F8E4M3FN, 0xFF),
        (-math.inf, f.F4E2M1FN, 0xF),
        (-1e-30, f.F8E4M3FNUZ, 0),
        (0.0, f.F8E8M0FNU, 0),
        (5e-324, f.F64, 1),
    ],
)
def test_values_outside_the_range_take_the_formats_edge(value, fmt, bits):
    assert float_bits(value, fmt) == bits


@pytest.mark.parametrize(("value", "fmt"), [(math.nan, f.F4E2M1FN), (-1.0, f.F8E8M0FNU)])
def test_a_nan_or_sign_that_the_format_lacks_is_refused(value, fmt):
    with pytest.raises(InputError, match=fmt.name):
        float_bits(value, fmt)
