"""Replaces types that a target lacks with others of the same width, such as bf16 with i16."""

import math
from collections.abc import Mapping, Sequence

from mxfuzz.compiler.builtin.passes.emit import Int, index, scalar_of, segments
from mxfuzz.compiler.builtin.passes.rewrite import Conversion, Declined, Pattern, Replacement, Rewriter, keep, rewrite
from mxfuzz.compiler.builtin.passes.transfers import absorb_mask
from mxfuzz.compiler.builtin.passes.views import memref_type
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.ops import Op, Value
from mxfuzz.compiler.ir.types import I8, FloatType, IntType, MemRefType, Type, element_of, with_element

_CARRIERS = ("func", "gpu", "scf", "cf", "memref", "vector", "ub", "wave", "arith.constant", "arith.select")
# These compute on their values, so they keep their types, as all of `arith` and `math` does.
_ARITHMETIC = (
    *("vector.contract", "vector.reduction", "vector.multi_reduction", "vector.fma", "vector.outerproduct"),
    *("vector.matrix_multiply", "vector.scan", "vector.print", "gpu.all_reduce", "gpu.subgroup_reduce"),
    *("gpu.printf", "memref.atomic_rmw", "amdgpu.raw_buffer_atomic_fadd", "amdgpu.raw_buffer_atomic_fmax"),
    *("builtin", "linalg"),
)
_ALLOCATIONS = ("gpu.alloc", "memref.alloc")


def imitation(source_types: Sequence[Type], target_types: Sequence[Type]) -> Conversion:
    """Build the conversion from each source type to its target type. Raises `InputError` unless the widths match."""
    if len(source_types) != len(target_types):
        raise InputError(f"{len(source_types)} source-types need as many target-types, not {len(target_types)}")
    mapping: dict[Type, Type] = {}
    for source, target in zip(source_types, target_types, strict=True):
        if not (isinstance(source, IntType | FloatType) and isinstance(target, IntType | FloatType)):
            raise InputError(f"cannot imitate {source} by {target}: both must be integer or float types")
        if source.width != target.width:
            raise InputError(f"cannot imitate {source} ({source.width} bits) by {target} ({target.width} bits)")
        if target in source_types or mapping.setdefault(source, target) is not target:
            raise InputError(f"cannot imitate {source} by {target}: a type is named twice")

    def convert(type_: Type) -> Type:
        element = element_of(type_)
        if element is type_:
            return mapping.get(type_, type_)
        return with_element(type_, convert(element))

    return Conversion(convert, "arith.bitcast")


def imitation_patterns(conversion: Conversion) -> dict[str, Pattern]:
    """The patterns for `conversion.apply`. A downstream pass may add its own or replace these."""

    def generic(b: Rewriter, op: Op) -> Replacement:
        on_memory = any(isinstance(type_, MemRefType) for type_ in op.form.operands)
        return conversion.retype(b, op) if on_memory else None

    patterns = {**dict.fromkeys(_CARRIERS, conversion.retype), **dict.fromkeys(_ARITHMETIC, keep)}
    return {**patterns, "vector.mask": absorb_mask, "*": generic}


def _host_patterns(conversion: Conversion, launched: set[Value]) -> Mapping[str, Pattern]:
    """Patterns for host code, which keeps its types.

    A buffer that it passes to a kernel becomes a byte buffer, with one view for the host and one for the kernel.
    """

    def allocate(b: Rewriter, op: Op) -> Replacement:
        if op.results[0] not in launched:
            return None
        type_ = memref_type(op.results[0])
        if type_.layout or len(op.results) > 1 or len(op.operands) != type_.shape.count(None):
            raise Declined(f"{op.name} of {type_} must be synchronous, with the identity layout, to get two views")
        size = math.prod(filter(None, type_.shape)) * (0 not in type_.shape) * _bytes(type_.element)
        sizes = [math.prod((Int(b, dim) for dim in op.operands), start=index(b, size)).value] if op.operands else []
        counts = segments(*((0, len(sizes), 0) if op.name == "gpu.alloc" else (len(sizes), 0)))
        raw = MemRefType((None if sizes else size,), I8, None, type_.space)
        (buffer,) = b.like(op, sizes, [raw], operandSegmentSizes=counts).results
        return b.value("memref.view", [buffer, index(b, 0).value, *op.operands], type_)

    def deallocate(b: Rewriter, op: Op) -> Replacement:
        view = b.source(op.operands[-1], "memref.view")
        return b.like(op, [*op.operands[:-1], view.operands[0]], op.form.results).results if view else None

    def imitated(b: Rewriter, value: Value) -> Value:
        type_ = conversion.convert(value.type)
        if type_ is value.type or not isinstance(type_, MemRefType):
            return conversion.cast(b, value, type_)
        if not (view := b.source(value, "memref.view")):
            raise Declined(f"gpu.launch_func takes a {value.type} that the same function does not allocate")
        return b.like(view, view.operands, [type_]).results[0]

    def launch(b: Rewriter, op: Op) -> Replacement:
        operands = [imitated(b, value) for value in op.operands]
        return None if operands == list(op.operands) else b.like(op, operands, op.form.results).results

    return {
        **dict.fromkeys(_ALLOCATIONS, allocate),
        **dict.fromkeys(("gpu.dealloc", "memref.dealloc"), deallocate),
        "gpu.launch_func": launch,
    }


def _bytes(element: Type) -> int:
    """The bytes that one unpacked element takes in memory: a power of two."""
    return 1 << ((scalar_of(element).width - 1) // 8).bit_length()


def imitate_unsupported_types(
    module: Op, *, source_types: tuple[Type, ...] = (), target_types: tuple[Type, ...] = ()
) -> None:
    """Replace each source type with its target type: in the GPU modules if there are any, else everywhere."""
    conversion = imitation(source_types, target_types)
    devices = [op for op in module.walk() if op.name == "gpu.module"]
    for root in devices or [module]:
        conversion.apply(root, imitation_patterns(conversion))
    launches = (op for op in module.walk() if op.name == "gpu.launch_func")
    launched = {value for op in launches for value in op.operands if conversion.convert(value.type) is not value.type}
    if launched:
        rewrite(module, _host_patterns(conversion, launched))
