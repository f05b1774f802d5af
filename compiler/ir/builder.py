"""Making and copying ops."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from mxfuzz.compiler.ir.attributes import Attribute, Number, dense
from mxfuzz.compiler.ir.ops import Block, Form, Op, Program, Region, Value
from mxfuzz.compiler.ir.types import Elementwise, FunctionType, Scalar, TensorType, Type, element_of


def make_op(
    name: str,
    operands: Sequence[Value] = (),
    results: Sequence[Type] = (),
    attrs: Mapping[str, Attribute] | None = None,
    regions: Sequence[Region] = (),
    successors: Sequence[Block] = (),
) -> Op:
    """Make an op with new results. An attribute with a dot in its name is discardable."""
    discardable = frozenset(key for key in attrs or () if "." in key)
    form = Form.of(name, [value.type for value in operands], results, attrs, discardable)
    return Op(form, tuple(operands), tuple(map(Value, results)), regions, successors)


def make_constant(bits: int | Sequence[int], type_: Type) -> Op:
    """`arith.constant` from bit patterns. One pattern fills a vector; negative ones wrap."""
    element = element_of(type_)
    assert isinstance(element, Scalar), type_
    mask = (1 << element.width) - 1
    lanes = (bits & mask,) if isinstance(bits, int) else tuple(lane & mask for lane in bits)
    value = dense(lanes, type_) if isinstance(type_, Elementwise | TensorType) else Number(lanes[0], element)
    return make_op("arith.constant", (), [type_], {"value": value})


def make_function(name: str, body: Region, results: Iterable[Type], **attrs: Attribute) -> Op:
    type_ = FunctionType(tuple(arg.type for arg in body[0].args), tuple(results))
    return make_op("func.func", attrs={"sym_name": name, "function_type": type_, **attrs}, regions=[body])


def make_module(ops: Iterable[Op], attrs: Mapping[str, Attribute] | None = None) -> Op:
    return make_op("builtin.module", attrs=attrs, regions=[[Block([], list(ops))]])


class Builder:
    """Appends ops to a block."""

    def __init__(self, block: Block | None = None) -> None:
        self.block = block or Block()

    def argument(self, type_: Type) -> Value:
        self.block.args.append(Value(type_))
        return self.block.args[-1]

    def add(self, op: Op) -> Op:
        self.block.ops.append(op)
        return op

    def op(self, name: str, operands: Sequence[Value] = (), results: Sequence[Type] = (), **attrs: Attribute) -> Op:
        return self.add(make_op(name, operands, results, attrs))

    def value(self, name: str, operands: Sequence[Value], result: Type | None = None, **attrs: Attribute) -> Value:
        """An op with one result, by default of its last operand's type."""
        return self.add(make_op(name, operands, [result or operands[-1].type], attrs)).results[0]

    def constant(self, bits: int | Sequence[int], type_: Type) -> Value:
        return self.add(make_constant(bits, type_)).results[0]

    def finish(self, results: Sequence[Value], others: Iterable[Op] = ()) -> Program:
        """End the block as the body of `@f`, in a module with `others`."""
        self.op("func.return", results)
        return Program(make_module([*others, make_function("f", [self.block], [value.type for value in results])]))


def _fresh(old: Sequence[Value], mapped: dict[Value, Value]) -> list[Value]:
    new = [Value(value.type) for value in old]
    mapped.update(zip(old, new, strict=True))
    return new


def _copy(old: Op, mapped: dict[Value, Value], blocks: dict[Block, Block]) -> Op:
    """A copy that still has the operands and successors of `old`."""
    for region in old.regions:
        for block in region:
            blocks[block] = Block(_fresh(block.args, mapped), [_copy(inner, mapped, blocks) for inner in block.ops])
    regions = [[blocks[block] for block in region] for region in old.regions]
    return Op(old.form, old.operands, _fresh(old.results, mapped), regions, old.successors)


def clone(op: Op, values: dict[Value, Value] | None = None) -> Op:
    """A deep copy. `values` maps values from outside, and gains every value that `op` defines."""
    mapped = {} if values is None else values
    blocks: dict[Block, Block] = {}
    result = _copy(op, mapped, blocks)
    # A second pass, since a block may use what a later one defines.
    for new in (result, *result.walk()):
        new.operands = [mapped.get(value, value) for value in new.operands]
        new.successors = [blocks.get(block, block) for block in new.successors]
    return result
