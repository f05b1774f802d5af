"""Branches and loops that share their conditions and values, which is what their simplifications look for."""

from collections.abc import Sequence

from mxfuzz.compiler.ir.attributes import IntArray, dense, integer
from mxfuzz.compiler.ir.builder import make_op
from mxfuzz.compiler.ir.ops import Block, Value
from mxfuzz.compiler.ir.types import I1, I8, I32, INDEX, MemRefType, Type, VectorType
from mxfuzz.fuzz.generators.draft import AlsoReturned, Draft, segments
from mxfuzz.fuzz.generators.integers import CMPI
from mxfuzz.fuzz.generators.profile import Profile, among

_DEEPEST = 2
_LESS = integer(2)


def _known(d: Draft, type_: Type) -> Value:
    """Mostly a value that is in use already."""
    known = [value for value in d.pool if value.type is type_]
    if d.chance(d.fixed("constants", (0, 0, 0.3))):
        return d.constant(d.between(0, 1), type_)
    return d.pick(known[-3:]) if known and d.chance(0.75) else d.shared(type_)


def _condition(d: Draft) -> Value:
    match d.pick(("known",) * 6 + ("negated", "compared")):
        case "negated":
            return d.emit("arith.xori", [_known(d, I1), d.constant(1, I1)])
        case "compared":
            return CMPI.on(d, _known(d, d.types[0]))
    return d.keep(_known(d, I1))


def _work(d: Draft, depth: int) -> None:
    """Nothing, or one statement."""
    match d.pick(("nothing",) * 4 + ("compute", "select", "store") + ("branch",) * 2 * (depth < _DEEPEST)):
        case "compute":
            d.emit(d.pick(("arith.addi", "arith.muli")), [_known(d, d.types[0]), _known(d, d.types[0])])
        case "select":
            d.emit("arith.select", [_known(d, I1), _known(d, d.types[0]), d.shared(d.types[0])])
        case "store":
            cell = d.once("cell", lambda: d.argument(MemRefType((), d.types[0])))
            d.op("memref.store", [_known(d, d.types[0]), cell])
        case "branch":
            _if(d, depth + 1)


def _result_types(d: Draft, least: int = 0) -> list[Type]:
    return [d.swarm("result", (d.types[0], d.types[0], I1)) for _ in range(d.pick((least, 1, 2, 2)))]


def _arm(d: Draft, types: Sequence[Type], depth: int) -> list[Block]:
    with d.inside() as arm:
        _work(d, depth)
        d.op("scf.yield", [_known(d, type_) for type_ in types])
    return [arm]


def _if(d: Draft, depth: int = 1) -> None:
    condition, types = _condition(d), _result_types(d)
    arms = [_arm(d, types, depth), _arm(d, types, depth) if types or d.chance(0.5) else []]
    d.pool += d.add(make_op("scf.if", [condition], types, regions=arms)).results


def _nested_ifs(d: Draft) -> None:
    """One branch as all that another holds."""
    condition = _condition(d)
    with d.inside() as arm:
        _if(d, _DEEPEST)
        inner = arm.ops[-1].results
        d.op("scf.yield", inner)
    types = [value.type for value in inner]
    d.pool += d.add(
        make_op("scf.if", [condition], types, regions=[[arm], _arm(d, types, _DEEPEST) if types else []])
    ).results


def _two_ifs(d: Draft) -> None:
    _if(d)
    _if(d)


def _region(d: Draft) -> None:
    types = _result_types(d, 1)
    d.pool += d.add(make_op("scf.execute_region", [], types, regions=[_arm(d, types, 1)])).results


def _for(d: Draft) -> None:
    types, limits = _result_types(d, 1), [d.index(0), d.bounded(3, raw=0), d.index(d.between(1, 2))]
    initial = [_known(d, type_) for type_ in types]
    with d.inside(INDEX, *types) as body:
        d.pool += body.args[1:]
        _work(d, 1)
        d.op("scf.yield", [_known(d, type_) for type_ in types])
    d.pool += d.add(make_op("scf.for", [*limits, *initial], types, regions=[[body]])).results


