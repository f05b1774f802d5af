"""Runs a function, or a lowered form of it, on a batch of inputs."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np

import mxfuzz.oracles.dialects  # noqa: F401
from mxfuzz.compiler.ir.attributes import Number
from mxfuzz.compiler.ir.facts import record_of
from mxfuzz.compiler.ir.kernels import is_kernel_of
from mxfuzz.compiler.ir.linalg import iteration_space
from mxfuzz.compiler.ir.ops import Form, Op, Program, per_program
from mxfuzz.compiler.ir.types import (
    INDEX,
    Elementwise,
    FunctionType,
    LlvmFunctionType,
    MemRefType,
    PointerType,
    Scalar,
    Shaped,
    TensorType,
    Type,
    element_of,
    shape_of,
)
from mxfuzz.oracles.abi.arguments import call_kernel, pass_arguments
from mxfuzz.oracles.abi.buffers import ArgumentBuffer
from mxfuzz.oracles.abi.promises import lending, require_no_new_unchecked_promise, require_promises, within_ranges
from mxfuzz.oracles.abi.results import ResultTaker, Taken
from mxfuzz.oracles.abi.signatures import Match, match_signatures
from mxfuzz.oracles.amd.chips import CHIPS
from mxfuzz.oracles.amd.matrix import matrix_wave, rotated_by_lane
from mxfuzz.oracles.dialects.printing import start_recording
from mxfuzz.oracles.globals import public_globals
from mxfuzz.oracles.machine.arrays import is_traced
from mxfuzz.oracles.machine.control import Machine, NoInputLeft
from mxfuzz.oracles.machine.heap import require_no_leak
from mxfuzz.oracles.machine.memory import grid
from mxfuzz.oracles.machine.registry import ON_DEMAND, WAVE_OPS, held_types, require_within_limits, width_of
from mxfuzz.oracles.machine.setup import WAVE, Setup
from mxfuzz.oracles.machine.tensors import inside
from mxfuzz.oracles.machine.values import UNBOUNDED, Array, Lanes, Runtime, Unsupported, any_lane, wrap
from mxfuzz.oracles.printed import in_order, printed_types
from mxfuzz.oracles.readings import Semantics

# One array of bit patterns for each argument: the value's shape, then the batch axis. A memref gives its elements.
Inputs: TypeAlias = Sequence[Array]

# Lanes in one array, over all inputs.
_LANE_BUDGET = 1 << 19
# A structured op runs in parts, so its iterations cost only time.
_POINTS_A_LANE = 4
_LAUNCHES = frozenset({"gpu.launch", "gpu.launch_func"})
_OF_WORKGROUP = ("gpu.thread_id", "rocdl.workitem.")
# These change what the ops inside a function mean.
_FLOAT_ENVIRONMENT = ("denormal", "unsafe_fp", "no_infs", "no_nans", "no_signed_zeros", "approx_func", "fp_contract")


@dataclass(frozen=True)
class Output:
    """A result, what an argument or global holds at the end, or what was printed, which counts as memory.

    In a wave, a result has the lane as its first axis.
    """

    name: str
    element: Scalar
    value: Lanes
    in_memory: bool = False
    # For memory, the elements that the program wrote. Only a source keeps track. For a result, those within `sizes`.
    written: Array | None = None
    # For a result of dynamic shape, its sizes on each input. A later output, which counts as memory, compares them.
    sizes: tuple[Array, ...] | None = None


@dataclass(frozen=True)
class Outcome:
    """The outputs of a run.

    `undefined` is for each input. `outputs` is empty if all are undefined before the function returns.
    """

    outputs: list[Output]
    undefined: Array
    machine: Machine
    # The memory behind each memref argument, by position.
    arguments: dict[int, ArgumentBuffer] = field(default_factory=dict)
    # How the results were handed over, unless it ran as a kernel.
    match: Match | None = None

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
    if isinstance(chosen, slice):
        return [np.ascontiguousarray(bits[..., chosen]) for bits in inputs]
    numbers = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
    return [bits.take(numbers, -1) for bits in inputs]


@per_program
def signature(program: Program) -> tuple[tuple[Type, ...], tuple[Type, ...]]:
    type_ = program.function.attrs.get("function_type")
    if not isinstance(type_, FunctionType | LlvmFunctionType):
        raise Unsupported(f"a function of type {type_}")
    parameters = tuple(arg.type for arg in program.body.args)
    require_within_limits((*parameters, *type_.results))
    return parameters, type_.results


def _returned_types(program: Program, declared: tuple[Type, ...]) -> tuple[Type, ...]:
    """The types that a function really returns.

    Where one has no llvm form, `convert-func-to-llvm` keeps the function's type but packs its results.
    """
    returns = (block.ops[-1] for block in program.function.regions[0] if block.ops[-1].name == "llvm.return")
    return next((op.form.operands for op in returns), declared) if len(declared) > 1 else declared


@per_program
def _warp_op(program: Program) -> Op | None:
    warps = [form for form in program.forms if form.name.endswith(".warp_execute_on_lane_0")]
    return next((op for op in program.function.walk() if op.form in warps), None) if warps else None


def _lane_id(source: Program) -> int | None:
    """The position of the argument that a warp op takes for the lane's number."""
    warp, arguments = _warp_op(source), source.body.args
    return arguments.index(warp.operands[0]) if warp and warp.operands[0] in arguments else None


