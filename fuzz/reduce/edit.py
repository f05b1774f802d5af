"""A failing program with its input, and an editable copy of one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mxfuzz.compiler.ir.builder import clone, make_op
from mxfuzz.compiler.ir.custom.verifier import verify
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.facts import has_effects, record_of
from mxfuzz.compiler.ir.ops import Block, Form, Op, Program, Value, functions
from mxfuzz.compiler.ir.slicing import Slicer
from mxfuzz.compiler.ir.types import I1, FunctionType, Type, element_of
from mxfuzz.fuzz.common.structured import has_fixed_body, is_reorderable
from mxfuzz.oracles.execute import Inputs, execute
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.setup import Setup
from mxfuzz.oracles.machine.values import Array, Unsupported
from mxfuzz.oracles.readings import Semantics


@dataclass(frozen=True)
class FailingProgram:
    """A program that fails, with its input.

    `inputs` is a batch of one, or `None` where an input has yet to be found. `lane` is the first that is wrong.
    """

    program: Program
    inputs: Inputs | None
    semantics: Semantics
    lane: int = 0

    @cached_property
    def seen(self) -> dict[Value, Any]:
        """The last run-time value of each op result, by the reference."""
        seen: dict[Value, Any] = {}

        def note(m: Machine, op: Op, operands: list[Any], results: list[Any]) -> list[Any]:
            seen.update(zip(op.operands, operands, strict=True))
            seen.update(zip(op.results, results, strict=False))
            return results

        if self.inputs is None:
            return {}
        try:
            execute(self.program, self.inputs, Setup(self.semantics, observer=note))
        except Unsupported:
            return {}
        return seen


def blocks(op: Op) -> list[Block]:
    return [block for inner in (op, *op.walk()) for region in inner.regions for block in region]


def bodies(program: Program) -> list[Block]:
    """The blocks of the entry function and of those that it calls."""
    return [block for _, function in functions(program.module) for block in blocks(function)]


def statements(program: Program) -> list[Op]:
    """Every op but the terminators and the bodies of named `linalg` ops."""
    ops = [op for block in bodies(program) for op in block.ops[:-1]]
    fixed = {inner for op in ops if has_fixed_body(op) for inner in op.walk()}
    return [op for op in ops if op not in fixed]


def is_valid(program: Program) -> bool:
    """By our own verifier, which knows only some ops."""
    try:
        verify(program.module)
    except InputError:
        return False
    return True


def _keeps_promises(old: Op, new: Op) -> bool:
    """Whether an edited structured op still is what passes take it for. The verifier does not check this."""
    if has_fixed_body(old):
        # A named op on i1 has another body.
        was, now = ([element_of(type_) is I1 for type_ in op.form.operands] for op in (old, new))
        return was == now and [op.name for op in old.walk()] == [op.name for op in new.walk()]
    return is_reorderable(new) or not is_reorderable(old)


class Edit:
    """An editable copy of a failing program. Its methods take the ops and values of the original, or new ones."""

    def __init__(self, failing: FailingProgram) -> None:
        self.failing = failing
        self.values: dict[Value, Value] = {}
        self.program = Program(clone(failing.program.module, self.values), failing.program.entry)
        self.function, self.body = self.program.function, self.program.body
        self.ops = dict(zip(failing.program.module.walk(), self.program.module.walk(), strict=True))
        self.inputs = dict(zip(self.body.args, failing.inputs or (), strict=False))

    def value(self, value: Value) -> Value:
        return self.values.get(value, value)

    def argument(self, type_: Type, bits: Array | None) -> Value:
        self.body.args.append(value := Value(type_))
        if bits is not None:
            self.inputs[value] = np.ascontiguousarray(bits[..., :1])
        return value

    def prepend(self, op: Op) -> Value:
        self.body.ops.insert(0, op)
        return op.results[0]

    def replace_uses(self, old: Value, new: Value) -> None:
        old, new = self.value(old), self.value(new)
        for op in self.program.module.walk():
            op.operands = [new if value is old else value for value in op.operands]

    def splice(self, op: Op, ops: Sequence[Op] = (), results: Sequence[Value] = ()) -> None:
        """Put `ops` in the place of `op`, and `results` in the place of its results."""
        op = self.ops.get(op, op)
        block = next(block for block in bodies(self.program) if op in block.ops)
        position = block.ops.index(op)
        block.ops[position : position + 1] = ops
        for old, new in zip(op.results, results, strict=False):
            self.replace_uses(old, new)

    def returning(self, values: Sequence[Value]) -> None:
        """Make a function of one block return these values."""
        self.body.ops[-1] = make_op(self.body.ops[-1].name, list(map(self.value, values)))

    def finish(self, verifies: bool = True) -> FailingProgram | None:
        """Remove what is now unused, and return the result. `None` if the edits left IR that we know to be invalid."""
        self._share_constants()
        used = self._sweep()
        self.body.args = [arg for arg in self.body.args if arg in used]
        exits = [block.ops[-1] for block in self.function.regions[0] if not block.ops[-1].successors]
        if not exits or not isinstance(self.function.attrs.get("function_type"), FunctionType):
            return None
        type_ = FunctionType(tuple(arg.type for arg in self.body.args), exits[0].form.operands)
        form = self.function.form
        # The passes of an executable take it for granted that a dispatch has no arguments and no results.
        if type_ is not form.attrs["function_type"] and any(op.name == "hal.executable" for op in self.ops):
            return None
        attrs = {name: value for name, value in form.attrs.items() if name not in ("arg_attrs", "res_attrs")}
        self.function.form = Form.of(form.name, (), (), attrs | {"function_type": type_}, form.discardable)
        alive = set(self.program.module.walk())
        if not all(_keeps_promises(a, b) for a, b in self.ops.items() if record_of(a).structured and b in alive):
            return None
        program = Slicer(self.program.module).program(self.program.entry, self.function)
        if verifies and not is_valid(program):
            return None
        complete = self.failing.inputs is not None and all(arg in self.inputs for arg in self.body.args)
        inputs = [self.inputs[arg] for arg in self.body.args] if complete else None
        return FailingProgram(program, inputs, self.failing.semantics)

    def _share_constants(self) -> None:
        first: dict[Form, Op] = {}
        for op in self.body.ops:
            if record_of(op).literal and first.setdefault(op.form, op) is not op:
                self.replace_uses(op.results[0], first[op.form].results[0])

    def _sweep(self) -> set[Value]:
        """Remove dead ops, and return the values in use."""
        used: set[Value] = set()
        for _, function in functions(self.program.module):
            _sweep_region(function.regions[0], used)
        return used


def _sweep_region(region: list[Block], used: set[Value]) -> None:
    # Among several blocks, a use need not come after its definition in the text.
    if len(region) > 1:
        ops = (inner for block in region for op in block.ops for inner in (op, *op.walk()))
        used.update(value for op in ops for value in op.operands)
    for block in region:
        kept: list[Op] = []
        for op in reversed(block.ops):
            if not kept or not used.isdisjoint(op.results) or not op.results or has_effects(op):
                kept.append(op)
                used.update(op.operands)
                for inner_region in op.regions:
                    _sweep_region(inner_region, used)
        block.ops = kept[::-1]
