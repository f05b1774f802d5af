"""The `math` dialect."""

from dataclasses import replace

from mxfuzz.compiler.ir.custom.declaration import table
from mxfuzz.compiler.ir.custom.dialects.arith import elementwise, modified, same_container

_UNARY = (
    "absf ceil floor round roundeven trunc sqrt rsqrt cbrt exp exp2 expm1 log log2 log10 log1p erf erfc"
    " sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
)
_FPOWI = modified("a:floats b:ints", "result=a", "$a, $b", "fastmath", "type(a), type(b)")
_FAMILIES = {
    _UNARY: elementwise(1, "floats", "fastmath"),
    "atan2 copysign powf": elementwise(2, "floats", "fastmath"),
    "fma": elementwise(3, "floats", "rounding fastmath"),
    "absi ctlz cttz ctpop": elementwise(1, "ints"),
    "ipowi": elementwise(2, "ints"),
    "isfinite isinf isnan isnormal": replace(
        elementwise(1, "floats", "fastmath", "result=bools(a)"), syntax=" $a$attrs : type(a)"
    ),
    "sincos": elementwise(1, "floats", "fastmath", "sin=a cos=a"),
    "clampf": modified("a:floats low=a high=a", "result=a", "$a to [$low, $high]", "fastmath", "type(a)"),
    "fpowi": replace(_FPOWI, check=lambda view: same_container(view, "a", "b")),
}
OPS = table("math", _FAMILIES)
