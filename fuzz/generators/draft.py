"""A program under construction, and the random choices that shape it."""

from __future__ import annotations

import random
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from mxfuzz.compiler.ir.attributes import Attribute, IntArray, integer
from mxfuzz.compiler.ir.builder import Builder, make_function, make_module, make_op
from mxfuzz.compiler.ir.facts import generable_ops, record_of
from mxfuzz.compiler.ir.ops import Block, Op, Program, Value
from mxfuzz.compiler.ir.types import INDEX, IntType, MemRefType, Scalar, Type, VectorType, element_of
from mxfuzz.fuzz.generators.constants import specials
from mxfuzz.fuzz.generators.versions import is_19

T = TypeVar("T")
Shape = tuple[int, ...]

# With more arguments of one type, a sample of inputs meets too few of their combinations.
_ARGUMENTS_PER_TYPE = 3


class AlsoReturned(NamedTuple):
    """A note that the function returns a value although other ops use it."""

    value: Value


class Skip(Exception):
    """Raised when a rule does not apply here, or the compiler lacks what it needs."""


def offers(features: frozenset[str], name: str) -> bool:
    """Whether the compiler has an op. An op that is not probed would silently never appear, so it is an error."""
    if name not in generable_ops():
        if record_of(name).from_plugin:
            return True
        raise LookupError(
            f"a generator rule uses {name}, which has no record in compiler/ir/dialects/ or is not probed"
        )
    return name in features


