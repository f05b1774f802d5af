"""Compares tensor programs that are too large to run, on a few elements of each output.

Their ops are marked to run on demand: see `oracles.dialects.on_demand`. A large argument repeats a small one.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from mxfuzz.compiler.ir.attributes import UNIT, integer
from mxfuzz.compiler.ir.builder import Builder
from mxfuzz.compiler.ir.dispatch import STORE
from mxfuzz.compiler.ir.facts import record_of
from mxfuzz.compiler.ir.limits import LIMITS
from mxfuzz.compiler.ir.linalg import iteration_space
from mxfuzz.compiler.ir.ops import Form, Op, Program
from mxfuzz.compiler.ir.types import I32, INDEX, MemRefType, Scalar, TensorType
from mxfuzz.oracles.context.rewriting import Copy, Pair
from mxfuzz.oracles.machine.registry import ON_DEMAND
from mxfuzz.oracles.machine.values import Unsupported

# An argument or binding of more elements repeats a smaller one.
LARGEST_WHOLE = 1 << 16
# A prime, so that rows and tiles differ.
_PERIOD = 4099
# What a dynamic size counts as, in an estimate.
_DYNAMIC_SIZE = 12
_MOST_SAMPLES, _MOST_INPUTS = 32, 16
# The terms of the longest reduction, over all the samples and inputs of a batch.
_TERMS_A_BATCH = 1 << 19


class Sampling(NamedTuple):
    # Of each output, on each input.
    elements: int
    inputs_a_batch: int
    # About how many elements the outputs have for each one that is computed.
    thinning: int


def _extents(form: Form) -> tuple[list[int], frozenset[int]]:
    """The estimated extent of each loop of a structured op, and which loops are reductions."""
    if form.name == "linalg.softmax" and _tensors(form):
        return [getattr(form.operands[0], "shape", ())[getattr(form.attrs["dimension"], "bits", 0)] or 1], frozenset(
            {0}
        )
    if not (space := iteration_space(form)):
        return [], frozenset()
    sizes = (
        [getattr(form.operands[n], "shape", ())[dim] for n, dim in space.extents_of(loop)]
        for loop in range(space.loops)
    )
    return [max(size or 0 for size in own) or _DYNAMIC_SIZE for own in sizes], space.reductions


def _volume(type_: TensorType) -> int:
    return math.prod(_DYNAMIC_SIZE if size is None else size for size in type_.shape)


def _tensors(form: Form) -> list[TensorType]:
    return [type_ for type_ in (*form.operands, *form.results) if isinstance(type_, TensorType)]


def needs_sampling(source: Program) -> bool:
    """Whether a tensor, or the loop nest of an op on tensors, is past the limits."""
    forms = [form for form in source.forms if _tensors(form)]
    too_long = any(math.prod(_extents(form)[0]) >= LIMITS.linalg_points for form in forms)
    return too_long or any(_volume(type_) > LIMITS.memref_elements for form in forms for type_ in _tensors(form))


def _repeat_argument(copy: Copy, position: int, type_: TensorType) -> None:
    """The small tensor keeps the dynamic dimensions, and has one more for all the static ones."""
    dynamic = type_.shape.count(None)
    old, small = copy.retype_argument(position, TensorType((*[None] * dynamic, _PERIOD), type_.element))
    start = copy.prologue
    sizes = [start.value("tensor.dim", [small, start.constant(dim, INDEX)], INDEX) for dim in range(dynamic)]
    copy.substitute(old, start.value("mxfuzz.repeat", [small, *sizes], type_))


def _sample_results(copy: Copy, count: int) -> None:
    for op in [block.ops[-1] for block in copy.function.regions[0] if record_of(block.ops[-1]).returns]:
        builder = Builder()
        values = [
            builder.value("mxfuzz.sample", [value], TensorType((count,), value.type.element))
            if isinstance(value.type, TensorType)
            else value
            for value in op.operands
        ]
        builder.op(op.name, values)
        copy.replace(op, builder)
        copy.results = [value.type for value in values]


def _outputs(copy: Copy) -> list[TensorType]:
    returned = (value for op in copy.function.walk() if record_of(op).returns for value in op.operands)
    values = (*returned, *(op.operands[0] for op in copy.ops(STORE)))
    return [value.type for value in values if isinstance(value.type, TensorType)]


def _require_tensors_only(pair: Pair) -> None:
    """Only the sampled elements of an output are stored, so all stores must be of tensors."""
    for op in (op for copy in pair for op in copy.program.module.walk()):
        if any(isinstance(type_, MemRefType) for type_ in (*op.form.operands, *op.form.results)):
            raise Unsupported("tensors past the limits in a function with memrefs, as after bufferization")
    if pair.source.function.attrs["function_type"] != pair.target.function.attrs["function_type"]:
        raise Unsupported("tensors past the limits in a function whose signature the passes change")


def mark_on_demand(op: Op) -> None:
    form = op.form
    if _tensors(form):
        op.form = Form.of(op.name, form.operands, form.results, {**form.attrs, ON_DEMAND: UNIT}, form.discardable)


def sample_outputs(pair: Pair) -> Sampling:
    """Both programs compute the same few elements, which a new argument chooses."""
    _require_tensors_only(pair)
    nests = map(_extents, pair.source.program.forms)
    terms = max(math.prod(extents[loop] for loop in reductions) for extents, reductions in nests)
    count = max(2, min(_MOST_SAMPLES, _TERMS_A_BATCH // 2 // max(terms, 1)))
    for position, type_ in pair.alike_arguments():
        if isinstance(type_, TensorType) and isinstance(type_.element, Scalar) and _volume(type_) > LARGEST_WHOLE:
            pair.legend.append(f"argument {position} is repeated to fill its {type_}")
            for copy in pair:
                _repeat_argument(copy, position, type_)
    volumes = list(map(_volume, _outputs(pair.source)))
    for copy, seed in pair.add_argument("the seed that chooses the output elements", I32).items():
        copy.prologue.op("mxfuzz.choose_samples", [seed], count=integer(count))
        _sample_results(copy, count)
    inputs = max(1, min(_MOST_INPUTS, _TERMS_A_BATCH // max(terms * count, 1)))
    return Sampling(count, inputs, max(1, sum(volumes) // max(1, count * len(volumes))))
