"""Branches, loops, calls and affine maps."""

from collections.abc import Sequence

from mxfuzz.compiler.ir.affine import Operator, combine
from mxfuzz.compiler.ir.attributes import AffineExpr, AffineMap, AffineVar, Attribute, Symbol, integer
from mxfuzz.compiler.ir.builder import make_function, make_op
from mxfuzz.compiler.ir.formats import F16, F32
from mxfuzz.compiler.ir.ops import Block, Value
from mxfuzz.compiler.ir.types import I1, I8, I16, I32, I64, INDEX, FloatType, MemRefType
from mxfuzz.fuzz.generators.draft import Draft, segments
from mxfuzz.fuzz.generators.floats import BASIC, CMPF
from mxfuzz.fuzz.generators.integers import BITWISE, CMPI, RING
from mxfuzz.fuzz.generators.profile import Profile, among

_TRIPS = 5
_DEEPEST = 2
_SIGNED_LESS = integer(2)
_DIVISIONS: tuple[Operator, ...] = ("floordiv", "ceildiv", "mod")


def _start(d: Draft) -> None:
    d.fixed("shape", (None,))
    # Poison that reaches a branch leaves the whole input undefined.
    for flags in ("overflowFlags", "fastmath"):
        d.fixed(flags, (False,))


def _is_float(d: Draft) -> bool:
    return isinstance(d.types[0], FloatType)


def _compute(d: Draft, value: Value, depth: int) -> Value:
    """A value that depends on `value`, at times through more control flow."""
    if depth < _DEEPEST and d.chance(0.2):
        return d.pick((_if, _if, _for))(d, value, depth + 1)
    for _ in range(d.pick((0, 1, 1, 1, 2))):
        value = d.pick(BASIC[:3] if _is_float(d) else (*RING * 2, *BITWISE)).on(d, value)
    return value


def _condition(d: Draft) -> Value:
    if d.chance(0.3):
        return d.operand(I1)
    return (CMPF if _is_float(d) else CMPI).on(d, d.variable(d.types[0]))


def _from_index(d: Draft, index: Value) -> Value:
    if _is_float(d):
        return d.value("arith.sitofp", [d.value("arith.index_cast", [index], I32)], d.types[0])
    return index if d.types[0] is INDEX else d.value("arith.index_cast", [index], d.types[0])


def _iteration(d: Draft, counter: Value, value: Value, depth: int) -> Value:
    if d.chance(0.6):
        value = d.value("arith.addf" if _is_float(d) else "arith.addi", [value, _from_index(d, counter)])
    return _compute(d, value, depth)


def _structured(d: Draft, name: str, operands: Sequence[Value], like: Sequence[Value], *blocks: Block) -> Value:
    """An op with regions, whose results have the types of `like`. The last is the one that is carried on."""
    op = d.add(make_op(name, operands, [value.type for value in like], regions=[[block] for block in blocks]))
    return d.keep(op.results[-1])


def _if(d: Draft, value: Value, depth: int) -> Value:
    condition, arms = _condition(d), []
    for _ in range(2):
        with d.inside() as arm:
            d.op("scf.yield", [_compute(d, value if d.chance(0.7) else d.operand(value.type), depth)])
        arms.append(arm)
    return _structured(d, "scf.if", [condition], [value], *arms)


def _for(d: Draft, value: Value, depth: int) -> Value:
    """An `scf.for` of zero or more trips. If it carries two values, they swap places on each trip."""
    low = d.pick((0, 0, 1, 2, -2))
    bounds = [d.index(low), d.bounded(_TRIPS, raw=0), d.index(d.pick((1, 1, 2, 3)))]
    carried = [d.operand(value.type), value] if depth == 1 and d.chance(0.25) else [value]
    with d.inside(INDEX, *(item.type for item in carried)) as body:
        counter, first, *others = body.args
        d.op("scf.yield", [*others, _iteration(d, counter, first, depth)])
    return _structured(d, "scf.for", [*bounds, *carried], carried, body)


def _affine_for(d: Draft, value: Value, depth: int) -> Value:
    """A loop up to a symbol, or to the lesser of it and a constant. Its body must stay one block, so has no loops."""
    lower, limit = AffineMap(0, 0, (d.pick((0, 0, 1, -2)),)), d.bounded(_TRIPS, raw=0)
    upper = AffineMap(0, 1, (AffineVar("s", 0), d.between(2, _TRIPS))[: d.between(1, 2)])
    with d.inside(INDEX, value.type) as body:
        d.op("affine.yield", [_iteration(d, body.args[0], body.args[1], _DEEPEST)])
    attrs: dict[str, Attribute] = {
        "lowerBoundMap": lower,
        "upperBoundMap": upper,
        "step": integer(d.pick((1, 1, 2, 3)), INDEX),
    }
    return d.keep(d.grouped("affine.for", [[], [limit], [value]], [value.type], body, **attrs).results[0])


def _goes_on(d: Draft, counter: Value, limit: Value) -> Value:
    below = d.value("arith.cmpi", [counter, limit], I1, predicate=_SIGNED_LESS)
    return d.value("arith.andi", [below, _condition(d)]) if d.chance(0.4) else below


def _next(d: Draft, counter: Value, value: Value) -> list[Value]:
    return [d.value("arith.addi", [counter, d.index(d.pick((1, 1, 2)))]), _iteration(d, counter, value, _DEEPEST)]


