"""Print the share of small faults in real lowered IR that the default inputs catch.

    python benchmarks/mutation.py [--seed 0] [--programs 12] [--survivors FOLDER]

Generated programs go through stock pipelines of mlir-opt-22. In each output one live op is changed, once for each kind
of fault that applies, and mlir-opt verifies the mutant. It is caught when 1,024 inputs from `make_inputs` show a wrong
lane that the unchanged output does not have.

Two more groups plant the same kinds of fault, and a wrong float op, behind latitude. Each float argument of the source
first goes through a transcendental op, or through a product and a sum with fast-math flags. Only an op that depends on
such a value is changed. Half of the transcendental programs are approximated by --test-math-polynomial-approximation.

A survivor is enumerated if it has at most 2^20 inputs, or as many in one of its independent lanes: it is then missed or
equivalent. Any other goes to the solver, for 5 CPU-seconds: it is missed if the evaluator replays the solver's input,
and equivalent if no input is wrong. What that leaves gets 64 times the inputs, half of them uniform bits: it is then
missed or undecided. Equivalent means that mxfuzz calls no input wrong, in any placement of memrefs that it tries.
Undecided mutants are mostly equivalent, but that is not shown, so the last column counts them all as missed.
"""

from __future__ import annotations

import argparse
import itertools
import random
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.compiler.interface import Compiler
from mxfuzz.compiler.ir.attributes import Attribute, Dense, DialectAttr, IntArray, Number, dense
from mxfuzz.compiler.ir.builder import Builder, clone, make_constant
from mxfuzz.compiler.ir.formats import F16, F32, F64
from mxfuzz.compiler.ir.generic.printer import print_generic
from mxfuzz.compiler.ir.literals import float_bits
from mxfuzz.compiler.ir.ops import Form, Op, Program, Value, same_ir
from mxfuzz.compiler.ir.types import I1, MemRefType, element_of
from mxfuzz.compiler.pipelines.stock import Pipeline, stock_pipelines
from mxfuzz.fuzz.checking.solving import Solver
from mxfuzz.fuzz.generators import PROFILES, generate
from mxfuzz.fuzz.inputs import enumerate_inputs, enumerate_lanes, input_bits, lane_bits, make_inputs
from mxfuzz.fuzz.inputs.pools import random_bits
from mxfuzz.fuzz.judging.subject import Lowered
from mxfuzz.oracles.compare import Comparison
from mxfuzz.oracles.compiled.graph import Node
from mxfuzz.oracles.compiled.solver import Effort, Undecided, solve
from mxfuzz.oracles.execute import Inputs, execute
from mxfuzz.oracles.independence import lanes_are_independent
from mxfuzz.oracles.machine.registry import width_of
from mxfuzz.oracles.machine.setup import Scenario, Setup
from mxfuzz.oracles.machine.values import Unsupported
from mxfuzz.oracles.questions import tracing
from mxfuzz.oracles.readings import Semantics
from mxfuzz.oracles.refinement import by_input