def possible_waves(source: Program, semantics: Semantics) -> tuple[int, ...]:
    """The subgroup sizes that a lowering of `source` may assume. A warp op, a chip or a reading settles it."""
    if all(name.startswith(_OF_WORKGROUP) for name in source.names & WAVE_OPS) or _warp_op(source):
        return (WAVE,)
    if lanes := matrix_wave(source):
        return (lanes,)
    if given := semantics.given("subgroup-size"):
        return tuple(map(int, given.split(",")))
    return (CHIPS[semantics.target].wave,) if semantics.target in CHIPS else (WAVE, 32)


def _is_host(program: Program) -> bool:
    """Whether the function launches kernels, or is outside a `gpu.module` and has no op of a wave."""
    names = {op.name for op in program.function.walk()}
    return bool(names & _LAUNCHES) or (len(program.entry) == 1 and not names & WAVE_OPS)


def wave_size(program: Program, source: Program, assumed: int = WAVE) -> int:
    """How many lanes run `program` together. The waves of a launch run apart from its host."""
    if program.names & _LAUNCHES and _is_host(program):
        return 1
    if warp := _warp_op(source):
        size = warp.attrs.get("warp_size")
        if not isinstance(size, Number) or not 0 < size.bits <= WAVE:
            raise Unsupported(f"a warp of more than {WAVE} lanes")
        return size.bits
    return (matrix_wave(source) or assumed) if program.names & WAVE_OPS else 1


def _points(form: Form) -> int:
    """An estimate of the iterations of a structured op. 1 for any other op."""
    space = iteration_space(form)
    extents = (space.extents_of(loop)[0] for loop in range(space.loops)) if space else ()
    return math.prod(getattr(form.operands[operand], "shape", ())[dim] or 12 for operand, dim in extents)


