import time
from collections import Counter

import pytest

from mxfuzz.compiler.builtin.driver import BuiltinCompiler
from mxfuzz.compiler.pipelines.stock import Pipeline, likely_profiles
from mxfuzz.fuzz.campaign.batch import BatchResult, Job, Stream
from mxfuzz.fuzz.campaign.evidence import Evidence
from mxfuzz.fuzz.campaign.planner import Planner
from mxfuzz.fuzz.campaign.runner import Campaign, Plan

COMPILER = BuiltinCompiler()
PIPELINES = [Pipeline(name, (f"--{name}",)) for name in ("canonicalize", "cse")]


def planner(base):
    return Planner(Job("plan", COMPILER, base, 0, None, (), None, None, remote=False), PIPELINES, ["integers", "index"])


def share(batches, wanted):
    draws = [(batch, draw) for batch in batches for draw in batch.draws]
    return sum(draw.programs for batch, draw in draws if wanted(batch, draw.stream)) / sum(d.programs for _, d in draws)


def test_a_gate_leaves_constants_mostly_to_its_first_pipeline():
    batches = list(planner(COMPILER).counted(800))
    first, second = (share(batches[at::2], lambda _, stream: stream.singles == "constants") for at in (0, 1))
    assert 0 < second < first / 2


def test_a_gate_moves_to_the_pipeline_and_the_profile_where_the_builds_differ():
    plan = planner(COMPILER)
    first, second = plan.timed(0, 0), plan.timed(1, 0)
    for batch in (first, second):
        tried = Counter({draw.stream: draw.programs for draw in batch.draws})
        plan.learn(batch, BatchResult(tried=tried, differed=Counter([Stream("index")] * (batch is second)), seconds=1))
    later = [plan.timed(index, 0) for index in range(2, 20)]
    assert share(later, lambda batch, stream: (batch.pipeline, stream.profile) == (second.pipeline, "index")) > 0.7


@pytest.mark.parametrize(
    ("differing", "seconds_late", "goes_on"), [(0, 0, False), (1, 0, True), (30, 0, False), (1, 3600, False)]
)
def test_a_gate_goes_past_its_time_for_a_difference_that_it_has_hardly_seen(tmp_path, differing, seconds_late, goes_on):
    gate = Campaign(Plan(seed=0, seconds=1), COMPILER, PIPELINES[:1], tmp_path, base=COMPILER)
    gate.summary.tally.evidence[PIPELINES[0].name] = Evidence(40, 40)
    plan = gate.planner(remote=False)
    tasks = gate._tasks(plan, origin=time.monotonic() - 1 - seconds_late)
    plan.learn(next(tasks), BatchResult(differed=Counter([Stream("index")] * differing)))
    assert (next(tasks, None) is not None) == goes_on


@pytest.mark.parametrize("programs", [40, 41, 100, 500, 4001])
def test_a_counted_campaign_gives_every_pipeline_a_batch_before_any_gets_a_second(programs):
    pipelines = [Pipeline(f"p{number}", ("--cse",)) for number in range(40)]
    job = Job("plan", COMPILER, None, 0, None, (), None, None, remote=False)
    batches = list(Planner(job, pipelines, ["integers"]).counted(programs))
    assert [batch.pipeline for batch in batches[:40]] == pipelines
    drawn = sum(draw.programs for batch in batches for draw in batch.draws)
    assert drawn + sum(sum(batch.searched.values()) for batch in batches) == programs


def test_a_timed_campaign_soon_spends_most_programs_on_the_one_profile_that_its_pass_changes():
    job = Job("plan", COMPILER, None, 0, None, (), None, None, remote=False)
    plan, batches = Planner(job, [Pipeline("own", ("--own-pass",))], []), []
    for index in range(12):
        batches.append(batch := plan.timed(index, 0))
        tried = Counter({draw.stream: draw.programs for draw in batch.draws})
        worth = {stream: count * (0.1 if stream == Stream("control") else 1e-6) for stream, count in tried.items()}
        plan.learn(batch, BatchResult(tried=tried, worth=worth, seconds=0.1))
    assert 0.6 < share(batches[6:], lambda _, stream: stream == Stream("control")) < 1


def test_a_pass_of_a_stock_pipeline_starts_on_its_profiles():
    stock = [
        Pipeline("loops", ("--tile", "--cse"), profiles=("affine-nests",)),
        Pipeline("clean-up", ("--cse",)),
    ]
    assert likely_profiles(("--tile=size=3", "--own-pass"), stock) == {"affine-nests"}
    assert not likely_profiles(("--cse",), stock)


def test_a_timed_campaign_steers_away_from_a_known_fault_but_does_not_leave_it():
    plan, later = planner(None), []
    for index in range(120):
        later.append(batch := plan.timed(index, 0))
        tried = Counter({draw.stream: draw.programs for draw in batch.draws})
        costly = {s: 0.02 * n * (s.profile == "index" and batch.pipeline.name == "cse") for s, n in tried.items()}
        plan.learn(batch, BatchResult(tried=tried, worth=dict(tried), known_seconds=costly, seconds=1))
    faulty, sound = (
        share(later[20:], lambda batch, stream, name=name: (batch.pipeline.name, stream.profile) == (name, "index"))
        for name in ("cse", "canonicalize")
    )
    assert 0 < faulty < sound / 10
