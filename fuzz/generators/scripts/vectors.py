"""Scripts that apply one set of vector patterns. Most of these sets are in no pass of `mlir-opt`."""

from typing import NamedTuple

from mxfuzz.compiler.ir.attributes import integer
from mxfuzz.compiler.ir.types import I32
from mxfuzz.fuzz.generators.scripts.handles import Script


class _Set(NamedTuple):
    # The first release that has it, and words of the ops that it rewrites.
    release: int
    words: str
    # The name of its strategy, and the numbers of those whose output the evaluator runs.
    option: str = ""
    strategies: tuple[int, ...] = ()


_SETS = {
    "vector.cast_away_vector_leading_one_dim": _Set(19, "vector."),
    "vector.drop_unit_dims_with_shape_cast": _Set(20, "transpose arith."),
    "vector.rank_reducing_subview_patterns": _Set(19, "transfer"),
    "vector.drop_inner_most_unit_dims_from_xfer_ops": _Set(22, "transfer"),
    "vector.transfer_permutation_patterns": _Set(19, "transfer"),
    "vector.lower_transfer": _Set(19, "transfer"),
    "vector.lower_masked_transfers": _Set(19, "vector.mask"),
    "vector.split_transfer_full_partial": _Set(19, "transfer", "split_transfer_strategy", (1, 2)),
    "vector.lower_bitcast": _Set(19, "bitcast"),
    "vector.lower_broadcast": _Set(19, "broadcast"),
    "vector.lower_contraction": _Set(19, "contract", "lowering_strategy", (0, 2, 3)),
    "vector.lower_outerproduct": _Set(19, "outerproduct"),
    "vector.lower_multi_reduction": _Set(19, "multi_reduction", "lowering_strategy", (0, 1)),
    "vector.lower_masks": _Set(19, "_mask"),
    "vector.materialize_masks": _Set(19, "_mask transfer"),
    "vector.lower_scan": _Set(19, "scan"),
    "vector.lower_shape_cast": _Set(19, "shape_cast"),
    "vector.lower_transpose": _Set(19, "vector.transpose", "lowering_strategy", (0, 2)),
    "vector.lower_interleave": _Set(19, "interleave"),
    "vector.interleave_to_shuffle": _Set(19, "interleave"),
    "vector.unroll_from_elements": _Set(22, "from_elements"),
    "vector.unroll_to_elements": _Set(22, "to_elements"),
    "vector.reduction_to_contract": _Set(19, "multi_reduction contract"),
    "vector.sink_mem_ops": _Set(21, "vector.load vector.store"),
    "memref.extract_address_computations": _Set(19, "memref.load memref.store transfer"),
}


def apply_vector_patterns(s: Script) -> None:
    names = " ".join(form.name for form in s.payload.forms)
    fitting = [
        key for key, row in _SETS.items() if s.release >= row.release and any(map(names.count, row.words.split()))
    ]
    row = _SETS[name := s.pick(fitting)]
    s.patterns(name, **({row.option: integer(s.pick(row.strategies), I32)} if row.option else {}))
