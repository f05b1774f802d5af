"""The records of the `util` dialect."""

from mxfuzz.compiler.ir.facts import Effect, op

op("util.func")
op("util.global", is_global=True)
op("util.return", terminator=True, returns=True)
op("util.{assume.int,align}", may_trap=True)
op("util.{optimization_barrier,unfoldable_constant}")
op("util.call", may_trap=True, effects=Effect.ANY)
op("util.global.load", effects=Effect.READ)
op("util.global.store", effects=Effect.WRITE)
