"""A failure that a campaign has seen ends as a case or as a doubt, never as a pass."""

import re
import time
from dataclasses import replace

import pytest

from mxfuzz.compiler.builtin.driver import BuiltinCompiler
from mxfuzz.compiler.interface import Failure
from mxfuzz.compiler.ir.builder import clone
from mxfuzz.compiler.ir.custom.parser import parse
from mxfuzz.compiler.ir.ops import Form, Program, same_ir
from mxfuzz.fuzz.campaign.batch import Batch, BatchResult, Job, worker_state
from mxfuzz.fuzz.campaign.causes import Budget, Causes, Search
from mxfuzz.fuzz.campaign.evidence import Evidence
from mxfuzz.fuzz.campaign.runner import Campaign, Plan
from mxfuzz.fuzz.campaign.summary import Finding, merged
from mxfuzz.fuzz.cases import confirm
from mxfuzz.fuzz.cases.identify import Identifier
from mxfuzz.fuzz.cases.known import KnownCases
from mxfuzz.fuzz.cases.replay import replay
from mxfuzz.fuzz.checking.checker import Checker
from mxfuzz.fuzz.judging.selection import pipeline_of
from mxfuzz.fuzz.judging.subject import Lowered, Subject
from mxfuzz.fuzz.report.terminal import summary_text
from mxfuzz.fuzz.triage.case import Known
from mxfuzz.fuzz.triage.single_ops import SingleOpTest
from mxfuzz.fuzz.triage.triage import Triage
from mxfuzz.oracles.machine.values import Unsupported
from mxfuzz.oracles.readings import Semantics

PROGRAM = Program(
    parse("""func.func @f(%a: i32, %b: i32) -> i32 {
      %0 = arith.muli %a, %b : i32
      %1 = arith.subi %0, %b : i32
      %2 = arith.andi %1, %a : i32
      return %2 : i32
    }""")
)
PIPELINE = pipeline_of(("--cse",), BuiltinCompiler())


class Adds(BuiltinCompiler):
    """Makes an addition of each subtraction, in a program that has the op `needs`."""

    def __init__(self, needs="arith.subi"):
        self.needs = needs

    def compile(self, programs, flags):
        outputs = [Program(clone(program.module), program.entry) for program in programs]
        for ops in (list(output.module.walk()) for output in outputs):
            for op in ops:
                if op.name == "arith.subi" and any(other.name == self.needs for other in ops):
                    op.form = Form.of("arith.addi", op.form.operands, op.form.results, op.attrs)
        return outputs


class Slow(BuiltinCompiler):
    """Runs out of time on a function with a multiplication and at least this many ops."""

    def __init__(self, ops, ending="timeout"):
        self.ops, self.ending = ops, ending

    def compile(self, programs, flags):
        names = ([op.name for op in program.body.ops[:-1]] for program in programs)
        slow = ("arith.muli" in ops and len(ops) >= self.ops for ops in names)
        return [Failure(self.ending, "slow") if late else p for p, late in zip(programs, slow, strict=True)]


def search(compiler, budget=None, patient=None):
    subject = Subject(compiler, PIPELINE, Semantics())
    (lowered,) = subject.lower([PROGRAM])
    found = Search(Identifier(Triage(subject)), budget or Budget(), patient or compiler)
    return found.run([(lowered, lowered.judge(0)[1])])


def unsupported(*arguments):
    raise Unsupported("something")


@pytest.fixture
def campaign(tmp_path):
    campaign = Campaign(Plan(seed=0, programs=1), BuiltinCompiler(), [PIPELINE], tmp_path)
    campaign.summary.tally.evidence[PIPELINE.name] = Evidence(1000, 1000)
    assert campaign.summary.exit == 0
    return campaign


def absorb(campaign, harvest):
    campaign._absorb(Batch(None, 0, PIPELINE, ()), harvest, None)
    return campaign.summary


@pytest.mark.parametrize(("step", "fault"), [("diagnose", unsupported), ("located", lambda *arguments: [])])
def test_a_divergence_that_leads_to_no_case_forbids_a_pass(campaign, monkeypatch, step, fault):
    monkeypatch.setattr(Triage, step, fault)
    summary = absorb(campaign, BatchResult(findings=search(Adds())))
    assert summary.exit == 3 and "1 failing program led to no case" in summary.doubt


def test_a_divergence_left_for_want_of_time_forbids_a_pass(campaign):
    late = Budget(deadline=1.0, saved=frozenset({"a known cause"}))
    assert absorb(campaign, BatchResult(findings=search(Adds(), late))).exit == 3


def test_a_fault_that_the_sample_of_lanes_misses_does_not_clear_the_program(monkeypatch):
    monkeypatch.setattr(SingleOpTest, "faults", lambda *arguments: {})
    assert [case.ops for case in search(Adds()).cases] == [["arith.subi"]]


def test_a_hang_that_reduces_to_a_slow_program_is_reported_whole():
    [case] = search(Slow(ops=2), patient=Slow(ops=3)).cases
    assert (case.signature.verdict, len(case.ops)) == ("timeout", 3)


