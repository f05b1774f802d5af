"""What a function prints is compared, as MLIR's integration tests return nothing else."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from tests.oracles.checking import judged
from tests.oracles.dialects.evaluating import program

from mxfuzz import check
from mxfuzz.compiler.discover import find_compiler
from mxfuzz.fuzz.checking.checker import Checker
from mxfuzz.oracles.execute import execute
from mxfuzz.oracles.machine.setup import Setup

TO_LLVM = (
    *("--one-shot-bufferize=bufferize-function-boundaries", "--convert-linalg-to-loops", "--convert-vector-to-scf"),
    *("--expand-strided-metadata", "--lower-affine", "--convert-scf-to-cf", "--convert-vector-to-llvm"),
    *("--convert-to-llvm", "--reconcile-unrealized-casts"),
)
VALUES = """func.func @f(%v: vector<2x2xi8>, %b: vector<3xi1>, %i: index, %h: f16, %g: bf16, %x: f32) {
  vector.print %v : vector<2x2xi8>
  vector.print %b : vector<3xi1>
  vector.print str "and then\\n"
  vector.print %i : index
  vector.print %h : f16
  vector.print %g : bf16
  %y = arith.addf %x, %x : f32
  vector.print %y : f32
  return
}"""
NARROW = "func.func @f(%x: f8E4M3FN) {\n vector.print %x : f8E4M3FN\n return\n}"
LOOP = """func.func private @printI64(i64)
func.func @f(%n: i3, %x: i64) -> i64 {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %end = arith.index_castui %n : i3 to index
  scf.for %i = %zero to %end step %one {
    vector.print %i : index
  }
  func.call @printI64(%x) : (i64) -> ()
  return %x : i64
}"""
VIEW = "memref<2x?xi32, strided<[4, 1], offset: 1>>"
BUFFER = f"""func.func private @printMemrefI32(memref<*xi32>) ATTRIBUTES
func.func @f(%a: memref<2x4xi32>, %n: i2) {{
  %size = arith.index_castui %n : i2 to index
  %view = memref.subview %a[0, 1] [2, %size] [1, 1] : memref<2x4xi32> to {VIEW}
  %any = memref.cast %view : {VIEW} to memref<*xi32>
  call @printMemrefI32(%any) : (memref<*xi32>) -> ()
  return
}}"""
TENSOR = """func.func private @printMemrefF32(tensor<*xf32>)
func.func @f(%a: tensor<?xf32>) {
  %sum = linalg.add ins(%a, %a : tensor<?xf32>, tensor<?xf32>) outs(%a : tensor<?xf32>) -> tensor<?xf32>
  %any = tensor.cast %sum : tensor<?xf32> to tensor<*xf32>
  call @printMemrefF32(%any) : (tensor<*xf32>) -> ()
  return
}"""
PROGRAMS = {
    "values": VALUES,
    "narrow": NARROW,
    "loop": LOOP,
    "buffer": BUFFER.replace("ATTRIBUTES", ""),
    "wrapped": BUFFER.replace("ATTRIBUTES", "attributes {llvm.emit_c_interface}"),
    "tensor": TENSOR,
}
MAIN = """func.func @main() {
  %v = arith.constant dense<[[1, -2], [127, -128]]> : vector<2x2xi8>
  %b = arith.constant dense<[true, false]> : vector<2xi1>
  %n = arith.constant -3 : i4
  vector.print %v : vector<2x2xi8>
  vector.print %b : vector<2xi1>
  vector.print %n : i4
  return
}"""


def lowered(tool, text, flags=TO_LLVM):
    return subprocess.run([tool("mlir-opt-22"), *flags], input=text, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("flags", [TO_LLVM, TO_LLVM[:3]])
@pytest.mark.parametrize("name", PROGRAMS)
def test_the_stock_lowering_agrees(tool, name, flags):
    [result] = check(PROGRAMS[name], flags, compiler=tool("mlir-opt-22")).results
    assert result.verdict in ("agrees", "proved") or (flags != TO_LLVM and result.verdict == "unchanged")


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("values", "llvm.sext", "llvm.zext"),
        ("values", "llvm.fadd", "llvm.fsub"),
        ("values", r"llvm.call @printF16.*", ""),
        ("narrow", r"llvm.call @printApFloat.*", r"\g<0>\n\g<0>"),
        ("loop", '"slt"', '"sle"'),
        ("buffer", r"constant\(4 : index\)", "constant(3 : index)"),
        ("wrapped", r"constant\(4 : index\)", "constant(3 : index)"),
        ("tensor", "llvm.fadd", "llvm.fmul"),
    ],
)
def test_a_fault_shows_in_what_is_printed(tool, tmp_path, name, old, new):
    source, target = tmp_path / "source.mlir", tmp_path / "target.mlir"
    source.write_text(PROGRAMS[name])
    target.write_text(re.sub(old, new, lowered(tool, PROGRAMS[name])))
    [result] = Checker(find_compiler(tool("mlir-opt-22"))).check_against(source, target)
    assert result.verdict == "divergent"
    assert any("printed" in item.name for item in result.counterexample.expected)


def test_the_numbers_are_those_that_the_real_runner_prints(tool):
    runner = Path(tool("mlir-runner-22")).resolve()
    library = next((runner.parent.parent / "lib").glob("libmlir_c_runner_utils.so*"))
    command = [runner, "--entry-point-result=void", f"--shared-libs={library}"]
    text = subprocess.run(command, input=lowered(tool, MAIN), capture_output=True, text=True, check=True).stdout
    printed, _ = execute(program(MAIN.replace("@main", "@f")), [], Setup()).outputs
    assert printed.value.bits.view(np.int64).ravel().tolist() == list(map(int, re.findall(r"-?\d+", text)))


def test_a_lost_print_is_reduced_and_saved(tool, tmp_path):
    broken, source = tmp_path / "broken-opt", tmp_path / "source.mlir"
    edit = '"$([[ $* == *--cse* ]] && echo /vector.print/d)"'
    broken.write_text(f'#!/bin/bash\nset -o pipefail\n{tool("mlir-opt-22")} "$@" | sed {edit}\n')
    broken.chmod(0o755)
    source.write_text(NARROW.replace("f8E4M3FN", "f32"))
    command = [tool("mxfuzz"), "check", source, "--compiler", broken, "--out", tmp_path / "out", "--", "--cse"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and "does not read back what is printed" in done.stdout


def test_the_order_counts():
    text = "func.func @f(%a: i8, %b: i8) {{\n vector.print %{} : i8\n vector.print %{} : i8\n return\n}}"
    assert judged(text.format("a", "b"), text.format("b", "a"), []).verdict == "divergent"


def test_text_alone_is_nothing_to_compare(tool):
    text = 'func.func @f() {\n vector.print str "done"\n return\n}'
    assert [result.verdict for result in check(text, TO_LLVM, compiler=tool("mlir-opt-22")).results] == ["undefined"]


@pytest.mark.parametrize(
    "body",
    [
        "scf.forall (%i) in (2) {\n vector.print %i : index\n }",
        'linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}'
        " outs(%a : memref<4xi8>) {\n^bb0(%x: i8):\n vector.print %x : i8\n linalg.yield %x : i8\n }",
    ],
)
def test_prints_in_no_fixed_order_are_unsupported(tool, body):
    text = f"func.func @f(%a: memref<4xi8>) {{\n {body}\n return\n}}"
    [result] = check(text, TO_LLVM, compiler=tool("mlir-opt-22")).results
    assert result.verdict == "unsupported"


def test_an_integer_that_emulation_prints_in_halves_is_no_fault(tool):
    text = "func.func @f(%x: i64) {\n vector.print %x : i64\n return\n}"
    [result] = check(text, ["--arith-emulate-wide-int", *TO_LLVM], compiler=tool("mlir-opt-22")).results
    assert result.verdict == "unsupported" and "halves" in result.message
