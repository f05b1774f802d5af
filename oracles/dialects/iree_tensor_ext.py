"""IREE's bitcast of a whole tensor, by which narrow floats cross its ABI as bytes."""

from __future__ import annotations

import math

from mxfuzz.oracles.machine.access import numbers
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.registry import Kernel, Spec, meaning, width_of
from mxfuzz.oracles.machine.tensors import Undefined, for_each_shape, shape, tensor_type
from mxfuzz.oracles.machine.values import Lanes, Runtime, all_lanes, as_bits, of_kind, repack


@meaning("iree_tensor_ext.bitcast")
def bitcast(spec: Spec) -> Kernel:
    """Elements are packed in row-major order, the first in the lowest bits."""
    old, new, declared = width_of(spec.operands[0]), width_of(spec.result), tensor_type(spec.result).shape
    result_sizes = spec.segments()[2]

    def at_one_shape(operands: list[Runtime], dynamic: list[int]) -> list[Lanes]:
        value, given = of_kind(Lanes, operands[0]), iter(dynamic)
        sizes = tuple(next(given) if size is None else size for size in declared)
        if min(sizes, default=0) < 0 or math.prod(sizes) * new != math.prod(shape(value)) * old:
            raise Undefined("a bitcast to a tensor of another size")
        return [repack(as_bits(value), old, new, sizes)]

    def run(m: Machine, *operands: Runtime) -> list[Runtime]:
        sizes = numbers(m, all_lanes(operands[result_sizes]), "a size")
        return for_each_shape(m, operands[:1], sizes, spec.results, at_one_shape)

    return run
