"""The records of the `async` dialect."""

from mxfuzz.compiler.ir.facts import Effect, op

op("async.{execute,create_group,add_to_group,await,await_all}", effects=Effect.CONTROL)
op("async.yield", terminator=True)
