"""Runs a function, or a lowered form of it, on a batch of inputs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np

import mxfuzz.oracles.dialects  # noqa: F401
from mxfuzz.compiler.ir.attributes import Number
from mxfuzz.compiler.ir.kernels import is_kernel_of
from mxfuzz.compiler.ir.ops import Op, Program
from mxfuzz.compiler.ir.types import (
    Elementwise,
    FunctionType,
    LlvmFunctionType,
    MemRefType,
    PointerType,
    Scalar,
    Type,
    element_of,
    shape_of,
)
from mxfuzz.oracles.abi.buffers import ArgumentBuffer
from mxfuzz.oracles.abi.calls import call_kernel, pass_arguments, take_results
from mxfuzz.oracles.abi.promises import require_promises
from mxfuzz.oracles.amd.chips import CHIPS
from mxfuzz.oracles.amd.matrix import matrix_wave, rotated_by_lane
from mxfuzz.oracles.globals import public_globals
from mxfuzz.oracles.machine.control import Machine, NoInputLeft
from mxfuzz.oracles.machine.registry import WAVE_OPS, require_within_limits, width_of
from mxfuzz.oracles.machine.setup import WAVE, Setup
from mxfuzz.oracles.machine.values import UNBOUNDED, Array, Lanes, Unsupported, any_lane, wrap
from mxfuzz.oracles.readings import Semantics

# One array of bit patterns for each argument: the value's shape, then the batch axis. A memref gives its elements.
Inputs: TypeAlias = Sequence[Array]

# Lanes in one array, over all inputs.
_LANE_BUDGET = 1 << 19
_OF_WORKGROUP = ("gpu.thread_id", "rocdl.workitem.")
# These change what the ops inside a function mean.
_FLOAT_ENVIRONMENT = ("denormal", "unsafe_fp", "no_infs", "no_nans", "no_signed_zeros", "approx_func", "fp_contract")


@dataclass(frozen=True)
class Output:
    """A result, or what an argument or global holds at the end. In a wave, a result has the lane as its first axis."""

    name: str
    element: Scalar
    value: Lanes
    in_memory: bool = False
    # For memory, the elements that the program wrote. Only a source keeps track.
    written: Array | None = None


@dataclass(frozen=True)
class Outcome:
    """`undefined` is for each input. `outputs` is empty if it holds for all before the function returns."""

    outputs: list[Output]
    undefined: Array
    machine: Machine
    # The memory behind each memref argument, by position.
    arguments: dict[int, ArgumentBuffer] = field(default_factory=dict)

    @property
    def aborted(self) -> Array:
        """Those of the `undefined` inputs that stopped at a failed assertion."""
        return _in_any_lane(self.machine.aborted, self.machine)

    @property
    def uncertain(self) -> Array:
        """The inputs on which the source could have taken another branch."""
        return _in_any_lane(self.machine.uncertain, self.machine)

    def reason(self, index: int) -> str:
        """Why an input is undefined."""
        lanes = slice(index * self.machine.wave, (index + 1) * self.machine.wave)
        return next((reason for reason, hit in self.machine.reasons if hit[lanes].any()), "")


def _in_any_lane(entries: Array, m: Machine) -> Array:
    return entries if m.wave == 1 else any_lane(entries.reshape(-1, m.wave).T)


def count_of(inputs: Inputs) -> int:
    return inputs[0].shape[-1] if inputs else 1


def subset(inputs: Inputs, chosen: Array | slice) -> list[Array]:
    return [np.ascontiguousarray(bits[..., chosen]) for bits in inputs]


def signature(program: Program) -> tuple[tuple[Type, ...], tuple[Type, ...]]:
    type_ = program.function.attrs.get("function_type")
    if not isinstance(type_, FunctionType | LlvmFunctionType):
        raise Unsupported(f"a function of type {type_}")
    parameters = tuple(arg.type for arg in program.body.args)
    require_within_limits((*parameters, *type_.results))
    return parameters, type_.results


def _returned_types(program: Program, declared: tuple[Type, ...]) -> tuple[Type, ...]:
    """Where a type has no llvm form, `convert-func-to-llvm` keeps the function's type but still packs its results."""
    returns = (block.ops[-1] for block in program.function.regions[0] if block.ops[-1].name == "llvm.return")
    return next((op.form.operands for op in returns), declared) if len(declared) > 1 else declared


def _warp_op(program: Program) -> Op | None:
    warps = [form for form in program.forms if form.name.endswith(".warp_execute_on_lane_0")]
    return next((op for op in program.function.walk() if op.form in warps), None) if warps else None


def _lane_id(source: Program) -> int | None:
    """The position of the argument that a warp op takes for the lane's number."""
    warp, arguments = _warp_op(source), source.body.args
    return arguments.index(warp.operands[0]) if warp and warp.operands[0] in arguments else None


def possible_waves(source: Program, semantics: Semantics) -> tuple[int, ...]:
    """The subgroup sizes that a lowering of `source` may assume. A warp op, a chip or a reading settles it."""
    of_subgroup = (form.name in WAVE_OPS and not form.name.startswith(_OF_WORKGROUP) for form in source.forms)
    if not any(of_subgroup) or _warp_op(source):
        return (WAVE,)
    if lanes := matrix_wave(source):
        return (lanes,)
    if given := semantics.given("subgroup-size"):
        return tuple(map(int, given.split(",")))
    return (CHIPS[semantics.target].wave,) if semantics.target in CHIPS else (WAVE, 32)