SUBJECTS = {
    "expand": ("conversions", "scaling", "integers", "float-arith"),
    "emulate": ("narrow-arith",),
    "math": ("math",),
    "wide-int": ("wide-integers",),
    "int-range": ("ranges",),
    "cpu": ("int-casts", "int-conversions", "index", "vectors", "reductions", "masks", "memory", "control"),
    "gfx950": ("scaling",),
    "gfx950-rocdl": ("scaling", "packed"),
    "gfx942-saturate": ("conversions",),
    "gfx942-buffers": ("buffers",),
    "sub-byte": ("sub-byte",),
    "sub-byte-registers": ("packing",),
    "transfers": ("transfers",),
    "gather": ("gathers",),
}
ENUMERATED_BITS, CHUNK, LARGER_SAMPLE, SOLVER_SECONDS = 20, 1 << 15, 64, 5
SIGNED_PAIRS = [
    *((f"arith.{name}".format("s"), f"arith.{name}".format("u")) for name in ("ext{}i", "shr{}i", "div{}i", "rem{}i")),
    *(
        (f"arith.{name}".format("s"), f"arith.{name}".format("u"))
        for name in ("max{}i", "min{}i", "{}itofp", "fpto{}i")
    ),
    *((f"llvm.{name}".format("s"), f"llvm.{name}".format("u")) for name in ("{}div", "{}rem", "{}itofp", "fpto{}i")),
    *((f"llvm.intr.s{name}", f"llvm.intr.u{name}") for name in ("max", "min")),
    ("arith.index_cast", "arith.index_castui"),
    ("llvm.sext", "llvm.zext"),
    ("llvm.ashr", "llvm.lshr"),
]
OTHER_SIGN = dict(SIGNED_PAIRS) | {unsigned: signed for signed, unsigned in SIGNED_PAIRS}
OTHER_FLOAT_OP = {
    **{f"arith.{a}f": f"arith.{b}f" for a, b in (("add", "sub"), ("sub", "add"), ("mul", "div"), ("div", "mul"))},
    **{f"llvm.f{a}": f"llvm.f{b}" for a, b in (("add", "sub"), ("sub", "add"), ("mul", "div"), ("div", "mul"))},
}
WITH_LATITUDE = {
    "expand": ("conversions", "scaling", "float-arith"),
    "math": ("math",),
    "cpu": ("float-arith", "int-conversions"),
    "gfx950-rocdl": ("scaling",),
}
ORDERED = ("sub", "div", "rem", "shl", "shr", "cmp", "select", "shuffle", "copysign", "interleave", "cvt", "trunc")
SYMMETRIC_CMPI, SYMMETRIC_CMPF = (0, 1), (0, 1, 6, 7, 8, 13, 14, 15)
SELECTORS = ("position", "mask", "offsets", "index", "sel")


def changed(op: Op, name: str | None = None, **attrs: Attribute) -> list[Op]:
    form = Form.of(name or op.name, op.form.operands, op.form.results, {**op.attrs, **attrs}, op.form.discardable)
    return [replace(op, form=form)]


def stepped(value: Attribute | None, rng: random.Random) -> Attribute | None:
    """With one number one up or down."""
    step = rng.choice([1, -1])
    if isinstance(value, Number):
        return Number((value.bits + step) % (1 << value.type.width), value.type)
    numbers = list(value.bits if isinstance(value, Dense) else value.values if isinstance(value, IntArray) else ())
    if not numbers:
        return None
    numbers[rng.randrange(len(numbers))] += step
    if isinstance(value, Dense):
        return dense(tuple(number % (1 << width_of(value.type)) for number in numbers), value.type)
    return replace(value, values=tuple(numbers)) if isinstance(value, IntArray) and min(numbers) >= 0 else None


def constant_off_by_one(op: Op, rng: random.Random) -> list[Op] | None:
    value = stepped(op.attrs.get("value"), rng)
    return changed(op, value=value) if value else None


def selector(op: Op, rng: random.Random) -> list[Op] | None:
    names = [name for name in op.attrs if any(word in name.lower() for word in SELECTORS)]
    value = stepped(op.attrs[name := rng.choice(names)], rng) if names else None
    # MLIR does not verify the mask of this op.
    if op.name == "llvm.shufflevector" and value and max(value.values) >= 2 * op.operands[0].type.size:
        return None
    return changed(op, **{name: value}) if value else None


def predicate(op: Op, rng: random.Random) -> list[Op] | None:
    """Strict for non-strict, equal for unequal, or ordered for unordered."""
    if not isinstance(old := op.attrs.get("predicate"), Number):
        return None
    number, (unordered, relation) = old.bits ^ 1, divmod(old.bits, 7)
    if "f" in op.name:
        strictness = relation in (2, 3, 4, 5) and rng.random() < 0.5
        number = 7 * unordered + (relation ^ 1) if strictness else (old.bits + 7) % 14
    return changed(op, predicate=Number(number, old.type))


def signedness(op: Op, rng: random.Random) -> list[Op] | None:
    old = op.attrs.get("predicate")
    if op.name in ("arith.cmpi", "llvm.icmp") and isinstance(old, Number) and old.bits >= 2:
        return changed(op, predicate=Number(2 + (old.bits + 2) % 8, old.type))
    return changed(op, OTHER_SIGN[op.name]) if op.name in OTHER_SIGN else None


