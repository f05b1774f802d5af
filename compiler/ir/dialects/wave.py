"""The records of the `wave` dialect."""

from mxfuzz.compiler.ir.facts import Effect, Role, onwards, op

op("wave.load", may_trap=True, effects=Effect.READ, roles={0: Role.MEMORY, onwards(1): Role.INDEX})
op("wave.store", may_trap=True, effects=Effect.WRITE, roles={1: Role.MEMORY, onwards(2): Role.INDEX})
op("wave.{splat,convert_layout}")
