"""The matrix instructions of `rocdl`. Modifiers are constant operands up to MLIR 22, and properties later."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence

from mxfuzz.compiler.ir.attributes import DialectAttr
from mxfuzz.compiler.ir.facts import Effect, expand, record_of
from mxfuzz.compiler.ir.formats import BF16, F4E2M1FN, F6E2M3FN, F6E3M2FN, F8E4M3FN, F8E5M2, F16, F32, F64
from mxfuzz.compiler.ir.ops import Value
from mxfuzz.compiler.ir.types import I8, I32, IntType, Scalar, Type, shape_of
from mxfuzz.oracles.amd import matrix
from mxfuzz.oracles.amd.chips import MATRIX_INSTRUCTIONS, chip_with
from mxfuzz.oracles.amd.layouts import B_PERMUTATIONS
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.registry import Kernel, Spec, meaning, width_of
from mxfuzz.oracles.machine.values import Lanes, Unsupported, as_bits, repack

_NAME = re.compile(r"rocdl\.\w+\.(?:scale\.)?(\w+)\.(\d+)x\d+x(\d+)\.?(.*?)(?:\.1k)?")
_ELEMENTS: dict[str, Scalar] = {
    "f64": F64,
    "f32": F32,
    "xf32": F32,
    "f16": F16,
    "bf16": BF16,
    "i32": I32,
    "i8": I8,
    "iu8": I8,
    "iu4": IntType(4),
}
# The values of `cbsz` and `blgp` in an f8f6f4 instruction, in order.
_FORMATS = {"fp8_e4m3": F8E4M3FN, "fp8_e5m2": F8E5M2, "fp6_e2m3": F6E2M3FN, "fp6_e3m2": F6E3M2FN, "fp4_e2m1": F4E2M1FN}
_NEGATIONS = {"none": 0, "neg_a": 1, "neg_b": 2, "neg_c": 4}


def _shape(spec: Spec) -> tuple[Scalar, int, int, str]:
    """From the op's name: the result's element, M, K and the input formats."""
    match = _NAME.fullmatch(spec.name)
    assert match
    return _ELEMENTS[match[1]], int(match[2]), int(match[3]), match[4]


def _inputs(m: Machine, spec: Spec, formats: str) -> tuple[Scalar, Scalar]:
    known = {**_ELEMENTS, **chip_with(m.target, spec.name).eight_bit}
    names = re.split("[._]", formats)
    return known[names[0]], known[names[-1]]


def _bits(type_: Type) -> int:
    return width_of(type_) * math.prod(shape_of(type_))


def _unpacked(value: Lanes, type_: Type, width: int, length: int | None = None) -> Lanes:
    """Registers as matrix elements. With `length` only the low registers count."""
    if length is not None:
        if _bits(type_) < width * length:
            raise Unsupported(f"{type_} as {length} elements of {width} bits")
        value = value.move(lambda a: a[: width * length // width_of(type_)])
    return value if width_of(type_) == width else repack(as_bits(value), width_of(type_), width, (-1,))


def _modifier(spec: Spec, name: str, position: int, names: Sequence[str] = ()) -> Callable[[Sequence[Lanes]], int]:
    """From the property `name`, which may be one of `names`, or else from the operand at `position`."""
    if isinstance(given := spec.get(name), DialectAttr):
        words = re.findall(r"\w+", given.body or "")
        if not set(words) <= set(names) and not set(words) <= set(_NEGATIONS):
            raise Unsupported(f"{name} = {given.body} on {spec.name}")
        number = sum(names.index(word) if word in names else _NEGATIONS[word] for word in words)
        return lambda operands: number
    if given is not None or position >= len(spec.operands) or len(spec.operands) == 5:
        number = spec.integer(name, 0)
        return lambda operands: number

    def constant(operands: Sequence[Lanes]) -> int:
        if operands[position].bits.size > 1:
            raise Unsupported(f"a {name} on {spec.name} that is not a constant")
        return int(operands[position].bits[0])

    return constant


def mfma(spec: Spec) -> Kernel:
    result, size, k, formats = _shape(spec)
    blocks = 64 * math.prod(shape_of(spec.result)) // size**2
    cbsz, abid, blgp = (
        _modifier(spec, name, 3 + i, list(B_PERMUTATIONS)) for i, name in enumerate(("cbsz", "abid", "blgp"))
    )

    def run(m: Machine, *operands: Lanes) -> Lanes:
        types = (*_inputs(m, spec, formats), result)
        modifiers = cbsz(operands), abid(operands), blgp(operands)
        a, b = (_unpacked(operands[i], spec.operands[i], types[i].width) for i in range(2))
        return matrix.mfma(size, k, blocks, types, *modifiers, formats == "xf32").run(m, a, b, operands[2])

    return run


@meaning(*expand("rocdl.smfmac.f32.{16x16x32,32x32x16}.{f16,bf16}"), wave=True)
def sparse_mfma(spec: Spec) -> Kernel:
    _, size, _, formats = _shape(spec)
    cbsz, abid = _modifier(spec, "cbsz", 4), _modifier(spec, "abid", 5)

    def run(m: Machine, *operands: Lanes) -> Lanes:
        a, b, c, indices = operands[:4]
        instruction = matrix.Sparse(size, F16 if formats == "f16" else BF16, cbsz(operands), abid(operands))
        return instruction.run(m, a, b, c, repack(indices, 32, 8, (4,)))

    return run


def constant_values(m: Machine) -> set[Value]:
    """The values that are computed from constants alone, which LLVM folds before it selects instructions."""
    found: set[Value] | None = m.state.get(constant_values)
    if found is None:
        found = m.state[constant_values] = set()
        for op in m.program.module.walk():
            record = record_of(op)
            pure = record.effects is Effect.NONE and not op.regions and not op.name.startswith("rocdl.")
            if record.constant or (pure and op.operands and found.issuperset(op.operands)):
                found.update(op.results)
    return found


def scaled_mfma(spec: Spec) -> Kernel:
    """Where both scale operands are the constant 0, LLVM selects the instruction that has no scales."""
    size, positions = _shape(spec)[1], (3, 4) if len(spec.operands) == 5 else (6, 8)
    formats = _modifier(spec, "cbsz", 3, list(_FORMATS)), _modifier(spec, "blgp", 4, list(_FORMATS))
    selectors = _modifier(spec, "opselA", 5), _modifier(spec, "opselB", 7)

    def scale(operands: Sequence[Lanes], side: int) -> Lanes:
        index = selectors[side](operands) % 4
        return repack(operands[positions[side]], 32, 8, (4,)).move(lambda a: a[index])

    def run(m: Machine, *operands: Lanes) -> Lanes:
        chip_with(m.target, spec.name)
        if max(numbers := [number(operands) for number in formats]) >= len(_FORMATS):
            raise Unsupported(f"the format number {max(numbers)} on {spec.name}")
        types = [list(_FORMATS.values())[number] for number in numbers]
        a, b = (_unpacked(operands[i], spec.operands[i], types[i].width, 32) for i in range(2))
        unscaled = all(not operands[at].bits.any() and m.op.operands[at] in constant_values(m) for at in positions)
        scales = None if unscaled else (scale(operands, 0), scale(operands, 1))
        return matrix.f8f6f4(size, types[0], types[1]).run(m, a, b, operands[2], scales)

    return run


def wmma(spec: Spec) -> Kernel:
    """Before MLIR 22 the flags are i1 operands: a sign before each input, and `opsel` or `clamp` last."""
    result, _, k, formats = _shape(spec)
    data = [position for position, type_ in enumerate(spec.operands) if width_of(type_) > 1]
    flags = [position for position in range(len(spec.operands)) if position not in data]
    names = ("signA", "signB", "clamp") if result is I32 else ("opsel",)
    given = [spec.has(name) for name in names]

    def run(m: Machine, *operands: Lanes) -> Lanes:
        types = (*_inputs(m, spec, formats), result)
        on = dict(zip(names, [bool(operands[at].bits.any()) for at in flags] or given, strict=True))
        if on.get("opsel"):
            raise Unsupported(f"opsel on {spec.name}, which only gfx11 has")
        a, b = (_unpacked(operands[data[i]], spec.operands[data[i]], types[i].width) for i in range(2))
        unsigned = not on.get("signA"), not on.get("signB")
        instruction = matrix.wmma(k, types, shape_of(spec.result)[0], unsigned, on.get("clamp", False))
        return instruction.run(m, a, b, operands[data[2]])

    return run


for _name in sorted(set().union(*MATRIX_INSTRUCTIONS.values())):
    meaning(_name, wave=True)(wmma if ".wmma." in _name else scaled_mfma if ".scale." in _name else mfma)