def swapped_operands(op: Op, rng: random.Random) -> list[Op] | None:
    operands = list(op.operands)
    pairs = [i for i in range(len(operands) - 1) if operands[i].type is operands[i + 1].type]
    test = op.attrs.get("predicate")
    symmetric = isinstance(test, Number) and test.bits in (SYMMETRIC_CMPF if "f" in op.name else SYMMETRIC_CMPI)
    if not pairs or symmetric or not any(word in op.name for word in ORDERED):
        return None
    i = rng.choice(pairs)
    operands[i : i + 2] = operands[i + 1], operands[i]
    return [replace(op, operands=operands)] if operands != list(op.operands) else None


def dropped_mask(op: Op, rng: random.Random) -> list[Op] | None:
    """All ones in place of one operand of an `and`, or of the condition or mask of another op."""
    masks = [i for i, value in enumerate(op.operands) if element_of(value.type) is I1]
    if op.name in ("arith.andi", "llvm.and"):
        masks = [rng.randrange(2)]
    elif not masks or not any(word in op.name for word in ("select", "mask", "gather", "scatter", "transfer", ".if")):
        return None
    type_ = op.operands[masks[0]].type
    ones = make_constant((1 << width_of(type_)) - 1, type_)
    return [ones, replace(op, operands=[*op.operands[: masks[0]], ones.results[0], *op.operands[masks[0] + 1 :]])]


def other_float_op(op: Op, rng: random.Random) -> list[Op] | None:
    return changed(op, OTHER_FLOAT_OP[op.name]) if op.name in OTHER_FLOAT_OP else None


FAULTS = (constant_off_by_one, selector, predicate, signedness, swapped_operands, dropped_mask)


def through_transcendental(b: Builder, x: Value, rng: random.Random) -> Value:
    """Each has results of both signs and many sizes."""
    return b.value(f"math.{rng.choice(['log', 'expm1', 'sinh', 'cbrt', 'log2'])}", [x], x.type)


def through_fast_math(b: Builder, x: Value, rng: random.Random) -> Value:
    flags = DialectAttr("arith.fastmath", rng.choice(["contract", "reassoc", "reassoc,arcp,contract", "afn,contract"]))
    factor = make_constant(float_bits(0.3, element_of(x.type)), x.type)
    b.block.ops.append(factor)
    product = b.value("arith.mulf", [x, factor.results[0]], x.type, fastmath=flags)
    return b.value("arith.addf", [product, x], x.type, fastmath=flags)


LATITUDE = {"behind a transcendental op": through_transcendental, "behind fast-math flags": through_fast_math}


def with_latitude(source: Program, group: str, rng: random.Random) -> Program | None:
    """`source` with the group's ops on each argument of a type that every pipeline can compute in."""
    b, body = Builder(), source.body
    floats = [x for x in body.args if element_of(x.type) in (F16, F32, F64) and not isinstance(x.type, MemRefType)]
    replaced = {x: LATITUDE[group](b, x, rng) for x in floats}
    for op in source.function.walk():
        op.operands = [replaced.get(value, value) for value in op.operands]
    body.ops[:0] = b.block.ops
    return Program(source.module, source.entry) if floats else None


def behind_latitude(function: Op) -> set[Op]:
    """The ops that use a value with latitude. A polynomial's own ops are not among them: it ends at its last fma."""
    ops = list(function.walk())
    last_fma = max((i for i, op in enumerate(ops) if op.name in ("math.fma", "llvm.intr.fma")), default=-1)
    loose: set[Value] = set()
    found = set()
    for position, op in enumerate(ops):
        if loose.intersection(op.operands) and position > last_fma:
            found.add(op)
        flags = str(op.attrs.get("fastmath") or op.attrs.get("fastmathFlags"))
        starts = re.search("log|expm1|sinh|cbrt|fma", op.name) or re.search("contract|reassoc", flags)
        if starts or loose.intersection(op.operands):
            loose.update(op.results)
    # A constant is behind latitude where such an op uses it.
    used = {value for op in found for value in op.operands}
    return found | {op for op in ops if not op.operands and used.intersection(op.results)}