def _while(d: Draft) -> None:
    """A counter ends it. The body may get the condition, compare the counter again, or take a branch's results."""
    element, types = d.types[0], [d.types[0], *_result_types(d)]
    limit = d.value("arith.andi", [d.shared(element), d.constant(3, element)])
    initial = [d.constant(0, element), *(_known(d, type_) for type_ in types[1:])]
    with d.inside(*types) as before:
        d.pool += before.args
        more = d.emit("arith.cmpi", [before.args[0], limit], I1, predicate=_LESS)
        if d.chance(0.4):
            _if(d, _DEEPEST)
        passed = [before.args[0], *(_known(d, type_) for type_ in _result_types(d))]
        d.op("scf.condition", [more, *passed])
    with d.inside(*(value.type for value in passed)) as after:
        d.pool += after.args
        if d.chance(0.5):
            pair = d.shuffled([after.args[0], limit]) if d.chance(0.3) else [after.args[0], limit]
            again = d.emit("arith.cmpi", pair, I1, predicate=d.pick((_LESS, integer(d.between(0, 9)))))
            d.emit("arith.select", [again, _known(d, element), d.shared(element)])
        _work(d, _DEEPEST)
        counter = d.value("arith.addi", [after.args[0], d.constant(1, element)])
        d.op("scf.yield", [counter, *(_known(d, type_) for type_ in types[1:])])
    results = [value.type for value in passed]
    d.pool += d.add(make_op("scf.while", initial, results, regions=[[before], [after]])).results


def _terminator(d: Draft, targets: Sequence[Block], selector: Value) -> None:
    chosen = [d.pick(targets[:2] if d.chance(0.6) else targets) for _ in range(d.pick((1, 2, 2, 2, 2, 3, 4)))]
    passed = [[_known(d, argument.type) for argument in block.args] for block in chosen]
    flat = [value for values in passed for value in values]
    if len(chosen) == 1:
        d.add(make_op("cf.br", flat, successors=chosen))
    elif len(chosen) == 2:
        sizes = {"operandSegmentSizes": segments(1, *map(len, passed))}
        d.add(make_op("cf.cond_br", [_condition(d), *flat], (), sizes, successors=chosen))
    else:
        cases = tuple(d.shuffled(range(4))[: len(chosen) - 1])
        attrs = {
            "case_values": dense(cases, VectorType((len(cases),), selector.type)),
            "case_operand_segments": IntArray(tuple(map(len, passed[1:])), 32),
            "operandSegmentSizes": segments(1, len(passed[0]), len(flat) - len(passed[0])),
        }
        d.add(make_op("cf.switch", [selector, *flat], (), attrs, successors=chosen))  # type: ignore[arg-type]


def _graph(d: Draft) -> None:
    """A few blocks with edges that only go forward."""
    element, selector = d.types[0], d.value("arith.andi", [_known(d, d.types[0]), d.constant(3, d.types[0])])
    d.keep(_known(d, I1))
    join = Block([Value(element)])
    blocks = [*(Block([Value(element)] * d.between(0, 1)) for _ in range(d.between(1, 3))), join]
    _terminator(d, blocks, selector)
    known, reached = len(d.pool), set(d.block.ops[-1].successors)
    for at, block in enumerate(blocks[:-1]):
        if block in reached:
            d.blocks.append(block)
            d.block = block
            d.pool += block.args
            _work(d, _DEEPEST)
            _terminator(d, blocks[at + 1 :], selector)
            # The function cannot return what only some paths compute.
            while dead := [op for op in block.ops if op.results and op.results[0] in d.unused()]:
                block.ops.remove(dead[-1])
            reached.update(block.ops[-1].successors)
            del d.pool[known:]
    d.blocks.append(join)
    d.block = join
    d.notes.append(AlsoReturned(d.keep(join.args[0])))


def _start(d: Draft) -> None:
    d.fixed("shape", (None,))


PROFILES = (
    Profile(
        "branches",
        "Small branches, loops and graphs of blocks that repeat their conditions and values",
        ("scf.if",),
        (among(I32, I32, I8),),
        (_if, _if, _two_ifs, _nested_ifs, _region, _for, _while, _while, _graph, _graph),
        longest=12,
        priority=2,
        start=_start,
    ),
)
