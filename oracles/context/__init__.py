"""Rewrites a function and its compiled form so that all they take from their context is an argument.

That context is IREE's bindings, constants, ids and globals, and the functions that have no body. Sampling, running and
comparing then work as for any other function. The rewritten programs never go to a compiler.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

from mxfuzz.compiler.ir.facts import record_of
from mxfuzz.compiler.ir.limits import LIMITS
from mxfuzz.compiler.ir.ops import FUNCTIONS, Program
from mxfuzz.oracles.context import buffers, calls, host, launch, variables
from mxfuzz.oracles.context.large import LARGEST_WHOLE, Sampling, mark_on_demand, needs_sampling, sample_outputs
from mxfuzz.oracles.context.rewriting import Copy, Pair, without

# Attributes by which one pass instructs another.
_ANNOTATION = re.compile(
    r"lowering_config|compilation_info|root_op|unroll_loop|__\w+__|util\.ordinal|stream\.affinity|iree[\w.]+"
)


@dataclass(frozen=True)
class Explicit:
    source: Program
    target: Program
    # What the new and the changed arguments stand for.
    legend: tuple[str, ...]
    # Set where only some elements of each output are computed.
    sampling: Sampling | None


def _drop_annotations(copy: Copy) -> None:
    """Structured ops ignore theirs anyway."""
    for op in copy.function.walk():
        names = [name for name in op.form.discardable if _ANNOTATION.fullmatch(name)]
        if names and op.name not in FUNCTIONS and not record_of(op).structured:
            copy.set_attrs(op, without(op.attrs, names))


def make_explicit(source: Program, target: Program) -> Explicit | None:
    """`None` if the programs can be compared as they are. Raises `Unsupported`."""
    pair, is_large = Pair(source, target), needs_sampling(source)
    largest = LARGEST_WHOLE if is_large else LIMITS.memref_elements
    for copy in pair:
        _drop_annotations(copy)
    host.allocate_attributions(pair)
    workgroup = host.workgroup_to_launch(pair)
    buffers.require_private_swizzles(pair)
    buffers.allow_bufferization(pair)
    buffers.lift_buffer_arguments(pair, largest)
    (launch.lift_workgroup_ids if workgroup else launch.lift_ids)(pair)
    launch.lift_constants(pair)
    buffers.lift_bindings(pair, largest)
    variables.lift_globals(pair)
    calls.lift_calls(pair)
    calls.lift_dispatches(pair)
    sampling = sample_outputs(pair) if is_large else None
    if not workgroup and not any(copy.changed for copy in pair):
        return None
    for copy in pair if workgroup else ():
        # The kernel gets the id of its workgroup as an argument, and is launched as the only one.
        copy.set_attrs(copy.function, without(copy.function.attrs, ("known_grid_size", "gpu.known_grid_size")))
    source, target = (copy.finish() for copy in pair)
    if workgroup:
        source, target = (host.launched(program, source, workgroup) for program in (source, target))
    for op in (*source.module.walk(), *target.module.walk()) if sampling else ():
        mark_on_demand(op)
    return Explicit(source, target, tuple(pair.legend), sampling)
