"""Recognizes the outputs of a structured op that are plain reductions, whose terms may be combined in any order."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from mxfuzz.compiler.ir.ops import Block, Op, Value
from mxfuzz.compiler.ir.types import FloatType
from mxfuzz.oracles.floats.reductions import as_products, reducer, scalar_kernel, starting_from
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.registry import FAST_MATH, Spec, width_of
from mxfuzz.oracles.machine.values import Lanes, wrap

# The combining kind of each op, as `#vector.kind` spells it.
_KINDS = {
    **{f"arith.{kind}{suffix}": kind for kind in ("add", "mul") for suffix in "if"},
    **{f"arith.{kind}i": kind for kind in ("and", "or", "xor")},
    **{f"arith.{end}{how}": end + how for end in ("min", "max") for how in ("si", "ui", "imumf", "numf")},
    "arith.subi": "add",
    "arith.subf": "add",
}


@dataclass(frozen=True)
class Reduction:
    """An output that the body updates as `combiner(accumulator, term)`."""

    combiner: Op
    # The term, and then its two factors if it is a float product, which a lowering may fuse into the sum.
    parts: tuple[Value, ...]

    def run(self, m: Machine, start: Lanes, parts: list[Lanes]) -> Lanes:
        """`parts` has the values of all the points along axis 0."""
        (terms, *factors), element = parts, self.parts[0].type
        if factors and m.latitude and isinstance(element, FloatType):
            terms = as_products(m, terms, factors, element)
        if self.combiner.name == "arith.subf":
            terms = scalar_kernel("arith.negf", element, 1)(m, terms)
        elif self.combiner.name == "arith.subi":
            terms = Lanes(wrap(-terms.bits, width_of(element)), terms.marks)
        reduce = reducer(_KINDS[self.combiner.name], element, Spec(self.combiner.form).flags(*FAST_MATH))
        return reduce(m, starting_from(start, terms))


def reduction_of(block: Block, accumulator: Value, yielded: Value) -> Reduction | None:
    """`None` unless one op combines the accumulator with a term, and nothing else sees it or the partial results."""
    definitions = {result: op for op in block.ops for result in op.results}
    uses = Counter(value for op in block.ops for user in (op, *op.walk()) for value in user.operands)
    op = definitions.get(yielded)
    # With an overflow flag or a rounding mode, another order would be another function.
    if op is None or op.name not in _KINDS or op.attrs.keys() - {"fastmath"}:
        return None
    allowed = op.operands[:1] if op.name.startswith("arith.sub") else op.operands
    if accumulator not in allowed or uses[accumulator] != 1 or uses[yielded] != 1:
        return None
    term = op.operands[op.operands[0] is accumulator]
    product = definitions.get(term)
    fusable = product and product.name == "arith.mulf" and op.name in ("arith.addf", "arith.subf", "arith.mulf")
    return Reduction(op, (term, *product.operands) if product and fusable else (term,))
