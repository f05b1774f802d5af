"""The records of the `tensor` dialect."""

from mxfuzz.compiler.ir.facts import Effect, Role, onwards, op

op("tensor.{empty,generate}", may_trap=True, index_operands=Role.SIZE)
op("tensor.splat", may_trap=True, roles={onwards(1): Role.SIZE})
op("tensor.{from_elements,rank}")
op("tensor.dim", may_trap=True, measures=True, roles={1: Role.INDEX})
op("tensor.extract", may_trap=True, roles={onwards(1): Role.INDEX})
op("tensor.insert", may_trap=True, roles={onwards(2): Role.INDEX})
op("tensor.{gather,scatter}", may_trap=True, roles={-1: Role.INDEX})
# Offsets and strides are both held against the sizes of the whole tensor.
_SLICE = (Role.INDEX, Role.SIZE, Role.INDEX)
op("tensor.extract_slice", may_trap=True, segment_roles=(Role.DATA, *_SLICE))
op("tensor.insert_slice", may_trap=True, segment_roles=(Role.DATA, Role.DATA, *_SLICE))
op("tensor.parallel_insert_slice", may_trap=True, effects=Effect.CONTROL, segment_roles=(Role.DATA, Role.DATA, *_SLICE))
op("tensor.{pad,expand_shape}", may_trap=True, index_operands=Role.SIZE)
op("tensor.{concat,collapse_shape}", may_trap=True)
op("tensor.reshape", may_trap=True, roles={1: Role.SIZE})
op("tensor.cast", may_trap=True, same_sizes=True)
op("tensor.bitcast", same_sizes=True)
op("tensor.yield", terminator=True)
# In `linalg` from MLIR 21.
op("tensor.{pack,unpack}", may_trap=True, index_operands=Role.SIZE)
