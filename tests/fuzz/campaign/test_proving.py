"""The solver in campaigns and gates."""

import sys
import time

import pytest

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.compiler.ir.custom.parser import parse
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.pipelines.stock import Pipeline
from mxfuzz.fuzz.campaign.batch import Batch, BatchResult, Job, worker_state
from mxfuzz.fuzz.campaign.causes import Budget

pytest.importorskip("bitwuzla")

# Flips a comparison of two i32 arguments for one value of the first, which no constant gives away.
PLANT = r"""$real "$@" | sed -E 's/^ *%([0-9]+)( = "arith.cmpi"\((%arg[0-9]+), %arg[0-9]+\).*\(i32, i32\) -> i1)$/\
%k\1 = "arith.constant"() <{value = 1664525 : i32}> : () -> i32\
%n\1 = "arith.constant"() <{value = 987654321 : i32}> : () -> i32\
%p\1 = "arith.muli"(\3, %k\1) : (i32, i32) -> i32\
%e\1 = "arith.cmpi"(%p\1, %n\1) <{predicate = 0 : i64}> : (i32, i32) -> i1\
%c\1\2\
%\1 = "arith.xori"(%c\1, %e\1) : (i1, i1) -> i1/'"""
MAXIMUM = "func.func @f(%a: TYPE, %b: TYPE) -> TYPE {\n%r = arith.maxui %a, %b : TYPE\nreturn %r : TYPE\n}"


def examined(name, head, base, budget):
    job = Job(name, find_compiler(str(head)), base and find_compiler(base), 0, None, (), None, None, remote=False)
    worker, batch = worker_state(job), Batch(job, 0, Pipeline("flags", ("--arith-expand",)), (), budget)
    programs = [Program(parse(MAXIMUM.replace("TYPE", type_))) for type_ in ("i4", "i32", "i64")]
    lowered = worker.identifier(batch.pipeline).triage.subject.lower(programs)
    return worker.examine(batch, lowered, [0, 1, 2], outcome := BatchResult()), outcome


@pytest.mark.parametrize("base", [None, "mlir-opt-22"])
def test_a_fault_on_one_value_of_an_argument_becomes_a_finding(wrapper, base):
    head = wrapper("planted", "--arith-expand", PLANT)
    verdicts, outcome = examined(f"solver {base}", head, base, Budget(deadline=time.time() + 600 if base else None))
    assert list(verdicts.values()) == ["agrees", "divergent", "agrees"]
    assert outcome.tally.counts["solver_refuted"] == outcome.tally.counts["solver_asked"] == 1
    (case,) = outcome.findings.cases
    assert case.ops == ["arith.maxui"] and case.counterexample.arrays()[0].item() * 1664525 % 2**32 == 987654321


def test_without_the_extra_a_campaign_only_samples(wrapper, monkeypatch):
    monkeypatch.setitem(sys.modules, "bitwuzla", None)
    verdicts, outcome = examined("no solver", wrapper("planted", "--arith-expand", PLANT), None, Budget())
    assert set(verdicts.values()) == {"agrees"} and not outcome.tally.counts["solver_asked"]
