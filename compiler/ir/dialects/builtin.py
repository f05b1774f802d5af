"""The records of the `builtin` dialect."""

from mxfuzz.compiler.ir.facts import ALL_OPERANDS, op

op("builtin.module")
op("builtin.unrealized_conversion_cast", moves=ALL_OPERANDS)
