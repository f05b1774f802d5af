"""The records of the `memref` dialect."""

from mxfuzz.compiler.ir.facts import Effect, Role, onwards, op

op("memref.global", is_global=True)
op("memref.get_global")
op("memref.{alloc,alloca}", effects=Effect.ALLOCATE, index_operands=Role.SIZE)
op("memref.dealloc", may_trap=True, effects=Effect.FREE)
op("memref.realloc", may_trap=True, effects=Effect.READ | Effect.ALLOCATE | Effect.FREE, index_operands=Role.SIZE)
op("memref.alloca_scope")
op("memref.{alloca_scope.return,atomic_yield}", terminator=True)

_UPDATE = Effect.READ | Effect.WRITE
_LOADS: dict[int | range, Role] = {0: Role.MEMORY, onwards(1): Role.INDEX}
_STORES: dict[int | range, Role] = {1: Role.MEMORY, onwards(2): Role.INDEX}
op("memref.load", may_trap=True, effects=Effect.READ, roles=_LOADS)
op("memref.store", may_trap=True, effects=Effect.WRITE, roles=_STORES)
op("memref.atomic_rmw", may_trap=True, effects=_UPDATE, roles=_STORES)
op("memref.generic_atomic_rmw", may_trap=True, effects=_UPDATE, roles=_LOADS)
op("memref.copy", may_trap=True, same_sizes=True, effects=_UPDATE)
op("memref.dma_{start,wait}", may_trap=True, effects=Effect.ANY, index_operands=Role.INDEX)
op("memref.prefetch", index_operands=Role.INDEX)

op("memref.dim", may_trap=True, measures=True, roles={1: Role.INDEX})
op("memref.{rank,extract_strided_metadata,extract_aligned_pointer_as_index}")
op("memref.transpose")
op("memref.memory_space_cast", same_sizes=True)
op("memref.{cast,assume_alignment}", may_trap=True, same_sizes=True)
op("memref.{collapse_shape,distinct_objects}", may_trap=True)
op("memref.reshape", may_trap=True, effects=Effect.READ)
op("memref.expand_shape", may_trap=True, index_operands=Role.SIZE)
# Offsets, sizes and strides are all held against the source's sizes.
op("memref.{subview,reinterpret_cast,view}", may_trap=True, index_operands=Role.INDEX)
