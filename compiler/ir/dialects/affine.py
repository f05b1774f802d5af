"""The records of the `affine` dialect."""

from mxfuzz.compiler.ir.facts import Effect, Role, op

op("affine.{apply,min,max}", may_trap=True)
op("affine.{delinearize_index,linearize_index}", may_trap=True, index_operands=Role.INDEX)
op("affine.for", counters=1, index_operands=Role.BOUND)
op("affine.parallel", may_trap=True, index_operands=Role.BOUND)
op("affine.if", may_trap=True)
op("affine.yield", terminator=True)
# Their operands are those of a map, whose results are the indices.
op("affine.{load,vector_load}", may_trap=True, effects=Effect.READ, index_operands=Role.INDEX)
op("affine.{store,vector_store}", may_trap=True, effects=Effect.WRITE, roles={0: Role.DATA}, index_operands=Role.INDEX)
op("affine.prefetch", index_operands=Role.INDEX)
op("affine.dma_{start,wait}", may_trap=True, effects=Effect.ANY, index_operands=Role.INDEX)
