"""Makes programs that are near a given one, with the reducer's editing code."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress

from mxfuzz.compiler.ir.facts import record_of
from mxfuzz.compiler.ir.ops import Program, same_ir
from mxfuzz.fuzz.generators.draft import Skip
from mxfuzz.fuzz.mutate import attributes, operands, shapes, splicing
from mxfuzz.fuzz.mutate.parent import Material, Parent
from mxfuzz.fuzz.reduce.edit import Edit

__all__ = ["Material", "mutant", "smaller_versions", "variant"]

# A mutation raises `Skip` where it does not apply. One that is listed twice is twice as likely.
Mutation = Callable[[Parent], Edit]
MUTATIONS: tuple[Mutation, ...] = (
    *(shapes.change_element, shapes.change_size) * 2,
    *(shapes.change_dimension, shapes.make_dynamic, shapes.change_rank),
    *(operands.change_constant, attributes.change_attribute) * 3,
    *(operands.use_constant, operands.use_other_value) * 2,
    *(operands.use_argument, operands.swap_operands, operands.return_value),
    *(splicing.replace_op, splicing.splice_op, splicing.apply_rule) * 2,
    *(splicing.move_effect, splicing.remove_effect),
)
_KEEPING_OPS = (operands.change_constant, attributes.change_attribute, shapes.change_element, shapes.change_size)
_TRIES = 20


def mutated(parent: Parent, mutation: Mutation) -> Program | None:
    """The program after one mutation. `None` if that does not apply, changes nothing, or is known to be invalid."""
    with suppress(Skip):
        found = parent.finish(mutation(parent))
        if found and not same_ir(found.module, parent.program.module):
            return found if any(not record_of(op).literal for op in found.body.ops[:-1]) else None
    return None


def mutant(program: Program, material: Material, mutations: Sequence[Mutation] = MUTATIONS) -> Program:
    """The program after one to three mutations, or the program itself if none applies. It may be invalid."""
    rng = material.rng
    for _ in range(rng.choice((1, 1, 1, 2, 2, 3))):
        parent = Parent(program, material)
        program = next(filter(None, (mutated(parent, rng.choice(mutations)) for _ in range(_TRIES))), program)
    return program


def variant(program: Program, material: Material) -> Program:
    """A mutant with the same ops, on other constants, attributes or types."""
    return mutant(program, material, _KEEPING_OPS)


def smaller_versions(program: Program, material: Material) -> list[Program]:
    """The program with its large sizes made small, in several ways. Some are invalid."""
    parent = Parent(program, material)
    return [found for edit in shapes.shrinkings(parent) if (found := parent.finish(edit))]
