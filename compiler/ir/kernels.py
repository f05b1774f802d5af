"""The convention by which a kernel stands for a function that takes and returns values.

The kernel has a parameter for each argument and then for each result, and returns nothing. A memref argument stays as
it is. Any other value has a buffer of its own, with its lanes in row-major order. A lane takes the smallest power of
two of bytes that holds it, and lies in the low bits.

A lowered kernel takes bare pointers. One that uses no buffer may have no parameters at all.
"""

from __future__ import annotations

from mxfuzz.compiler.ir.ops import Program

# A unit attribute on the kernel. Without it, a function is never taken to follow this convention.
THROUGH_BUFFERS = "fuzz.through_buffers"


def is_kernel_of(program: Program, source: Program) -> bool:
    """Whether `program` follows the convention for the signature of `source`."""
    return THROUGH_BUFFERS in program.function.attrs and THROUGH_BUFFERS not in source.function.attrs
