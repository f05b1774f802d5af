"""The conversion instructions of `rocdl`. In a packed register, element 0 is in the lowest bits."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from mxfuzz.compiler.ir.formats import BF16, F4E2M1FN, F6E2M3FN, F6E3M2FN, F16, F32
from mxfuzz.compiler.ir.types import FloatType, Type, shape_of
from mxfuzz.oracles.amd import instructions
from mxfuzz.oracles.amd.chips import chip_for
from mxfuzz.oracles.amd.conversions import finished, gathered, narrow, placed, widen
from mxfuzz.oracles.floats.codec import decode
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.registry import (
    Kernel,
    LaneKernel,
    Spec,
    format_of,
    meaning,
    width_of,
)
from mxfuzz.oracles.machine.values import (
    POISON,
    Lanes,
    Unsupported,
    combine,
    junk,
    merge,
    repack,
)

_WIDE = {"f32": F32, "f16": F16, "bf16": BF16}
_SUB_BYTE = {"fp4": F4E2M1FN, "fp6": F6E2M3FN, "bf6": F6E3M2FN}


def _format(m: Machine, spec: Spec, small: str) -> FloatType:
    chip = chip_for(m.target, spec.name, scaled="scalef32" in spec.name)
    return _SUB_BYTE.get(small) or chip.eight_bit[small]


def _selector(spec: Spec, groups: int, *names: str) -> Callable[[Sequence[Lanes]], int]:
    """Read a selector from the property with one of these names, or from the last operand before MLIR 21."""
    given = next((spec.integer(name) for name in names if spec.get(name) is not None), None if groups > 1 else 0)

    def select(operands: Sequence[Lanes]) -> int:
        index = int(operands[-1].bits.flat[0]) if given is None else given
        if not 0 <= index < groups or (given is None and operands[-1].bits.size > 1):
            raise Unsupported(f"a selector on {spec.name} that is not a constant below {groups}")
        return index

    return select


def _fields(type_: Type, small: str) -> int:
    """How many narrow values a register of this type holds."""
    return width_of(type_) * int(np.prod(shape_of(type_))) // int(small[-1])


def widening(spec: Spec, small: str, count: int, source: int = 0) -> LaneKernel:
    """A conversion to a wider type. From position `source` on, the operands are the packed register and any scale."""
    packed, result, scaled = spec.operands[source], format_of(spec.result), "scalef32" in spec.name
    fields, shape = _fields(packed, small), (count,) * (count > 1)
    select = _selector(spec, fields // count, "byteSel", "wordSel", "srcSelIndex", "srcLoHiSel")

    def run(m: Machine, *operands: Lanes) -> Lanes:
        fmt, index = _format(m, spec, small), select(operands)
        codes = repack(operands[source], width_of(packed), fmt.width, (fields // count, *shape))
        return widen(m, codes.move(lambda a: a[index]), fmt, result, operands[source + 1] if scaled else None)

    return run


def widening_into_half(spec: Spec, small: str) -> Kernel:
    """A conversion into one half of a register. The other half is kept."""
    convert, half = widening(spec, small, 1, source=1), spec.integer("dstLoHiSel")
    return lambda m, old, *rest: placed(old, gathered(convert(m, old, *rest)), half)


def narrowing(spec: Spec, small: str, roles: str) -> Kernel:
    """A conversion to a narrower type.

    `roles` has a letter for each operand: `o`ld destination, `v`alue, `r`andom seed or `s`cale.
    """
    inputs = [position for position, role in enumerate(roles) if role == "v"]
    source, fields = format_of(spec.operands[inputs[0]]), _fields(spec.result, small)
    count = sum(int(np.prod(shape_of(spec.operands[position]))) for position in inputs)
    select = _selector(spec, fields // count, "byteSel", "wordSel", "dstSelIndex", "dstLoHiSel")
    width, shape = width_of(spec.result), shape_of(spec.result)

    def run(m: Machine, *operands: Lanes) -> Lanes:
        fmt, named = _format(m, spec, small), dict(zip(roles, operands, strict=False))
        # Two vector operands are interleaved.
        values = combine(lambda a: np.stack(a, -2).reshape(count, -1), [operands[position] for position in inputs])
        if not m.latitude and values.marks is not None:
            # The register has no poison to spread to the other fields: that field just gets arbitrary bits.
            values = merge(values.marked(POISON), junk(source.width, (count,)), Lanes(values.bits))
        codes = narrow(m, values, source, fmt, named.get("s"), named.get("r"))
        if "o" in named:
            codes = placed(repack(named["o"], width, fmt.width, (fields,)), codes, select(operands))
        return repack(codes, fmt.width, width, shape)

    return run


def _declare(name: str, build: Callable[..., Kernel], small: str, **how: int | str) -> None:
    meaning(f"rocdl.cvt.{name}")(partial(build, small=small, **how))


for _small in ("fp8", "bf8"):
    _declare(f"f32.{_small}", widening, _small, count=1)
    _declare(f"pk.f32.{_small}", widening, _small, count=2)
    _declare(f"pk.{_small}.f32", narrowing, _small, roles="vvo")
    _declare(f"sr.{_small}.f32", narrowing, _small, roles="vro")
    _declare(f"scalef32.f32.{_small}", widening, _small, count=1)
    _declare(f"scalef32.f16.{_small}", widening_into_half, _small)
for _wide in _WIDE:
    for _small in ("fp8", "bf8", "fp4"):
        _declare(f"scalef32.pk.{_wide}.{_small}", widening, _small, count=2)
        _declare(f"scalef32.pk.{_small}.{_wide}", narrowing, _small, roles="ovvs" if _wide == "f32" else "ovs")
        _declare(f"scalef32.sr.{'pk.' * (_small == 'fp4')}{_small}.{_wide}", narrowing, _small, roles="ovrs")
    for _small in ("fp6", "bf6"):
        _declare(f"scalef32.pk32.{_wide}.{_small}", widening, _small, count=32)
        _declare(f"scalef32.sr.pk32.{_small}.{_wide}", narrowing, _small, roles="vrs")
        if _wide == "f32":
            _declare(f"scalef32.2xpk16.{_small}.f32", narrowing, _small, roles="vvs")
        else:
            _declare(f"scalef32.pk32.{_small}.{_wide}", narrowing, _small, roles="vs")


@meaning("rocdl.cvt.pkrtz")
def pack_toward_zero(spec: Spec) -> Kernel:
    def run(m: Machine, a: Lanes, b: Lanes) -> Lanes:
        pair = gathered(a, b)
        return finished(m, instructions.narrow_toward_zero(decode(pair.bits, F32)), F16, pair)

    return run


@meaning("rocdl.fmed3")
def median(spec: Spec) -> Kernel:
    fmt = format_of(spec.result)
    return lambda m, a, b, c: finished(m, instructions.median(a.bits, b.bits, c.bits, fmt), fmt, a, b, c)
