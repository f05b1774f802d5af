"""The records of the `gpu` dialect."""

from mxfuzz.compiler.ir.facts import Effect, Role, op

op("gpu.{module,func}")
op("gpu.return", terminator=True, returns=True)
op("gpu.{yield,terminator}", terminator=True)
op("gpu.{launch,launch_func}", may_trap=True, effects=Effect.ANY)

op("gpu.{block_dim,block_id,grid_dim,lane_id,thread_id}")
op("gpu.{shuffle,subgroup_reduce}", may_trap=True)
op("gpu.warp_execute_on_lane_0")
op("gpu.barrier", effects=Effect.CONTROL)

op("gpu.alloc", effects=Effect.ALLOCATE, index_operands=Role.SIZE)
op("gpu.dealloc", may_trap=True, effects=Effect.FREE)
op("gpu.memcpy", may_trap=True, same_sizes=True, effects=Effect.READ | Effect.WRITE)
