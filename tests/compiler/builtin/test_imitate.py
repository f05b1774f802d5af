import pytest

from mxfuzz.compiler.builtin.passes.imitate import imitation, imitation_patterns
from mxfuzz.compiler.ir.custom.parser import parse
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.formats import BF16
from mxfuzz.compiler.ir.types import I8, I16, MemRefType

BF16_AS_I16 = "--imitate-unsupported-types=source-types=bf16 target-types=i16"
PACK = "--emulate-sub-byte-memrefs"
LAUNCH = """module attributes {gpu.container_module} {
  gpu.module @device {
    gpu.func @double(%m: memref<4xbf16>) kernel {
      %i = gpu.thread_id x
      %x = memref.load %m[%i] : memref<4xbf16>
      %y = arith.addf %x, %x : bf16
      memref.store %y, %m[%i] : memref<4xbf16>
      gpu.return
    }
  }
  func.func @f(%host: memref<4xbf16>) {
    %1 = arith.constant 1 : index
    %4 = arith.constant 4 : index
    %m = gpu.alloc () : memref<4xbf16>
    gpu.memcpy %m, %host : memref<4xbf16>, memref<4xbf16>
    gpu.launch_func @device::@double blocks in (%1, %1, %1) threads in (%4, %1, %1) args(%m : memref<4xbf16>)
    gpu.memcpy %host, %m : memref<4xbf16>, memref<4xbf16>
    gpu.dealloc %m : memref<4xbf16>
    return
  }
}"""
FOREIGN = """func.func @f(%m: memref<4xbf16>, %x: bf16) -> bf16 {
  %a = "acme.fetch"(%m) : (memref<4xbf16>) -> bf16
  %b = "acme.blend"(%a, %x) : (bf16, bf16) -> bf16
  return %b : bf16
}"""


def test_only_arithmetic_keeps_the_source_type(campaign):
    for lowered in campaign("imitate", 20, ["carriers"]):
        users = {form.name for form in lowered.target.forms if "bf16" in str((form.operands, form.results))}
        assert users <= {"arith.bitcast", "arith.addf", "arith.mulf", "arith.maximumf"}


def test_the_host_gets_two_views_of_one_byte_buffer(lower):
    lowered = lower(LAUNCH, BF16_AS_I16)
    (allocation,), (launch,), (release,) = map(lowered.find, ("gpu.alloc", "gpu.launch_func", "gpu.dealloc"))
    host, device = lowered.find("memref.view")
    assert allocation.form.results == (MemRefType((8,), I8),)
    assert host.operands[0] is device.operands[0] is release.operands[0] is allocation.results[0]
    assert host.form.results == (MemRefType((4,), BF16),) and launch.form.operands[-1] is MemRefType((4,), I16)
    assert lowered.agrees()


def test_a_launch_on_a_buffer_from_elsewhere_is_declined(lower):
    with pytest.raises(InputError, match="does not allocate"):
        lower(LAUNCH.replace("args(%m", "args(%host"), BF16_AS_I16)


def test_an_unknown_op_is_converted_only_if_it_takes_a_memref(lower):
    lowered = lower(FOREIGN, BF16_AS_I16)
    assert lowered.find("acme.fetch")[0].form.results == (I16,)
    assert lowered.find("acme.blend")[0].form.results == (BF16,)


def test_a_downstream_pass_reuses_the_patterns_and_adds_its_own():
    module, conversion = parse(FOREIGN), imitation([BF16], [I16])
    blend = conversion.adapt(lambda b, op: b.value("acme.blend_bits", op.operands))
    conversion.apply(module, {**imitation_patterns(conversion), "acme.blend": blend})
    assert [op.name for op in module.walk()] == ["func.func", "acme.fetch", "acme.blend_bits", "func.return"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("source-types=bf16 target-types=i8", r"bf16 \(16 bits\) by i8 \(8 bits\)"),
        ("source-types=bf16,f8E5M2 target-types=i16", "as many target-types"),
        ("source-types=bf16,f16 target-types=f16,i16", "named twice"),
    ],
)
def test_lists_that_would_lose_bits_are_refused_up_front(lower, options, cause):
    with pytest.raises(InputError, match=cause):
        lower("func.func @f() {\nreturn\n}", f"--imitate-unsupported-types={options}")


@pytest.mark.parametrize(("element", "size"), [("f4E2M1FN", 8), ("i4", 8), ("i2", 4)])
def test_packed_accesses_are_right_at_unaligned_indices(lower, element, size):
    text = """func.func @f(%m: memref<3x5xT>, %i: index, %j: index, %v: vector<3xT>) -> vector<2xT> {
      vector.store %v, %m[%i, %j] : memref<3x5xT>, vector<3xT>
      %r = vector.load %m[%j, %i] : memref<3x5xT>, vector<2xT>
      return %r : vector<2xT>
    }""".replace("T", element)
    lowered = lower(text, "--imitate-unsupported-types=source-types=f4E2M1FN target-types=i4", PACK)
    assert lowered.target.body.args[0].type is MemRefType((size,), I8)
    assert lowered.agrees()


def test_packing_declines_an_op_that_it_cannot_convert(lower):
    with pytest.raises(InputError, match=r"cannot convert acme\.fetch"):
        lower(FOREIGN.replace("bf16", "i4"), PACK)
