"""Lowers vector transfers to AMD buffer instructions."""

from mxfuzz.compiler.builtin.passes.descriptors import address, address_space
from mxfuzz.compiler.builtin.passes.emit import Int, bits_of, extract, from_lanes, scalar_of, select
from mxfuzz.compiler.builtin.passes.rewrite import Replacement, Rewriter, remove_unused, rewrite
from mxfuzz.compiler.builtin.passes.simplify import is_pure
from mxfuzz.compiler.builtin.passes.transfers import TRANSFERS, VectorAccess, absorb_mask, masked_path
from mxfuzz.compiler.ir.ops import Op, Value
from mxfuzz.compiler.ir.types import I1, I16, I32, I64, IntType, PointerType, Type, VectorType

# Word 3 of the descriptor: number format 7, data format 4. Data format 0 would mark it unbound.
_DESCRIPTOR_FLAGS = 7 << 12 | 4 << 15
_UNBOUNDED = 0xFFFFFFFF
# Cache policy, in the instruction's `aux` operand: globally coherent, and system-level coherent.
GLC, SLC = 1, 2
_RESOURCE = PointerType(8)


def _buffer_transfer(b: Rewriter, access: VectorAccess, legacy: bool, aux: int) -> Replacement:
    element, width = scalar_of(access.vector), access.vector.size
    size, word = element.width // 8, IntType(element.width)
    mask = None if legacy else access.mask
    # The descriptor starts at the first element and ends with the row, so no offset can overflow 32 bits.
    count = access.room(b, len(access.indices) - 1).apply("minui", width)
    records = b.constant(_UNBOUNDED, I64) if legacy else (count.to(I64) * size).value
    fields = [
        address(b, access.memref, access.indices),
        b.constant(0, I16),
        records,
        b.constant(_DESCRIPTOR_FLAGS, I32),
    ]
    resource = b.value("rocdl.make.buffer.rsrc", fields, _RESOURCE)

    def instruction(lane: int | None, type_: Type) -> Value | None:
        offset = Int(b, b.constant((lane or 0) * size, I32))
        if mask and lane is not None:
            offset = offset.where(~Int(b, extract(b, mask, (lane,))), width * size)
        operands = [resource, offset.value, b.constant(0, I32), b.constant(aux, I32)]
        if not access.stored:
            return b.value("rocdl.raw.ptr.buffer.load", operands, type_)
        data = access.stored if lane is None else extract(b, access.stored, (lane,))
        b.op("rocdl.raw.ptr.buffer.store", [bits_of(b, data).to(word).value, *operands])
        return None

    # The range check is per dword, so only 32-bit elements can share an instruction and keep their own bounds.
    if element.width == 32 and not mask:
        loaded = instruction(None, VectorType((width,), word))
    else:
        lanes = [value for lane in range(width) if (value := instruction(lane, word))]
        loaded = from_lanes(b, lanes) if lanes else None
    if loaded is None:
        return []
    result = Int(b, loaded).as_type(element)
    if legacy:
        return result
    # Out of range, the hardware gives zero.
    assert access.padding
    active = Int(b, b.value("vector.create_mask", [count.value], VectorType((width,), I1)))
    padding = b.value("vector.broadcast", [access.padding], access.vector)
    return select(active & Int(b, mask) if mask else active, result, padding)


def convert_vector_to_rocdl(module: Op, *, glc: bool = False, slc: bool = False, legacy: bool = False) -> None:
    """Lower 1-D transfers of 2 or 4 elements in global memory to buffer instructions, and mask the others.

    `legacy` models the pass that upstream removed: an unbounded descriptor, with padding and masks ignored.
    """

    def lower(b: Rewriter, op: Op) -> Replacement:
        access = VectorAccess.of(op)
        fits = access and access.contiguous and access.vector.size in (2, 4) and address_space(access.type) in (0, 1)
        if not (access and fits) or (legacy and not access.unchecked):
            return masked_path(b, op)
        return _buffer_transfer(b, access, legacy, glc * GLC | slc * SLC)

    rewrite(module, {**dict.fromkeys(TRANSFERS, lower), "vector.mask": absorb_mask})
    remove_unused(module, is_pure)
