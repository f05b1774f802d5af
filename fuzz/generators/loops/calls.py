"""Private functions with dead arguments and results, and buffers that a function allocates for itself."""

from __future__ import annotations

from collections.abc import Sequence

from mxfuzz.compiler.ir.attributes import Symbol
from mxfuzz.compiler.ir.builder import clone, make_function, make_op
from mxfuzz.compiler.ir.ops import Op, Value
from mxfuzz.compiler.ir.types import I1, I8, I32, I64, FunctionType, MemRefType
from mxfuzz.fuzz.generators.draft import Draft
from mxfuzz.fuzz.generators.loops.accesses import Cell, Memory, draw_cell, draw_memory, load, store
from mxfuzz.fuzz.generators.loops.forms import draw_range, scf_for
from mxfuzz.fuzz.generators.loops.indices import Scope
from mxfuzz.fuzz.generators.loops.statements import allocated, computed, mixed
from mxfuzz.fuzz.generators.profile import Profile, among

_DEEPEST = 2


def _start(d: Draft) -> None:
    d.fixed("affine accesses", (False,))


def _filled(scope: Scope, values: Sequence[Value], name: str, size: int) -> Memory:
    """A new buffer with a value in each cell."""
    memory = allocated(scope.d, (size,), name)
    for position in range(size):
        store(scope, Cell(memory, (position,)), scope.d.pick(values))
    return memory


def _in_buffer(scope: Scope, values: list[Value], depth: int) -> list[Value]:
    """Keep values in a local buffer while other code runs. That code may be a loop or a branch that updates it."""
    d = scope.d
    name = d.swarm("allocation", ("memref.alloc", "memref.alloca"))
    memory = _filled(scope, values, name, d.between(1, 3))

    def update(inner: Scope, carried: Sequence[Value] = ()) -> Sequence[Value]:
        old = load(inner, draw_cell(inner, memory))
        store(inner, draw_cell(inner, memory), mixed(d, old, computed(inner, values[:1])))
        return ()

    if d.chance(0.4):
        scf_for(scope, draw_range(scope), (), update)
    elif d.chance(0.5):
        update(scope)
    values = _work(scope, [load(scope, draw_cell(scope, memory)), *values[1:]], depth + 1)
    if name == "memref.alloc" and d.chance(0.6):
        d.op("memref.dealloc", [memory.value])
    return values


def _passing_buffers(scope: Scope, values: list[Value], depth: int) -> list[Value]:
    """A loop that carries a buffer. Each trip allocates the next one, and then reads the last."""
    d = scope.d
    first = _filled(scope, values, "memref.alloc", 1)

    def trip(inner: Scope, carried: Sequence[Value]) -> Sequence[Value]:
        fresh = _filled(inner, [computed(inner, values[:1])], "memref.alloc", 1)
        old, new = (load(inner, Cell(memory, (0,))) for memory in (first._replace(value=carried[0]), fresh))
        store(inner, Cell(fresh, (0,)), mixed(d, old, new))
        return [fresh.value]

    (last,) = scf_for(scope, draw_range(scope), [first.value], trip)
    return [load(scope, Cell(first._replace(value=last), (0,))), *values[1:]]


def _in_loop(scope: Scope, values: list[Value], depth: int) -> list[Value]:
    return list(scf_for(scope, draw_range(scope), values, lambda inner, carried: _work(inner, [*carried], depth + 1)))


def _in_branch(scope: Scope, values: list[Value], depth: int) -> list[Value]:
    """A branch. One of its values is computed before it, and may be needed in one arm only."""
    d, arms = scope.d, []
    early = _work(scope, values[:1], _DEEPEST)
    for given in ([*early, *values[1:]], values):
        with d.inside() as arm:
            d.op("scf.yield", _work(scope, given, depth + 1))
        arms.append([arm])
    return list(d.add(make_op("scf.if", [d.shared(I1)], [value.type for value in values], regions=arms)).results)


def _in_argument(scope: Scope, values: list[Value], depth: int) -> list[Value]:
    """Read and write a buffer of the caller's."""
    memory = draw_memory(scope.d)
    old = load(scope, draw_cell(scope, memory))
    store(scope, draw_cell(scope, memory), values[-1])
    return [mixed(scope.d, values[0], old), *values[1:]]


def _new_function(d: Draft, count: int, depth: int) -> Op:
    """It takes `count` values and may leave some unused. It returns values, or a buffer that holds them."""
    callee = Draft(d.rng, d.features, d.types)
    callee.helpers = d.helpers
    _start(callee)
    values = [callee.argument(d.types[0]) for _ in range(count)]
    results = _work(Scope(callee), d.shuffled(values)[: d.between(1, count)], depth + 1)
    if d.sometimes("buffers as results", 0.3):
        results = [_filled(Scope(callee), results, "memref.alloc", d.between(1, 2)).value, *results[1:]]
    callee.op("func.return", results)
    types = [value.type for value in results]
    return make_function(f"g{len(d.helpers)}", [callee.entry], types, sym_visibility="private")


def _twin(d: Draft, function: Op) -> Op:
    """A copy under another name. In half of them one op takes its operands the other way round."""
    body, type_ = clone(function).regions[0], function.attrs["function_type"]
    assert isinstance(type_, FunctionType)
    if d.chance(0.5) and (ops := [op for op in body[0].ops if op.name == "arith.subi"]):
        ops[0].operands = ops[0].operands[::-1]
    return make_function(f"g{len(d.helpers)}", body, type_.results, sym_visibility="private")


def _call(scope: Scope, values: list[Value], depth: int) -> list[Value]:
    """Call a new function, an earlier one or its twin. The caller may leave some results unused."""
    d = scope.d
    if not d.helpers or d.chance(0.5):
        d.helpers.append(_new_function(d, d.between(1, 3), depth))
    elif d.chance(0.5):
        d.helpers.append(_twin(d, d.pick(d.helpers)))
    function = d.helpers[-1]
    type_, name = function.attrs["function_type"], str(function.attrs["sym_name"])
    assert isinstance(type_, FunctionType)
    operands = [d.pick(values) if t is d.types[0] else d.shared(t) for t in type_.inputs]
    result = d.pick(d.op("func.call", operands, type_.results, callee=Symbol((name,))).results)
    if isinstance(result.type, MemRefType):
        result = load(scope, Cell(Memory(result, (1,), frozenset()), (0,)))
    return [mixed(d, values[0], result), *values[1:]]


_STEPS = (_call, _call, _call, _in_buffer, _in_buffer, _in_buffer, _in_loop, _in_branch, _in_argument, _passing_buffers)


def _work(scope: Scope, values: list[Value], depth: int) -> list[Value]:
    """As many values as it is given, computed from them."""
    d = scope.d
    if depth < _DEEPEST and (not depth or d.chance(0.6)):
        return d.swarm("step", _STEPS, 4)(scope, values, depth)
    return [mixed(d, value, d.pick([*values, d.shared(value.type)])) for value in values]


def _step(d: Draft) -> None:
    values = [d.pool[-1] if d.pool else d.argument(d.types[0])]
    values += [d.shared(d.types[0]) for _ in range(d.pick((0, 0, 1)))]
    d.keep(_work(Scope(d), values, 0)[0])


PROFILES = (
    Profile(
        "calls",
        "Private functions with dead arguments and results, equal functions, and local buffers in loops and branches",
        ("func.call",),
        (among(I32, I32, I32, I8, I64),),
        (_step,),
        longest=16,
        start=_start,
    ),
)
