"""Steps on ops that only move data, and on whole functions."""

from __future__ import annotations

from mxfuzz.compiler.ir.attributes import UNIT, IntArray
from mxfuzz.compiler.ir.ops import Op
from mxfuzz.compiler.ir.types import TensorType
from mxfuzz.fuzz.generators.draft import Skip
from mxfuzz.fuzz.generators.scripts.handles import Script
from mxfuzz.fuzz.generators.scripts.structured import lower_packs, vectorize_all

# For each set of patterns: the first release that has it, and words of the ops that it rewrites.
_PATTERNS = {
    "linalg.erase_unnecessary_inputs": (19, "generic"),
    "linalg.fold_unit_extent_dims_via_reshapes": (19, "generic pad"),
    "linalg.fold_unit_extent_dims_via_slices": (19, "generic"),
    "linalg.fold_add_into_dest": (20, "linalg.add"),
    "linalg.pad_vectorization": (20, "pad"),
    "linalg.decompose_pad": (20, "pad"),
    "linalg.decompose_pack_unpack": (20, "pack"),
    "tensor.fold_into_pack_and_unpack": (19, "pack"),
    "tensor.decompose_concat": (19, "concat"),
    "tensor.drop_redundant_insert_slice_rank_expansion": (19, "insert_slice"),
    "tensor.fold_tensor_subset_ops": (19, "_slice"),
    "tensor.merge_consecutive_insert_extract_slice": (19, "_slice"),
    "tensor.reassociative_reshape_folding": (19, "_shape"),
    "tensor.bubble_up_extract_slice": (21, "_shape"),
    "tensor.rewrite_as_constant": (19, "generate pad"),
}
_CLEAN_UPS = ("canonicalization", "linalg.tiling_canonicalization", "tensor.fold_tensor_subset_ops")
_VECTOR_LOWERINGS = (
    "lower_masked_transfers",
    "transfer_permutation_patterns",
    "lower_contraction",
    "lower_outerproduct",
)


def _static_shape(type_: object) -> list[int]:
    if not isinstance(type_, TensorType) or not type_.is_static or not type_.shape:
        raise Skip
    return [size or 1 for size in type_.shape]


def _vectorize(s: Script, op: Op, sizes: list[int]) -> None:
    attrs = {"static_vector_sizes": IntArray(tuple(sizes)), "scalable_sizes": IntArray((0,) * len(sizes), 1)}
    s.step("structured.vectorize", [s.find(op)], 0, **(attrs if sizes else {}))


def _tile(s: Script, op: Op, loops: int) -> None:
    sizes = [s.pick((0, 1, 2, 3)) for _ in range(loops)]
    if not any(sizes):
        raise Skip
    attrs = {"static_sizes": IntArray(tuple(sizes)), "scalable_sizes": IntArray((0,) * loops, 1)}
    s.step("structured.tile_using_for", [s.find(op)], 1 + sum(map(bool, sizes)), **attrs)


def on_other_op(s: Script, op: Op) -> None:
    """A step that fits an op which is not structured."""
    kind, choice = op.name.partition(".")[2], s.between(0, 3)
    # On a dynamic result this rewrite corrupts the heap of MLIR 22, which makes other programs of the batch crash.
    if kind in ("generate", "from_elements") or (kind == "pad" and choice == 0):
        _static_shape(op.form.results[0])
        s.step("structured.rewrite_in_destination_passing_style", [s.find(op)])
    elif kind == "pad":
        # Vectorization declines a padding that varies.
        shape, is_uniform = _static_shape(op.form.results[0]), len(op.regions[0][0].ops) == 1
        _tile(s, op, len(shape)) if choice == 1 or not is_uniform else _vectorize(s, op, shape)
    elif kind == "insert_slice" and choice and s.release >= 21:
        _static_shape(op.form.operands[0])
        _vectorize(s, op, [])
    elif kind == "insert_slice":
        s.step("structured.insert_slice_to_copy", [s.find(op)])
    elif kind in ("pack", "unpack") and choice < 2:
        lower_packs(s)
    elif kind in ("pack", "unpack"):
        _static_shape(op.form.results[0])
        _tile(s, op, len(_static_shape(op.form.operands[kind == "unpack"]))) if choice == 2 else _vectorize(s, op, [])
    elif kind == "softmax":
        s.step("structured.decompose_interface", [s.find(op)])
    else:
        raise Skip


OTHER_OPS = frozenset(
    {f"tensor.{name}" for name in ("generate", "from_elements", "pad", "insert_slice", "pack", "unpack")}
    | {"linalg.pack", "linalg.unpack", "linalg.softmax"}
)


def _names(s: Script) -> str:
    return " ".join(form.name for form in s.payload.forms)


def apply_patterns(s: Script) -> None:
    names = _names(s)
    fitting = [
        key for key, (first, words) in _PATTERNS.items() if s.release >= first and any(map(names.count, words.split()))
    ]
    s.patterns(s.pick(fitting))


def hoist_transfers(s: Script) -> None:
    if "scf.for" not in (names := _names(s)) or "transfer_read" not in names:
        raise Skip
    # Without this option, the transform takes every loop to run at least once.
    attrs = {"verify_non_zero_trip": UNIT} if s.release >= 20 else {}
    s.step("structured.hoist_redundant_vector_transfers", [s.match("func.func")], **attrs)


def vectorize_function(s: Script) -> None:
    if "linalg." not in (names := _names(s)) and "tensor.pad" not in names:
        raise Skip
    vectorize_all(s)


def clean_up(s: Script) -> None:
    s.patterns(s.pick(_CLEAN_UPS))


def prepare_for_bufferization(s: Script) -> None:
    """Lower what bufferization or the conversion to LLVM does not take."""
    s.patterns("tensor.decompose_concat", *(f"vector.{name}" for name in _VECTOR_LOWERINGS))
    s.patterns("vector.lower_multi_reduction")
