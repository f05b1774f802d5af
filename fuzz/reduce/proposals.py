"""Edits that make a program smaller. Each only proposes: the reducer keeps what still fails."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from mxfuzz.compiler.ir.attributes import Dense, IntArray, Number
from mxfuzz.compiler.ir.builder import make_constant, make_op
from mxfuzz.compiler.ir.facts import Role, carried, operands_with, record_of
from mxfuzz.compiler.ir.literals import float_bits
from mxfuzz.compiler.ir.ops import Form, Op, Program, Value, callee_name, functions
from mxfuzz.compiler.ir.types import INDEX, FloatType, MemRefType, Scalar, VectorType, element_of
from mxfuzz.fuzz.common.structured import has_fixed_body
from mxfuzz.fuzz.reduce.edit import Edit, FailingProgram, statements
from mxfuzz.oracles.floats.codec import decode
from mxfuzz.oracles.machine.memory import View
from mxfuzz.oracles.machine.values import Array, DynamicTensor, Lanes, dtype, wrap

OPTIONAL_ATTRIBUTES = frozenset(
    {"fastmath", "overflowFlags", "roundingmode", "isExact", "nonNeg", "alignment", "indexOffset", "resetOffset"}
)
# The compiler puts these back, and the reference reads them.
_CACHES = frozenset({"linalg.memoized_indexing_maps"})
# An op, and a plainer one that does the same on some inputs.
PLAINER = {
    "vector.transfer_read": "vector.load",
    "vector.maskedload": "vector.load",
    "vector.transfer_write": "vector.store",
    "vector.maskedstore": "vector.store",
    "memref.alloca": "memref.alloc",
}


def _statements(failing: FailingProgram) -> list[Op]:
    return statements(failing.program)


def _bits(failing: FailingProgram, value: Value) -> Array | None:
    """The bits of a value on the failing input. A memref gets distinct elements, in the sizes that it had."""
    seen = failing.seen.get(value)
    if not isinstance(element := element_of(value.type), Scalar):
        # A pointer or a token has bits, but a case cannot hold one as an input.
        return None
    if isinstance(seen, View) and isinstance(value.type, MemRefType):
        shape = [int(size.bits.flat[0]) for size in seen.sizes]
        if max(shape, default=0) < 1 << 16:
            return wrap(np.arange(1, math.prod(shape) + 1).reshape(*shape, 1), element.width)
    if isinstance(seen, DynamicTensor):
        return seen.elements.bits[tuple(slice(int(size.bits.flat[0])) for size in seen.sizes)]
    return seen.bits if isinstance(seen, Lanes) else None


def _is_data(value: Value) -> bool:
    return isinstance(value.type, Scalar | VectorType)


def isolate_each_op(failing: FailingProgram) -> Iterator[Edit]:
    """Keep one op alone, with the operands that it had on the failing input. Most faults are in one op."""
    if len(failing.program.function.regions[0]) > 1:
        return
    constants = {op.results[0] for op in _statements(failing) if record_of(op).literal}
    for op in _statements(failing):
        if op.operands and (not op.regions or has_fixed_body(op)):
            edit = Edit(failing)
            kept = [edit.ops[other] for other in _statements(failing) if record_of(other).literal]
            edit.body.ops[:-1] = [*kept, edit.ops[op]]
            for operand in dict.fromkeys(op.operands):
                if operand not in constants and operand not in failing.program.body.args:
                    edit.replace_uses(operand, edit.argument(operand.type, _bits(failing, operand)))
            edit.returning(op.results)
            yield edit


def return_one_value(failing: FailingProgram) -> Iterator[Edit]:
    """End the function at an op, or return one of its results, or none, or all but one."""
    body = failing.program.body
    if len(failing.program.function.regions[0]) > 1:
        return
    ends = [(end, [value]) for end, op in enumerate(body.ops, 1) for value in op.results if not record_of(op).literal]
    ends += [(end, []) for end, op in enumerate(body.ops[:-1], 1) if not op.results]
    returned = list(body.ops[-1].operands)
    ends += [(-1, [value]) for value in returned]
    ends += [(-1, returned[:place] + returned[place + 1 :]) for place in range(len(returned)) if len(returned) > 2]
    for end, values in ends:
        if not any(isinstance(value.type, MemRefType) for value in values):
            edit = Edit(failing)
            del edit.body.ops[end:-1]
            edit.returning(values)
            yield edit


def remove_effects(failing: FailingProgram) -> Iterator[Edit]:
    """Remove ops whose results are unused, such as stores: all of them, then halves, and so on down to one."""
    used = {value for op in failing.program.module.walk() for value in op.operands}
    unused = [op for op in _statements(failing) if used.isdisjoint(op.results)]
    length = len(unused)
    while length:
        for start in range(0, len(unused), length):
            edit = Edit(failing)
            for op in reversed(unused[start : start + length]):
                edit.splice(op)
            yield edit
        length //= 2


def results_to_arguments(failing: FailingProgram) -> Iterator[Edit]:
    for op in _statements(failing):
        if op.results:
            edit = Edit(failing)
            edit.splice(op, (), [edit.argument(value.type, _bits(failing, value)) for value in op.results])
            yield edit


def values_to_constants(failing: FailingProgram) -> Iterator[Edit]:
    results = [value for op in _statements(failing) if not record_of(op).literal for value in op.results]
    for value in [*results, *(arg for arg in failing.program.body.args if arg.type is INDEX)]:
        if _is_data(value) and (bits := _bits(failing, value)) is not None and bits.size:
            edit = Edit(failing)
            edit.replace_uses(value, edit.prepend(make_constant(bits[..., 0].ravel().tolist(), value.type)))
            yield edit


def lower_indices(failing: FailingProgram) -> Iterator[Edit]:
    """Replace one use of an index with 0 or 1."""
    for op in _statements(failing):
        if record_of(op).elementwise:
            continue
        for place in (place for place, operand in enumerate(op.operands) if operand.type is INDEX):
            for index in (0, 1):
                edit = Edit(failing)
                operands = list(edit.ops[op].operands)
                operands[place] = edit.prepend(make_constant(index, INDEX))
                edit.ops[op].operands = operands
                yield edit


def _special_lanes(constant: Op) -> Array:
    value, fmt = constant.attrs.get("value"), element_of(constant.form.results[0])
    if not isinstance(value, Number | Dense) or not isinstance(fmt, FloatType):
        return np.zeros(1, bool)
    return ~np.isfinite(decode(np.array(value.bits, dtype(fmt.width), ndmin=1), fmt))


def is_special(constant: Op) -> bool:
    """Whether it holds a NaN or an infinity."""
    return bool(_special_lanes(constant).any())


def use_finite_constants(failing: FailingProgram) -> Iterator[Edit]:
    for op in _statements(failing):
        if record_of(op).literal and is_special(op):
            value, fmt = op.attrs["value"], element_of(op.form.results[0])
            assert isinstance(value, Number | Dense) and isinstance(fmt, FloatType)
            lanes = np.where(_special_lanes(op), float_bits(1.0, fmt), np.array(value.bits, dtype(fmt.width)))
            edit, finite = Edit(failing), make_constant(lanes.tolist(), value.type)
            edit.splice(op, [finite], finite.results)
            yield edit


def enter_callees(failing: FailingProgram) -> Iterator[Edit]:
    """Make a called function the entry point."""
    for op in _statements(failing):
        callee, program = callee_name(op.form), failing.program
        inputs = [bits[..., :1] for value in op.operands if (bits := _bits(failing, value)) is not None]
        for entry, _ in functions(program.module):
            if callee and entry[-1] == callee:
                complete = len(inputs) == len(op.operands)
                yield Edit(
                    FailingProgram(Program(program.module, entry), inputs if complete else None, failing.semantics)
                )


def bypass_ops(failing: FailingProgram) -> Iterator[Edit]:
    """Use an op's operand in place of its result. A view or a cast may change the type that its users see."""
    for op in _statements(failing):
        if len(op.results) != 1:
            continue
        result = op.results[0].type
        for operand in dict.fromkeys(op.operands):
            if operand.type is result or (operand is op.operands[0] and type(operand.type) is type(result)):
                edit = Edit(failing)
                edit.splice(op, (), [operand])
                for user in edit.function.walk():
                    types = [value.type for value in user.operands]
                    user.form = Form.of(user.name, types, user.form.results, user.attrs, user.form.discardable)
                yield edit


