"""Tells a pass's own work from the folding that MLIR's rewrite drivers do under every pass.

The greedy driver folds ops, removes dead code and hoists constants, whatever patterns it is given. The conversion
driver folds the ops that it visits. A program that only got this treatment says nothing about the pass.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import zip_longest

from mxfuzz.compiler.interface import Compiler, Flags
from mxfuzz.compiler.ir.custom.parser import parse
from mxfuzz.compiler.ir.facts import record_of
from mxfuzz.compiler.ir.ops import FUNCTIONS, Form, Op, Program
from mxfuzz.compiler.pipelines.flags import parse_passes
from mxfuzz.fuzz.judging.subject import Lowered

# With no pattern enabled, this pass is the bare greedy driver. So folding is its job, and counts as its own work.
_FOLDER = "canonicalize"
# The driver as most passes configure it, as the canonicalizer does, and with no simplification of regions.
_BARE_DRIVERS = [
    (f"--{_FOLDER}=enable-patterns=none top-down={top_down} region-simplify={level}",)
    for top_down, level in (("false", "aggressive"), ("true", "normal"), ("false", "disabled"))
]
# No driver can simplify this. Constant propagation finds that %zero stays zero, and CSE that %x and %y are the same.
_NEEDS_CLEAN_UP = """
func.func @f(%a: i32, %n: index) -> (i32, i32, i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %start = arith.constant 0 : i32
  %factor = arith.constant 3 : i32
  %result = scf.for %i = %c0 to %n step %c1 iter_args(%zero = %start) -> (i32) {
    %next = arith.muli %zero, %factor : i32
    scf.yield %next : i32
  }
  %x = arith.addi %a, %factor : i32
  %y = arith.addi %a, %factor : i32
  return %result, %x, %y : i32, i32, i32
}
"""

# Code without its constant ops. Each use of one names the constant itself, so their number and order do not show.
_Outline = tuple[Hashable, ...]


def _outline(root: Op) -> _Outline:
    """Of a function, or of a module without the bodies of its functions."""
    constants: dict[object, Form] = {op.results[0]: op.form for op in root.walk() if record_of(op).constant}
    numbers: dict[object, int] = {}

    def names(*items: object) -> Hashable:
        return tuple(constants.get(item) or numbers.setdefault(item, len(numbers)) for item in items)

    def visit(op: Op) -> Iterator[Hashable]:
        yield op.form, names(*op.operands, *op.results, *op.successors)
        for region in op.regions if op is root or op.name not in FUNCTIONS else ():
            for block in region:
                yield names(block, *block.args)
                for inner in block.ops:
                    if not record_of(inner).constant:
                        yield from visit(inner)
            yield None

    return tuple(visit(root))


def _outlines(program: Program) -> list[_Outline]:
    """One for each function, since a pass may run on only some of them, and one for the rest."""
    return [
        _outline(op) for op in (program.module, *program.module.walk()) if op is program.module or op.name in FUNCTIONS
    ]


def _differing(a: list[_Outline], b: list[_Outline]) -> set[int]:
    return {position for position, (x, y) in enumerate(zip_longest(a, b)) if x != y}


def only_moves_constants(lowered: Lowered) -> bool:
    """Whether the output is the source but for where its constants stand. The greedy driver does that to most."""
    source, target = lowered.source, lowered.target
    if not isinstance(target, Program) or set(target.forms).difference(source.forms):
        return False
    return _outlines(source) == _outlines(target)


def _constants(program: Program) -> Iterator[Form]:
    return (op.form for op in program.module.walk() if record_of(op).literal)


def _keeps_constants(source: Program, target: Program) -> bool:
    """Whether every constant is still there, in order. The conversion driver neither moves nor removes one."""
    remaining = _constants(target)
    return all(form in remaining for form in _constants(source))


def adds_ops(lowered: Lowered) -> bool:
    """Whether the output has a kind of op that the source lacks. A fold can only add constants."""
    if not isinstance(lowered.target, Program):
        return False
    added = {form.name for form in lowered.target.forms} - {form.name for form in lowered.source.forms}
    return not all(record_of(name).constant for name in added)


@lru_cache(maxsize=256)
def _cleans_up(compiler: Compiler, flags: Flags) -> bool:
    """Whether folding and removing ops is the passes' job: they hold the folder, or clean up what no driver can."""
    if any(step.name == _FOLDER for step in parse_passes(flags)):
        return True
    source = Program(parse(_NEEDS_CLEAN_UP))
    (target,) = compiler.compile([source], flags)
    if not isinstance(target, Program):
        return False
    before, after = (Counter(op.name for op in p.module.walk() if not record_of(op).constant) for p in (source, target))
    return after < before


def only_folded(lowered: Sequence[Lowered], compiler: Compiler, flags: Flags) -> set[Program]:
    """The sources that the passes changed no more than a pass with no patterns would, on this build."""
    targets = {
        item.source: item.target
        for item in lowered
        if isinstance(item.target, Program) and not item.unchanged and not adds_ops(item)
    }
    if not targets or _cleans_up(compiler, flags):  # type: ignore[arg-type]  # A compiler hashes by identity.
        return set()
    outlines = {source: _outlines(target) for source, target in targets.items()}
    # For each source, the positions of the outlines that changed and that no bare driver has explained yet.
    unexplained = {source: _differing(outlines[source], _outlines(source)) for source in targets}

    def run(driver: Flags, programs: Mapping[Program, Program]) -> dict[Program, list[_Outline] | None]:
        outputs = compiler.compile(list(programs.values()), driver) if programs else []
        found = (_outlines(output) if isinstance(output, Program) else None for output in outputs)
        return dict(zip(programs, found, strict=True))

    if f"--{_FOLDER}:enable-patterns" in compiler.features:
        # A conversion folds only some ops. Let the greedy driver finish the job before comparing.
        partial = {s: target for s, target in targets.items() if unexplained[s] and _keeps_constants(s, target)}
        finished = run(_BARE_DRIVERS[0], partial)
        for driver in _BARE_DRIVERS:
            for source, bare in run(driver, {source: source for source in targets if unexplained[source]}).items():
                # If the bare driver fails on a program, nothing shows that the passes did more than it does.
                for candidate in outlines[source], finished.get(source) or outlines[source]:
                    unexplained[source] &= _differing(candidate, bare) if bare else set()
    return {source for source in targets if not unexplained[source]}
