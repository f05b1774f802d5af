"""Edits that shrink the shapes of tensors. A dimension changes together with all those that ops tie to it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, cycle, islice, pairwise

from mxfuzz.compiler.ir.attributes import (
    DYNAMIC,
    AffineBinary,
    AffineExpr,
    AffineMap,
    AffineVar,
    Attribute,
    Dense,
    IntArray,
    dense,
    integer,
)
from mxfuzz.compiler.ir.builder import make_constant
from mxfuzz.compiler.ir.facts import record_of
from mxfuzz.compiler.ir.linalg import iteration_space
from mxfuzz.compiler.ir.ops import Block, Form, Op, Value
from mxfuzz.compiler.ir.types import INDEX, MemRefType, TensorType
from mxfuzz.fuzz.reduce.edit import Edit, FailingProgram, bodies
from mxfuzz.fuzz.reduce.scripts import drop_loop_from_script
from mxfuzz.oracles.machine.tensors import sizes_of
from mxfuzz.oracles.machine.values import DynamicTensor, Lanes, signed

Dim = tuple[Value, int]
_SLICES = ("tensor.extract_slice", "tensor.insert_slice", "tensor.parallel_insert_slice")
_WINDOW, _PADDING = ("static_offsets", "static_sizes", "static_strides"), ("static_low", "static_high")
# Their index operands are their dynamic sizes.
_SIZED = ("tensor.empty", "tensor.generate", "tensor.splat", "bufferization.alloc_tensor")


def shape(value: Value) -> tuple[int | None, ...]:
    return value.type.shape if isinstance(value.type, TensorType | MemRefType) else ()


def refit(op: Op, **attrs: Attribute) -> None:
    """Make an op's form agree with its operands and results."""
    operands, results = ([value.type for value in values] for values in (op.operands, op.results))
    op.form = Form.of(op.name, operands, results, {**op.attrs, **attrs}, op.form.discardable)


def _numbers(op: Op, name: str) -> tuple[int, ...]:
    found = op.attrs.get(name)
    return found.values if isinstance(found, IntArray) else ()


def _part_and_whole(op: Op) -> tuple[Value, Value]:
    return (op.results[0], op.operands[0]) if op.name == _SLICES[0] else (op.operands[0], op.operands[1])


def _kept_dims(op: Op) -> list[int]:
    """For each dimension of a slice, that of the whole tensor."""
    sizes, kept = [None if size == DYNAMIC else size for size in _numbers(op, "static_sizes")], list[int]()
    wanted = shape(_part_and_whole(op)[0])
    for dim, size in enumerate(sizes):
        if len(kept) < len(wanted) and size == wanted[len(kept)]:
            kept.append(dim)
    return kept


def _tied(op: Op, through_slices: bool) -> Iterator[Sequence[Dim]]:
    """The groups of dimensions that must grow and shrink together for the op to stay valid."""
    values = [value for value in (*op.operands, *op.results) if shape(value)]
    if space := iteration_space(op.form):
        yield from ([(op.operands[at], dim) for at, dim in space.extents_of(loop)] for loop in range(space.loops))
        together = list(zip(op.operands[space.inputs :], op.results, strict=False))
    elif op.name in _SLICES:
        part, whole = _part_and_whole(op)
        for dim, outer in enumerate(_kept_dims(op)):
            if through_slices or shape(part)[dim] == shape(whole)[outer]:
                yield (part, dim), (whole, outer)
        together = [(whole, result) for result in op.results if result is not part]
    elif isinstance(groups := op.attrs.get("reassociation"), tuple):
        narrow, wide = sorted((op.operands[0], op.results[0]), key=lambda value: len(shape(value)))
        ends = [sum(len(group) for group in groups[: at + 1] if isinstance(group, tuple)) for at in range(len(groups))]
        for dim, (size, (start, end)) in enumerate(zip(shape(narrow), pairwise([0, *ends]), strict=False)):
            if size in (parts := shape(wide)[start:end]):
                yield (narrow, dim), (wide, start + parts.index(size))
        together = []
    elif "inner_dims_pos" in op.attrs:
        plain, packed = sorted(op.operands[:2], key=lambda value: len(shape(value)))
        for outer, dim in enumerate(_numbers(op, "outer_dims_perm") or range(len(shape(plain)))):
            if shape(plain)[dim] == shape(packed)[outer]:
                yield (plain, dim), (packed, outer)
        together = [(op.operands[1], result) for result in op.results]
    elif op.name == "tensor.concat":
        for dim, size in enumerate(shape(op.results[0])):
            same = [value for value in values if shape(value)[dim] == size]
            longest = max(op.operands, key=lambda value: shape(value)[dim] or 0)
            yield [(value, dim) for value in (*same, longest)]
        together = []
    elif op.name == "iree_tensor_ext.bitcast":
        source, result = op.operands[0], op.results[0]
        pairs = enumerate(zip(shape(source), shape(result), strict=False))
        yield from (((source, dim), (result, dim)) for dim, (old, new) in pairs if old == new)
        together = []
    elif op.name == "tensor.pad" or record_of(op).same_sizes:
        together = list(pairwise(values))
    else:
        blocks = [block for region in op.regions for block in region if block.ops]
        values += [value for block in blocks for value in (*block.args, *block.ops[-1].operands) if shape(value)]
        together = [(a, b) for a in values for b in values if shape(a) == shape(b) and not record_of(op).returns]
    yield from ([(a, dim), (b, dim)] for a, b in together for dim in range(min(len(shape(a)), len(shape(b)))))


