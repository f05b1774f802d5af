"""The packed conversions of the `amdgpu` dialect."""

from collections.abc import Iterator, Sequence

from mxfuzz.compiler.ir import formats as f
from mxfuzz.compiler.ir.attributes import integer
from mxfuzz.compiler.ir.types import I32, Scalar, Type, VectorType
from mxfuzz.fuzz.generators.draft import Draft, segments
from mxfuzz.fuzz.generators.floats import MX_ELEMENTS
from mxfuzz.fuzz.generators.profile import Profile, among
from mxfuzz.fuzz.generators.specs import OpRule, Option, OpTypes, signatures
from mxfuzz.fuzz.generators.versions import FROM_21

_FP8 = (f.F8E4M3FN, f.F8E5M2, f.F8E4M3FNUZ, f.F8E5M2FNUZ)
_WIDE = (f.F32, f.F16, f.BF16)


def _vector(length: int, element: Type) -> VectorType:
    return VectorType((length,), element)


def _row(name: str, needs: Sequence[Scalar], signature: OpTypes, key: str, choices: int, *others: Option) -> OpRule:
    """One signature, with the selectors that stay inside its operands."""
    selector = Option(key, tuple(integer(choice, I32) for choice in range(choices)))
    recent = needs[0] in MX_ELEMENTS or signature.results == (_vector(2, f.F32),)
    return OpRule(
        f"amdgpu.{name}",
        lambda types: [signature] if all(t in types for t in needs) else [],
        (selector, *others),
        feature=FROM_21 if recent else None,
    )


def _fp8_rows(fmt: Scalar) -> Iterator[OpRule]:
    yield _row("ext_packed_fp8", [fmt], OpTypes((fmt,), (f.F32,)), "index", 1)
    for length in (4, 3, 2, 1):
        source = (_vector(length, fmt),)
        yield _row("ext_packed_fp8", [fmt], OpTypes(source, (f.F32,)), "index", length)
        if length > 1:
            yield _row("ext_packed_fp8", [fmt], OpTypes(source, (_vector(2, f.F32),)), "index", (length + 1) // 2)
    word = _vector(4, fmt)
    for second, existing in ((1, 1), (1, 0), (0, 1), (0, 0)):
        signature = OpTypes((f.F32,) * (1 + second) + (word,) * existing, (word,))
        sizes = Option("operandSegmentSizes", (segments(1, second, existing),))
        yield _row("packed_trunc_2xfp8", [fmt], signature, "wordIndex", 2, sizes)


def _scaled_rows(fmt: Scalar, wide: Scalar) -> Iterator[OpRule]:
    word = _vector(32 // fmt.width, fmt)
    for length in dict.fromkeys((word.size, word.size - 1, 2, 1)):
        signature = OpTypes((_vector(length, fmt), f.F32), (_vector(2, wide),))
        yield _row("scaled_ext_packed", [fmt, wide], signature, "index", (length + 1) // 2)
    for length, existing in ((2, 1), (2, 0), (1, 1), (1, 0)):
        signature = OpTypes((_vector(length, wide), f.F32) + (word,) * existing, (word,))
        yield _row("packed_scaled_trunc", [fmt, wide], signature, "index", word.size // 2)


_ROWS = (
    *(row for fmt in _FP8 for row in _fp8_rows(fmt)),
    *(row for fmt in MX_ELEMENTS for wide in _WIDE for row in _scaled_rows(fmt, wide)),
)


def _convert(d: Draft) -> None:
    usable = d.once("rows", lambda: [row for row in _ROWS if signatures(row, d.types) and row.available(d.features)])
    name = d.swarm("packed op", usable).name
    d.pick([row for row in usable if row.name == name])(d)


PROFILES = (
    Profile(
        "packed",
        "The packed conversion ops of amdgpu, with every selector",
        ("amdgpu.ext_packed_fp8",),
        (among(*_FP8, *MX_ELEMENTS), among(*_WIDE)),
        (_convert,),
        singles=_ROWS,
        longest=8,
    ),
)
