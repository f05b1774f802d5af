"""Compliance with the OCP Microscaling (MX) formats."""

from mxfuzz.compiler.builtin.passes.rewrite import Declined, Rewriter, rewrite
from mxfuzz.compiler.builtin.passes.scaling import SCALING_OPS, scale_origin, scale_per_lane
from mxfuzz.compiler.ir.formats import F4E2M1FN, F6E2M3FN, F6E3M2FN, F8E4M3FN, F8E5M2, F8E8M0FNU
from mxfuzz.compiler.ir.ops import Op
from mxfuzz.compiler.ir.types import I8, Type, element_of

# MXFP8, MXFP6, MXFP4 and MXINT8.
ELEMENTS = (F8E4M3FN, F8E5M2, F6E2M3FN, F6E3M2FN, F4E2M1FN, I8)
BLOCK_SIZE = 32


def violations(element: Type, scale: Type, block_size: int) -> list[str]:
    """List the ways in which these parameters break the MX specification. Empty if they comply."""
    rules = (
        (element in ELEMENTS, f"the element type is {element}, not one of {', '.join(map(str, ELEMENTS))}"),
        (scale is F8E8M0FNU, f"the scale type is {scale}, not {F8E8M0FNU}"),
        (block_size == BLOCK_SIZE, f"the block size is {block_size}, not {BLOCK_SIZE}"),
    )
    return [message for holds, message in rules if not holds]


def _sharing(b: Rewriter, op: Op) -> int:
    """The number of elements that share one scale, as far as the IR shows."""
    lanes = scale_origin(b, scale_per_lane(b, op))[1]
    return len(lanes) // len(set(lanes))


def verify_mx(module: Op, *, block_size: int = 0) -> None:
    """Reject a scaling op that is not OCP MX. With no `block-size`, the broadcast of each scale gives it."""

    def check(b: Rewriter, op: Op) -> None:
        value, scale = op.operands
        narrow = value if op.name == "arith.scaling_extf" else op.results[0]
        if found := violations(element_of(narrow.type), element_of(scale.type), block_size or _sharing(b, op)):
            raise Declined(f"{op.name} is not OCP MX: {'; '.join(found)}")

    rewrite(module, dict.fromkeys(SCALING_OPS, check))
