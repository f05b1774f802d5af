"""The buffer and packed conversion ops of the `amdgpu` dialect."""

from collections.abc import Collection

from mxfuzz.compiler.ir import formats as f
from mxfuzz.compiler.ir.attributes import TRUE
from mxfuzz.compiler.ir.custom import attribute_kinds as kinds
from mxfuzz.compiler.ir.custom.declaration import Decl, OpSlots, need, table
from mxfuzz.compiler.ir.types import I32, I64, FloatType, Type, VectorType, element_of

_OCP = (f.F8E5M2, f.F8E4M3FN)
_FP8 = (*_OCP, f.F8E5M2FNUZ, f.F8E4M3FNUZ)
_WIDE = (f.F32, f.F16, f.BF16)


def _vectors(elements: Collection[FloatType], *lengths: int) -> list[Type]:
    return [VectorType((length,), element) for element in elements for length in lengths]


def _packed(operands: str, syntax: str, index: str, count: int, **allowed: Collection[Type]) -> Decl:
    """A conversion whose attribute `index` chooses one of `count` places in a register."""

    def check(view: OpSlots) -> None:
        for slot, types in allowed.items():
            need(view[slot] in types, f"'{slot}' cannot be of type {view[slot]}")

    syntax = f"$attrs {syntax} : type(source) to type(result)"
    if "existing" in operands:
        syntax += "{ into type(existing)}"
    return Decl(operands, "result", syntax, {index: kinds.number(I32, range(count))}, check)


def _check_buffer(view: OpSlots) -> None:
    memref = view["memref"]
    need(len(view.types["indices"]) == len(memref.shape), f"needs {len(memref.shape)} indices")
    need(element_of(view["value"]) is memref.element, f"{memref} does not hold the elements of {view['value']}")
    need(memref.space in (None, "1", "#gpu.address_space<global>"), "the buffer must be in global memory")


def _check_fat_cast(view: OpSlots) -> None:
    source, result = view["source"], view["result"]
    # It is an i32 up to MLIR 21.
    need(set(view.types["validBytes"]) <= {I32, I64}, "validBytes must be an i64")
    offset = 0 if "resetOffset" in view.attrs else source.strided.offset
    same = (source.shape, source.element, source.strided.strides) == (
        result.shape,
        result.element,
        result.strided.strides,
    )
    fits = same and result.strided.offset == offset and result.space == "#amdgpu.address_space<fat_raw_buffer>"
    need(fits, f"{result} is not {source} as a fat raw buffer")


_BOUNDS_CHECK = kinds.optional(kinds.BOOL, TRUE)
_BUFFER = "memref:memref indices*=i32 sgprOffset?=i32"
_ADDRESS = "$memref[$indices]{ sgprOffset $sgprOffset}"
_BUFFER_TYPES = "type(memref){, type(indices)}"
_BUFFER_ATTRS = {"boundsCheck": _BOUNDS_CHECK, "indexOffset": kinds.optional(kinds.number(I32))}
_FAMILIES = {
    "raw_buffer_load": Decl(
        _BUFFER, "value", f"$attrs {_ADDRESS} : {_BUFFER_TYPES} -> type(value)", _BUFFER_ATTRS, _check_buffer
    ),
    "raw_buffer_store": Decl(
        f"value {_BUFFER}",
        "",
        f"$attrs $value -> {_ADDRESS} : type(value) -> {_BUFFER_TYPES}",
        _BUFFER_ATTRS,
        _check_buffer,
    ),
    "fat_raw_buffer_cast": Decl(
        "source:memref validBytes? stride?=i14",
        "result:memref",
        " $source{ validBytes($validBytes)}{ cacheSwizzleStride($stride)}{ boundsCheck($boundsCheck)}"
        "{ resetOffset$resetOffset}$attrs : type(source) to type(result)",
        {"boundsCheck": _BOUNDS_CHECK, "resetOffset": kinds.UNIT},
        _check_fat_cast,
    ),
    "ext_packed_fp8": _packed(
        "source",
        "$source[$index]",
        "index",
        4,
        source=[*_FP8, *_vectors(_FP8, 1, 2, 3, 4)],
        result=[f.F32, *_vectors([f.F32], 2)],
    ),
    "scaled_ext_packed": _packed(
        "source scale=f32",
        "$source[$index], $scale",
        "index",
        8,
        source=_vectors(_OCP, 1, 2, 3, 4) + _vectors([f.F4E2M1FN], *range(1, 9)),
        result=_vectors(_WIDE, 2),
    ),
    "packed_trunc_2xfp8": _packed(
        "source=f32 second?=f32 existing?=result",
        "$source, {$second|undef} into {$existing|undef}[word $wordIndex]",
        "wordIndex",
        2,
        result=_vectors(_FP8, 4),
    ),
    "packed_stoch_round_fp8": _packed(
        "source=f32 noise=i32 existing?=result",
        "$source + $noise into {$existing|undef}[$storeIndex]",
        "storeIndex",
        4,
        result=_vectors(_FP8, 4),
    ),
    "packed_scaled_trunc": _packed(
        "source scale=f32 existing?=result",
        "$source into {$existing|undef}[$index], $scale",
        "index",
        8,
        source=_vectors(_WIDE, 1, 2),
        result=_vectors(_OCP, 4) + _vectors([f.F4E2M1FN], 8),
    ),
}
OPS = table("amdgpu", _FAMILIES)
