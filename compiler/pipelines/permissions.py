"""What passes and their options allow themselves, beyond the meaning of the ops. `oracles.readings` defines each."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from mxfuzz.compiler.interface import Flags
from mxfuzz.compiler.ir.formats import STOCK_FORMATS
from mxfuzz.compiler.pipelines.flags import Pass, parse_passes, with_inner_passes
from mxfuzz.compiler.pipelines.scripts import INTERPRETER

_BY_OPTION = {
    "saturate-fp8-truncf": ("fp8-overflow", "saturate"),
    "allow-packed-f16-round-to-zero": ("f16-rounding", "toward-zero"),
    "use-vector-alignment": ("alignment", "assumed"),
    "vectorize-reductions": ("fast-math", "reassoc"),
    "parallel-reductions": ("fast-math", "reassoc"),
    # Upstream's test of the subgroup lowering is written for 32 lanes.
    "expand-to-shuffles": ("subgroup-size", "32"),
}
_BY_PASS = {
    "iree-codegen-add-fast-math-flags": ("fast-math", "contract"),
    "iree-codegen-inject-assume-alignment": ("alignment", "assumed"),
}
_DEALLOCATING = ("buffer-deallocation-pipeline", "ownership-based-buffer-deallocation", "buffer-deallocation")
_WIDTHS = {fmt.name: fmt.width for fmt in STOCK_FORMATS}
_WIDER = ("f16", "bf16", "f32", "f64")
# This pass folds the casts that it makes.
_BF16_AS_F32 = "iree-convert-bf16-arith-to-f32"


def _listed(step: Pass, option: str) -> set[str]:
    return {name.strip() for name in step.options.get(option, "").split(",")}


def _emulated_types(step: Pass) -> set[str]:
    """The types that a pass computes in a wider one. It keeps each rounding, but lets a later pass fold it away."""
    if step.name == "arith-emulate-unsupported-floats":
        return _listed(step, "source-types") & _WIDTHS.keys()
    if step.name in ("math-extend-to-supported-types", "math-legalize-to-f32"):
        return _WIDTHS.keys() - {"f32", "f64"} - _listed(step, "extra-types")
    if step.name == "iree-convert-unsupported-float-arith":
        return {name for name, width in _WIDTHS.items() if width <= 8}
    return {"bf16"} if step.name == _BF16_AS_F32 else set()


def _assumes_distinct_buffers(step: Pass) -> bool:
    """Affine dependence analysis takes two memref values for two buffers."""
    return step.name.startswith(("affine-", "test-affine-", "test-loop-fusion", "test-loop-permutation"))


def _declared(step: Pass, is_last: bool) -> Iterator[tuple[str, str]]:
    enabled = (option for option, value in step.options.items() if value.lower() in ("true", "1"))
    yield from (_BY_OPTION[option] for option in enabled if option in _BY_OPTION)
    if step.name in _BY_PASS:
        yield _BY_PASS[step.name]
    if _assumes_distinct_buffers(step):
        yield "aliasing", "none"
    if (size := step.options.get("subgroup-size")) in ("32", "64"):
        yield "subgroup-size", size
    if (width := step.options.get("index-bitwidth")) in ("8", "16", "32"):
        yield "index-bitwidth", width
    # A target with no wider integer has no wider index.
    bits = step.options.get("widest-int-supported", "32")
    if step.name.endswith("-emulate-wide-int") and bits in ("8", "16", "32"):
        yield "index-bits", bits
    for name in _emulated_types(step):
        yield "contract-casts" if is_last and step.name != _BF16_AS_F32 else "excess-precision", name
        if (wider := step.options.get("target-type", "f32")) in _WIDER:
            yield f"through-{wider}", name


def frees_every_buffer(flags: Flags) -> bool:
    """Whether a deallocation pass comes after the last pass that turns tensors into new buffers."""
    names = [step.name for step in parse_passes(flags)]
    relevant = [name for name in names if name in _DEALLOCATING or name.endswith(("-bufferize", "-and-bufferization"))]
    return bool(relevant) and relevant[-1] in _DEALLOCATING


def permissions(flags: Flags, in_script: Flags = ()) -> tuple[str, ...]:
    """`in_script` has the passes that a transform script runs."""
    given = (parse_passes(in_script) if step.name == INTERPRETER else [step] for step in parse_passes(flags))
    steps, found = [inner for own in given for step in own for inner in with_inner_passes(step)], defaultdict(set)
    for position, step in enumerate(steps, 1):
        for name, value in _declared(step, is_last=position == len(steps)):
            found[name].add(value)
    if frees_every_buffer(flags):
        found["deallocation"].add("complete")
    return tuple(f"{name}={','.join(sorted(values))}" for name, values in found.items())
