"""Loop nests over small buffers: affine, `scf` and parallel."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from mxfuzz.compiler.ir.formats import F32
from mxfuzz.compiler.ir.ops import Value
from mxfuzz.compiler.ir.types import I8, I32, I64
from mxfuzz.fuzz.generators.draft import Draft
from mxfuzz.fuzz.generators.loops import forms, statements
from mxfuzz.fuzz.generators.loops.accesses import Cell, Memory, draw_shape, store
from mxfuzz.fuzz.generators.loops.forms import Body, LoopRange, draw_range
from mxfuzz.fuzz.generators.loops.indices import Scope
from mxfuzz.fuzz.generators.profile import Profile, among

Loop = Callable[[Scope, LoopRange, Sequence[Value], Body], Sequence[Value]]

_DEPTHS = (1, 1, 1, 1, 2, 2, 2, 2, 3)


def _reduction(loop: Loop, depth: int, scope: Scope, initial: Sequence[Value]) -> Sequence[Value]:
    """Loops that carry values, and combine them with what they load."""
    d = scope.d
    if depth:
        return loop(scope, draw_range(scope), initial, partial(_reduction, loop, depth - 1))
    if d.chance(0.2):
        statements.statement(scope)
    results = []
    for value in initial:
        term = statements.computed(scope, statements.loaded(scope))
        kind = forms.reduction_kind(d, value.type)
        results.append(forms.reduced(d, kind, value, term) if d.chance(0.75) else statements.mixed(d, term, value))
    if d.chance(0.15):
        statements.store_somewhere(scope, d.pick([*initial, *results]))
    return results[::-1] if d.chance(0.3) else results


def _nest(loop: Loop, depth: int, scope: Scope, carried: Sequence[Value] = ()) -> Sequence[Value]:
    d = scope.d
    if not depth:
        for _ in range(d.pick((1, 1, 1, 2))):
            statements.statement(scope)
    elif d.sometimes("carried values", 0.2) and d.chance(0.6):
        for result in _reduction(loop, depth, scope, [d.shared(d.types[0]) for _ in range(d.pick((1, 1, 2)))]):
            if scope.counters:
                statements.store_somewhere(scope, result)
    else:
        parts = ["loop"]
        if scope.counters and d.sometimes("imperfect nests", 0.25):
            parts.insert(d.between(0, 1), d.pick(("statement", "loop")))
        for part in parts:
            if part == "loop":
                loop(scope, draw_range(scope), (), partial(_nest, loop, depth - 1))
            else:
                statements.statement(scope)
    return ()


def _temporary(loop: Loop, d: Draft) -> None:
    """Allocate a buffer and fill all of it, for later nests to read."""
    memory = statements.allocated(d, draw_shape(d), d.pick(("memref.alloc", "memref.alloc", "memref.alloca")))

    def fill(scope: Scope, carried: Sequence[Value] = ()) -> Sequence[Value]:
        if len(scope.counters) < len(memory.shape):
            return loop(scope, LoopRange((0,), (memory.shape[len(scope.counters)],)), (), fill)
        store(scope, Cell(memory, tuple(scope.dims)), statements.computed(scope, statements.loaded(scope)))
        return ()

    fill(Scope(d))
    d.notes += [memory, statements.Written(memory)]


def _sequential(loop: Loop, d: Draft) -> None:
    """One to three nests in a row, with at times a statement before or between them."""
    depth = partial(d.swarm, "depth", _DEPTHS)
    if depth() > 2:
        d.fixed("extent", (2, 3))
    if len(d.noted(Memory)) < 4 and d.sometimes("temporaries", 0.15):
        _temporary(loop, d)
    for position in range(d.fixed("nests", (1, 1, 2, 2, 2, 3))):
        if (position or d.chance(0.3)) and d.sometimes("between nests", 0.3):
            d.pick((statements.statement, statements.call))(Scope(d))
        _nest(loop, depth(), Scope(d))


def _chain(d: Draft) -> None:
    """Nests with constant bounds, of which each mostly reads what the one before wrote. That is what fusion takes."""
    depths = d.narrow("depth", d.pick(([1], [1], [1, 2], [2, 1], [2])))
    d.narrow("rank", d.pick((depths, depths, [1])))
    d.narrow("range", ["constant"])
    d.narrow("subscript", ["counter", d.pick(("counter", "counter", "strided", "constant", "reversed", "sum"))])
    d.fixed("nests", (2, 2, 2, 3))
    d.fixed("new destinations", (0.5, 0.9))
    d.fixed("unshifted subscripts", (0.6, 0.95))
    d.fixed("plain assignments", (0.5,))
    _sequential(forms.affine_for, d)


def _stencil(d: Draft) -> None:
    """One perfect nest that reads and writes one buffer at nearby cells, so with short dependences in any direction."""
    d.narrow("rank", d.narrow("depth", [d.pick((1, 1, 2, 2, 2, 2, 3))]))
    d.narrow("room", [1, 2])
    d.narrow("range", ["constant"] * 3 + [d.pick(("constant", "constant", "up to a symbol"))])
    d.narrow("subscript", ["counter"] * 3 + [d.pick(("counter", "counter", "symbol", "product", "reversed"))])
    d.fixed("nests", (1,))
    d.fixed("buffers", (1, 1, 1, 2))
    d.fixed("imperfect nests", (False,))
    d.fixed("plain assignments", (0.7,))
    _sequential(forms.affine_for, d)


def _scf(d: Draft) -> None:
    d.fixed("affine accesses", (False,))
    _sequential(forms.scf_for, d)


def _parallel(d: Draft) -> None:
    """Parallel loops in a row, mostly over one box. One may lie in a sequential loop, or in another parallel one."""
    form = d.swarm("parallel", (*[forms.scf_parallel] * 4, forms.scf_forall, forms.affine_parallel))
    d.fixed("affine accesses", (form is forms.affine_parallel,))

    axes = d.fixed("axes", (1, 1, 1, 1, 2, 2, 2, 2, 3))
    if axes > 2:
        d.fixed("extent", (2, 3))

    def box(scope: Scope) -> list[LoopRange]:
        return [draw_range(scope) for _ in range(axes)]

    def body(terms: int, scope: Scope) -> Sequence[Value]:
        if len(scope.counters) < 2 and d.sometimes("nested parallel loops", 0.15):
            return form(scope, [draw_range(scope)], partial(statements.parallel_statements, terms=terms))
        return statements.parallel_statements(scope, terms)

    def row(scope: Scope, carried: Sequence[Value] = ()) -> Sequence[Value]:
        ranges = box(scope)
        for _ in range(d.fixed("nests", (1, 1, 2, 2))):
            reduces = form is not forms.scf_forall and d.sometimes("reductions", 0.3)
            for result in form(scope, ranges, partial(body, d.pick((1, 1, 2)) if reduces else 0)):
                if scope.counters:
                    statements.store_somewhere(scope, result)
            ranges = ranges if d.chance(0.85) else box(scope)
        return ()

    if d.chance(0.1):
        (forms.affine_for if form is forms.affine_parallel else forms.scf_for)(Scope(d), draw_range(Scope(d)), (), row)
    else:
        start = len(d.entry.ops)
        row(Scope(d))
        # Only loops with nothing between them are fused.
        d.entry.ops[start:] = sorted(d.entry.ops[start:], key=lambda op: bool(op.regions))


_TYPES = (among(I32, I32, I32, I32, I8, I8, I64, F32),)

PROFILES = (
    Profile(
        "affine-nests",
        "Affine loop nests with dependences of every direction, symbolic bounds, carried values, calls and aliases",
        ("affine.for",),
        _TYPES,
        (partial(_sequential, forms.affine_for),),
        longest=8,
    ),
    Profile(
        "affine-chains",
        "Two or three affine nests with constant bounds, as producers and consumers",
        ("affine.for",),
        _TYPES,
        (_chain,),
        longest=6,
    ),
    Profile(
        "affine-stencils",
        "One perfect affine nest that reads and writes nearby cells of one buffer",
        ("affine.for",),
        _TYPES,
        (_stencil,),
        longest=5,
    ),
    Profile("scf-nests", "The same nests as scf.for, with memref accesses", ("scf.for",), _TYPES, (_scf,), longest=8),
    Profile(
        "parallel-nests",
        "scf.parallel, scf.forall and affine.parallel without races, with reductions and empty or inverted ranges",
        ("scf.parallel",),
        _TYPES,
        (_parallel,),
        longest=8,
    ),
)
