"""The records of the `func` dialect."""

from mxfuzz.compiler.ir.facts import Effect, op

op("func.func")
op("func.call", may_trap=True, effects=Effect.ANY)
op("func.return", terminator=True, returns=True)
