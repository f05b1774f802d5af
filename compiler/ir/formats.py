"""The float formats, by name."""

from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.types import FloatType

F4E2M1FN = FloatType("f4E2M1FN", 2, 1, 1, "none")
F6E2M3FN = FloatType("f6E2M3FN", 2, 3, 1, "none")
F6E3M2FN = FloatType("f6E3M2FN", 3, 2, 3, "none")
F8E5M2 = FloatType("f8E5M2", 5, 2, 15)
F8E4M3 = FloatType("f8E4M3", 4, 3, 7)
F8E3M4 = FloatType("f8E3M4", 3, 4, 3)
F8E4M3FN = FloatType("f8E4M3FN", 4, 3, 7, "all-ones")
F8E5M2FNUZ = FloatType("f8E5M2FNUZ", 5, 2, 16, "negative-zero")
F8E4M3FNUZ = FloatType("f8E4M3FNUZ", 4, 3, 8, "negative-zero")
F8E4M3B11FNUZ = FloatType("f8E4M3B11FNUZ", 4, 3, 11, "negative-zero")
F8E8M0FNU = FloatType("f8E8M0FNU", 8, 0, 127, "all-ones", signed=False, has_zero=False)
BF16 = FloatType("bf16", 8, 7, 127)
F16 = FloatType("f16", 5, 10, 15)
TF32 = FloatType("tf32", 8, 10, 127)
F32 = FloatType("f32", 8, 23, 127)
F64 = FloatType("f64", 11, 52, 1023)

STOCK_FORMATS = (
    *(F4E2M1FN, F6E2M3FN, F6E3M2FN, F8E4M3FN, F8E5M2, F8E4M3, F8E3M4),
    *(F8E4M3FNUZ, F8E5M2FNUZ, F8E4M3B11FNUZ, F8E8M0FNU, BF16, F16, TF32, F32, F64),
)
FORMATS = {fmt.name: fmt for fmt in STOCK_FORMATS}


def declare_format(fmt: FloatType) -> None:
    """Make a user's format known to readers, generators and passes in this process."""
    if FORMATS.setdefault(fmt.name, fmt) is not fmt:
        raise InputError(f"the format {fmt.name} is already declared with other fields")