def test_a_stall_that_ends_in_a_crash_is_a_finding():
    [case] = search(Slow(ops=1), patient=Slow(ops=1, ending="crash")).cases
    assert case.ops == ["arith.muli"] and case.confirmation.endswith("crash")


def test_a_stall_that_the_full_time_cures_is_no_finding_and_no_doubt(campaign):
    assert absorb(campaign, BatchResult(findings=search(Slow(ops=1), patient=BuiltinCompiler()))).exit == 0


def test_a_regression_that_looks_like_a_fix_is_still_reduced(campaign):
    head = Adds(needs="arith.muli")
    absorb(campaign, BatchResult(fixed=Causes(reduced=search(head).reduced)))
    budget = replace(campaign._budget(PIPELINE.name, None), spare=0)
    assert budget.for_fixes().reduced and search(head, budget).cases


def test_a_cause_that_is_new_in_one_folder_is_new_in_the_merged_report(campaign):
    [case] = search(Adds()).cases
    known, new = (
        replace(campaign.summary, findings={case.signature.id: Finding(replace(case, known=reason))})
        for reason in (Known("on an older build"), None)
    )
    assert merged([known, new]).exit == merged([new, known]).exit == 1


def test_a_pipeline_that_no_program_reached_is_named(campaign):
    campaign.summary.pipelines["late"] = ["--canonicalize"]
    assert "Could not tell: no program reached 1 pipeline: late." in summary_text(campaign.summary)


def test_check_keeps_a_divergence_that_it_cannot_reduce(monkeypatch):
    monkeypatch.setattr(Triage, "diagnose", unsupported)
    [result] = Checker(Adds(), reduce=True).check_programs([PROGRAM], PIPELINE)
    assert result.verdict == "divergent"


class Fickle(Slow):
    """Crashes on the whole function always, and on a part of it only the first time."""

    def __init__(self):
        super().__init__(ops=1, ending="crash")
        self.seen = set()

    def compile(self, programs, flags):
        outcomes = super().compile(programs, flags)
        for index, program in enumerate(programs):
            ops = tuple(op.name for op in program.body.ops)
            if len(ops) < len(PROGRAM.body.ops) and (ops in self.seen or len(ops) == 2):
                outcomes[index] = program
            self.seen.add(ops)
        return outcomes


def test_a_crash_that_reduction_loses_is_reported_whole():
    found = search(Fickle())
    assert [len(case.ops) for case in found.cases] == [3] and not found.unrepeatable


def test_a_lost_crash_that_looks_like_a_reduced_one_is_a_hit_of_that():
    [signature] = search(Slow(ops=2, ending="crash")).reduced
    found = search(Fickle(), Budget(reduced=(signature,)))
    assert (found.hits, found.cases, found.unrepeatable) == ({signature.id: 1}, [], 0)


class Crowded(Adds):
    """Goes wrong only in the last of several programs, and only under `--cse`."""

    def compile(self, programs, flags):
        spoiled = super().compile(programs, flags)
        return [*programs[:-1], spoiled[-1] if len(programs) > 60 and "--cse" in flags else programs[-1]]


def search_after_one_failure(head, base=None, flags=("--canonicalize", "--cse", "--symbol-dce")):
    subject = Subject(head, replace(PIPELINE, flags=flags), Semantics(), base)
    lowered = Lowered(PROGRAM, Adds().compile([PROGRAM], flags)[0], Semantics(), base and PROGRAM)
    found = Search(Identifier(Triage(subject)), Budget(), head)
    return found, found.run([(lowered, lowered.judge(0)[1])])


def test_a_failure_that_comes_back_only_among_other_programs_is_a_finding_of_its_pass():
    _, found = search_after_one_failure(Crowded())
    [case] = found.cases
    assert (case.signature.title, found.unrepeatable) == ("cse: wrong value on some runs", 0)
    assert "not alone" in case.confirmation and case.lit_test is None


def test_a_replay_does_not_call_such_a_case_fixed():
    [case] = search_after_one_failure(Crowded(), flags=("--cse",))[1].cases
    assert [result.verdict for result in replay([case], Crowded())] == ["unsupported"]


def test_such_a_failure_is_no_regression_if_base_has_it_too():
    search, found = search_after_one_failure(Crowded(), base=Crowded())
    assert (search.cleared, found.cases, found.unrepeatable) == ([PROGRAM], [], 0)
    assert search_after_one_failure(Crowded(), base=Adds(needs="nothing"))[1].cases


def test_a_failure_that_never_comes_back_is_saved_and_forbids_a_pass(campaign):
    _, found = search_after_one_failure(Adds(needs="nothing"))
    assert not found.cases and absorb(campaign, BatchResult(findings=found)).exit == 3
    [saved] = campaign.out.glob("unrepeatable/*.mlir")
    assert re.search("divergent once.*\n// RUN: builtin --canonicalize --cse --symbol-dce %s\n", saved.read_text())
    assert same_ir(parse(saved.read_text()), PROGRAM.module)


