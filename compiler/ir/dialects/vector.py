"""The records of the `vector` dialect."""

from mxfuzz.compiler.ir.facts import ALL_OPERANDS, Effect, Role, onwards, op

op("vector.{step,constant_mask}", constant=True)
op("vector.create_mask", index_operands=Role.SIZE)
op("vector.fma", elementwise=True, vectors_only=True)
op("vector.{reduction,multi_reduction,scan,contract,outerproduct}")
op("vector.{mask,warp_execute_on_lane_0}")
op("vector.yield", terminator=True)

op("vector.{broadcast,splat}", moves=ALL_OPERANDS, splat=True)
op("vector.{shuffle,shape_cast,transpose,bitcast,interleave,deinterleave}", moves=ALL_OPERANDS)
op("vector.{from,to}_elements", "vector.{extract,insert}_strided_slice", moves=ALL_OPERANDS)
op("vector.extract{,element}", moves=slice(1), roles={onwards(1): Role.INDEX})
op("vector.insert{,element}", moves=slice(2), roles={onwards(2): Role.INDEX})

op("vector.type_cast")


def _access(pattern: str, effects: Effect, roles: dict[int | range, Role], masked: bool = False) -> None:
    op(
        pattern,
        may_trap=True,
        effects=effects,
        roles=roles,
        index_operands=Role.INDEX,
        optional_last_operand=masked,
    )


_access("vector.{load,maskedload,expandload}", Effect.READ, {0: Role.MEMORY})
_access("vector.store", Effect.WRITE, {1: Role.MEMORY})
_access("vector.{maskedstore,compressstore}", Effect.WRITE, {0: Role.MEMORY})
_access("vector.transfer_read", Effect.READ, {0: Role.MEMORY}, masked=True)
_access("vector.transfer_write", Effect.WRITE, {1: Role.MEMORY}, masked=True)
# The vector of offsets comes before the mask and the data.
_access("vector.gather", Effect.READ, {0: Role.MEMORY, -3: Role.INDEX})
_access("vector.scatter", Effect.WRITE, {0: Role.MEMORY, -3: Role.INDEX})
op("vector.print", effects=Effect.ANY)
