import ml_dtypes
import numpy as np
import pytest

from mxfuzz.compiler.ir import formats as f
from mxfuzz.compiler.ir.types import IntType
from mxfuzz.fuzz.generators.constants import code_of, specials, ties

DTYPES = {
    f.F4E2M1FN: ml_dtypes.float4_e2m1fn,
    f.F8E4M3FN: ml_dtypes.float8_e4m3fn,
    f.F8E5M2FNUZ: ml_dtypes.float8_e5m2fnuz,
    f.F8E8M0FNU: ml_dtypes.float8_e8m0fnu,
}


def values(fmt):
    return np.arange(1 << fmt.width, dtype=np.uint8).view(DTYPES[fmt]).astype(np.float64)


@pytest.mark.parametrize("fmt", DTYPES, ids=str)
def test_each_finite_value_gets_its_own_code(fmt):
    codes = [code for code, value in enumerate(values(fmt)) if np.isfinite(value) and value != 0]
    assert [code_of(values(fmt)[code], fmt) for code in codes] == codes


@pytest.mark.parametrize("fmt", DTYPES, ids=str)
def test_ties_lie_halfway_between_neighbours(fmt):
    grid = values(fmt)[: fmt.max_code + 1]
    found = np.array(ties(f.F64, fmt), np.uint64).view(np.float64)
    assert len(np.intersect1d(found, (grid[1:] + grid[:-1]) / 2)) >= 4


@pytest.mark.parametrize("type_", [*f.STOCK_FORMATS, *map(IntType, (1, 2, 8, 64))], ids=str)
def test_special_values_fit_their_type(type_):
    assert all(0 <= code < 1 << type_.width for code in specials(type_))
