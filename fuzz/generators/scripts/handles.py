"""A transform script under construction, and what it knows about the op that it is transforming."""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import dataclass, field

from mxfuzz.compiler.ir.attributes import UNIT, AffineVar, Attribute, Dense, Dictionary
from mxfuzz.compiler.ir.builder import clone, make_op
from mxfuzz.compiler.ir.facts import record_of
from mxfuzz.compiler.ir.linalg import iteration_space
from mxfuzz.compiler.ir.ops import Block, Form, Op, Program, Value
from mxfuzz.compiler.ir.types import MemRefType, OpaqueType, TensorType, Type, element_of
from mxfuzz.compiler.pipelines.scripts import ANY_OP, MATCH, make_sequence, with_script
from mxfuzz.fuzz.common.structured import is_reorderable
from mxfuzz.fuzz.generators.draft import Draft
from mxfuzz.fuzz.generators.versions import is_19, is_21_or_later, is_22_or_later


def handle_to(name: str) -> Type:
    return OpaqueType(f'!transform.op<"{name}">')


class Script(Draft):
    """The script for one program. Transform ops are chosen by release, since probing each would load their dialects."""

    def __init__(self, program: Program, rng: random.Random, features: frozenset[str]) -> None:
        super().__init__(rng, features)
        self.payload = Program(clone(program.module), program.entry)
        self.root = self.argument(ANY_OP)
        self.release = 19 if is_19(features) else 20 + is_21_or_later(features) + is_22_or_later(features)

    def add(self, op: Op) -> Op:
        self.block.ops.append(op)
        return op

    def step(self, name: str, operands: Sequence[Value], results: int = 1, /, **attrs: Attribute) -> Sequence[Value]:
        """Add `transform.NAME`, which returns this many handles."""
        return self.op(f"transform.{name}", operands, [ANY_OP] * results, **attrs).results

    def flags(self, *names: str, share: float = 0.3) -> dict[str, Attribute]:
        return {name: UNIT for name in names if self.chance(share)}

    def match(self, name: str, type_: Type = ANY_OP) -> Value:
        """Every op of this name that the program has at this point of the script."""
        return self.value(MATCH, [self.root], type_, ops=(name,))

    def find(self, op: Op) -> Value:
        """One op of the program, before any step has run. It gets a tag if others have its name."""
        if sum(other.name == op.name for other in self.payload.module.walk()) == 1:
            return self.match(op.name)
        tag, form = "producer" if self.block.ops else "target", op.form
        op.form = Form.of(form.name, form.operands, form.results, {**form.attrs, tag: UNIT}, form.discardable | {tag})
        return self.value(MATCH, [self.root], ops=(op.name,), op_attrs=Dictionary(((tag, UNIT),)))

    def cast(self, handle: Value, name: str) -> Value:
        return self.value("transform.cast", [handle], handle_to(name))

    def patterns(self, *names: str, **attrs: Attribute) -> None:
        sets = Block([], [make_op(f"transform.apply_patterns.{name}", attrs=attrs) for name in names])
        self.add(make_op("transform.apply_patterns", [self.match("func.func")], regions=[[sets]]))

    def finished(self) -> Program:
        return with_script(self.payload, [make_sequence(self.entry)])


@dataclass
class ScriptTarget:
    """A structured op, as the steps so far have left it."""

    handle: Value
    name: str
    # For each loop, its extent or an upper bound of it, if one is known.
    extents: list[int | None]
    is_static: bool
    reductions: set[int]
    elements: list[Type]
    # For each operand, whether it has any dimension.
    shaped_operands: list[bool]
    outputs: int
    on_tensors: bool
    # Whether each index of each operand is just a loop.
    has_plain_maps: bool
    # Whether the order of its points does not matter.
    is_reorderable: bool
    # Whether it sums products of its inputs, so that zeros added to those change nothing.
    sums_products: bool
    is_dilated: bool
    # Whether its body is undefined for some values or indices.
    may_trap: bool
    # Whether MLIR can derive `extents` from the tiles.
    is_bounded: bool
    # The loops that tiling has put around it, outermost first, with the name of their op.
    loops: list[tuple[Value, str]] = field(default_factory=list)
    # A handle to the op that computes one of its operands.
    producer: Value | None = None

    @property
    def parallel(self) -> list[int]:
        return [loop for loop in range(len(self.extents)) if loop not in self.reductions]


def target_of(s: Script, op: Op) -> ScriptTarget | None:
    if (space := iteration_space(op.form)) is None:
        return None
    shapes = [type_.shape if isinstance(type_, TensorType | MemRefType) else () for type_ in op.form.operands]
    extents = [
        next((size for at, dim in space.extents_of(loop) if (size := shapes[at][dim]) is not None), None)
        for loop in range(space.loops)
    ]
    is_static = not any(None in shape for shape in shapes)
    names = [inner.name for inner in op.regions[0][0].ops[:-1] if not record_of(inner).cast]
    return ScriptTarget(
        handle=s.find(op),
        name=op.name,
        extents=extents,
        is_static=is_static,
        reductions=set(space.reductions),
        elements=list(map(element_of, op.form.operands)),
        shaped_operands=list(map(bool, shapes)),
        is_dilated=isinstance(steps := op.attrs.get("dilations"), Dense) and steps.bits != (1,),
        may_trap=any(record_of(inner).may_trap for inner in op.walk()),
        is_bounded=is_static,
        outputs=len(op.operands) - space.inputs,
        on_tensors=bool(op.results),
        has_plain_maps=all(isinstance(index, AffineVar) for map_ in space.maps for index in map_.results),
        is_reorderable=is_reorderable(op),
        sums_products=op.name != "linalg.generic" and names == ["arith.muli", "arith.addi"] and space.inputs == 2,
    )
