"""The verdict on one function of a module that `iree-compile` compiled."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from mxfuzz.compiler.interface import Failure
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.ir.types import Scalar, TensorType, Type, element_of
from mxfuzz.fuzz.judging.data import Datum, datum, require_within_limits
from mxfuzz.fuzz.judging.results import Counterexample, Result
from mxfuzz.fuzz.judging.selection import semantics_of
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.fuzz.kernels.comparison import FILLS, KernelComparison
from mxfuzz.fuzz.kernels.explaining import describe_input, one_hot, picture
from mxfuzz.fuzz.kernels.inputs import Argument, Inputs
from mxfuzz.fuzz.kernels.targets import Run, Target
from mxfuzz.oracles.amd.chips import CHIPS
from mxfuzz.oracles.execute import signature
from mxfuzz.oracles.launch.host import Tensor, bytes_of
from mxfuzz.oracles.launch.reference import Reference
from mxfuzz.oracles.machine.values import Array, Unsupported
from mxfuzz.oracles.readings import Semantics

TARGETS = ("cpu", *(name for name, chip in CHIPS.items() if chip.matrix_cores))
# IREE fuses products into sums, and computes bf16 and 8-bit floats in f32 without rounding between ops.
_PERMISSIONS = "fast-math=contract", "excess-precision=bf16,f8E4M3FN,f8E5M2,f8E4M3FNUZ,f8E5M2FNUZ"
# No further input is tried once this much work is done, which takes some seconds.
_ENOUGH_WORK = 1 << 28


def kernel_semantics(target: str | None, readings: Sequence[str]) -> Semantics:
    if target not in TARGETS:
        raise InputError(f"iree-compile needs --target, with one of {', '.join(TARGETS)}")
    # IREE's runtime for CPUs flushes subnormals. For GPUs it turns maximumf into maxnum on purpose:
    # https://github.com/iree-org/iree/pull/15069
    own = "subnormals=keep,flush" if target == "cpu" else "extrema=ignore-nan"
    return semantics_of(None, target, [*_PERMISSIONS, own, *readings])


def require_checkable(source: Program) -> None:
    """Raises `Unsupported`, and needs no compiler."""
    require_within_limits(source)
    for type_ in (type_ for types in signature(source) for type_ in types):
        if not isinstance(type_, TensorType | Scalar):
            raise Unsupported(f"a kernel that takes or returns {type_}, and not only tensors and scalars")
        bytes_of(element_of(type_))


@dataclass(frozen=True)
class Checked:
    result: Result
    # The input on which it diverges.
    failing: KernelComparison | None = None


def _inputs(
    source: Program, semantics: Semantics, given: Sequence[Array] | None, works: Sequence[int]
) -> Iterator[list[Argument]]:
    """`works` grows meanwhile, by the work that each input took."""
    inputs = Inputs(source)
    if given is not None:
        yield from [inputs.given(given)] * len(FILLS)
        return
    for number, style in enumerate(inputs.styles(on_gpu=semantics.target != "cpu")):
        yield inputs.draw(style, number)
    # On the CPU, a run costs little more than its start.
    growth = math.inf if semantics.target == "cpu" else _ENOUGH_WORK / 4 / max([1, *works[:1]])
    if large := inputs.large(growth):
        yield large


def check_kernel(
    source: Program, target: Target | Failure, semantics: Semantics, given: Sequence[Array] | None = None
) -> Checked:
    """On the input `given`, or on one of each style. The result has no counterexample yet: see `explained`."""
    name = source.entry[-1]
    if isinstance(target, Failure):
        return Checked(Result(name, Verdict(target.kind), message=target.message))
    result, works, reference = Result(name, Verdict.AGREES), list[int](), Reference(source)
    reason = "no output is defined and bounded"
    try:
        require_checkable(source)
        for number, arguments in enumerate(_inputs(source, semantics, given, works)):
            comparison = KernelComparison(reference, target, semantics, arguments, FILLS[number % len(FILLS)])
            judgement, (compared, total) = comparison.judgement, comparison.coverage
            result = replace(
                result,
                verdict=Verdict.INEXACT if judgement.inexact else result.verdict,
                inputs_tried=number + 1 if given is None else 1,
                lanes_compared=result.lanes_compared + compared,
                lanes_total=result.lanes_total + total,
                lanes_left_out=result.lanes_left_out + judgement.left_out,
            )
            if judgement.diverges:
                return Checked(replace(result, verdict=Verdict.DIVERGENT, readings=judgement.readings), comparison)
            if not comparison.expected.results:
                reason = next((why for why, _ in comparison.expected.machine.reasons), "it returns nothing")
            elif isinstance(comparison.actual, Run):
                works.append(comparison.actual.work)
            if sum(works) > _ENOUGH_WORK:
                break
    except Unsupported as error:
        return Checked(Result.of_error(name, error))
    if result.lanes_left_out:
        message = "a result that is wrong under some candidates for unknown hardware behaviour, and right under others"
        return Checked(replace(result, verdict=Verdict.UNSUPPORTED, message=message))
    return Checked(result if result.lanes_compared else replace(result, verdict=Verdict.UNDEFINED, message=reason))


def _data(prefix: str, tensors: Iterable[Tensor], types: Sequence[Type]) -> tuple[Datum, ...]:
    return tuple(datum(f"{prefix} {at}", types[at], tensor.value, 0) for at, tensor in enumerate(tensors))


def explained(checked: Checked, reduce_input: bool = True) -> Result:
    """The result with its counterexample, and with a picture of the wrong cells and the facts of a one-hot input."""
    if (comparison := checked.failing) is None:
        return checked.result
    lines: list[str] = []
    if not comparison.judgement.fault:
        lines += picture(comparison)
        if isinstance(comparison.actual, Run) and comparison.actual.collision:
            lines.insert(0, comparison.actual.collision)
        comparison = one_hot(comparison) if reduce_input else comparison
        lines = [*describe_input(comparison), *lines]
    parameters, results = signature(comparison.reference.source)
    inputs = _data("argument", comparison.tensors, parameters)
    expected = _data("result", comparison.expected.results, results)
    if isinstance(comparison.actual, Run):
        example = Counterexample(inputs, expected, _data("result", comparison.actual.results, results))
    else:
        poison = tuple(replace(item, lanes=("poison",) * len(item.lanes)) for item in expected)
        example = Counterexample(inputs, expected, poison, str(comparison.actual))
    return replace(checked.result, counterexample=example, message="\n".join(lines))