def reuse_equal_values(failing: FailingProgram) -> Iterator[Edit]:
    """Replace a value with an earlier one that had the same bits. That skips a round trip, or merges two copies."""
    first: dict[tuple[object, bytes], Value] = {}
    for value in [*failing.program.body.args, *(value for op in _statements(failing) for value in op.results)]:
        bits = _bits(failing, value) if _is_data(value) else None
        if bits is not None and (earlier := first.setdefault((value.type, bits.tobytes()), value)) is not value:
            edit = Edit(failing)
            edit.replace_uses(value, earlier)
            yield edit


def inline_regions(failing: FailingProgram) -> Iterator[Edit]:
    """Replace an op with one of its regions, run once. If the region yields other types, the function returns them."""
    for op in _statements(failing):
        for position, region in enumerate(op.regions):
            counters = record_of(op).counters or 0
            passed = carried(op) if counters else op.operands
            if len(region) == 1 and len(region[0].args) <= counters + len(passed):
                edit = Edit(failing)
                # Where no operand gives a counter's first value, 0 is the likeliest.
                zeros = [edit.prepend(make_constant(0, counter.type)) for counter in region[0].args[:counters]]
                operands = [*(operands_with(Role.START, op) or zeros), *passed]
                block = edit.ops[op].regions[position][0]
                for argument, operand in zip(block.args, operands, strict=False):
                    edit.replace_uses(argument, operand)
                yielded = block.ops[-1].operands[len(block.ops[-1].operands) - len(op.results) :]
                retypes = tuple(value.type for value in yielded) != op.form.results
                if retypes and edit.ops[op] in edit.body.ops and len(edit.function.regions[0]) == 1:
                    del edit.body.ops[edit.body.ops.index(edit.ops[op]) + 1 : -1]
                    edit.returning(yielded)
                edit.splice(op, block.ops[:-1], yielded)
                yield edit


