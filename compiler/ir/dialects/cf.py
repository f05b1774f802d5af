"""The records of the `cf` dialect."""

from mxfuzz.compiler.ir.facts import Effect, Role, op

op("cf.assert", effects=Effect.CONTROL)
op("cf.{br,switch}", terminator=True)
op("cf.cond_br", terminator=True, roles={0: Role.CONDITION})
