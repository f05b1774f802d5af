"""Makes a wrong result of a kernel easy to read: a one-hot input, the scale that it met, and a picture of the cells."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from mxfuzz.compiler.ir.types import FloatType, Scalar
from mxfuzz.fuzz.judging.data import number_text
from mxfuzz.fuzz.kernels.comparison import KernelComparison
from mxfuzz.fuzz.kernels.inputs import code_of
from mxfuzz.fuzz.kernels.targets import Run
from mxfuzz.fuzz.triage.symptoms import NEW_POISON, WRONG_VALUE
from mxfuzz.oracles.floats.codec import decode
from mxfuzz.oracles.launch.host import Tensor
from mxfuzz.oracles.machine.values import POISON, Array

WRONG_SCALE, NEVER_WRITTEN = "wrong scale", "a result that is not written"
COLLISION = "lanes overwrite each other in LDS"
# Reducing an input takes about 40 runs, so it is for runs of at most this much work: about half a second.
_MOST_WORK = 1 << 24
# The picture's largest size, in characters.
_ROWS, _COLUMNS = 16, 64
# How many scales one run can tell apart, by giving each another exponent.
_EXPONENTS = 32
_ONE = 127


def _changed(comparison: KernelComparison, position: int, codes: Array) -> KernelComparison:
    arguments = list(comparison.arguments)
    arguments[position] = arguments[position].with_codes(codes)
    return comparison.on(arguments)


def _with_equal_scales(comparison: KernelComparison) -> KernelComparison:
    ones = [item.with_codes(np.full_like(item.codes, _ONE)) if item.is_scale else item for item in comparison.arguments]
    return comparison.on(ones)


def _is_wrong(comparison: KernelComparison) -> bool:
    return comparison.judgement.diverges and not comparison.judgement.fault


def _first_wrong(comparison: KernelComparison) -> tuple[int, tuple[int, ...]]:
    """The result and its cell."""
    position, cells = next(item for item in enumerate(comparison.judgement.wrong) if item[1].any())
    return position, tuple(map(int, np.unravel_index(cells.argmax(), cells.shape)))


def kind_of_error(comparison: KernelComparison) -> str:
    """From a closed list, and the same on most inputs that show the fault."""
    if fault := comparison.judgement.fault:
        return fault.kind
    assert isinstance(comparison.actual, Run)
    position, cell = _first_wrong(comparison)
    value = comparison.actual.results[position].value
    if (value.marked(POISON)[..., 0] & comparison.judgement.wrong[position]).any():
        return NEW_POISON
    if set(value.bits[cell].tobytes()) == {comparison.fill} and value.bits.itemsize > 1:
        return NEVER_WRITTEN
    has_scales = any(item.is_scale for item in comparison.arguments)
    if has_scales and not _with_equal_scales(comparison).judgement.diverges:
        return WRONG_SCALE
    return COLLISION if comparison.actual.collision else WRONG_VALUE


def one_hot(comparison: KernelComparison) -> KernelComparison:
    """Zero half of an argument's elements for as long as a result stays wrong, and then make the rest 1."""
    if not isinstance(comparison.actual, Run) or comparison.actual.work > _MOST_WORK:
        return comparison
    for position, argument in enumerate(comparison.arguments):
        while not argument.is_scale and len(kept := np.flatnonzero(codes := comparison.arguments[position].codes)):
            halves = [_only(codes, half) for half in (np.array_split(kept, 2) if len(kept) > 1 else [kept[:0]])]
            trials = (_changed(comparison, position, half) for half in halves)
            if (smaller := next(filter(_is_wrong, trials), None)) is None:
                ones = _changed(comparison, position, np.where(codes, code_of(1, argument.element), 0))
                comparison = ones if _is_wrong(ones) else comparison
                break
            comparison = smaller
    return plain if _is_wrong(plain := _with_equal_scales(comparison)) else comparison


