import numpy as np
import pytest

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.compiler.ir.attributes import IntArray
from mxfuzz.compiler.ir.builder import Builder
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.ir.types import I8, I16, I32, I64, INDEX, MemRefType, PointerType, VectorType
from mxfuzz.fuzz.inputs import make_inputs
from mxfuzz.oracles.compare import Comparison
from mxfuzz.oracles.execute import execute
from mxfuzz.oracles.machine.setup import Setup
from mxfuzz.oracles.machine.values import UNSPECIFIED
from mxfuzz.oracles.readings import Semantics

BYTES = np.arange(1, 17, dtype=np.uint8)[:, None]
RAW = 0x27000


def descriptor(b, records, as_words):
    address = b.value("memref.extract_aligned_pointer_as_index", [b.argument(MemRefType((16,), I8))], INDEX)
    address = b.value("arith.index_cast", [address], I64)
    if not as_words:
        fields = [b.constant(0, I16), b.constant(records, I64), b.constant(RAW, I32)]
        base = b.value("llvm.inttoptr", [address], PointerType())
        return b.value("rocdl.make.buffer.rsrc", [base, *fields], PointerType(8))
    halves = b.constant([0, RAW << 32 | records], VectorType((2,), I64))
    halves = b.value("llvm.insertelement", [halves, address, b.constant(0, I32)], halves.type)
    return b.value("llvm.bitcast", [halves], VectorType((4,), I32))


def access(count, records, offset, soffset=0, as_words=False, store=False, choices=None):
    """The bytes that a load gives, or that memory holds after a store of 0xFF, and the unknowns that it met."""
    b, type_ = Builder(), VectorType((count,), I8)
    operands = [descriptor(b, records, as_words), *(b.constant(n, I32) for n in (offset, soffset, 0))]
    name = "rocdl.raw.buffer" if as_words else "rocdl.raw.ptr.buffer"
    if store:
        op = b.op(f"{name}.store", [b.constant(0xFF, type_), *operands])
    else:
        op = b.op(f"{name}.load", operands, [type_])
    outcome = execute(b.finish(op.results), [BYTES], Setup(Semantics("gfx950"), False, choices or {}))
    assert not outcome.undefined.any()
    return outcome.outputs[0].value.bits.ravel().tolist(), set(outcome.machine.consulted)


@pytest.mark.parametrize("as_words", [False, True])
@pytest.mark.parametrize(
    ("count", "records", "offset", "expected"),
    [
        (8, 16, 8, [9, 10, 11, 12, 13, 14, 15, 16]),
        (8, 12, 8, [9, 10, 11, 12, 0, 0, 0, 0]),
        (8, 15, 8, [9, 10, 11, 12, 0, 0, 0, 0]),
        (3, 2, 0, [1, 2, 0]),
        (2, 1, 0, [0, 0]),
        (8, 16, -4, [0] * 8),
    ],
)
def test_each_dword_then_short_then_byte_is_in_range_or_zero(count, records, offset, expected, as_words):
    assert access(count, records, offset, as_words=as_words) == (expected, set())


def test_a_store_drops_the_dwords_out_of_range():
    assert access(8, 14, 8, store=True)[0] == [*range(1, 9), *[0xFF] * 4, *range(13, 17)]


def test_whether_soffset_counts_is_asked_only_where_it_decides():
    assert access(4, 8, 0, soffset=4) == ([5, 6, 7, 8], set())
    assert access(4, 8, 0, soffset=8) == ([0] * 4, {"buffer-soffset"})
    assert access(4, 8, 0, soffset=8, choices={"buffer-soffset": "unchecked"})[0] == [9, 10, 11, 12]


def test_a_misaligned_dword_has_two_candidates():
    assert access(4, 16, 2) == ([3, 4, 5, 6], {"buffer-misaligned"})
    assert access(4, 16, 2, choices={"buffer-misaligned": "rounded-down"})[0] == [1, 2, 3, 4]


