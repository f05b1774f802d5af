"""IREE's `iree_linalg_ext` ops, as their scalar lowerings define them."""

from __future__ import annotations

import numpy as np

from mxfuzz.compiler.ir.types import FloatType
from mxfuzz.oracles.dialects.linalg_operands import Operand, load_all, with_destinations
from mxfuzz.oracles.dialects.linalg_reductions import reduction_of
from mxfuzz.oracles.dialects.tensor_bodies import body_of
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.registry import Kernel, Spec, meaning
from mxfuzz.oracles.machine.tensors import Undefined
from mxfuzz.oracles.machine.values import UNBOUNDED, Unsupported, combine

# Bounding every order of every prefix takes quadratic time. A longer scan is compared only with its usual order.
_LONGEST_BOUNDED = 128


@meaning("iree_linalg_ext.scan")
def scan(spec: Spec) -> Kernel:
    """An exclusive scan starts from the accumulator, and an inclusive one ignores it. It gets the last result.

    As in `vector.scan`, which it vectorizes to, a float sum or product may be taken in any order.
    """
    axis, inclusive = spec.integer("dimension"), spec.has("inclusive")
    if len(spec.operands) != 3:
        raise Unsupported("a scan of several inputs")

    def compute(m: Machine, operands: list[Operand], _: list[int]) -> None:
        (source, output, accumulator), body, block = operands, body_of(m, m.op), m.op.regions[0][0]
        length, lanes = source.shape[axis], source.shape[:axis] + source.shape[axis + 1 :]
        if source.shape != output.shape or accumulator.shape != lanes or not length:
            raise Undefined("a scan that is empty, or whose sizes do not fit together")
        if not body.takes_many_points:
            raise Unsupported("a scan whose body is not elementwise")
        elements = load_all(m, source)
        terms = [elements.move(lambda a: a.take(at, axis)) for at in range(length)]  # noqa: B023
        results = [terms[0] if inclusive else load_all(m, accumulator)]
        terms = terms[1:] if inclusive else terms[:-1]
        reorders = m.latitude and isinstance(block.args[0].type, FloatType)
        reduction = reduction_of(block, block.args[0], block.ops[-1].operands[0]) if reorders else None
        for count, term in enumerate(terms, 1):
            m.step()
            if reduction and reduction.parts == (block.args[1],) and length <= _LONGEST_BOUNDED:
                results.append(reduction.run(m, results[0], [combine(np.stack, terms[:count])]))
            else:
                (result,) = body.run(m, lanes, [results[-1], term], ())
                results.append(m.allow(result, np.full(1, reduction is not None), UNBOUNDED))
        output.store_all(m, combine(lambda arrays: np.stack(arrays, axis), results))
        # Lowerings differ on whether a scan of one element updates it.
        accumulator.store_all(m, m.allow(results[-1], np.full(1, length == 1)))

    return with_destinations(spec, slice(1, None), compute)
