import random
from collections import Counter

import pytest

from mxfuzz.compiler.builtin.driver import BuiltinCompiler
from mxfuzz.compiler.ir.custom.parser import parse
from mxfuzz.compiler.ir.custom.verifier import verify
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.pipelines.flags import chipset
from mxfuzz.compiler.pipelines.stock import stock_pipelines
from mxfuzz.fuzz.generators import PROFILES, generate
from mxfuzz.fuzz.inputs import enumerate_inputs, input_bits, make_inputs
from mxfuzz.oracles.compare import Comparison
from mxfuzz.oracles.execute import affordable_inputs
from mxfuzz.oracles.readings import Semantics

COMPILER = BuiltinCompiler()


class Lowered:
    """A program, and what some flags make of it."""

    def __init__(self, source, *flags, target=None, readings=()):
        self.source = Program(parse(source)) if isinstance(source, str) else source
        self.target = Program(COMPILER.run(self.source.module, flags), self.source.entry)
        self.semantics = Semantics(target or chipset(flags) or "cpu", readings)
        verify(self.target.module)
        self.ops = Counter(op.name for op in self.target.module.walk())

    def on(self, inputs):
        return Comparison(self.source, self.target, inputs, self.semantics)

    def sampled(self, count=512):
        return self.on(make_inputs(self.source, 0, min(count, affordable_inputs(self.source, self.target))))

    def agrees(self, count=512):
        comparison = self.sampled(count)
        return comparison.checked.any() and not comparison.judgement.wrong.any()

    def proved(self):
        comparison = self.on(enumerate_inputs(self.source, 0, 1 << input_bits(self.source)))
        return comparison.checked.any() and not comparison.judgement.wrong.any()

    def find(self, name):
        return [op for op in self.target.module.walk() if op.name == name]


@pytest.fixture(scope="session")
def lower():
    return Lowered


@pytest.fixture(scope="session")
def campaign():
    """`campaign(name, n)` compiles `n` programs of each profile of a stock pipeline."""
    pipelines = {pipeline.name: pipeline for pipeline in stock_pipelines(COMPILER)}

    def run(name, count, profiles=None):
        pipeline, features = pipelines[name], COMPILER.features
        for profile in profiles or pipeline.profiles:
            for seed in range(count):
                source = generate(PROFILES[profile], random.Random(seed), features)
                yield Lowered(source, *pipeline.flags, target=pipeline.target, readings=pipeline.readings)

    return run