def wave_size(program: Program, source: Program, assumed: int = WAVE) -> int:
    """How many lanes run `program` together."""
    if warp := _warp_op(source):
        size = warp.attrs.get("warp_size")
        if not isinstance(size, Number) or not 0 < size.bits <= WAVE:
            raise Unsupported(f"a warp of more than {WAVE} lanes")
        return size.bits
    return (matrix_wave(source) or assumed) if any(form.name in WAVE_OPS for form in program.forms) else 1


def affordable_inputs(source: Program, target: Program) -> int:
    """How many inputs fit in one batch. Large values lower it. Raises `Unsupported` for one past the limits."""
    types = {type_ for program in (source, target) for form in program.forms for type_ in form.results}
    require_within_limits(types)
    largest = 1
    for type_ in (*types, *signature(source)[0]):
        if isinstance(type_, Elementwise | MemRefType):
            strides = type_.strided.strides if isinstance(type_, MemRefType) else ()
            shape = [size or 12 for size in type_.shape]
            largest = max(largest, math.prod(shape), *(s * n for s, n in zip(strides, shape, strict=False) if s))
    return max(1, _LANE_BUDGET // (largest * wave_size(target, source)))


def execute(
    program: Program, inputs: Inputs, setup: Setup, source: Program | None = None, only: Array | None = None
) -> Outcome:
    """Run on the inputs `only`. Inputs and outputs have the types of `source`, of which `program` is a lowered form.

    Raises `Unsupported`.
    """
    source = source or program
    if name := next((a for a in program.function.attrs if any(word in a for word in _FLOAT_ENVIRONMENT)), None):
        raise Unsupported(f"the function attribute '{name}'")
    (parameters, results), (lowered_parameters, lowered_results) = signature(source), signature(program)
    lowered_results = _returned_types(program, lowered_results)
    if kernel := is_kernel_of(program, source):
        if lowered_results or lowered_parameters not in ((), (PointerType(),) * (len(parameters) + len(results))):
            raise Unsupported("a kernel without one buffer for each argument and result")
        lowered_parameters = (PointerType(),) * len(parameters)
    m = Machine(program, setup, count_of(inputs), wave_size(program, source, setup.scenario.wave))
    if only is not None and not only.all():
        m.undefined = np.repeat(~only, m.wave)
    for bits in inputs if setup.scenario.second_choice else ():
        total = wrap(bits, 64).sum(tuple(range(bits.ndim - 1)), dtype=np.uint64)
        m.seeds = m.seeds + total.repeat(m.wave) % 251
    with np.errstate(all="ignore"), m.guarded():
        arguments, buffers = pass_arguments(m, inputs, parameters, lowered_parameters, _lane_id(source), kernel)
        require_promises(m, buffers)
        if setup.scenario.lanes_differ:
            arguments = [rotated_by_lane(m, argument) for argument in arguments]
        try:
            if kernel:
                returned = call_kernel(m, arguments, results)
            else:
                returned = take_results(m, m.call(program.function, arguments), results, lowered_results)
        except NoInputLeft:
            return Outcome([], np.ones(count_of(inputs), bool), m, buffers)
        for result, type_ in zip(returned, results, strict=True):
            if isinstance(type_, Scalar | Elementwise) and result.bits.shape[:-1] != shape_of(type_):
                raise Unsupported(f"a result of type {type_} that {m.op.name} gives another shape")
        outputs = [
            Output(f"result {position}", _scalar(type_), value.move(lambda a: _by_lane(a, m)))
            for position, (value, type_) in enumerate(zip(returned, results, strict=True))
        ]
        for position, buffer in buffers.items():
            outputs += _in_memory(m, f"argument {position}", buffer)
        for name, buffer in public_globals(m, source):
            outputs += _in_memory(m, name, buffer)
    if m.uncertain.any():
        uncertain = _in_any_lane(m.uncertain, m)
        outputs = [replace(output, value=output.value.mark(uncertain, UNBOUNDED)) for output in outputs]
    return Outcome(outputs, _in_any_lane(m.undefined, m), m, buffers)


def _in_memory(m: Machine, name: str, buffer: ArgumentBuffer) -> list[Output]:
    """The elements, and the gaps between them if there are any. Gaps are never the source's work."""
    (elements, gaps), element = buffer.contents(m), _scalar(buffer.type)
    found = [Output(name, element, elements, True, buffer.written(m))]
    return found if gaps is None else [*found, Output(f"gaps of {name}", element, gaps, True, np.zeros(1, bool))]


def _scalar(type_: Type) -> Scalar:
    element = element_of(type_)
    if not isinstance(element, Scalar) or width_of(element) > 64:
        raise Unsupported(f"a result of type {type_}")
    return element


def _by_lane(array: Array, m: Machine) -> Array:
    if m.wave == 1:
        return array
    spread = np.broadcast_to(array, (*array.shape[:-1], m.batch))
    return np.moveaxis(spread.reshape(*array.shape[:-1], -1, m.wave), -1, 0)
