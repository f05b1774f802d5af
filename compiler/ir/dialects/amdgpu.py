"""The records of the `amdgpu` dialect."""

from mxfuzz.compiler.ir.facts import Effect, Role, onwards, op

op("amdgpu.{ext_packed_fp8,packed_stoch_round_fp8}")
op("amdgpu.packed_trunc_2xfp8", optional_last_operand=True)
op("amdgpu.scaled_ext_packed", roles={1: Role.SCALE})
op("amdgpu.packed_scaled_trunc", roles={0: Role.SCALED, 1: Role.SCALE})
op("amdgpu.{mfma,sparse_mfma,wmma,dpp,swizzle_bitmode,permlane_swap}")
op("amdgpu.gather_to_lds", may_trap=True, effects=Effect.READ | Effect.WRITE)
op("amdgpu.transpose_load", may_trap=True, effects=Effect.READ)
op("amdgpu.scaled_mfma", roles={range(3, 5): Role.SCALE})
op("amdgpu.fat_raw_buffer_cast", optional_last_operand=True)
op("amdgpu.{lds_barrier,sched_barrier}", effects=Effect.CONTROL)


def _buffer_access(pattern: str, memory: int, effects: Effect) -> None:
    roles: dict[int | range, Role] = {memory: Role.MEMORY, onwards(memory + 1): Role.INDEX}
    op(pattern, may_trap=True, effects=effects, roles=roles, optional_last_operand=True)


_buffer_access("amdgpu.raw_buffer_load", 0, Effect.READ)
_buffer_access("amdgpu.raw_buffer_store", 1, Effect.WRITE)
_buffer_access("amdgpu.raw_buffer_atomic_{fadd,fmax,smax,umin}", 1, Effect.READ | Effect.WRITE)
_buffer_access("amdgpu.raw_buffer_atomic_cmpswap", 2, Effect.READ | Effect.WRITE)