def _ops(failing: FailingProgram) -> list[Op]:
    return [op for block in bodies(failing.program) for op in block.ops]


def dimension_classes(failing: FailingProgram, through_slices: bool) -> list[list[Dim]]:
    """The dimensions of all tensors, and of the memrefs of structured ops, in classes that change together."""
    parent: dict[Dim, Dim] = {}

    def root(dim: Dim) -> Dim:
        while parent.setdefault(dim, dim) != dim:
            dim = parent[dim]
        return dim

    for op in _ops(failing):
        values = (*op.operands, *op.results)
        if record_of(op).structured or any(isinstance(value.type, TensorType) for value in values):
            for group in chain(([(v, d)] for v in values for d in range(len(shape(v)))), _tied(op, through_slices)):
                for dim in group:
                    parent[root(dim)] = root(group[0])
    classes: dict[Dim, list[Dim]] = defaultdict(list)
    for dim in parent:
        classes[root(dim)].append(dim)
    return list(classes.values())


def _fit_contents(op: Op) -> None:
    """Make a constant, or a list of elements or of sizes, agree with the new type of the result."""
    type_ = op.results[0].type if op.results else None
    attrs: dict[str, Attribute] = {}
    if isinstance(type_, TensorType):
        if isinstance(value := op.attrs.get("value"), Dense):
            attrs["value"] = dense(tuple(islice(cycle(value.bits), type_.size)), type_)
        elif op.name == "tensor.from_elements":
            op.operands = op.operands[: type_.size]
        elif "static_output_shape" in op.attrs:
            attrs["static_output_shape"] = IntArray(tuple(DYNAMIC if size is None else size for size in type_.shape))
    refit(op, **attrs)


def _reshaped(failing: FailingProgram, shapes: Mapping[Value, Sequence[int | None]]) -> Edit:
    edit = Edit(replace(failing, inputs=None))
    for value, new in shapes.items():
        assert isinstance(value.type, TensorType | MemRefType)
        edit.value(value).type = replace(value.type, shape=tuple(new))
    for op in _ops(failing):
        _fit_contents(edit.ops[op])
    return edit


def resized(failing: FailingProgram, dims: Collection[Dim], by: int) -> Edit:
    shapes = {value: list(shape(value)) for value, _ in dims}
    for value, dim in dims:
        shapes[value][dim] = (size := shapes[value][dim]) and size - by
    edit = _reshaped(failing, shapes)
    for op in _ops(failing):
        if op.name in _SLICES and (part := _part_and_whole(op)[0]) in shapes:
            sizes = list(_numbers(op, "static_sizes"))
            for dim, size in zip(_kept_dims(op), shapes[part], strict=False):
                sizes[dim] = DYNAMIC if size is None else size
            refit(edit.ops[op], static_sizes=IntArray(tuple(sizes)))
    return edit


