"""The records of the `bufferization` dialect."""

from mxfuzz.compiler.ir.facts import Effect, Role, op

op("bufferization.alloc_tensor", may_trap=True, index_operands=Role.SIZE)
op("bufferization.materialize_in_destination", may_trap=True, same_sizes=True, effects=Effect.WRITE)
op("bufferization.to_tensor", may_trap=True, same_sizes=True, effects=Effect.READ)
# It is `to_memref` up to MLIR 20.
op("bufferization.to_{buffer,memref}", same_sizes=True, effects=Effect.ALLOCATE)
op("bufferization.clone", may_trap=True, same_sizes=True, effects=Effect.READ | Effect.ALLOCATE)
op("bufferization.{dealloc,dealloc_tensor}", may_trap=True, effects=Effect.FREE)