def use_plainer_ops(failing: FailingProgram) -> Iterator[Edit]:
    """Replace a masked access or a transfer with a plain access, or drop an optional operand such as a mask."""
    for op in _statements(failing):
        if op.name in PLAINER:
            edit = Edit(failing)
            operands = list(map(edit.value, op.operands))
            memory = next((i for i, value in enumerate(operands) if isinstance(value.type, MemRefType)), None)
            if memory is None:
                plain = make_op(PLAINER[op.name], operands, op.form.results, op.attrs)
            else:
                stored = [] if op.results else [operands[0 if memory else -1]]
                indices = [value for value in operands[memory + 1 :] if value.type is INDEX]
                rank = len(getattr(operands[memory].type, "shape", ()))
                plain = make_op(PLAINER[op.name], [*stored, operands[memory], *indices[:rank]], op.form.results)
            edit.splice(op, [plain], plain.results)
            yield edit
        sizes = op.attrs.get("operandSegmentSizes")
        if record_of(op).optional_last_operand and isinstance(sizes, IntArray) and sizes.values[-1] == 1:
            edit = Edit(failing)
            attrs = {**op.attrs, "operandSegmentSizes": IntArray((*sizes.values[:-1], 0), 32)}
            plain = make_op(op.name, edit.ops[op].operands[:-1], op.form.results, attrs)
            edit.splice(op, [plain], plain.results)
            yield edit


def drop_attributes(failing: FailingProgram) -> Iterator[Edit]:
    for op in _statements(failing):
        for name in sorted(op.attrs.keys() & (OPTIONAL_ATTRIBUTES | op.form.discardable) - _CACHES):
            edit = Edit(failing)
            kept = {key: value for key, value in op.attrs.items() if key != name}
            edit.ops[op].form = Form.of(op.name, op.form.operands, op.form.results, kept, op.form.discardable - {name})
            yield edit
