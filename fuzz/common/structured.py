"""What generators, the reducer and triage all need to know about a structured `linalg` op."""

from collections.abc import Iterator, Sequence

from mxfuzz.compiler.ir.attributes import AffineVar, DialectAttr, IntArray
from mxfuzz.compiler.ir.facts import Effect, record_of
from mxfuzz.compiler.ir.linalg import iteration_space
from mxfuzz.compiler.ir.ops import Op
from mxfuzz.compiler.ir.types import I1, element_of
from mxfuzz.oracles.dialects.linalg_reductions import reduction_of

_UNSIGNED = DialectAttr("linalg.type_fn", "cast_unsigned")


def has_fixed_body(op: Op) -> bool:
    """Whether its name says what its body is. Passes go by the name, and the custom form leaves the body out."""
    return record_of(op).structured and op.name not in ("linalg.generic", "linalg.map", "linalg.reduce")


def is_reorderable(op: Op) -> bool:
    """Whether a structured op gives the same result in any order of its points, float rounding aside."""
    space, body = iteration_space(op.form), op.regions[0][0]
    if space is None or any(record_of(inner).effects & ~Effect.READ for inner in op.walk()):
        return False
    pairs = zip(body.args[space.inputs :], body.ops[-1].operands, strict=False)
    return not space.reductions or all(reduction_of(body, *pair) for pair in pairs)


def _is_unary(op: Op) -> bool:
    return len(op.operands) == 1 and record_of(op).elementwise and not record_of(op).cast


def _has_mask(transfer: Op) -> bool:
    groups = transfer.attrs.get("operandSegmentSizes")
    return isinstance(groups, IntArray) and groups.values[-1] == 1


def traits(ops: Sequence[Op]) -> Iterator[str]:
    """What is unusual about the ops on tensors among these, the most telling first. It tells a site's faults apart."""
    spaces = {op: space for op in ops if not has_fixed_body(op) and (space := iteration_space(op.form))}
    if any(op.name == "linalg.index" for op in ops):
        yield "a body that uses its indices"
    if any(not isinstance(index, AffineVar) for s in spaces.values() for map_ in s.maps for index in map_.results):
        yield "arithmetic in an indexing map"
    if any(record_of(inner).effects for op in spaces for inner in op.walk()):
        yield "a body that touches memory"
    if any(element_of(op.form.operands[-1]) is I1 for op in ops if record_of(op).structured):
        yield "a structured op on i1"
    if any(op.attrs.get("cast") == _UNSIGNED for op in ops):
        yield "a named op with an unsigned cast"
    if any(_is_unary(inner) for op, space in spaces.items() if space.reductions for inner in op.walk()):
        yield "a reduction with a unary op"
    if any(op.name == "vector.transfer_write" and op.results and _has_mask(op) for op in ops):
        yield "a masked write to a tensor"


def common_traits(ops: Sequence[Op]) -> Iterator[str]:
    """What sets the structured ops among these apart from an elementwise one, the rarest first."""
    spaces = {op: space for op in ops if (space := iteration_space(op.form))}
    with_body = {op: space for op, space in spaces.items() if not has_fixed_body(op)}
    used = {value for op in with_body for inner in op.walk() for value in inner.operands}
    if any(not used.issuperset(op.regions[0][0].args[: space.inputs]) for op, space in with_body.items()):
        yield "an input that the body ignores"
    if any(not isinstance(index, AffineVar) for s in spaces.values() for map_ in s.maps for index in map_.results):
        yield "a sliding window"
    if any(space.reductions for space in with_body.values()):
        yield "a reduction with a body"
    if any(space.reductions for space in spaces.values()):
        yield "a reduction"