def test_a_source_load_is_defined_inside_zero_outside_and_open_between():
    b, indices = Builder(), np.array([2, 3, 4, -1, -2, 1 << 30], np.int32).view(np.uint32)
    operands = [b.argument(MemRefType((4,), I32)), b.argument(I32)]
    sizes = IntArray((1, 1, 0), 32)
    value = b.value("amdgpu.raw_buffer_load", operands, VectorType((2,), I32), operandSegmentSizes=sizes)
    contents = np.repeat(np.array([[5], [6], [7], [8]], np.uint32), len(indices), 1)
    result = execute(b.finish([value]), [contents, indices], Setup()).outputs[0].value
    shown = np.where(result.marked(UNSPECIFIED), -1, result.bits.astype(int)).T.tolist()
    assert shown == [[7, 8], [-1, -1], [0, 0], [-1, -1], [0, 0], [-1, -1]]


def verdict(compiler, text, flags, entry=("f",)):
    source = Program(compiler.read(text.encode(), "test.mlir"), entry)
    (target,) = compiler.compile([source], flags)
    comparison = Comparison(source, target, make_inputs(source, 0, 256), Semantics("gfx942"))
    assert comparison.checked.any()
    return "divergent" if comparison.judgement.wrong.any() else "agrees"


TO_ROCDL = ("--convert-amdgpu-to-rocdl=chipset=gfx942",)
ON_A_VIEW = """
func.func @f(%mem: memref<4xi32>, %i: i32) -> i32 {
  %tail = memref.subview %mem[2] [2] [1] : memref<4xi32> to memref<2xi32, strided<[1], offset: 2>>
  %v = amdgpu.raw_buffer_load {boundsCheck = true} %tail[%i] : memref<2xi32, strided<[1], offset: 2>>, i32 -> i32
  return %v : i32
}"""


@pytest.mark.parametrize(("name", "expected"), [("mlir-opt-19", "divergent"), ("mlir-opt-22", "agrees")])
def test_no_candidate_excuses_an_offset_in_the_wrong_unit(tool, name, expected):
    assert verdict(find_compiler(tool(name)), ON_A_VIEW, TO_ROCDL) == expected


def test_atomics_mean_the_same_at_both_levels(tool):
    text = """
    func.func @f(%mem: memref<4xi32>, %floats: memref<4xf32>, %i: i32, %x: i32, %y: i32, %z: f32) -> i32 {
      amdgpu.raw_buffer_atomic_smax %x -> %mem[%i] : i32 -> memref<4xi32>, i32
      amdgpu.raw_buffer_atomic_fadd %z -> %floats[%i] : f32 -> memref<4xf32>, i32
      %v = amdgpu.raw_buffer_atomic_cmpswap %y, %x -> %mem[%i] : i32 -> memref<4xi32>, i32
      return %v : i32
    }"""
    assert verdict(find_compiler(tool("mlir-opt-22")), text, TO_ROCDL) == "agrees"


@pytest.mark.parametrize("name", ["mlir-opt-19", "mlir-opt-22"])
@pytest.mark.parametrize("mode", ["xor", "idx"])
def test_a_shuffle_means_the_same_as_its_lane_instructions(tool, name, mode):
    text = f"""
    gpu.module @m {{ func.func @f(%x: i32, %n: i32) -> i32 {{
      %width = arith.constant 64 : i32
      %offset = arith.remui %n, %width : i32
      %id = gpu.lane_id
      %lane = arith.index_cast %id : index to i32
      %mine = arith.addi %x, %lane : i32
      %r, %valid = gpu.shuffle {mode} %mine, %offset, %width : i32
      return %r : i32
    }} }}"""
    assert verdict(find_compiler(tool(name)), text, ("--convert-gpu-to-rocdl=chipset=gfx942",), ("m", "f")) == "agrees"
