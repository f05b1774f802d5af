"""The ways to run a compiled module: on a simulated GPU, really on this CPU, or on tensors at an early stage."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from mxfuzz.compiler.external.iree_compile import CpuModule, IreeCompile, RawTensor
from mxfuzz.compiler.interface import Failure, Flags
from mxfuzz.compiler.ir.ops import Op, Program, functions
from mxfuzz.compiler.ir.types import Scalar, Type
from mxfuzz.fuzz.judging.data import number_text
from mxfuzz.oracles.amd.races import KernelFault
from mxfuzz.oracles.execute import signature
from mxfuzz.oracles.launch.grid import without_races
from mxfuzz.oracles.launch.host import Host, Tensor, bytes_of
from mxfuzz.oracles.launch.reference import Reference
from mxfuzz.oracles.machine.setup import Setup
from mxfuzz.oracles.machine.values import POISON, Lanes, Unsupported, dtype, wrap
from mxfuzz.oracles.readings import Semantics

# In the simulator's unit of work, about the time that it takes to start `iree-run-module`.
_WORK_OF_A_PROCESS = 1 << 22


class Call(NamedTuple):
    source: Program
    arguments: Sequence[Tensor]
    # Only the types and shapes of these count.
    expected: Sequence[Tensor]
    semantics: Semantics
    # The byte that fresh memory holds, and the candidates for unknown behaviour.
    fill: int
    choices: Mapping[str, str]


class Run(NamedTuple):
    results: list[Tensor]
    work: int
    consulted: Mapping[str, Sequence[str]]
    # The math functions that it is known to call, and so not to approximate by itself.
    functions: Collection[str] = ()
    # See `RaceLog.collision`.
    collision: str = ""


@dataclass(frozen=True)
class Simulated:
    module: Op
    # Kernels from an earlier stage of compilation, to run in place of the module's own.
    earlier: Sequence[Op] = ()

    def run(self, call: Call) -> Run:
        """Raises `KernelFault` and `Unsupported`."""
        results, device = without_races(
            Setup(call.semantics, latitude=False, choices=call.choices),
            call.fill,
            lambda device: Host(self.module, call.source.entry[-1], device, self.earlier).call(call.arguments),
            lambda results: sum(int(np.count_nonzero(result.value.marked(POISON))) for result in results),
        )
        if [item.element.width for item in results] != [item.element.width for item in call.expected]:
            raise Unsupported("results whose types the compiler changed")
        return Run(results, device.work, device.consulted, device.functions, device.races.collision)


def _for_runner(argument: Tensor, type_: Type) -> RawTensor | str:
    if not isinstance(type_, Scalar):
        return RawTensor("x".join(map(str, (*argument.shape, argument.element))), argument.value.bits.tobytes())
    if type_.width < 32:
        raise Unsupported(f"a scalar argument of {type_} on the CPU: pass a tensor of rank 0")
    return number_text(int(argument.value.bits.item()), type_)


@dataclass(frozen=True)
class OnCpu:
    module: CpuModule

    def run(self, call: Call) -> Run:
        parameters, returned = signature(call.source)
        if any(isinstance(type_, Scalar) for type_ in returned):
            raise Unsupported("a scalar result on the CPU: return a tensor of rank 0")
        raw = [_for_runner(*pair) for pair in zip(call.arguments, parameters, strict=True)]
        outputs = self.module.call(call.source.entry[-1], raw, len(call.expected))
        if isinstance(outputs, Failure):
            if outputs.kind == "rejected":
                raise Unsupported(f"a call that iree-run-module refuses: {outputs.message}")
            raise KernelFault(
                f"a {outputs.kind} of the compiled module", f"a {outputs.kind} when it ran: {outputs.message}"
            )
        results = []
        for data, (element, value) in zip(outputs, call.expected, strict=True):
            bits = wrap(np.frombuffer(data, dtype(8 * bytes_of(element))), element.width)
            shape = value.bits.shape if bits.size == math.prod(value.bits.shape) else (-1, 1)
            results.append(Tensor(element, Lanes(bits.reshape(shape))))
        return Run(results, _WORK_OF_A_PROCESS, {})


@dataclass(frozen=True)
class OnTensors:
    """A module from before dispatches are formed. Of the results that it allows, it gives the usual one."""

    module: Op

    def run(self, call: Call) -> Run:
        function = Reference(Program(self.module, call.source.entry[-1:]))
        if function.source.entry not in dict(functions(self.module)) or signature(function.source) != signature(
            call.source
        ):
            raise Unsupported("a function whose signature the compiler changed")
        results, machine = function.run(call.arguments, Setup(call.semantics, choices=call.choices))
        if not results:
            raise KernelFault("undefined behaviour", next(reason for reason, _ in machine.reasons))
        return Run([Tensor(element, value.without(0xFF ^ POISON)) for element, value in results], 0, {})


Target: TypeAlias = Simulated | OnCpu | OnTensors


@contextmanager
def compiled(compiler: IreeCompile, source: bytes, chip: str, flags: Flags) -> Iterator[Target | Failure]:
    if chip == "cpu":
        with compiler.compiled_for_cpu(source, flags) as module:
            yield module if isinstance(module, Failure) else OnCpu(module)
    else:
        lowered = compiler.compile(source, chip, flags)
        yield lowered if isinstance(lowered, Failure) else Simulated(lowered)
