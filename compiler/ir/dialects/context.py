"""The records of the ops that `oracles.context` writes. No compiler ever sees them."""

from mxfuzz.compiler.ir.facts import Effect, Role, onwards, op

op("mxfuzz.view", may_trap=True, roles={1: Role.START, onwards(2): Role.BOUND})
op("mxfuzz.{log_calls,call}", effects=Effect.ANY)
op("mxfuzz.repeat", index_operands=Role.SIZE)
op("mxfuzz.launch_index")
op("mxfuzz.{choose_samples,sample}", effects=Effect.CONTROL)
