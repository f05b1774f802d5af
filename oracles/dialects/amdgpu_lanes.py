"""The `amdgpu` ops that move data between lanes, or into and out of LDS. Each is one `rocdl` instruction."""

from __future__ import annotations

import math

from mxfuzz.compiler.ir.attributes import integer
from mxfuzz.compiler.ir.ops import Form
from mxfuzz.compiler.ir.types import I32, PointerType, Type, shape_of
from mxfuzz.oracles.amd.buffers import Resource
from mxfuzz.oracles.dialects.gpu import from_lanes
from mxfuzz.oracles.dialects.llvm import borrowed
from mxfuzz.oracles.machine.access import memref_type, numbers
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.memory import Pointer, View, element_offsets
from mxfuzz.oracles.machine.registry import Kernel, Spec, kernel_of, meaning, width_of
from mxfuzz.oracles.machine.values import Lanes, Runtime, Unsupported, all_lanes, full, of_kind, wrap

# `dppCtrl` by kind. A shift or a rotation adds its amount.
_DPP_CONTROLS = {
    "row_shl": 0x100,
    "row_shr": 0x110,
    "row_ror": 0x120,
    "row_mirror": 0x140,
    "row_half_mirror": 0x141,
    "row_bcast_15": 0x142,
    "row_bcast_31": 0x143,
}


@meaning("amdgpu.dpp", wave=True)
def dpp(spec: Spec) -> Kernel:
    kind = spec.keyword("kind")
    if kind == "quad_perm":
        control = sum(lane << 2 * place for place, lane in enumerate(spec.integers("permArgument")))
    elif kind in _DPP_CONTROLS:
        control = _DPP_CONTROLS[kind] + (spec.integer("permArgument") if _DPP_CONTROLS[kind] < 0x140 else 0)
    else:
        raise Unsupported(f"the kind {kind} on amdgpu.dpp")
    spec.ignore("permArgument")
    fields = {"dppCtrl": control, "boundCtrl": int(spec.has("bound_ctrl"))}
    fields |= {"rowMask": spec.integer("row_mask", 15), "bankMask": spec.integer("bank_mask", 15)}
    return borrowed("rocdl.update.dpp", spec.operands, spec.result, **{k: integer(v, I32) for k, v in fields.items()})


@meaning("amdgpu.swizzle_bitmode", wave=True)
def swizzle(spec: Spec) -> Kernel:
    code = spec.integer("and_mask") | spec.integer("or_mask") << 5 | spec.integer("xor_mask") << 10
    run = borrowed("rocdl.ds_swizzle", [spec.result, I32], spec.result)
    return lambda m, value: run(m, value, full(code, 32))


@meaning("amdgpu.permlane_swap", wave=True)
def swap_rows(spec: Spec) -> Kernel:
    row = spec.integer("row_length")
    spec.ignore("fetch_inactive", "bound_ctrl")

    def run(m: Machine, value: Lanes) -> Lanes:
        if (m.running() != from_lanes(m, Lanes(m.running()), m.lane() ^ row).bits).any():
            raise Unsupported(f"{spec.name} with a lane that is not running")
        return from_lanes(m, value, m.lane() ^ row)

    return run


def _address(m: Machine, type_: Type, view: Runtime, *indices: Runtime) -> Pointer:
    view = of_kind(View, view)
    offset = element_offsets(view, numbers(m, all_lanes(indices)), memref_type(type_).element)
    if isinstance(pointer := view.aligned, Resource):
        return pointer._replace(offset=Lanes(pointer.offset.bits + wrap(offset, 32)))
    return Lanes(of_kind(Lanes, pointer).bits + wrap(offset, 64))


@meaning("amdgpu.gather_to_lds", wave=True)
def gather_to_lds(spec: Spec) -> Kernel:
    moved, split = spec.attr("transferType", Type), spec.segments()[2].start
    attrs = {"size": integer(math.prod(shape_of(moved)) * width_of(moved) // 8, I32), "offset": integer(0, I32)}
    name = "rocdl.load.async.to.lds" if spec.has("async") else "rocdl.load.to.lds"
    load = kernel_of(Form.of(name, [PointerType(1), PointerType(3)], [], attrs))
    return lambda m, *operands: load(
        m, _address(m, spec.operands[0], *operands[:split]), _address(m, spec.operands[split], *operands[split:])
    )


@meaning("amdgpu.transpose_load", wave=True)
def transpose_load(spec: Spec) -> Kernel:
    read = borrowed(f"rocdl.ds.read.tr{width_of(spec.result)}.b64", [PointerType(3)], spec.result)
    return lambda m, *operands: read(m, _address(m, spec.operands[0], *operands))
