import pytest

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.compiler.ir.custom.parser import parse
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.fuzz.cases.known import KnownCases
from mxfuzz.fuzz.judging.selection import pipeline_of, semantics_of
from mxfuzz.fuzz.judging.subject import Subject
from mxfuzz.fuzz.triage.triage import Triage


@pytest.fixture(scope="session")
def mlir(tool):
    return find_compiler(tool("mlir-opt-22"))


@pytest.fixture(scope="session")
def recognise():
    """The one among some cases that explains a found case."""
    return lambda found, cases: KnownCases(tuple(cases)).recognise(found)


@pytest.fixture
def cases():
    """The cases of a function, by title."""

    def triaged(compiler, text, *flags, base=None, inputs=0):
        pipeline = pipeline_of(flags, compiler)
        subject = Subject(compiler, pipeline, semantics_of(pipeline, None, ()), base)
        triage, (lowered,) = Triage(subject), subject.lower([Program(parse(text))])
        found = triage.cases(triage.diagnose(lowered, lowered.judge(inputs, explains=False)[1]))
        return {case.signature.title: case for case in found}

    return triaged
