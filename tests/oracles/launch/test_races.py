"""Launches of two workgroups of two waves each."""

import numpy as np
import pytest

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.oracles.amd.races import KernelFault
from mxfuzz.oracles.dialects.launch import fresh_buffer
from mxfuzz.oracles.launch.grid import Binding, Launch, without_races
from mxfuzz.oracles.machine.setup import Setup
from mxfuzz.oracles.machine.values import Unsupported
from mxfuzz.oracles.readings import Semantics

KERNEL = """
llvm.mlir.global private @lds() {addr_space = 3 : i32} : !llvm.array<128 x i32>
llvm.func @k(%out: !llvm.ptr<1>) {
  %c64 = llvm.mlir.constant(64 : i32) : i32
  %c128 = llvm.mlir.constant(128 : i32) : i32
  %item = rocdl.workitem.id.x : i32
  %group = rocdl.workgroup.id.x : i32
  %other = llvm.xor %item, %c64 : i32
  %first = llvm.mul %group, %c128 : i32
  %id = llvm.add %first, %item : i32
  %lds = llvm.mlir.addressof @lds : !llvm.ptr<3>
  %mine = llvm.getelementptr %lds[%item] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
  %theirs = llvm.getelementptr %lds[%other] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
  %result = llvm.getelementptr %out[%id] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  %overlap = llvm.getelementptr %out[%item] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  BODY
  llvm.return
}
"""
WRITE, WRITE_THEIRS = "llvm.store %id, %mine : i32, !llvm.ptr<3>", "llvm.store %id, %theirs : i32, !llvm.ptr<3>"
READ = "%x = llvm.load %theirs : !llvm.ptr<3> -> i32\nllvm.store %x, %result : i32, !llvm.ptr<1>"
BARRIER, SIGNAL, WAIT = "rocdl.s.barrier", "rocdl.s.barrier.signal id = -1", "rocdl.s.barrier.wait id = -1"
IN_ONE_WAVE = '%low = llvm.icmp "ult" %item, %c64 : i32\nllvm.cond_br %low, ^a, ^b\n^a:\n{}\nllvm.br ^b\n^b:'


@pytest.fixture(scope="module")
def launch(tool):
    compiler = find_compiler(tool("mlir-opt-22"))

    def run(*body):
        module = compiler.read(KERNEL.replace("BODY", "\n".join(body)).encode(), "kernel")

        def call(device):
            out = fresh_buffer(1024, 0xFF)
            out.watcher = device.races.watch("the result", out.data, across_groups=True)
            device.run(Launch(Program(module, ("k",)), (2, 1, 1), (128, 1, 1), 64, [Binding(out)]))
            return out

        out, _ = without_races(Setup(Semantics("gfx950")), 0xFF, call, lambda out: np.count_nonzero(out.marks))
        return out.data[0, :1024].view(np.int32).tolist()

    return run


@pytest.mark.parametrize("barrier", [[BARRIER], [SIGNAL, WAIT]])
def test_after_a_barrier_a_wave_reads_what_another_of_its_workgroup_wrote(launch, barrier):
    assert launch(WRITE, *barrier, READ) == [item ^ 64 for item in range(256)]


@pytest.mark.parametrize(
    ("body", "order"),
    [
        ([WRITE, READ], "read after write"),
        ([WRITE, SIGNAL, READ, WAIT], "read after write"),
        ([SIGNAL, WRITE, WAIT, READ], "read after write"),
        ([WRITE, BARRIER, READ, "llvm.store %c64, %mine : i32, !llvm.ptr<3>"], "write after read"),
        ([WRITE, WRITE_THEIRS, BARRIER, READ], "write after write"),
        (["llvm.store %item, %lds : i32, !llvm.ptr<3>", BARRIER, READ.replace("%theirs", "%lds")], "write after write"),
    ],
)
def test_a_race_in_lds_names_its_byte_and_both_waves(launch, body, order):
    with pytest.raises(
        KernelFault, match=r"byte \d+ of @lds in LDS: wave \d of workgroup \(0, 0, 0\).* and wave \d"
    ) as error:
        launch(*body)
    assert error.value.kind == f"a race in LDS, {order}"
    assert "wave 0" in str(error.value) and "wave 1" in str(error.value)


LOAD, STORE = "%x = llvm.load %overlap : !llvm.ptr<1> -> i32", "llvm.store {}, %result : i32, !llvm.ptr<1>"


def test_a_barrier_does_not_order_two_workgroups(launch):
    with pytest.raises(KernelFault, match=r"the result: wave 0 of workgroup \(0, 0, 0\).*writes.*\(1, 0, 0\).*reads"):
        launch(STORE.format("%id"), BARRIER, LOAD, STORE.format("%x"))


def test_workgroups_that_all_update_one_cell_alike_race(launch):
    with pytest.raises(KernelFault, match=r"reads it, and .* writes it"):
        launch(LOAD, "%y = llvm.add %x, %c64 : i32", "llvm.store %y, %overlap : i32, !llvm.ptr<1>")


def test_a_racing_read_whose_value_is_discarded_is_no_finding(launch):
    own = (
        '%own = llvm.icmp "eq" %id, %item : i32',
        "%y = llvm.select %own, %x, %id : i1, i32",
        "%z = llvm.add %y, %c64 : i32",
    )
    assert launch(LOAD, *own, STORE.format("%z")) == [63] * 128 + list(range(192, 320))


def test_waves_that_all_write_one_value_and_read_it_back_do_not_race(launch):
    body = "llvm.store %c64, %lds : i32, !llvm.ptr<3>", READ.replace("%theirs", "%lds")
    assert launch(*body) == [64] * 256


def test_fresh_lds_holds_the_fill(launch):
    assert launch(READ) == [-1] * 256


def test_a_branch_that_differs_by_wave_runs_only_in_that_wave(launch):
    stored = launch(IN_ONE_WAVE.format("llvm.store %id, %result : i32, !llvm.ptr<1>"))
    assert stored == [-1 if item & 64 else item for item in range(256)]


def test_waves_at_different_barriers_are_unsupported(launch):
    with pytest.raises(Unsupported, match="different barriers"):
        launch(IN_ONE_WAVE.format(BARRIER), BARRIER)


def test_an_access_out_of_bounds_names_its_lane(launch):
    with pytest.raises(KernelFault, match=r"out of bounds, at llvm.store in lane 0 of wave 0 of workgroup \(1, 0, 0\)"):
        launch(
            "%far = llvm.getelementptr %lds[%id] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32",
            "llvm.store %id, %far : i32, !llvm.ptr<3>",
        )


def test_a_loop_whose_exit_is_never_taken_is_a_fault(launch):
    always = '%always = llvm.icmp "ult" %c64, %c128 : i32'
    with pytest.raises(KernelFault, match="a loop that never ends, in wave 0"):
        launch(always, "llvm.br ^loop", "^loop:", "llvm.cond_br %always, ^loop, ^end", "^end:")
