"""Turns push constants, and the ids and sizes of a launch, into arguments.

One invocation of each program is compared, unless the passes distribute the function over workgroups.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from mxfuzz.compiler.ir.attributes import Attribute, DialectAttr, IntArray, Number
from mxfuzz.compiler.ir.builder import Builder
from mxfuzz.compiler.ir.ops import Op, Value
from mxfuzz.compiler.ir.types import INDEX, FloatType
from mxfuzz.oracles.abi.promises import stated_range
from mxfuzz.oracles.context.rewriting import Copy, Pair
from mxfuzz.oracles.context.workgroups import exports_of, run_every_workgroup
from mxfuzz.oracles.machine.registry import WAVE_OPS
from mxfuzz.oracles.machine.setup import WAVE
from mxfuzz.oracles.machine.values import Unsupported

# For each op: whether it asks about the workgroups or the threads, and whether for an id or for their number.
_QUERIES = {
    name: query
    for query, of_rocdl, names in (
        (("workgroup", True), "workgroup.id", ("hal.interface.workgroup.id", "gpu.block_id")),
        (("workgroup", False), "grid.dim", ("hal.interface.workgroup.count", "gpu.grid_dim")),
        (("thread", True), "workitem.id", ("gpu.thread_id",)),
        (("thread", False), "workgroup.dim", ("hal.interface.workgroup.size", "gpu.block_dim")),
    )
    for name in (*names, *(f"rocdl.{of_rocdl}.{axis}" for axis in "xyz"))
}
# Ids and counts fit a signed 32-bit integer.
_MOST = (1 << 31) - 1


class _Query(NamedTuple):
    level: str
    is_id: bool
    axis: int


def _queries(copy: Copy) -> dict[_Query, list[Op]]:
    found = defaultdict(list)
    for op in copy.ops(*_QUERIES):
        dimension = op.attrs.get("dimension")
        axis = dimension.bits if isinstance(dimension, Number) else "xyz".find(getattr(dimension, "body", op.name)[-1])
        if axis not in range(3):
            raise Unsupported(f"this dimension of {op.name}")
        found[_Query(*_QUERIES[op.name], axis)].append(op)
    return found


def _numbers(attribute: Attribute | None) -> list[int | None]:
    if isinstance(attribute, tuple):
        return [getattr(number, "bits", None) for number in attribute]
    return list(attribute.values) if isinstance(attribute, IntArray) else []


def _stated_sizes(copy: Copy, level: str) -> list[int | None]:
    """The number of workgroups or threads along each axis, where the function or its export states it."""
    attrs, exports = copy.function.attrs, exports_of(copy)
    known = "known_block_size" if level == "thread" else "known_grid_size"
    found = [_numbers(attrs.get(known) or attrs.get(f"gpu.{known}"))]
    if level == "thread":
        found += [_numbers(op.attrs.get("workgroup_size")) for op in (copy.function, *exports)]
        listed = re.search(r"workgroup_size ?= ?\[([\d, ]+)\]", getattr(attrs.get("translation_info"), "body", ""))
        found += [[int(number) for number in listed[1].split(",")]] if listed else []
    for block in (block for op in exports if level == "workgroup" for region in op.regions[:1] for block in region):
        constants = {op.results[0]: op.attrs["value"] for op in block.ops if op.name == "arith.constant"}
        found.append([getattr(constants.get(value), "bits", None) for value in block.ops[-1].operands])
    sizes = next(filter(None, found), None)
    return [*sizes, 1, 1][:3] if sizes else [None] * 3


def _assume(builder: Builder, value: Value, cases: Sequence[str]) -> Value:
    assumptions = (tuple(DialectAttr("util.int.assumption", case) for case in cases),)
    return builder.value("util.assume.int", [value], assumptions=assumptions)


def _uses_wave(copy: Copy) -> bool:
    return any(op.name in WAVE_OPS and op.name not in _QUERIES for op in copy.program.module.walk())


def _mapped_loops(copy: Copy) -> int:
    return sum(bool(op.attrs.get("mapping")) for op in copy.ops("scf.forall"))


def _answer(copy: Copy, op: Op, index: Value) -> None:
    """Replace a query. One of ROCDL has a type of its own, and may promise a range."""
    builder = Builder()
    if op.name.startswith("rocdl."):
        stated = {"range": op.attrs["range"]} if "range" in op.attrs else {}
        index = builder.value("mxfuzz.launch_index", [index], op.results[0].type, **stated)
    copy.replace(op, builder, [index])


def _bound(asking: dict[Copy, list[Op]], is_id: bool, is_stated: bool) -> int:
    """The most workgroups or threads that the queries allow. A range only counts where nothing else gives a number."""
    ops = [op for own in asking.values() for op in own]
    bounds = [bound.bits for op in ops if isinstance(bound := op.attrs.get("upper_bound"), Number)]
    ranges = filter(None, (stated_range(op.attrs.get("range")) for op in ops))
    return min([_MOST, *(bounds if bounds or is_stated else (end % (1 << 32) - (not is_id) for _, end in ranges))])


def _lift_axis(
    pair: Pair, level: str, axis: int, size: int | None, queries: dict[Copy, dict[_Query, list[Op]]], ids: bool
) -> None:
    """An id is its argument modulo the count. The tightest `upper_bound` in either program holds for both."""
    counts: dict[Copy, Value] = {}
    for is_id in (False, True) if ids else (False,):
        asking = {copy: queries[copy].get(_Query(level, is_id, axis), []) for copy in pair}
        if not any(asking.values()):
            continue
        bound = _bound(asking, is_id, size is not None)
        if is_id:
            values = pair.add_argument(f"the {level} id along {'xyz'[axis]}, modulo the number of {level}s", INDEX)
            for copy in pair:
                limit = copy.prologue.constant(min(bound, size or _MOST), INDEX)
                for modulus in (limit, *([counts[copy]] if counts and not size else [])):
                    values[copy] = copy.prologue.value("arith.remui", [values[copy], modulus])
        elif size:
            values = counts = {copy: copy.prologue.constant(size, INDEX) for copy in pair}
        else:
            given = pair.add_argument(f"the number of {level}s along {'xyz'[axis]}", INDEX)
            values = counts = {c: _assume(c.prologue, given[c], [f"umin = 1, umax = {bound}"]) for c in pair}
        for copy, own in asking.items():
            for op in own:
                _answer(copy, op, values[copy])


def lift_workgroup_ids(pair: Pair) -> None:
    queries = {copy: _queries(copy) for copy in pair}
    for axis, size in enumerate(_stated_sizes(pair.source, "workgroup")):
        _lift_axis(pair, "workgroup", axis, size, queries, ids=True)


def lift_ids(pair: Pair) -> None:
    """A function that only asks for its thread's id along x is left alone, and runs as a whole wave."""
    if any(op.name.startswith("gpu.launch") for copy in pair for op in copy.program.module.walk()):
        return
    queries = {copy: _queries(copy) for copy in pair}
    own, threads = queries[pair.source], _stated_sizes(pair.source, "thread")
    uses_hal = any(op.name.startswith("hal.") for op in pair.source.function.walk())
    is_configured = "translation_info" in pair.source.function.attrs or threads[0] is not None
    is_dispatch = uses_hal or is_configured or _mapped_loops(pair.source) > 0
    if not is_dispatch and own.keys() <= {_Query("thread", True, 0)}:
        return
    gained = any(query.is_id and query not in own for query in queries[pair.target])
    unmapped = queries[pair.target] and _mapped_loops(pair.target) < _mapped_loops(pair.source)
    only_workgroups = {query.level for query in queries[pair.target]} == {"workgroup"}
    if gained and only_workgroups and not own and not any(map(_uses_wave, pair)):
        ids, counts = run_every_workgroup(pair)
        for query, ops in queries[pair.target].items():
            for op in ops:
                _answer(pair.target, op, (ids if query.is_id else counts)[query.axis])
        return
    if not _uses_wave(pair.source) and (gained or unmapped or (is_dispatch and _uses_wave(pair.target))):
        raise Unsupported("a function that the passes distribute over threads or workgroups")
    in_wave = any(map(_uses_wave, pair))
    if in_wave and (threads[0] or WAVE) < WAVE:
        raise Unsupported("subgroup ops in a workgroup whose rows are shorter than a wave")
    lift_workgroup_ids(pair)
    # The lanes of a wave keep their own ids. With no stated size, that wave is the whole workgroup.
    for axis, size in enumerate([WAVE, 1, 1] if in_wave and threads[0] is None else threads):
        _lift_axis(pair, "thread", axis, size, queries, ids=not in_wave)


def lift_constants(pair: Pair) -> None:
    """A load may promise that its constant is one of some values, or a multiple of one."""
    loads: dict[Attribute, list[tuple[Copy, Op]]] = defaultdict(list)
    for copy in pair:
        for op in copy.ops("hal.interface.constant.load"):
            loads[op.attrs["ordinal"]].append((copy, op))
    for ordinal, found in loads.items():
        types = {op.results[0].type for _, op in found}
        if len(types) > 1 or found[0][0] is pair.target:
            raise Unsupported("push constants that the passes add, or load as another type")
        arguments = pair.add_argument(f"push constant {getattr(ordinal, 'bits', ordinal)}", type_ := types.pop())
        for copy, op in found:
            builder, value = Builder(), arguments[copy]
            if not isinstance(type_, FloatType):
                if values := _numbers(op.attrs.get("values")):
                    value = _assume(builder, value, [f"umin = {number}, umax = {number}" for number in values])
                if isinstance(alignment := op.attrs.get("alignment"), Number):
                    value = _assume(builder, value, [f"udiv = {alignment.bits}"])
            copy.replace(op, builder, [value])