class Draft(Builder):
    """A program under construction.

    Swarm choices (`fixed`, `swarm`, `sometimes`) are drawn when first asked for, and hold for the program.
    """

    def __init__(self, rng: random.Random, features: frozenset[str], types: Sequence[Scalar] = ()) -> None:
        super().__init__()
        self.rng, self.features, self.types = rng, features, tuple(types)
        self.entry = self.block
        self.blocks = [self.entry]
        self.helpers: list[Op] = []
        # What later ops may use, oldest first.
        self.pool: list[Value] = []
        # Facts that rules leave for later rules, such as which buffers exist.
        self.notes: list[object] = []
        self.size = 0
        self.index_constant = "arith.constant"
        self._choices: dict[Hashable, Any] = {}

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def between(self, low: int, high: int) -> int:
        """A random integer from `low` to `high`, both included."""
        return low + int(self.rng.random() * (high - low + 1))

    def pick(self, options: Sequence[T]) -> T:
        if not options:
            raise Skip
        return options[int(self.rng.random() * len(options))]

    def shuffled(self, items: Sequence[T]) -> list[T]:
        return self.rng.sample(items, len(items))

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._choices:
            self._choices[key] = make()
        chosen: T = self._choices[key]
        return chosen

    def fixed(self, key: Hashable, options: Sequence[T]) -> T:
        """One of the options, the same throughout the program."""
        return self.once(key, lambda: self.pick(options))

    def swarm(self, key: Hashable, options: Sequence[T], most: int = 2) -> T:
        """One of the few options that this program uses."""
        return self.pick(self.once(key, lambda: [self.pick(options) for _ in range(self.between(1, most))]))

    def narrow(self, key: Hashable, options: Sequence[T]) -> Sequence[T]:
        """Make these the few options of `swarm`, unless the program has drawn its own already. Returns those in use."""
        return self.once(key, lambda: options)

    def sometimes(self, key: Hashable, share: float) -> bool:
        """Whether to use an option now. It is on in `share` of programs, and there true three times in four."""
        enabled = self._choices.get(key)
        if enabled is None:
            enabled = self._choices[key] = self.rng.random() < share
        return bool(enabled) and self.rng.random() < 0.75

    def add(self, op: Op) -> Op:
        if not offers(self.features, op.name):
            raise Skip
        self.size += 1
        self.block.ops.append(op)
        return op

    def argument(self, type_: Type) -> Value:
        self.entry.args.append(Value(type_))
        return self.entry.args[-1]

    def shared(self, type_: Type) -> Value:
        """One of two arguments of the type."""
        return self.once((type_, self.chance(0.5)), lambda: self.argument(type_))

    def keep(self, value: Value) -> Value:
        """Offer a value to later ops."""
        self.pool.append(value)
        return value

    def emit(self, name: str, operands: Sequence[Value], result: Type | None = None, **attrs: Attribute) -> Value:
        return self.keep(self.value(name, operands, result, **attrs))

    def grouped(
        self, name: str, groups: Sequence[Sequence[Value]], results: Sequence[Type], *bodies: Block, **attrs: Attribute
    ) -> Op:
        """Add an op whose operands come in groups, with a region for each of `bodies`."""
        attrs["operandSegmentSizes"] = segments(*map(len, groups))
        operands = [value for group in groups for value in group]
        return self.add(make_op(name, operands, results, attrs, [[body] for body in bodies]))

    def constant(self, bits: int | Sequence[int], type_: Type) -> Value:
        if type_ is INDEX and isinstance(bits, int):
            return self.value(self.index_constant, [], INDEX, value=integer(bits, INDEX))
        return super().constant(bits, type_)

    def index(self, value: int) -> Value:
        """An index constant. The entry block has one for each number, as alias analyses compare indices by identity."""
        if self.block is self.entry:
            return self.once(("constant", value), lambda: self.constant(value, INDEX))
        return self.constant(value, INDEX)

    def noted(self, kind: type[T]) -> list[T]:
        return [note for note in self.notes if isinstance(note, kind)]

    def special(self, type_: Type, codes: Sequence[int] = ()) -> Value:
        """A constant of `codes`, by default mostly of the type's special values."""
        element = scalar_of(type_)

        def lane() -> int:
            if not codes and self.chance(0.15):
                return self.rng.getrandbits(element.width)
            options = codes or specials(element)
            return self.pick(options[:5] if self.chance(0.3) else options)

        if isinstance(type_, VectorType) and self.chance(0.5):
            return self.constant([lane() for _ in range(type_.size)], type_)
        return self.constant(lane(), type_)

    def wants_constant(self) -> bool:
        return self.chance(self.fixed("constants", (0, 0, 0.15, 0.3, 0.3, 0.5, 0.5, 0.95)))

    def variable(self, type_: Type) -> Value:
        """An earlier value, mostly a recent one, or a new argument."""
        known = [value for value in self.pool if value.type is type_]
        if known and (self.chance(0.55) or sum(arg.type is type_ for arg in self.entry.args) >= _ARGUMENTS_PER_TYPE):
            return self.pick(known[-3:] if self.chance(0.6) else known)
        return self.keep(self.argument(type_))

    def operand(self, type_: Type) -> Value:
        return self.special(type_) if self.wants_constant() else self.variable(type_)

    def latest(self, type_: Type) -> Value:
        """Mostly the newest value of the type, so that ops form chains."""
        if self.chance(0.8):
            for value in reversed(self.pool):
                if value.type is type_:
                    return value
        return self.operand(type_)

    def recent(self, fits: Callable[[Any], bool]) -> Value | None:
        """Mostly the newest value whose type fits; now and then none, so that a new chain starts."""
        known = [value for value in self.pool if fits(value.type)]
        if not known or self.chance(0.1):
            return None
        return known[-1] if self.chance(0.7) else self.pick(known)

    def bounded(self, high: int, raw: float = 0.1) -> Value:
        """An index from 0 to `high`. With probability `raw` it is a bare argument, in range on some inputs only."""
        if not self.sometimes("dynamic indices", 0.5):
            return self.index(self.between(0, high))
        argument = self.shared(INDEX)
        if high > 1 and self.chance(raw):
            return argument
        name, bound = self.fixed("limit", (("arith.remui", 1), ("arith.minui", 0)))
        return self.value(name, [argument, self.index(high + bound)])

    @contextmanager
    def inside(self, *arguments: Type) -> Iterator[Block]:
        """Build a nested block, whose values are forgotten afterwards."""
        outer, known = self.block, len(self.pool)
        self.block = Block([Value(type_) for type_ in arguments])
        try:
            yield self.block
        finally:
            self.block = outer
            del self.pool[known:]

    @contextmanager
    def at_entry(self) -> Iterator[None]:
        """Add ops before every loop that is being built. They are then invariant, and valid as affine symbols."""
        inner, self.block = self.block, self.entry
        try:
            yield
        finally:
            self.block = inner

    def attempt(self, rule: Callable[[Draft], object]) -> None:
        """Apply a rule, and undo it if it raises `Skip`."""
        lists: list[list[Any]] = [self.block.ops, self.entry.args, self.pool, self.notes, self.blocks, self.helpers]
        lengths, block, size, choices = [*map(len, lists)], self.block, self.size, len(self._choices)
        try:
            rule(self)
        except Skip:
            for items, length in zip(lists, lengths, strict=True):
                del items[length:]
            while len(self._choices) > choices:
                self._choices.popitem()
            self.block, self.size = block, size

    def unused(self) -> list[Value]:
        """The results that nothing uses, in the function's own blocks."""
        ops = [op for block in self.blocks for op in block.ops]
        used = {value for op in ops for value in op.operands}
        used.update(value for op in ops if op.regions for inner in op.walk() for value in inner.operands)
        return [value for op in ops for value in op.results if value not in used]

    def program(self, module_attrs: Mapping[str, Attribute] | None = None, dead: Sequence[Value] = ()) -> Program:
        """Finish the program. It returns every unused value but `dead`: a fault that reaches no result is not seen."""
        results = [value for value in self.unused() if not isinstance(value.type, MemRefType) and value not in dead]
        results += [value for (value,) in dict.fromkeys(self.noted(AlsoReturned)) if value not in results]
        Builder(self.block).op("func.return", results)
        function = make_function("f", self.blocks, [value.type for value in results])
        return Program(make_module([*self.helpers, function], module_attrs))


def scalar_of(type_: Type) -> Scalar:
    element = element_of(type_)
    assert isinstance(element, Scalar), type_
    return element


@lru_cache(maxsize=4096)
def shaped(shape: Shape | None, element: Type) -> Type:
    """A vector, or for `None` the scalar."""
    return element if shape is None else VectorType(shape, element)


def segments(*sizes: int) -> IntArray:
    """`operandSegmentSizes`."""
    return IntArray(sizes, 32)


def i64s(values: Sequence[int]) -> Attribute:
    return tuple(map(integer, values))


def int_list(d: Draft, values: Sequence[int]) -> Attribute:
    return i64s(values) if is_19(d.features) else IntArray(tuple(values))


def int_types(*widths: int) -> tuple[IntType, ...]:
    return tuple(map(IntType, widths))