def _only(codes: Array, places: Array) -> Array:
    kept = np.zeros(codes.size, codes.dtype)
    kept[places] = codes.reshape(-1)[places]
    return kept


def _results(comparison: KernelComparison, position: int) -> tuple[Tensor, Tensor] | None:
    """As expected, and as it is."""
    if not comparison.expected.results or not isinstance(comparison.actual, Run):
        return None
    return comparison.expected.results[position], comparison.actual.results[position]


def _numbers(comparison: KernelComparison, position: int, cell: tuple[int, ...]) -> Array:
    pair = _results(comparison, position)
    if pair is None or not isinstance(fmt := pair[0].element, FloatType):
        return np.full(2, np.nan)
    return np.concatenate([decode(result.value.bits[cell], fmt) for result in pair])


def _scales_met(comparison: KernelComparison) -> Iterator[str]:
    """With one product in a cell, giving each scale its own exponent shows which one multiplies it."""
    position, cell = _first_wrong(comparison)
    plain = _with_equal_scales(comparison)
    base = _numbers(plain, position, cell)
    for at, argument in enumerate(comparison.arguments):
        index, found = np.arange(argument.codes.size), np.zeros(2)
        for digit in range(math.ceil(math.log(max(index.size, 2), _EXPONENTS))) if argument.is_scale else ():
            marked = _changed(plain, at, _ONE + index // _EXPONENTS**digit % _EXPONENTS)
            with np.errstate(all="ignore"):
                found = found + np.log2(_numbers(marked, position, cell) / base) * _EXPONENTS**digit
        if np.isin(found, index).all() and found[0] != found[1]:
            right, used = (list(map(int, np.unravel_index(int(number), argument.codes.shape))) for number in found)
            yield f"It should meet the scale at {right} of argument {at}, and meets the one at {used}."


def _text(code: Array, element: Scalar) -> str:
    return number_text(int(code.item()), element)


def describe_input(comparison: KernelComparison) -> Iterator[str]:
    """The elements of a one-hot input, its wrong cell, and the scale that it met. Nothing for any other input."""
    data = [(at, item) for at, item in enumerate(comparison.arguments) if not item.is_scale]
    if any(np.count_nonzero(item.codes) > 1 for _, item in data):
        return
    elements = [
        f"{place.tolist()} of argument {at} is {_text(item.codes[tuple(place)], item.element)}"
        for at, item in data
        for place in np.argwhere(item.codes)
    ]
    position, cell = _first_wrong(comparison)
    want, got = _results(comparison, position) or (None, None)
    assert want and got
    actual = "poison" if got.value.has(POISON) else _text(got.value.bits[cell], want.element)
    yield f"One-hot input: element {', '.join(elements)}." if elements else "Every element of the input is zero."
    right = _text(want.value.bits[cell], want.element)
    yield f"Cell {list(cell)} of result {position} is {actual}, and should be {right}."
    if elements and isinstance(comparison.actual, Run) and comparison.actual.work <= _MOST_WORK:
        yield from _scales_met(comparison)


def picture(comparison: KernelComparison) -> Iterator[str]:
    """The wrong cells of the first wrong result, as a matrix whose columns are its last dimension."""
    position, cell = _first_wrong(comparison)
    wrong = comparison.judgement.wrong[position]
    cells = wrong.reshape(-1, wrong.shape[-1] if wrong.ndim else 1)
    height, width = -(-cells.shape[0] // _ROWS), -(-cells.shape[1] // _COLUMNS)
    legend = "# is wrong" if height == width == 1 else f"a mark is {height}x{width} cells: # all wrong, + some"
    share = f"{np.count_nonzero(wrong):,} of {wrong.size:,} cells"
    yield f"On the input that first failed, result {position} is wrong in {share}, from {list(cell)} on ({legend}):"
    for top in range(0, cells.shape[0], height):
        blocks = (cells[top : top + height, left : left + width] for left in range(0, cells.shape[1], width))
        yield "  " + "".join("#" if block.all() else "+" if block.any() else "." for block in blocks)
