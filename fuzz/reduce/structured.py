"""Edits that make a structured `linalg` op simpler."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from mxfuzz.compiler.ir.attributes import DYNAMIC, AffineMap, AffineVar, IntArray
from mxfuzz.compiler.ir.builder import make_constant, make_op
from mxfuzz.compiler.ir.linalg import IterationSpace, iteration_space
from mxfuzz.compiler.ir.ops import Op, Value
from mxfuzz.compiler.ir.types import INDEX, MemRefType, TensorType, element_of
from mxfuzz.fuzz.reduce.edit import Edit, FailingProgram, bodies
from mxfuzz.fuzz.reduce.shapes import refit, shape


def _structured(failing: FailingProgram) -> Iterator[tuple[Op, IterationSpace]]:
    for block in bodies(failing.program):
        yield from ((op, space) for op in block.ops if (space := iteration_space(op.form)))


def irregularities(op: Op) -> int:
    """Count the indices, offsets and strides of an op on tensors that are not the plainest."""
    count = 0
    if space := iteration_space(op.form):
        for map_ in space.maps:
            loops = [index.position for index in map_.results if isinstance(index, AffineVar)]
            count += 2 * (len(map_.results) - len(loops)) + (loops != sorted(loops))
    for name, plain in ("static_offsets", 0), ("static_strides", 1):
        if isinstance(values := op.attrs.get(name), IntArray) and op.name.startswith("tensor."):
            count += sum((value != plain) + (value == DYNAMIC) for value in values.values)
    return count


def only_region(failing: FailingProgram, op: Op, index: int = 0) -> Edit:
    """Keep only one region of an op, as a function of the values that it takes from outside."""
    edit = Edit(replace(failing, inputs=None))
    body = edit.ops[op].regions[index][0]
    ops = [inner for top in body.ops for inner in (top, *top.walk())]
    inside = {value for inner in ops for value in inner.results}
    used = (value for inner in ops for value in inner.operands)
    outside = [value for value in dict.fromkeys(used) if value not in inside and value not in edit.body.args]
    edit.function.regions[0][1:] = []
    edit.body.args += outside
    edit.body.ops = body.ops
    for inner in body.ops:
        inner.form = make_constant(0, INDEX).form if inner.name == "linalg.index" else inner.form
    edit.body.ops[-1] = make_op("func.return", body.ops[-1].operands)
    return edit


def replace_by_body(failing: FailingProgram) -> Iterator[Edit]:
    """Keep only the body of a structured op, as a function of scalars."""
    return (only_region(failing, op) for op, _ in _structured(failing))


def drop_operands(failing: FailingProgram) -> Iterator[Edit]:
    """Take an input that the body ignores out of a generic or a map, or an output that nothing uses."""
    used = {value for op in failing.program.module.walk() for value in op.operands}
    for op, space in _structured(failing):
        for at, argument in enumerate(op.regions[0][0].args if op.name in ("linalg.generic", "linalg.map") else ()):
            out = at - space.inputs
            if argument in used if out < 0 else len(op.results) < 2 or op.results[out] in used:
                continue
            edit = Edit(failing)
            new = edit.ops[op]
            body = new.regions[0][0]
            new.operands = [*new.operands[:at], *new.operands[at + 1 :]]
            del body.args[at]
            if out >= 0:
                new.results = [*new.results[:out], *new.results[out + 1 :]]
                body.ops[-1].operands = [*body.ops[-1].operands[:out], *body.ops[-1].operands[out + 1 :]]
                refit(body.ops[-1])
            inputs = space.inputs - (out < 0)
            groups = IntArray((inputs, len(new.operands) - inputs), 32)
            maps = space.maps[:at] + space.maps[at + 1 :]
            refit(new, indexing_maps=maps, operandSegmentSizes=groups) if "indexing_maps" in op.attrs else refit(new)
            yield edit


def use_plain_maps(failing: FailingProgram) -> Iterator[Edit]:
    """Replace an operand of a generic by a new argument that has its loops in order, and no arithmetic on them."""
    for op, space in _structured(failing):
        sizes = [shape(op.operands[at])[dim] for at, dim in (space.extents_of(loop)[0] for loop in range(space.loops))]
        for at, (old, map_) in enumerate(zip(op.operands, space.maps, strict=True)):
            loops = sorted({index.position for index in map_.results if isinstance(index, AffineVar)})
            for kept in [loops, list(range(space.loops))] if at < space.inputs else [loops]:
                plain = AffineMap(space.loops, 0, tuple(AffineVar("d", loop) for loop in kept))
                if op.name == "linalg.generic" and plain != map_ and shape(old):
                    kind = TensorType if isinstance(old.type, TensorType) else MemRefType
                    edit = Edit(replace(failing, inputs=None))
                    value = edit.argument(kind(tuple(sizes[loop] for loop in kept), element_of(old.type)), None)
                    _replace_operand(edit, op, at, value, space.inputs)
                    refit(edit.ops[op], indexing_maps=(*space.maps[:at], plain, *space.maps[at + 1 :]))
                    yield edit


def _replace_operand(edit: Edit, op: Op, at: int, value: Value, inputs: int) -> None:
    new = edit.ops[op]
    new.operands = [*new.operands[:at], value, *new.operands[at + 1 :]]
    if at >= inputs and new.results:
        new.results[at - inputs].type = value.type
        refit(edit.body.ops[-1])
