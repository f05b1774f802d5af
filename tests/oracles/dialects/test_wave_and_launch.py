import numpy as np
import pytest

from mxfuzz.compiler.ir.custom.parser import parse
from mxfuzz.compiler.ir.custom.pretty import print_custom
from mxfuzz.compiler.ir.ops import Program, same_ir
from mxfuzz.oracles.execute import execute
from mxfuzz.oracles.machine.setup import Setup

TILES = """func.func @f(%in: memref<18x17xi32>, %out: memref<16x16xi32>, %i: index, %k: i32) {
  %0 = arith.constant 0 : index
  %1 = arith.constant 1 : index
  %a = wave.load %in[%i, %1] : memref<18x17xi32>, MFMA
  %b = wave.convert_layout %a : MFMA to BLOCKED
  %s = wave.splat %k : BLOCKED
  %c = arith.addi %b, %s : BLOCKED
  wave.store %c, %out[%0, %0] : memref<16x16xi32>, BLOCKED
  return
}""".replace("MFMA", "!wave.tile<16x16xi32, mfma<16>>").replace(
    "BLOCKED", "!wave.tile<16x16xi32, blocked<[1, 4], [16, 4]>>"
)
# Each thread writes 100 * (block's y) + 10 * (block's x) + (thread's x), at its own place.
LAUNCH = """module attributes {gpu.container_module} {
  gpu.module @device {
    gpu.func @number(%m: memref<2x2x3xindex>) kernel {
      %y = gpu.block_id y
      %x = gpu.block_id x
      %t = gpu.thread_id x
      %10 = arith.constant 10 : index
      %a = arith.muli %y, %10 : index
      %b = arith.addi %a, %x : index
      %c = arith.muli %b, %10 : index
      %d = arith.addi %c, %t : index
      memref.store %d, %m[%y, %x, %t] : memref<2x2x3xindex>
      gpu.return
    }
  }
  func.func @f(%host: memref<2x2x3xindex>, %threads: index) {
    %1 = arith.constant 1 : index
    %2 = arith.constant 2 : index
    %m = gpu.alloc () : memref<2x2x3xindex>
    gpu.memcpy %m, %host : memref<2x2x3xindex>, memref<2x2x3xindex>
    gpu.launch_func @device::@number blocks in (%2, %2, %1) threads in (%threads, %1, %1) args(%m : memref<2x2x3xindex>)
    gpu.memcpy %host, %m : memref<2x2x3xindex>, memref<2x2x3xindex>
    gpu.dealloc %m : memref<2x2x3xindex>
    return
  }
}"""


def launch(threads, text=LAUNCH):
    inputs = [np.full((2, 2, 3, len(threads)), 7, np.uint64), np.array(threads, np.uint64)]
    return execute(Program(parse(text)), inputs, Setup())


def test_a_tile_is_its_logical_value_and_must_be_in_bounds():
    memory = np.arange(18 * 17, dtype=np.uint32).reshape(18, 17)
    arrays = [np.stack([array] * 2, -1) for array in (memory, np.zeros((16, 16), np.uint32))]
    outcome = execute(Program(parse(TILES)), [*arrays, np.array([2, 3], np.uint64), np.full(2, 5, np.uint32)], Setup())
    assert (outcome.outputs[1].value.bits[..., 0] == memory[2:, 1:] + 5).all()
    assert outcome.undefined.tolist() == [False, True]


def test_wave_ops_read_back_as_printed():
    assert same_ir(parse(print_custom(parse(TILES))), parse(TILES))


def test_a_launch_runs_every_thread_of_each_input():
    written = launch([3, 2]).outputs[0].value.bits.reshape(12, 2).T.tolist()
    assert written[0] == [0, 1, 2, 10, 11, 12, 100, 101, 102, 110, 111, 112]
    assert written[1] == [0, 1, 7, 10, 11, 7, 100, 101, 7, 110, 111, 7]


def test_an_empty_launch_does_nothing_and_one_out_of_bounds_is_undefined():
    outcome = launch([0, 1, 4])
    assert outcome.undefined.tolist() == [False, False, True]
    assert (outcome.outputs[0].value.bits[..., 0] == 7).all()


REVERSE = """
module attributes {gpu.container_module} {
  func.func @host(%m: memref<128xi32>) {
    %1 = arith.constant 1 : index
    %n = arith.constant 128 : index
    gpu.launch_func @device::@reverse blocks in (%1, %1, %1) threads in (%n, %1, %1) args(%m : memref<128xi32>)
    return
  }
  gpu.module @device {
    gpu.func @reverse(%m: memref<128xi32>) workgroup(%lds: memref<128xi32, 3>) kernel {
      %t = gpu.thread_id x
      %last = arith.constant 127 : index
      %other = arith.subi %last, %t : index
      %v = memref.load %m[%t] : memref<128xi32>
      memref.store %v, %lds[%t] : memref<128xi32, 3>
      gpu.barrier
      %w = memref.load %lds[%other] : memref<128xi32, 3>
      memref.store %w, %m[%t] : memref<128xi32>
      gpu.return
    }
  }
}"""


def reverse(text):
    return execute(Program(parse(text), ("host",)), [np.arange(256, dtype=np.uint32).reshape(128, 2)], Setup())


def test_waves_meet_in_lds_after_a_barrier():
    assert (reverse(REVERSE).outputs[0].value.bits == np.arange(256).reshape(128, 2)[::-1]).all()


def test_waves_race_without_the_barrier():
    reason = reverse(REVERSE.replace("gpu.barrier", "")).reason(1)
    assert reason.startswith("a race on byte 508 of allocation 1 in LDS: wave 1 of workgroup (0, 0, 0)")


def test_atomics_of_all_work_items_add_up():
    body = REVERSE[REVERSE.index("%t = gpu.thread_id") : REVERSE.index("gpu.return")]
    adding = """%0 = arith.constant 0 : index
      %1 = arith.constant 1 : i32
      %old = memref.atomic_rmw addi %1, %m[%0] : (i32, memref<128xi32>) -> i32
      """
    outcome = reverse(REVERSE.replace("workgroup(%lds: memref<128xi32, 3>)", "").replace(body, adding))
    assert (outcome.outputs[0].value.bits[0].tolist(), outcome.undefined.any()) == ([128, 129], False)


def test_work_items_that_never_meet_race_in_global_memory():
    direct = REVERSE.replace("workgroup(%lds: memref<128xi32, 3>)", "").replace("gpu.barrier", "")
    direct = direct.replace("%lds", "%m").replace("128xi32, 3", "128xi32")
    assert "of argument 0: work-item" in reverse(direct).reason(1)


@pytest.mark.parametrize(
    ("known", "undefined"),
    [("known_block_size = array<i32: 3, 1, 1>", [True, False]), ("known_grid_size = array<i32: 2, 1, 1>", [True] * 2)],
)
def test_a_launch_must_have_the_sizes_that_its_kernel_knows(known, undefined):
    text = LAUNCH.replace(") kernel {", f") kernel attributes {{{known}}} {{")
    assert launch([2, 3], text).undefined.tolist() == undefined
