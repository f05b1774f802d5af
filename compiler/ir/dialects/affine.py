"""The records of the `affine` dialect."""

from mxfuzz.compiler.ir.facts import Effect, Role, op

op("affine.{apply,min,max}", may_trap=True)
op("affine.{delinearize_index,linearize_index}", may_trap=True, index_operands=Role.INDEX)
op("affine.for", counters=1, index_operands=Role.BOUND)
op("affine.yield", terminator=True)
# Their operands are those of a map, whose results are the indices.
op("affine.load", may_trap=True, effects=Effect.READ, index_operands=Role.INDEX)
op("affine.store", may_trap=True, effects=Effect.WRITE, roles={0: Role.DATA}, index_operands=Role.INDEX)