def live_ops(function: Op) -> list[Op]:
    used: set[Value] = set()
    live = []
    for op in reversed(list(function.walk())):
        if not op.results or op.regions or used.intersection(op.results) or "atomic" in op.name:
            used.update(op.operands)
            live.append(op)
    return live


def mutate(
    target: Program, fault: Callable[[Op, random.Random], list[Op] | None], rng: random.Random, group: str
) -> Program | None:
    mutant = Program(clone(target.module), target.entry)
    chosen = behind_latitude(mutant.function) if group else None
    ops = [op for op in live_ops(mutant.function) if chosen is None or op in chosen]
    for op in rng.sample(ops, len(ops)):
        if new := fault(op, rng):
            blocks = (block for parent in mutant.module.walk() for region in parent.regions for block in region)
            block = next(block for block in blocks if op in block.ops)
            block.ops[block.ops.index(op) : block.ops.index(op) + 1] = new
            return mutant
    return None


def mutants(
    compiler: Compiler, pipeline: Pipeline, group: str, count: int, seed: int
) -> Iterator[tuple[str, Comparison]]:
    """Each with its row of the table, and no inputs yet. `group` is a key of `LATITUDE`, or empty."""
    rng = random.Random(f"{pipeline.name} {seed}{group}")
    semantics, found = Semantics(pipeline.target or "cpu", pipeline.readings), []
    names = WITH_LATITUDE.get(pipeline.name, ()) if group else SUBJECTS[pipeline.name]
    sources = [generate(PROFILES[name], rng, compiler.features) for name in names for _ in range(count)]
    if group:
        sources = [source for plain in sources if (source := with_latitude(plain, group, rng))]
    sources = list(map(pipeline.prepare, sources))
    half = len(sources) // 2 if "transcendental" in group else 0
    approximated = compiler.compile(sources[:half], ("--test-math-polynomial-approximation", *pipeline.flags))
    for source, target in zip(sources, [*approximated, *compiler.compile(sources[half:], pipeline.flags)], strict=True):
        if isinstance(target, Program) and not same_ir(source.function, target.function):
            for fault in (*FAULTS, other_float_op) if group else FAULTS:
                if mutant := mutate(target, fault, rng, group):
                    row = group or fault.__name__.replace("_", " ")
                    found.append((row, Comparison(source, mutant, [], semantics, target)))
    verified = compiler.compile([case.target for _, case in found], ())
    return (pair for pair, outcome in zip(found, verified, strict=True) if isinstance(outcome, Program))


def shows(case: Comparison, inputs: Inputs) -> bool:
    return bool(replace(case, inputs=inputs).judgement.wrong.any())


def all_inputs(case: Comparison) -> Iterator[Inputs] | None:
    bits, enumerate_ = input_bits(case.source), enumerate_inputs
    if all(lanes_are_independent(program, case.source) for program in (case.target, case.baseline) if program):
        bits, enumerate_ = lane_bits(case.source), enumerate_lanes
    if bits is None or bits > ENUMERATED_BITS:
        return None
    return (enumerate_(case.source, start, min(start + CHUNK, 1 << bits)) for start in range(0, 1 << bits, CHUNK))


