"""Patterns from `memref` ops and vector accesses to `llvm`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from mxfuzz.compiler.builtin.passes.descriptors import Descriptor, address, advance, llvm_type
from mxfuzz.compiler.builtin.passes.emit import Int, int_attr, scalar_of, segments
from mxfuzz.compiler.builtin.passes.rewrite import Pattern, Replacement, Rewriter
from mxfuzz.compiler.builtin.passes.transfers import VectorAccess, absorb_mask, masked_path
from mxfuzz.compiler.builtin.passes.views import (
    ATOMIC_AND,
    ATOMIC_OR,
    groups_of,
    kept_dims,
    memref_type,
    permutation_of,
    view_operands,
)
from mxfuzz.compiler.ir.attributes import Symbol, integer
from mxfuzz.compiler.ir.ops import Op, Value
from mxfuzz.compiler.ir.types import I8, I32, I64, INDEX, PointerType, Type

# From `memref.atomic_rmw`'s kinds to `llvm.atomicrmw`'s.
_ATOMICS = {ATOMIC_AND: 3, ATOMIC_OR: 5}
_ACQUIRE_RELEASE = integer(6)


def call(b: Rewriter, callee: Symbol, operands: Sequence[Value], results: Sequence[Type]) -> Sequence[Value]:
    counts = {"operandSegmentSizes": segments(len(operands), 0), "op_bundle_sizes": segments()}
    return b.op("llvm.call", operands, results, callee=callee, **counts).results


def _mixed(b: Rewriter, static: Sequence[int | None], dynamic: Iterator[Value]) -> list[Int]:
    return [Int(b, next(dynamic) if n is None else b.constant(n, I64)).to(I64) for n in static]


def _row_major(b: Rewriter, sizes: Sequence[Int]) -> list[Int]:
    """The number of elements, and then the strides."""
    products = [Int(b, b.constant(1, I64))]
    for size in reversed(sizes):
        products.insert(0, products[0] * size)
    return products


def _allocate(b: Rewriter, op: Op) -> Replacement:
    type_ = memref_type(op.results[0])
    if type_.layout or type_.space or "alignment" in op.attrs:
        return None
    sizes = _mixed(b, type_.shape, iter(op.operands))
    count, *strides = _row_major(b, sizes)
    if op.name == "memref.alloca":
        pointer = b.value("llvm.alloca", [count.value], PointerType(), elem_type=llvm_type(type_.element))
    else:
        end = advance(b.value("llvm.mlir.zero", [], PointerType()), count, type_.element)
        (pointer,) = call(b, Symbol(("malloc",)), [b.value("llvm.ptrtoint", [end], I64)], [PointerType()])
    return Descriptor(pointer, pointer, count.like(0), sizes, strides).as_memref(type_)


def _deallocate(b: Rewriter, op: Op) -> Replacement:
    pointer = Descriptor.of(b, op.operands[0]).allocated
    return call(b, Symbol(("free",)), [pointer], []) if pointer.type is PointerType() else None


def _load(b: Rewriter, op: Op) -> Value:
    (memref, *indices), (type_,) = op.operands, op.form.results
    return b.cast(b.value("llvm.load", [address(b, memref, indices)], llvm_type(type_)), type_)


def _store(b: Rewriter, op: Op) -> Sequence[Value]:
    value, memref, *indices = op.operands
    return b.op("llvm.store", [b.cast(value, llvm_type(value.type)), address(b, memref, indices)]).results


def _atomic(b: Rewriter, op: Op) -> Replacement:
    (value, memref, *indices), kind = op.operands, _ATOMICS.get(int_attr(op, "kind"))
    if kind is None or value.type is INDEX or scalar_of(value.type).width not in (8, 16, 32, 64):
        return None
    operands = [address(b, memref, indices), value]
    return b.value("llvm.atomicrmw", operands, bin_op=integer(kind), ordering=_ACQUIRE_RELEASE)


def _vector_access(b: Rewriter, op: Op) -> Replacement:
    access = VectorAccess.of(op)
    if access is None or not access.contiguous:
        return None
    pointer, type_ = address(b, access.memref, access.indices), llvm_type(access.vector)
    name = "llvm.intr.masked." if access.mask else "llvm."
    alignment = integer(scalar_of(type_).width // 8, I32 if access.mask else I64)
    rest = [b.cast(value, llvm_type(value.type)) for value in (access.mask, access.padding) if value]
    if access.stored:
        return b.op(f"{name}store", [b.cast(access.stored, type_), pointer, *rest], alignment=alignment).results
    return b.cast(b.value(f"{name}load", [pointer, *rest], type_, alignment=alignment), access.vector)


def _transfer(b: Rewriter, op: Op) -> Replacement:
    access = VectorAccess.of(op)
    return masked_path(b, op) if access and access.contiguous else None


def _dim(b: Rewriter, op: Op) -> Value:
    dim = Int(b, op.operands[1])
    size, *others = Descriptor.of(b, op.operands[0]).sizes
    for number, other in enumerate(others, 1):
        size = size.where(dim.compare("eq", number), other)
    return size.to(INDEX).value


def _strided_view(b: Rewriter, op: Op) -> Replacement:
    source = Descriptor.of(b, op.operands[0])
    offsets, sizes, steps = ([number.to(I64) for number in numbers] for numbers in view_operands(b, op))
    if op.name == "memref.reinterpret_cast":
        return replace(source, offset=offsets[0], sizes=sizes, strides=steps).as_memref(memref_type(op.results[0]))
    dims = kept_dims(op)
    strides = [source.strides[dim] * steps[dim] for dim in dims]
    view = replace(source, offset=source.linear(offsets), sizes=[sizes[dim] for dim in dims], strides=strides)
    return view.as_memref(memref_type(op.results[0]))


def _collapse(b: Rewriter, op: Op) -> Value:
    source, sizes, strides = Descriptor.of(b, op.operands[0]), [], []
    for group in groups_of(op):
        size, stride = source.sizes[group[0]], source.strides[group[0]]
        for dim in group[1:]:
            # The stride of a unit dimension means nothing.
            size, stride = (
                size * source.sizes[dim],
                stride.where(source.sizes[dim].compare("ne", 1), source.strides[dim]),
            )
        sizes.append(size)
        strides.append(stride)
    return replace(source, sizes=sizes, strides=strides).as_memref(op.form.results[0])


def _expand(b: Rewriter, op: Op) -> Value:
    source, type_ = Descriptor.of(b, op.operands[0]), memref_type(op.results[0])
    sizes = _mixed(b, type_.shape, iter(op.operands[1:]))
    strides = [
        inner * stride
        for group, stride in zip(groups_of(op), source.strides, strict=True)
        for inner in _row_major(b, [sizes[dim] for dim in group])[1:]
    ]
    return replace(source, sizes=sizes, strides=strides or sizes).as_memref(type_)


def _transpose(b: Rewriter, op: Op) -> Value:
    source = Descriptor.of(b, op.operands[0])
    sizes, strides = ([numbers[dim] for dim in permutation_of(op)] for numbers in (source.sizes, source.strides))
    return replace(source, sizes=sizes, strides=strides).as_memref(op.form.results[0])


def _view(b: Rewriter, op: Op) -> Value:
    (buffer, shift, *dynamic), type_ = op.operands, memref_type(op.results[0])
    source, sizes = Descriptor.of(b, buffer), _mixed(b, type_.shape, iter(dynamic))
    start = advance(source.aligned, Int(b, shift).to(I64), I8)
    return Descriptor(source.allocated, start, source.offset, sizes, _row_major(b, sizes)[1:]).as_memref(type_)


MEMORY_PATTERNS: dict[str, Pattern] = {
    **dict.fromkeys(("memref.alloc", "memref.alloca"), _allocate),
    **dict.fromkeys(("memref.subview", "memref.reinterpret_cast"), _strided_view),
    **dict.fromkeys(("vector.load", "vector.store", "vector.maskedload", "vector.maskedstore"), _vector_access),
    **dict.fromkeys(("vector.transfer_read", "vector.transfer_write"), _transfer),
    "vector.mask": absorb_mask,
    "memref.dealloc": _deallocate,
    "memref.load": _load,
    "memref.store": _store,
    "memref.atomic_rmw": _atomic,
    "memref.dim": _dim,
    "memref.view": _view,
    "memref.collapse_shape": _collapse,
    "memref.expand_shape": _expand,
    "memref.transpose": _transpose,
    "memref.cast": lambda b, op: Descriptor.of(b, op.operands[0]).as_memref(memref_type(op.results[0])),
}
