"""The records of the `cf` dialect."""

from mxfuzz.compiler.ir.facts import Effect, op

op("cf.assert", effects=Effect.CONTROL)
op("cf.{br,cond_br,switch}", terminator=True)