def shrink_dimensions(failing: FailingProgram) -> Iterator[Edit]:
    """Shrink one iteration dimension across all operands, or all of one size at once, as a square must stay one."""
    by_size: dict[int, list[list[Dim]]] = defaultdict(list)
    for dims in dimension_classes(failing, through_slices=False):
        by_size[min((size for value, dim in dims if (size := shape(value)[dim])), default=1)].append(dims)
    for least, classes in by_size.items():
        for dims in [*classes, *[list(chain(*classes))] * (len(classes) > 1)]:
            for size in sorted({1, 2, 3, 4, least - 1} & {*range(1, least)}):
                yield resized(failing, dims, least - size)


def shrink_to_tiles(failing: FailingProgram) -> Iterator[tuple[tuple[int, int], Edit]]:
    """For a kernel, whose lowering depends on its sizes: one dimension to 1, 4, 16 or its half, the largest first.

    Each edit comes with the number of its dimension and the new size.
    """
    classes = dimension_classes(failing, through_slices=False)
    sizes = [min((size for value, dim in dims if (size := shape(value)[dim])), default=1) for dims in classes]
    for number in sorted(range(len(classes)), key=lambda number: -sizes[number]):
        for size in sorted({1, 4, 16, sizes[number] // 2} & {*range(1, sizes[number])}):
            yield (number, size), resized(failing, classes[number], sizes[number] - size)


def _without(items: Sequence[int], dropped: Collection[int]) -> list[int]:
    """A list of dimensions or loops, numbered anew without some of them."""
    return [item - sum(other < item for other in dropped) for item in items if item not in dropped]


def _renumbered(expr: AffineExpr, dropped: int) -> AffineExpr:
    if isinstance(expr, AffineBinary):
        return AffineBinary(expr.operator, _renumbered(expr.left, dropped), _renumbered(expr.right, dropped))
    if isinstance(expr, AffineVar):
        return 0 if expr.position == dropped else AffineVar("d", expr.position - (expr.position > dropped))
    return expr


def _drop_loop(edit: Edit, op: Op, gone: Mapping[Value, int]) -> bool:
    """Take a loop out of a structured op, or an index out of an operand's map. False if the op cannot do without."""
    space, new = iteration_space(op.form), edit.ops[op]
    assert space
    indices = {space.maps[at].results[gone[value]] for at, value in enumerate(op.operands) if value in gone}
    loops = {index.position for index in indices if isinstance(index, AffineVar)}
    if len(loops) > 1 or (record_of(op).has_own_maps and op.name != "linalg.generic"):
        return False
    loop, attrs = min(loops, default=space.loops), dict[str, Attribute]()
    if "indexing_maps" in op.attrs:
        attrs["indexing_maps"] = tuple(
            AffineMap(
                space.loops - len(loops),
                0,
                tuple(_renumbered(index, loop) for dim, index in enumerate(map_.results) if dim != gone.get(value)),
            )
            for value, map_ in zip(op.operands, space.maps, strict=True)
        )
    if isinstance(kinds := op.attrs.get("iterator_types"), tuple):
        attrs["iterator_types"] = kinds[:loop] + kinds[loop + 1 :]
    for name, dropped in ("dimensions", loop), ("permutation", gone.get(op.operands[0], -1)):
        if name in op.attrs:
            attrs[name] = IntArray(tuple(_without(_numbers(op, name), [dropped])))
    refit(new, **attrs)
    for inner in [inner for inner in new.walk() if inner.name == "linalg.index"]:
        position = getattr(inner.attrs["dim"], "bits", 0)
        if position == loop:
            inner.form = make_constant(0, INDEX).form
        else:
            refit(inner, dim=integer(position - (position > loop)))
    return not loops or drop_loop_from_script(edit, loop)


def _drop_counter(edit: Edit, block: Block, dim: int) -> None:
    edit.replace_uses(block.args.pop(dim), edit.prepend(make_constant(0, INDEX)))


def _drop_from_op(edit: Edit, op: Op, gone: Mapping[Value, int]) -> bool:
    """Fit an op to values that lost a dimension. False if it cannot be fitted."""
    new = edit.ops[op]
    if iteration_space(op.form):
        return _drop_loop(edit, op, gone)
    main = _part_and_whole(op)[1] if op.name in _SLICES else next(v for v in (*op.operands, *op.results) if v in gone)
    if (dim := gone.get(main)) is None:
        return False
    lists = {name: _numbers(op, name) for name in (*_WINDOW, *_PADDING) if name in op.attrs}
    if any(values[dim] == DYNAMIC for values in lists.values()):
        return False
    if op.name in ("tensor.pad", "tensor.generate"):
        _drop_counter(edit, new.regions[0][0], dim)
    elif op.name in ("tensor.extract", "tensor.insert"):
        place = len(op.operands) - len(shape(main)) + dim
        new.operands = [*new.operands[:place], *new.operands[place + 1 :]]
    attrs: dict[str, Attribute] = {name: IntArray(old[:dim] + old[dim + 1 :]) for name, old in lists.items()}
    if op.name == "tensor.concat":
        attrs["dim"] = integer((along := getattr(op.attrs["dim"], "bits", 0)) - (along > dim))
    refit(new, **attrs)
    return True


def drop_dimensions(failing: FailingProgram) -> Iterator[Edit]:
    """Take one iteration dimension out of all operands."""
    for dims in dimension_classes(failing, through_slices=True):
        gone = dict(dims)
        if len(gone) == len(dims) and all(getattr(value.type, "layout", None) is None for value in gone):
            edit = _reshaped(failing, {v: shape(v)[:dim] + shape(v)[dim + 1 :] for v, dim in dims})
            users = (op for op in _ops(failing) if not gone.keys().isdisjoint((*op.operands, *op.results)))
            if all(_drop_from_op(edit, op, gone) for op in users):
                yield edit


def _fix_lists(op: Op, names: Sequence[str], given: Sequence[int]) -> None:
    """Move an op's last operands, which had these values, into the static lists that mark them as dynamic."""
    pending = iter(given)
    lists = {name: IntArray(tuple(next(pending) if n == DYNAMIC else n for n in _numbers(op, name))) for name in names}
    groups = _numbers(op, "operandSegmentSizes")
    op.operands = op.operands[: len(op.operands) - len(given)]
    refit(op, **lists, operandSegmentSizes=IntArray((*groups[: -len(names)], *[0] * len(names)), 32))


def make_tensors_static(failing: FailingProgram) -> Iterator[Edit]:
    """Write the sizes, offsets and paddings that the failing input gave into the types and ops."""
    seen = failing.seen
    shapes = {v: [int(n.flat[0]) for n in sizes_of(t)] for v, t in seen.items() if isinstance(t, DynamicTensor)}
    edit, changed = _reshaped(failing, shapes), bool(shapes)
    for op in _ops(failing):
        new, numbers = edit.ops[op], [seen.get(value) for value in op.operands if value.type is INDEX]
        given = [int(signed(number.bits, 64).flat[0]) for number in numbers if isinstance(number, Lanes)]
        if given and len(given) == len(numbers) and op.name in (*_SLICES, "tensor.pad"):
            _fix_lists(new, _WINDOW if op.name in _SLICES else _PADDING, given)
            changed = True
        elif given and (op.name in _SIZED or "static_output_shape" in op.attrs):
            new.operands = [value for value in new.operands if value.type is not INDEX]
            groups = _numbers(op, "operandSegmentSizes")
            refit(new, **({"operandSegmentSizes": IntArray((0, *groups[1:]), 32)} if groups else {}))
    if changed:
        yield edit


def simplify_windows(failing: FailingProgram) -> Iterator[Edit]:
    """Set one offset of a slice to 0, or one stride to 1, or take one element off a padding that ends a function."""
    for op in _ops(failing):
        plainest = {"static_offsets": 0, "static_strides": 1} if op.name in _SLICES else {}
        for name, plain in plainest.items():
            for dim, old in enumerate(values := _numbers(op, name)):
                if old not in (plain, DYNAMIC):
                    edit = Edit(failing)
                    refit(edit.ops[op], **{name: IntArray((*values[:dim], plain, *values[dim + 1 :]))})
                    yield edit
        for name in _PADDING if op.name == "tensor.pad" else ():
            for dim, old in enumerate(values := _numbers(op, name)):
                if old > 0 and (size := shape(result := op.results[0])[dim]):
                    edit = _reshaped(failing, {result: (*shape(result)[:dim], size - 1, *shape(result)[dim + 1 :])})
                    refit(edit.ops[op], **{name: IntArray((*values[:dim], old - 1, *values[dim + 1 :]))})
                    yield edit
