"""The `index` dialect, which is `arith` on 64 bits."""

from mxfuzz.oracles.dialects.arith import comparison
from mxfuzz.oracles.machine.registry import MEANINGS, Kernel, Spec, meaning, width_of
from mxfuzz.oracles.machine.values import full

_AS_ARITH = {
    "constant": "constant",
    "bool.constant": "constant",
    "casts": "index_cast",
    "castu": "index_castui",
    **{name: f"{name}i" for name in ("add", "sub", "mul", "and", "or", "xor", "shl", "floordivs")},
    **{name + sign: f"{name}{sign}i" for name in ("div", "ceildiv", "rem", "max", "min", "shr") for sign in "su"},
}
for _name, _arith in _AS_ARITH.items():
    meaning(f"index.{_name}")(MEANINGS[f"arith.{_arith}"])


@meaning("index.cmp")
def compare(spec: Spec) -> Kernel:
    return comparison(spec, spec.keyword("pred"))


@meaning("index.sizeof")
def sizeof(spec: Spec) -> Kernel:
    width = width_of(spec.result)
    return lambda m: full(width, width)