def _while(d: Draft, value: Value, depth: int) -> Value:
    limit, initial = d.bounded(_TRIPS, raw=0), [d.index(0), value]
    with d.inside(INDEX, value.type) as before:
        d.keep(before.args[1])
        d.op("scf.condition", [_goes_on(d, before.args[0], limit), *before.args])
    with d.inside(INDEX, value.type) as after:
        d.op("scf.yield", _next(d, *after.args))
    return _structured(d, "scf.while", initial, initial, before, after)


def _jump(d: Draft, target: Block, values: Sequence[Value]) -> None:
    d.add(make_op("cf.br", values, successors=[target]))


def _fork(d: Draft, condition: Value, yes: tuple[Block, Sequence[Value]], no: tuple[Block, Sequence[Value]]) -> None:
    sizes = {"operandSegmentSizes": segments(1, len(yes[1]), len(no[1]))}
    d.add(make_op("cf.cond_br", [condition, *yes[1], *no[1]], (), sizes, successors=[yes[0], no[0]]))


def _continue_in(d: Draft, join: Block, *before: Block) -> Value:
    d.blocks += [*before, join]
    d.block = join
    # An op on the block's argument, so that something returns it.
    return (BASIC if _is_float(d) else RING)[0].on(d, d.keep(join.args[0]))


def _branch(d: Draft, value: Value, depth: int) -> Value:
    """A diamond, a triangle, or two edges to one block."""
    condition, join = _condition(d), Block([Value(value.type)])
    edges: list[tuple[Block, Sequence[Value]]] = []
    for _ in range(2):
        if d.chance(0.3):
            edges.append((join, [value if not edges else d.operand(value.type)]))
            continue
        with d.inside() as arm:
            _jump(d, join, [_compute(d, value, _DEEPEST)])
        edges.append((arm, []))
    _fork(d, condition, *edges)
    return _continue_in(d, join, *(block for block, _ in edges if block is not join))


def _branch_back(d: Draft, value: Value, depth: int) -> Value:
    limit, initial, done = d.bounded(_TRIPS, raw=0), [d.index(0), value], Block([Value(value.type)])
    with d.inside(INDEX, value.type) as loop:
        counter, value = _next(d, *loop.args)
        _fork(d, _goes_on(d, counter, limit), (loop, [counter, value]), (done, [value]))
    _jump(d, loop, initial)
    return _continue_in(d, done, loop)


def _call(d: Draft, value: Value, depth: int) -> Value:
    """A new private function, called once or twice."""
    callee, name = Draft(d.rng, d.features, d.types), f"g{len(d.helpers)}"
    _start(callee)
    callee.op("func.return", [_compute(callee, callee.keep(callee.argument(value.type)), depth)])
    d.helpers.append(make_function(name, [callee.entry], [value.type], sym_visibility="private"))
    for _ in range(d.between(1, 2)):
        # The callee bounds its own loops, so any index will do.
        others = [d.operand(arg.type) for arg in callee.entry.args[1:]]
        value = d.emit("func.call", [value, *others], value.type, callee=Symbol((name,)))
    return value


def _through_memory(d: Draft, value: Value, depth: int) -> Value:
    """A stack slot that a branch or a loop may overwrite."""
    slot = d.value("memref.alloca", [], MemRefType((), value.type), operandSegmentSizes=segments(0, 0))
    d.op("memref.store", [value, slot])
    loops = d.chance(0.4)
    operands = [d.index(0), d.bounded(_TRIPS, raw=0), d.index(1)] if loops else [_condition(d)]
    with d.inside(*[INDEX] * loops) as body:
        old = d.value("memref.load", [slot], value.type)
        d.op("memref.store", [(BASIC if _is_float(d) else RING)[0].on(d, old), slot])
        d.op("scf.yield")
    d.add(make_op("scf.for" if loops else "scf.if", operands, regions=[[body]] if loops else [[body], []]))
    return d.emit("memref.load", [slot], value.type)


def _affine_expr(d: Draft) -> AffineExpr:
    """A random expression. Its factors are odd and its divisors even, so that MLIR's parser does not simplify it."""
    expr = combine("*", AffineVar("d", 0), d.pick((1, 1, 3, -1, 5)))
    expr = combine("+", expr, AffineVar("s", 0)) if d.chance(0.5) else expr
    expr = combine("+", expr, d.pick((0, 0, 1, -1, 7, -5)))
    return combine(d.pick(_DIVISIONS), expr, d.pick((2, 4, 8, 14))) if d.chance(0.8) else expr


def _affine(d: Draft, value: Value, depth: int) -> Value:
    """A chain of maps, on numbers of either sign that are too small to overflow."""

    def small() -> Value:
        return d.index(d.between(-9, 9)) if d.wants_constant() else d.value("arith.index_cast", [d.variable(I8)], INDEX)

    index = small()
    for _ in range(d.between(1, 3)):
        name = d.pick(("affine.apply",) * 4 + ("affine.min", "affine.max"))
        results = tuple(_affine_expr(d) for _ in range(1 if name == "affine.apply" else 2))
        index = d.value(name, [index, small()], map=AffineMap(1, 1, results))
    return d.emit("arith.addf" if _is_float(d) else "arith.addi", [value, _from_index(d, index)])


_FLOWS = (_if, _if, _for, _for, _affine_for, _while, _branch, _branch_back, _call, _through_memory, _affine, _affine)


def _flow(d: Draft) -> None:
    d.swarm("flow", _FLOWS, 3)(d, d.latest(d.types[0]), 1)


PROFILES = (
    Profile(
        "control",
        "Branches and short loops that depend on the input, calls, affine loops and affine maps",
        ("scf.if", "cf.br"),
        (among(I32, I32, I32, I8, I16, I64, INDEX, F32, F16),),
        (_flow,),
        start=_start,
    ),
)
