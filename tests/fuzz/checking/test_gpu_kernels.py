"""A `gpu.func` with no host, through the stock lowering to ROCDL, and with faults put into that output."""

import re
import subprocess

import pytest

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.fuzz.checking import sampling
from mxfuzz.fuzz.checking.checker import Checker

LDS = "memref<8x17xf16, #gpu.address_space<workgroup>>"
SIZES = "known_block_size = array<i32: 16, 8, 1>, known_grid_size = array<i32: 2, 1, 1>"
IDS = """
  %x = gpu.thread_id x
  %y = gpu.thread_id y
  %group = gpu.block_id x
  %rows = gpu.block_dim y
  %first = arith.muli %group, %rows : index
  %row = arith.addi %first, %y : index
  %v = memref.load %a[%row, %x] : memref<16x16xf16>
"""
TRANSPOSE = f"""
gpu.func @k(%a: memref<16x16xf16>, %b: memref<16x16xf16>) kernel attributes {{{SIZES}}} {{ {IDS}
  memref.store %v, %b[%x, %row] : memref<16x16xf16>
  gpu.return
}}"""
MIRROR = f"""
gpu.func @k(%a: memref<16x16xf16>, %b: memref<16x16xf16>) workgroup(%w : {LDS}) kernel attributes {{{SIZES}}} {{ {IDS}
  memref.store %v, %w[%y, %x] : {LDS}
  gpu.barrier
  %last = arith.constant 7 : index
  %opposite = arith.subi %last, %y : index
  %z = memref.load %w[%opposite, %x] : {LDS}
  memref.store %z, %b[%row, %x] : memref<16x16xf16>
  gpu.return
}}"""
UNSIZED = TRANSPOSE.replace(SIZES, "")
KERNELS = {"transpose": TRANSPOSE, "mirror": MIRROR, "unsized": UNSIZED}


@pytest.fixture
def check(tool, tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "_USUAL_BATCHES", 2)
    monkeypatch.setattr(sampling, "_USUAL_INPUTS", 128)
    opt, source, target = tool("mlir-opt-22"), tmp_path / "source.mlir", tmp_path / "target.mlir"

    def run(kernel, fault=None, options=""):
        source.write_text(f"gpu.module @k {{{kernel}\n}}")
        flag = f"--convert-gpu-to-rocdl=chipset=gfx942 {options}".strip()
        lowered = subprocess.run([opt, source, flag], capture_output=True, text=True, check=True).stdout
        text, count = re.subn(*fault, lowered) if fault else (lowered, 1)
        assert count
        target.write_text(text)
        [result] = Checker(find_compiler(opt), readings=options.split() if "index" in options else ()).check_against(
            source, target
        )
        return result

    return run


@pytest.mark.parametrize("options", ["", "index-bitwidth=32", "use-bare-ptr-memref-call-conv"])
@pytest.mark.parametrize("name", KERNELS)
def test_the_stock_lowering_agrees(check, name, options):
    assert check(KERNELS[name], options=options).verdict == "agrees"


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("fault", [("workitem.id.y", "workitem.id.x"), (r"llvm\.mul\b", "llvm.add")])
def test_a_wrong_index_shows(check, name, fault):
    assert check(KERNELS[name], fault).verdict == "divergent"


@pytest.mark.parametrize("name", ["transpose", "mirror"])
@pytest.mark.parametrize("fault", [("<i32, 0, 16>", "<i32, 0, 15>"), ("<i32, 1, 9>", "<i32, 1, 8>")])
def test_a_range_that_is_too_tight_shows(check, name, fault):
    assert check(KERNELS[name], fault).verdict == "divergent"


def test_a_lost_barrier_is_a_race(check):
    assert "a race on" in check(MIRROR, (r".*rocdl(\.s)?\.barrier.*", "")).counterexample.undefined_behavior
