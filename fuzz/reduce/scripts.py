"""Edits that make a transform script shorter. None makes it break a rule that MLIR trusts scripts to keep."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from mxfuzz.compiler.ir.attributes import UNIT, Attribute, Dictionary, IntArray, Number, integer
from mxfuzz.compiler.ir.facts import record_of
from mxfuzz.compiler.ir.ops import Block, Form, Op, Program
from mxfuzz.compiler.pipelines.scripts import MATCH, sequences, steps_of, without_script
from mxfuzz.fuzz.reduce.edit import Edit, FailingProgram

# Attributes with a number for each loop of the target, where 0 leaves the loop alone.
_TILINGS = ("static_sizes", "tile_sizes", "static_tile_sizes", "static_num_threads", "static_packed_sizes")
_VECTOR_SIZES = ("static_vector_sizes", "scalable_sizes")
_ORDERS = ("interchange", "tile_interchange", "static_tile_interchange")
_OPTIONAL = (*_ORDERS, "nofold_flags", "pack_paddings", "copy_back_op")
# These return a handle for each loop that they make.
_LOOP_NESTS = ("transform.structured.tile_using_for", "transform.structured.fuse")
# These are right only for certain loops, so the loops must keep their numbers.
_NEED_LOOP_KINDS = ("transform.structured.tile_using_forall", "transform.structured.pad")


def _numbers(value: Attribute | None) -> list[int]:
    if isinstance(value, tuple):
        return [item.signed for item in value if isinstance(item, Number)]
    return list(value.values) if isinstance(value, IntArray) else []


def _like(old: Attribute, numbers: Sequence[int]) -> Attribute:
    return replace(old, values=tuple(numbers)) if isinstance(old, IntArray) else tuple(map(integer, numbers))


def _change(op: Op, without: Sequence[str] = (), **attrs: Attribute) -> None:
    kept = {key: value for key, value in {**op.attrs, **attrs}.items() if key not in without}
    types = [[value.type for value in values] for values in (op.operands, op.results)]
    op.form = Form.of(op.name, types[0], types[1], kept, op.form.discardable)


def _script_ops(program: Program) -> list[Op]:
    return [op for sequence in sequences(program.module) for op in sequence.walk()]


def script_weight(program: Program) -> int:
    """Count the loops that a script tiles, and its options that could be left out."""
    ops = _script_ops(program)
    sizes = [size for op in ops for name in _TILINGS for size in _numbers(op.attrs.get(name)) if size]
    return sum(2 + abs(size - 2) for size in sizes) + sum(bool(op.attrs.get(name)) for op in ops for name in _ORDERS)


def drop_script(failing: FailingProgram) -> Iterator[Edit]:
    """Where a later pass is at fault, the script has done its work."""
    if any(sequences(failing.program.module)):
        yield Edit(replace(failing, program=without_script(failing.program)))


def _blocks(edit: Edit) -> list[Block]:
    ops = (op for sequence in sequences(edit.program.module) for op in (sequence, *sequence.walk()))
    return [block for op in ops for region in op.regions for block in region]


def _remove(edit: Edit, gone: Sequence[Op]) -> Edit:
    """Remove ops of the script, then those that use their results, and then the matches that nothing uses."""
    removed = {edit.ops[op] for op in gone}
    for op in _script_ops(edit.program):
        if any(value in other.results for other in removed for value in op.operands):
            removed.add(op)
    used = {value for op in _script_ops(edit.program) if op not in removed for value in op.operands}
    for block in _blocks(edit):
        block.ops = [op for op in block.ops if op not in removed and (op.name != MATCH or op.results[0] in used)]
    return edit


def drop_steps(failing: FailingProgram) -> Iterator[Edit]:
    """Remove a step with all that follow it or need it, or let the next step work on this one's target."""
    steps = steps_of(failing.program.module)
    for at, op in enumerate(steps):
        later = steps[at + 1 :]
        yield _remove(Edit(failing), steps[at:])
        yield _remove(Edit(failing), [op])
        renumbers = op.name.endswith(".interchange") and any(step.name in _NEED_LOOP_KINDS for step in later)
        if later and op.operands and op.results and op.results[0].type is op.operands[0].type and not renumbers:
            edit = Edit(failing)
            edit.replace_uses(op.results[0], op.operands[0])
            # Vector sizes may have relied on the step to bound the extents.
            for step in later:
                if _VECTOR_SIZES[0] in step.attrs and not op.name.endswith(".generalize"):
                    _change(edit.ops[step], without=_VECTOR_SIZES)
            yield _remove(edit, [op])
    for op in _script_ops(failing.program):
        if op.name == "transform.apply_patterns":
            yield _remove(Edit(failing), [op])