def affordable_inputs(source: Program, target: Program) -> int:
    """How many inputs fit in one batch. Large values lower it. Raises `Unsupported` for one past the limits."""
    results = {type_ for program in (source, target) for form in program.forms for type_ in form.results}
    types = results
    if any(isinstance(type_, MemRefType | TensorType) for type_ in results):
        types = {type_ for p in (source, target) for form in p.forms for type_ in held_types(form, form.results)}
    require_within_limits(types)
    largest = 1
    for type_ in (*types, *signature(source)[0]):
        if isinstance(type_, Shaped):
            strides = type_.strided.strides if isinstance(type_, MemRefType) else ()
            shape = [size or 12 for size in type_.shape]
            largest = max(largest, math.prod(shape), *(s * n for s, n in zip(strides, shape, strict=False) if s))
    largest = max(
        1, largest, *(_points(form) // _POINTS_A_LANE for form in source.forms if ON_DEMAND not in form.attrs)
    )
    return max(1, _LANE_BUDGET // (largest * wave_size(target, source)))


@per_program
def _float_environment(program: Program) -> str | None:
    return next((name for name in program.function.attrs if any(word in name for word in _FLOAT_ENVIRONMENT)), None)


def _shares_indices_in_memory(source: Program) -> bool:
    of_globals = (form.results[0] for form in source.forms if form.name == "memref.get_global")
    types = (*signature(source)[0], *signature(source)[1], *of_globals)
    return any(isinstance(type_, MemRefType | TensorType) and type_.element is INDEX for type_ in types)


@per_program
def _elementwise_work(source: Program) -> int:
    """Elementwise ops on static tensors run as those on vectors do, and do not count their own work."""
    if not any(isinstance(type_, TensorType) for form in source.forms for type_ in form.results):
        return 0
    return sum(math.prod(shape_of(op.form.results[0])) for op in source.module.walk() if record_of(op).elementwise)


def execute(
    program: Program,
    inputs: Inputs,
    setup: Setup,
    source: Program | None = None,
    only: Array | None = None,
    like: Outcome | None = None,
) -> Outcome:
    """Run on the inputs `only`. Inputs and outputs have the types of `source`, of which `program` is a lowered form.

    `like` is a run of `source` on the same inputs. Results of dynamic size get its shapes. Raises `Unsupported`.
    """
    source = source or program
    if name := _float_environment(program):
        raise Unsupported(f"the function attribute '{name}'")
    require_no_new_unchecked_promise(program, source)
    (parameters, results), (lowered_parameters, lowered_results) = signature(source), signature(program)
    lowered_results = _returned_types(program, lowered_results)
    if is_kernel_of(program, source):
        if lowered_results or lowered_parameters not in ((), (PointerType(),) * (len(parameters) + len(results))):
            raise Unsupported("a kernel without one buffer for each argument and result")
        return _Call(program, source, inputs, setup, only).as_kernel()
    matches = match_signatures(parameters, results, lowered_parameters, lowered_results)
    is_lowered_print = program is not source and printed_types(source)
    if like is None and (len(matches) > 1 or matches[0].out_parameters or is_lowered_print):
        like = execute(source, inputs, Setup(setup.semantics, scenario=setup.scenario))
    expected = [Taken(output.value, output.sizes) for output in like.outputs[: len(results)]] if like else []
    # Matches that differ only in what is done after the call share one run.
    runs: dict[object, list[Match]] = {}
    for match in matches if expected else matches[:1]:
        runs.setdefault(match.out_parameters, []).append(match)
    calls = (_Call(program, source, inputs, setup, only, like) for _ in runs)
    outcomes = [call.run(own, expected, len(matches) > 1) for call, own in zip(calls, runs.values(), strict=True)]
    return min(outcomes, key=lambda outcome: outcome[0])[1]


class _Call:
    """One call of a function, on a machine of its own."""

    def __init__(
        self,
        program: Program,
        source: Program,
        inputs: Inputs,
        setup: Setup,
        only: Array | None,
        like: Outcome | None = None,
    ) -> None:
        self.source, self.inputs, self.like = source, inputs, like
        self.parameters, self.results = signature(source)
        self.m = m = Machine(program, setup, count_of(inputs), wave_size(program, source, setup.scenario.wave))
        m.prototype = next(filter(is_traced, inputs), m.prototype)
        if m.index_width < 64 and _shares_indices_in_memory(source):
            raise Unsupported(f"a buffer of indices of {m.index_width} bits")
        # Those behind the source's memrefs. What the buffer of a tensor holds at the end is no output.
        self.memrefs: dict[int, ArgumentBuffer] = {}
        self.prints = start_recording(m, printed_types(source))
        m.tensor_work = _elementwise_work(source)
        if only is not None and not only.all():
            m.undefined = np.repeat(~only, m.wave)
        for bits in inputs if setup.scenario.second_choice else ():
            total = wrap(bits, 64).sum(tuple(range(bits.ndim - 1)), dtype=np.uint64)
            m.seeds = m.seeds + total.repeat(m.wave) % 251

    def _arguments(
        self, targets: Sequence[Type], parameters: Sequence[range], kernel: bool = False
    ) -> tuple[list[Runtime], Mapping[int, ArgumentBuffer]]:
        m, lane_id = self.m, _lane_id(self.source)
        arguments, buffers = pass_arguments(m, self.inputs, self.source.function, targets, parameters, lane_id, kernel)
        self.memrefs = {at: buffer for at, buffer in buffers.items() if isinstance(self.parameters[at], MemRefType)}
        require_promises(m, self.memrefs)
        if m.setup.scenario.lanes_differ:
            arguments = [rotated_by_lane(m, argument) for argument in arguments]
        return arguments, buffers

    def as_kernel(self) -> Outcome:
        count = len(self.parameters)
        with np.errstate(all="ignore"), self.m.guarded():
            arguments, _ = self._arguments([PointerType()] * count, [range(n, n + 1) for n in range(count)], True)
            try:
                return self._outcome([Taken(value) for value in call_kernel(self.m, arguments, self.results)])
            except NoInputLeft:
                return self._without_outputs()

    def run(self, matches: Sequence[Match], expected: Sequence[Taken], chooses: bool) -> tuple[int, Outcome]:
        """With `chooses`, under the match that is closest to `expected`, and with its distance."""
        m, function, (targets, declared) = self.m, self.m.program.function, signature(self.m.program)
        with np.errstate(all="ignore"), m.guarded():
            arguments, buffers = self._arguments(targets, matches[0].parameters)
            taker = ResultTaker(m, self.results, expected, buffers)
            arguments += taker.out_parameters(matches[0], targets)
            try:
                with lending(m, self.source, buffers):
                    returned = m.call(function, within_ranges(function, arguments, targets, "arg_attrs"))
                taker.returned = within_ranges(function, returned, declared, "res_attrs")
            except NoInputLeft:
                return sys.maxsize, self._without_outputs()
            if len(taker.returned) != len(_returned_types(m.program, declared)):
                raise Unsupported("a return that does not match its function's type")
            distance, match = taker.closest(matches) if chooses and expected else (0, matches[0])
            taken = taker.take(match)
            if not m.latitude and m.setup.semantics.permitted["deallocation"]:
                require_no_leak(m, taker.returned_pointers(match))
            return distance, self._outcome(taken, match)

    def _without_outputs(self) -> Outcome:
        return Outcome([], np.ones(count_of(self.inputs), bool), self.m, self.memrefs)

    def _printed(self) -> Iterator[Output]:
        rooms = (
            {output.name: len(output.value.bits) for output in self.like.outputs} if self.like and self.prints else {}
        )
        for type_, prints in self.prints.items():
            name = f"printed {type_}"
            values, counts = in_order(prints, type_, rooms.get(name))
            yield Output(name, type_, values, True, inside(grid([len(values.bits)]), [counts]), (counts,))
            yield Output(f"count of {name}", INDEX, Lanes(counts.view(np.uint64)), True, np.zeros(1, bool))

    def _outcome(self, results: Sequence[Taken], match: Match | None = None) -> Outcome:
        m, outputs, sizes = self.m, [], []
        for position, (result, type_) in enumerate(zip(results, self.results, strict=True)):
            name, shape = f"result {position}", result.value.bits.shape[:-1]
            if isinstance(type_, Scalar | Elementwise) and shape != shape_of(type_):
                raise Unsupported(f"a result of type {type_} that {m.op.name} gives another shape")
            own = None if result.sizes is None else inside(grid(shape), result.sizes)
            value = result.value if m.wave == 1 else result.value.move(lambda a: _by_lane(a, m))
            outputs.append(Output(name, _scalar(type_), value, False, own, result.sizes))
            if result.sizes is not None:
                listed = Lanes(np.stack(np.broadcast_arrays(*result.sizes)).view(np.uint64))
                sizes.append(Output(f"sizes of {name}", INDEX, listed, True, np.zeros(1, bool)))
        for position, buffer in self.memrefs.items():
            outputs += _in_memory(m, f"argument {position}", buffer)
        for name, buffer in public_globals(m, self.source):
            outputs += _in_memory(m, name, buffer)
        outputs += [*self._printed(), *sizes]
        if np.count_nonzero(m.uncertain):
            uncertain = _in_any_lane(m.uncertain, m)
            outputs = [replace(output, value=output.value.mark(uncertain, UNBOUNDED)) for output in outputs]
        return Outcome(outputs, _in_any_lane(m.undefined, m), m, self.memrefs, match)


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
    spread = np.broadcast_to(array, (*array.shape[:-1], m.batch))
    return np.moveaxis(spread.reshape(*array.shape[:-1], -1, m.wave), -1, 0)
