"""What the body of a loop nest does with memory."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from mxfuzz.compiler.ir.affine import IntegerSet, combine
from mxfuzz.compiler.ir.attributes import AffineExpr, Symbol, integer
from mxfuzz.compiler.ir.builder import make_function, make_op
from mxfuzz.compiler.ir.custom.dialects.memref import ATOMIC_KINDS
from mxfuzz.compiler.ir.ops import Block, Form, Op, Value
from mxfuzz.compiler.ir.types import I1, FloatType, MemRefType, Type, VectorType, element_of
from mxfuzz.fuzz.generators.draft import Draft, segments
from mxfuzz.fuzz.generators.loops.accesses import (
    Cell,
    Memory,
    by_any_name,
    draw_cell,
    draw_memory,
    draw_shape,
    load,
    new_argument,
    own_cell,
    register,
    store,
)
from mxfuzz.fuzz.generators.loops.indices import Scope, converted, number, plus, symbol, times
from mxfuzz.fuzz.generators.versions import is_19

_EQUAL, _SIGNED_AT_LEAST = integer(0), integer(5)
_MOST_BUFFERS = 4


class Written(NamedTuple):
    """Notes a store, so that later nests consume what earlier ones produced."""

    memory: Memory


def mixed(d: Draft, a: Value, b: Value) -> Value:
    """A value that changes with both operands, and is never poison."""
    if isinstance(element_of(a.type), FloatType):
        return d.value(d.pick(("arith.addf", "arith.addf", "arith.subf", "arith.mulf")), [a, b])
    names = ("arith.addi", "arith.addi", "arith.muli", *(() if a is b else ("arith.subi", "arith.xori")))
    return d.value(d.pick(names), [a, b])


def _source(d: Draft) -> Memory:
    written = d.noted(Written)
    return by_any_name(d, written[-1].memory) if written and d.chance(0.75) else draw_memory(d)


def computed(scope: Scope, values: Sequence[Value]) -> Value:
    """A value of all of `values`, and at times of an argument or a counter."""
    d, terms = scope.d, list(values)
    if scope.counters and d.sometimes("counters as data", 0.25):
        terms.append(converted(d, d.pick(scope.counters).value, d.types[0]))
    if not terms or d.chance(0.25):
        terms.append(d.shared(d.types[0]))
    result, *others = terms if len(terms) > 1 or not values or d.chance(0.5) else terms * 2
    for other in others:
        result = mixed(d, result, other)
    return result


def loaded(scope: Scope, count: int = 1) -> list[Value]:
    return [load(scope, draw_cell(scope, _source(scope.d))) for _ in range(count)]


def store_somewhere(scope: Scope, value: Value) -> None:
    d = scope.d
    is_new = len(d.noted(Memory)) < _MOST_BUFFERS and d.chance(d.fixed("new destinations", (0, 0, 0.3)))
    store(scope, cell := draw_cell(scope, new_argument(d, draw_shape(d)) if is_new else draw_memory(d)), value)
    d.notes.append(Written(cell.memory))


def assign(scope: Scope) -> None:
    count = scope.d.pick((1, 1, 1, 2) if scope.d.noted(Written) else (0, 1, 1, 1, 2))
    store_somewhere(scope, computed(scope, loaded(scope, count)))


def _update(scope: Scope) -> None:
    """Change a cell in place. Where the cell stays the same round a loop, that is a reduction in memory."""
    d = scope.d
    cell = draw_cell(scope, _source(d))
    store(scope, cell, computed(scope, [load(scope, cell), *loaded(scope, d.between(0, 1))]))
    d.notes.append(Written(cell.memory))


def _same_cell(scope: Scope) -> None:
    """Several accesses from one position, as scalars or as vectors of several lengths, with others between them."""
    d, memory = scope.d, draw_memory(scope.d)
    plain = isinstance(type_ := memory.value.type, MemRefType) and type_.layout is None and bool(memory.shape)
    longest = d.between(1, min(4, memory.shape[-1])) if plain and d.sometimes("vector accesses", 0.5) else 0
    cell, values = draw_cell(scope, memory, max(longest, 1)), []
    for _ in range(d.between(2, 3)):
        lanes = d.between(0, longest)
        if d.chance(0.6):
            store(scope, cell, d.argument(VectorType((lanes,), d.types[0])) if lanes else computed(scope, []))
        elif lanes:
            vector = load(scope, cell, lanes)
            store(scope, draw_cell(scope, memory, lanes), mixed(d, vector, vector))
        else:
            values.append(load(scope, cell))
        if d.chance(0.25):
            d.pick((assign, assign, call))(scope)
    if values:
        store_somewhere(scope, computed(scope, values))


def call(scope: Scope) -> None:
    """Call a function that writes or reads one cell of a buffer."""
    d, memory = scope.d, _source(scope.d)
    callee, name, writes = Draft(d.rng, d.features, d.types), f"g{len(d.helpers)}", d.chance(0.75)
    cell = draw_cell(Scope(callee), register(callee, callee.argument(memory.value.type), memory.shape))
    if writes:
        store(Scope(callee), cell, callee.argument(d.types[0]))
    results = [] if writes else [load(Scope(callee), cell)]
    callee.op("func.return", results)
    types = [value.type for value in results]
    d.helpers.append(make_function(name, [callee.entry], types, sym_visibility="private"))
    operands = [memory.value, *(d.shared(argument.type) for argument in callee.entry.args[1:])]
    for result in d.op("func.call", operands, types, callee=Symbol((name,))).results:
        store_somewhere(scope, result)


def affine_if(scope: Scope, constraints: Sequence[tuple[AffineExpr, bool]], arms: Sequence[Block]) -> Op:
    """Each constraint is an expression, and whether it must be 0. If not, it must be at least 0."""
    map_, operands = scope.as_map(*(expr for expr, _ in constraints))
    attrs = {"condition": IntegerSet(map_, tuple(is_equality for _, is_equality in constraints)).attribute()}
    types: Sequence[Type] = arms[0].ops[-1].form.operands
    op = make_op("affine.if", operands, types, attrs, [[arms[0]], list(arms[1:])])
    if is_19(scope.d.features):
        op.form = Form.of(op.name, op.form.operands, types, attrs, frozenset(attrs))
    return scope.d.add(op)


def _constraint(scope: Scope) -> tuple[AffineExpr, bool]:
    """One that holds for some values of the counters, and mostly not for all."""
    d = scope.d
    expr: AffineExpr = d.pick(scope.dims) if scope.counters and d.chance(0.85) else symbol(d, 0, 3)
    if d.chance(0.3):
        other = d.pick(scope.dims) if scope.counters and d.chance(0.6) else symbol(d, 0, 3)
        expr = plus(expr, times(other, 2 if other == expr else d.pick((-1, -2, 1))))
    if d.chance(0.2):
        return combine("mod", expr, d.pick((2, 3))), True
    expr = times(expr, d.pick((1, -1)))
    return plus(expr, -d.between(*scope.span(expr))), d.chance(0.25)


def guarded(scope: Scope, statement: Callable[[Scope], None] = assign, most_arms: int = 2) -> None:
    d, arms = scope.d, []
    constraints = [_constraint(scope) for _ in range(d.pick((1, 1, 2)) if scope.affine else 1)]
    for _ in range(d.pick((1, 1, most_arms))):
        with d.inside() as arm:
            statement(scope)
            d.op("affine.yield" if scope.affine else "scf.yield")
        arms.append(arm)
    if scope.affine:
        affine_if(scope, constraints, arms)
        return
    expr, is_equality = constraints[0]
    predicate = _EQUAL if is_equality else _SIGNED_AT_LEAST
    condition = d.value("arith.cmpi", [scope.as_value(expr), number(d, 0)], I1, predicate=predicate)
    d.add(make_op("scf.if", [condition], regions=[[arms[0]], arms[1:]]))


def allocated(d: Draft, shape: tuple[int, ...], name: str) -> Memory:
    """A new buffer that no other statement knows of yet."""
    value = d.value(name, [], MemRefType(shape, d.types[0]), operandSegmentSizes=segments(0, 0))
    return Memory(value, shape, frozenset([value]))


def through_scratch(scope: Scope, value: Value) -> Value:
    """Pass a value through a small buffer that is allocated on the spot."""
    d = scope.d
    name = d.pick(("memref.alloc", "memref.alloc", "memref.alloca"))
    cell = draw_cell(Scope(d), allocated(d, d.pick(((), (1,), (2,))), name))
    store(scope, cell, value)
    value = load(scope, cell)
    if name == "memref.alloc" and d.chance(0.4):
        d.op("memref.dealloc", [cell.memory.value])
    return value


def _scratch(scope: Scope) -> None:
    store_somewhere(scope, through_scratch(scope, computed(scope, loaded(scope))))


_STATEMENTS = (*[assign] * 9, *[_update] * 3, _same_cell, _same_cell, call, call, guarded, guarded, _scratch)


def statement(scope: Scope) -> None:
    d = scope.d
    (assign if d.chance(d.fixed("plain assignments", (0.3,))) else d.swarm("statement", _STATEMENTS, 3))(scope)


def parallel_statements(scope: Scope, terms: int) -> list[Value]:
    """A body without races, and `terms` values to reduce. Only its own iteration touches a cell that it writes."""
    d = scope.d
    owned = own_cell(scope, d.noted(Memory)) if not terms or d.chance(0.3) else None

    def read(scope: Scope) -> Value:
        memory = _source(d)
        if owned and memory.roots & owned.memory.roots:
            return load(scope, owned)
        return load(scope, draw_cell(scope, memory))

    def write(scope: Scope, cell: Cell) -> None:
        value = computed(scope, [read(scope) for _ in range(d.pick((0, 1, 1, 2)))])
        store(scope, cell, through_scratch(scope, value) if d.sometimes("scratch", 0.15) else value)

    if owned and d.sometimes("guards", 0.15):
        guarded(scope, lambda inner: write(inner, owned))
    elif owned:
        write(scope, owned)
    values = [computed(scope, [read(scope)]) for _ in range(terms)]
    if not isinstance(d.types[0], FloatType) and d.sometimes("atomics", 0.1):
        _count(scope)
    if owned:
        d.notes.append(Written(owned.memory))
    return values


def _count(scope: Scope) -> None:
    """Add to one cell from every iteration, atomically. The total shows how often the body ran."""
    d = scope.d
    total = d.argument(MemRefType((), d.types[0]))
    d.op("memref.atomic_rmw", [computed(scope, []), total], d.types[:1], kind=integer(ATOMIC_KINDS.index("addi")))
