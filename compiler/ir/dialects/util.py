"""The records of the `util` dialect."""

from mxfuzz.compiler.ir.facts import op

op("util.func")
op("util.global", is_global=True)
op("util.return", terminator=True, returns=True)
op("util.assume.int", may_trap=True)
op("util.optimization_barrier")
