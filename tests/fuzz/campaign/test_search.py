"""The search for rare effects, tiny trees, and the mutator."""

import random
from itertools import islice

import pytest

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.compiler.ir.custom.parser import parse
from mxfuzz.compiler.ir.facts import record_of
from mxfuzz.compiler.ir.generic.printer import print_generic
from mxfuzz.compiler.ir.ops import Program, same_ir
from mxfuzz.compiler.pipelines.stock import Pipeline
from mxfuzz.fuzz.campaign.novelty import count, effect, no_counts, rarest
from mxfuzz.fuzz.campaign.search import History, search
from mxfuzz.fuzz.common.structured import is_reorderable
from mxfuzz.fuzz.generators import PROFILES, chaining_rules, generate
from mxfuzz.fuzz.generators.trees import trees
from mxfuzz.fuzz.judging.subject import Subject
from mxfuzz.fuzz.mutate import MUTATIONS, Material, mutant, mutated
from mxfuzz.fuzz.mutate.parent import Parent
from mxfuzz.oracles.readings import Semantics


@pytest.fixture(scope="module")
def compiler(tool):
    return find_compiler(tool("mlir-opt-22"))


def function(*lines):
    body = "\n".join(lines)
    return Program(parse(f"func.func @f(%a: i8, %b: i8) -> i8 {{\n{body}\nreturn %r : i8\n}}"))


def material(name, features, donors):
    profile = PROFILES[name]
    elements = [type_ for types in profile.types for type_ in types(features)]
    return Material(random.Random(0), features, elements, chaining_rules(profile), donors)


def test_a_second_rewrite_comes_before_a_repeat_of_the_first():
    def rewritten(old, new):
        return effect(*(function(f"%r = arith.{name} %a, %b : i8") for name in (old, new)))

    effects, seen, order = (
        dict(enumerate([*[rewritten("addi", "ori")] * 3, rewritten("muli", "shli")])),
        no_counts(),
        [],
    )
    for place in rarest(effects, seen):
        count(seen, effects[place])
        order.append(place)
    assert order == [0, 3, 1, 2]


def test_trees_are_tiny_and_reach_every_pair(compiler):
    pairs = set()
    for program in islice(trees(PROFILES["index"], random.Random(0), compiler.features), 6000):
        ops = [op for op in program.body.ops[:-1] if not record_of(op).literal]
        assert 2 <= len(ops) <= 5
        pairs |= {(user.name, op.name) for user in ops for op in ops if op.results[0] in user.operands}
    binary = [f"index.{name}" for name in ("add", "sub", "mul", "and", "shl", "divs", "remu", "maxs")]
    assert {(user, producer) for user in [*binary, "index.cmp"] for producer in binary} - pairs == set()


def test_a_search_meets_more_rewrites_than_chance_and_repeats_with_its_seed(compiler):
    subject = Subject(compiler, Pipeline("canonicalize", ("--canonicalize",)), Semantics())

    def searched():
        history, rng, found, wanted = History(), random.Random(0), [], {"integers": 20}
        for _ in range(3):
            chosen, progress = search(subject, wanted, history.guide(wanted, rng), rng, compiler.features)
            history.learn(progress)
            found += [item for _, item in chosen]
        return found

    def rewrites(lowered):
        """Those that add an op have the highest weight."""
        return {slot for item in lowered for slot, weight in effect(item.source, item.target).items() if weight > 1}

    rng, first, second = random.Random(0), searched(), searched()
    unguided = subject.lower([generate(PROFILES["integers"], rng, compiler.features, ops=2) for _ in first])
    assert len(first) == 60 and len(rewrites(first)) > 2 * len(rewrites(unguided))
    assert all(same_ir(a.source.module, b.source.module) for a, b in zip(first, second, strict=True))


def test_each_mutation_makes_valid_programs_and_leaves_its_parent_alone(compiler):
    rng, made = random.Random(0), {mutation: [] for mutation in MUTATIONS}
    for name in "integers", "transfers", "generics":
        parents = [generate(PROFILES[name], rng, compiler.features) for _ in range(25)]
        before, drawn = [print_generic(p.module) for p in parents], material(name, compiler.features, parents)
        for mutation, mutants in made.items():
            mutants += filter(None, (mutated(Parent(program, drawn), mutation) for program in parents))
        assert before == [print_generic(p.module) for p in parents]
    outputs = iter(compiler.compile([program for mutants in made.values() for program in mutants], ()))
    for mutation, mutants in made.items():
        assert sum(isinstance(next(outputs), Program) for _ in mutants) > len(mutants) / 2, mutation.__name__


def test_a_mutant_keeps_its_reductions_free_of_order(compiler):
    rng = random.Random(0)
    parents = [generate(PROFILES["contractions"], rng, compiler.features) for _ in range(60)]
    parents = [p for p in parents if all(is_reorderable(op) for op in p.module.walk() if record_of(op).structured)]
    drawn = material("contractions", compiler.features, parents)
    mutants = [found for parent in parents * 3 if not same_ir((found := mutant(parent, drawn)).module, parent.module)]
    assert len(mutants) > 100
    assert all(is_reorderable(op) for found in mutants for op in found.module.walk() if record_of(op).structured)