def more_inputs(case: Comparison, seed: int) -> Iterator[Inputs]:
    """Other seeds, with uniform bits in most arguments on every second one. Indices keep to their bounds."""
    rng = np.random.default_rng(seed)
    for turn in range(1, LARGER_SAMPLE // 4 + 1):
        inputs = make_inputs(case.source, seed + (turn << 32), 4096, case.target)
        for bits, argument in zip(inputs, case.source.body.args, strict=True) if turn % 2 else ():
            if bits.max(initial=0) > 1 and np.median(bits) > 16 and rng.random() < 0.8:
                bits[...] = random_bits(rng, width_of(argument.type), bits.size).reshape(bits.shape)
        yield inputs


def changes_anything(solver: Solver) -> Node:
    """Whether the mutant and the unchanged output give other bits or marks. That needs no trace of the source."""
    case, differences = solver.questions.comparison, []
    with tracing():
        for scenario in (Scenario(), Scenario(second_choice=True)):
            setup = Setup(case.semantics, False, scenario=scenario)
            new, old = (execute(program, case.inputs, setup, case.source) for program in (case.target, case.baseline))
            differences.append((new.undefined != old.undefined) | (new.aborted != old.aborted))
            for a, b in zip(new.outputs, old.outputs, strict=False):
                differences.append((a.value.bits != b.value.bits) | (a.value.all_marks() != b.value.all_marks()))
            if not new.machine.had_freedom and not old.machine.had_freedom:
                break
        return solver.questions.node(by_input(differences))


def by_solver(case: Comparison) -> str:
    """Raises `Undecided` or `Unsupported`."""
    solver = Solver(Lowered(case.source, case.target, case.semantics, case.baseline), Effort(SOLVER_SECONDS))
    # With memory, where the arguments lie matters too.
    if not any(isinstance(argument.type, MemRefType) for argument in case.source.body.args):
        with suppress(Undecided, Unsupported):
            if solve(changes_anything(solver), solver.effort.share(0.4)) is None:
                return "equivalent"
    return "missed" if solver.counterexample() else "equivalent"


def classify(case: Comparison, seed: int) -> tuple[str, str]:
    """The outcome, and what the solver had to do with it."""
    reason = ""
    try:
        if shows(case, make_inputs(case.source, seed, target=case.target)):
            return "caught", ""
        if not (chunks := all_inputs(case)):
            try:
                return (outcome := by_solver(case)), f"{outcome}, by the solver"
            except (Undecided, Unsupported) as error:
                reason = re.sub(r"memref<.*|tensor<.*", "a dynamic size", str(error))
        if any(shows(case, inputs) for inputs in chunks or more_inputs(case, seed)):
            return "missed", reason and "missed, by more inputs"
    except Unsupported:
        return "unsupported", ""
    return ("equivalent", "") if chunks else ("undecided", f"undecided: {reason}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--programs", type=int, default=12, help="for each pipeline and profile")
    parser.add_argument("--survivors", type=Path, help="write each missed or undecided mutant to this folder")
    options = parser.parse_args()
    compiler, counts = find_compiler("mlir-opt-22"), Counter[tuple[str, str]]()
    solved = Counter[tuple[str, str]]()
    for pipeline in (pipeline for pipeline in stock_pipelines(compiler) if pipeline.name in SUBJECTS):
        groups = (mutants(compiler, pipeline, group, options.programs, options.seed) for group in ("", *LATITUDE))
        for number, (kind, case) in enumerate(itertools.chain.from_iterable(groups)):
            outcome, how = classify(case, options.seed << 16 | number)
            group = "behind latitude" if kind in LATITUDE else "without latitude"
            counts.update([(kind, outcome), (group, outcome), ("all", outcome)])
            solved[group, how] += 1
            if options.survivors and outcome in ("missed", "undecided"):
                options.survivors.mkdir(parents=True, exist_ok=True)
                texts = [print_generic(p.module) for p in (case.source, case.baseline, case.target) if p]
                (options.survivors / f"{outcome}-{pipeline.name}-{number}.mlir").write_text("// -----\n".join(texts))
    outcomes = ("caught", "missed", "equivalent", "undecided", "unsupported")
    print(f"| Fault | {' | '.join(map(str.title, outcomes))} | Caught, of those shown to differ | With undecided |")
    print("|---" * (len(outcomes) + 3) + "|")
    for kind in (*(fault.__name__.replace("_", " ") for fault in FAULTS), "without latitude", *LATITUDE, "all"):
        caught, missed, _, undecided, _ = row = [counts[kind, outcome] for outcome in outcomes]
        shares = [f"{caught / max(caught + rest, 1):.1%}" for rest in (missed, missed + undecided)]
        print(f"| {kind} | {' | '.join(map(str, [*row, *shares]))} |")
    print("\nThe survivors that could not be enumerated:")
    for (group, how), count in sorted(solved.items()):
        if how:
            print(f"{count:4} {group}, {how}")
    print(f"\n{time.process_time():.0f} CPU-seconds, without the compiler's")


if __name__ == "__main__":
    main()
