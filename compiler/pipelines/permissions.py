"""What passes and their options allow themselves, beyond the meaning of the ops. `oracles.readings` defines each."""

from __future__ import annotations

from mxfuzz.compiler.interface import Flags
from mxfuzz.compiler.ir.formats import STOCK_FORMATS
from mxfuzz.compiler.pipelines.flags import Pass, parse_passes

_BY_OPTION = {
    "saturate-fp8-truncf": "fp8-overflow=saturate",
    "allow-packed-f16-round-to-zero": "f16-rounding=toward-zero",
}
_WIDTHS = {fmt.name: fmt.width for fmt in STOCK_FORMATS}


def _listed(step: Pass, option: str) -> set[str]:
    return {name.strip() for name in step.options.get(option, "").split(",")}


def _between_contract_casts(step: Pass) -> set[str]:
    """The types that a pass computes in a wider one. It keeps each rounding, but lets a later pass fold it away."""
    if step.name == "arith-emulate-unsupported-floats":
        return _listed(step, "source-types") & _WIDTHS.keys()
    if step.name in ("math-extend-to-supported-types", "math-legalize-to-f32"):
        return _WIDTHS.keys() - {"f32", "f64"} - _listed(step, "extra-types")
    if step.name == "iree-convert-unsupported-float-arith":
        return {name for name, width in _WIDTHS.items() if width <= 8}
    return set()


def permissions(flags: Flags) -> tuple[str, ...]:
    steps = parse_passes(flags)
    enabled = {option for step in steps for option, value in step.options.items() if value.lower() in ("true", "1")}
    found = [permission for option, permission in _BY_OPTION.items() if option in enabled]
    # A target with no wider integer has no wider index.
    widest = {s.options.get("widest-int-supported", "32") for s in steps if s.name == "arith-emulate-wide-int"}
    found += [f"index-bits={bits}" for bits in sorted(widest & {"8", "16", "32"}, key=int)[:1]]
    emulated = {name for step in steps[:-1] for name in _between_contract_casts(step)}
    # This pass folds its own casts.
    emulated.update("bf16" for step in steps if step.name == "iree-convert-bf16-arith-to-f32")
    return (*found, f"excess-precision={','.join(sorted(emulated))}") if emulated else tuple(found)
