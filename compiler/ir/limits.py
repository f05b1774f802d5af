"""Every limit on input, each with its reason."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    # Upstream's largest test files are about 1 MB.
    file_bytes: int = 16 << 20
    # Regions, types and attributes are read and evaluated by recursion.
    nesting: int = 64
    # One input of a vector must fit in memory many times over: every op keeps a result.
    vector_elements: int = 1 << 16
    # Of one buffer or tensor, for one input.
    memref_elements: int = 1 << 20
    # Of one structured op. One input of a float matmul of this size takes some seconds.
    linalg_points: int = 1 << 24
    # A run of a source function ends once it is past both of these: its loop trips, branches and calls, and the ops
    # that it has run. The second admits a 48x48x48 matmul as scalar loops, and takes about 5 seconds.
    steps: int = 20_000
    work: int = 1_000_000
    # A lowering may turn one source op into a loop, so the target gets more.
    target_steps: int = 400_000
    target_work: int = 10_000_000
    # Of one compiler process. A batch of 200 expanded programs prints about 10 MB.
    compiler_output_bytes: int = 128 << 20
    compiler_memory_bytes: int = 8 << 30
    # For one function. Stock pipelines take milliseconds.
    compiler_seconds: float = 10.0
    # For one module through `iree-compile`, which takes about a second for a matmul.
    kernel_compiler_seconds: float = 60.0
    # Of one launch, and of the ops that all work-items of a call run. The second is about a minute of simulation.
    work_items: int = 1 << 24
    kernel_work: int = 1 << 32
    # Of one wave, so that a loop that never ends is given up in some seconds. A 256x256x2048 matmul takes 12,000.
    wave_ops: int = 300_000
    # Finding races takes 36 bytes for each byte that a kernel writes.
    device_buffer_bytes: int = 16 << 20


LIMITS = Limits()