def test_invalid_ir_that_comes_back_as_a_crash_is_that_crash():
    compiler = Slow(ops=1, ending="crash")
    lowered = Lowered(PROGRAM, Failure("invalid", "error: a freed value"), Semantics())
    found = Search(Identifier(Triage(Subject(compiler, PIPELINE, Semantics()))), Budget(), compiler).run(
        [(lowered, None)]
    )
    assert ([case.signature.verdict for case in found.cases], found.unrepeatable) == (["crash"], 0)


def test_a_gate_whose_time_is_up_judges_all_that_it_has_compiled():
    plain = Program(parse("func.func @f(%a: i32) -> i32 {\n return %a : i32\n}"))
    bench = worker_state(Job("late", Adds(), Adds(needs="nothing"), 0, None, (), None, None, remote=False))
    lowered = bench.identifier(PIPELINE).triage.subject.lower([plain, plain, PROGRAM])
    verdicts = bench.examine(
        Batch(None, 0, PIPELINE, (), Budget(deadline=time.time() - 1)), lowered, [0, 0, 0], harvest := BatchResult()
    )
    assert list(verdicts.values()) == ["unchanged", "unchanged", "divergent"] and harvest.findings.cases


def test_a_failure_that_native_execution_contradicts_is_saved_as_a_doubt(campaign, monkeypatch):
    # What runs natively is the source, so it is right where the simulated output is wrong.
    run_native = confirm.run_native
    monkeypatch.setattr(confirm, "run_native", lambda _, inputs, sources: run_native(sources, inputs, sources))
    found = search(Adds())
    if found.cases and found.cases[0].confirmation.startswith("simulated only"):
        pytest.skip(found.cases[0].confirmation)
    summary = absorb(campaign, BatchResult(findings=found))
    assert (summary.exit, summary.findings) == (3, {}) and "native execution contradicts 1" in summary.doubt
    assert list(campaign.out.glob("contradicted/*/repro.mlir"))


def test_a_failure_that_does_not_come_back_is_a_hit_of_a_known_one_that_comes_and_goes_on_such_branches():
    branching = Program(
        parse("""func.func @f(%a: i32, %b: i32) -> i32 {
          cf.br ^next
        ^next:
          %0 = arith.subi %a, %b : i32
          return %0 : i32
        }""")
    )
    [case] = search_after_one_failure(Crowded(), flags=("--cse",))[1].cases
    known = KnownCases((replace(case, program=branching, known=Known("stale memory")),))
    subject = Subject(Adds(needs="nothing"), PIPELINE, Semantics())
    for program, expected in (branching, ({case.signature.id: 1}, 0)), (PROGRAM, ({}, 1)):
        once = Lowered(program, Failure("crash", "SIGSEGV"), Semantics())
        found = Search(Identifier(Triage(subject), known), Budget(), subject.compiler).run([(once, None)])
        assert (found.hits, found.unrepeatable) == expected


@pytest.mark.parametrize(("frame", "is_known"), [("Analysis::visit", True), ("Other::visit", False)])
def test_a_crash_that_does_not_come_back_is_known_by_its_stack_or_saved_with_it(frame, is_known):
    [case] = search(Slow(ops=2, ending="crash")).cases
    known = KnownCases((replace(case, message="SIGSEGV\n  under Analysis::visit", known=Known("a bad read")),))
    subject = Subject(Adds(needs="nothing"), PIPELINE, Semantics())
    once = Lowered(PROGRAM, Failure("crash", "SIGSEGV", (frame,), f"#4 {frame}"), Semantics())
    found = Search(Identifier(Triage(subject), known), Budget(), subject.compiler).run([(once, None)])
    assert bool(found.hits) == is_known
    assert [f"// > #4 {frame}\n" in text for text in found.unrepeated] == ([] if is_known else [True])


class Flaky(BuiltinCompiler):
    """Its first pass reads bad memory, which shows only when the second one follows."""

    def compile(self, programs, flags):
        crash = Failure("crash", "SIGSEGV\n  under Analysis::visit", ("Analysis::visit",))
        return [crash if flags[:2] == ("--cse", "--symbol-dce") else program for program in programs]


@pytest.mark.parametrize(("frame", "is_known"), [("Analysis::visit", True), ("Other::visit", False)])
def test_a_crash_that_needs_a_later_pass_is_known_by_its_stack(frame, is_known):
    [case] = search(Slow(ops=2, ending="crash")).cases
    known = KnownCases((replace(case, message=f"SIGSEGV\n  under {frame}", known=Known("a bad read")),))
    subject = Subject(Flaky(), replace(PIPELINE, flags=("--cse", "--symbol-dce")), Semantics())
    found = Search(Identifier(Triage(subject), known), Budget(), subject.compiler)
    assert [bool(c.known) for c in found.run([(subject.lower([PROGRAM])[0], None)]).cases] == [is_known]