def _retiled(failing: FailingProgram, op: Op, name: str, sizes: Sequence[int]) -> Edit:
    edit = Edit(failing)
    new = edit.ops[op]
    if op.name in _LOOP_NESTS:
        new.results = new.results[: 1 + sum(map(bool, sizes))]
    _change(new, (), **{name: _like(op.attrs[name], sizes)})
    return edit


def simplify_steps(failing: FailingProgram) -> Iterator[Edit]:
    """Leave out an option of a step, or tile one loop less, or by 2."""
    steps = steps_of(failing.program.module)
    for at, op in enumerate(steps):
        options = [[name] for name, value in op.attrs.items() if value == UNIT or name in _OPTIONAL]
        for names in [*options, *[_VECTOR_SIZES] * (_VECTOR_SIZES[0] in op.attrs)]:
            if names != ["verify_non_zero_trip"]:
                _change((edit := Edit(failing)).ops[op], without=names)
                yield edit
        if any(_numbers(step.attrs.get(_VECTOR_SIZES[0])) for step in steps[at + 1 :]):
            continue
        for name in _TILINGS:
            for loop, size in enumerate(sizes := _numbers(op.attrs.get(name))):
                for new in {0, 2} - {size} if size > 0 else ():
                    yield _retiled(failing, op, name, [*sizes[:loop], new, *sizes[loop + 1 :]])


def drop_tags(failing: FailingProgram) -> Iterator[Edit]:
    """Match an op by its name alone, once it is the only one of that name."""
    payload = list(failing.program.function.walk())
    for match in _script_ops(failing.program):
        tags, names = match.attrs.get("op_attrs"), match.attrs.get("ops")
        alike = [op for op in payload if (op.name,) == names]
        if isinstance(tags, Dictionary) and len(alike) == 1:
            keys = [key for key, _ in tags.entries]
            if set(keys) <= alike[0].form.discardable:
                edit = Edit(failing)
                _change(edit.ops[match], without=["op_attrs"])
                _change(edit.ops[alike[0]], without=keys)
                yield edit


def drop_loop_from_script(edit: Edit, loop: int) -> bool:
    """Fit the script to a target that lost a loop. False if it needs that loop, or may name the loops of another op."""
    lists = (*_TILINGS, *_VECTOR_SIZES)
    steps = steps_of(edit.program.module)
    if any(_numbers(op.attrs.get(name)) for op in steps for name in (*_ORDERS, "iterator_interchange")):
        return False
    if any("padding_dimensions" in op.attrs or "dimension" in op.attrs for op in steps):
        return False
    for op in (op for op in steps if any(_numbers(op.attrs.get(name)) for name in lists)):
        tiles = any(any(_numbers(op.attrs.get(name))[loop : loop + 1]) for name in _TILINGS)
        if tiles or sum(record_of(other).structured for other in edit.function.walk()) > 1:
            return False
        olds = {name: _numbers(op.attrs[name]) for name in lists if name in op.attrs}
        _change(op, (), **{name: _like(op.attrs[name], old[:loop] + old[loop + 1 :]) for name, old in olds.items()})
    return True
