"""Judge a function on several batches of sampled inputs."""

from __future__ import annotations

from dataclasses import replace

from mxfuzz.fuzz.judging.results import Result
from mxfuzz.fuzz.judging.subject import Lowered
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.oracles.compare import Comparison

# Dynamic sizes change with the seed.
_SEEDS, _INPUTS_A_SEED = 4, 4096
_SEVERITY = (Verdict.UNDEFINED, Verdict.AGREES, Verdict.UNSUPPORTED, Verdict.DIVERGENT)


def judge_samples(lowered: Lowered) -> tuple[Result, Comparison | None]:
    if not lowered.comparable:
        return lowered.judge(0)
    runs = [
        lowered.judge(lowered.sample(seed, _INPUTS_A_SEED)) for seed in range(_SEEDS if lowered.source.body.args else 1)
    ]
    result, comparison = max(runs, key=lambda run: (_SEVERITY.index(run[0].verdict), -len(run[0].readings)))
    left_out = sum(run.lanes_left_out for run, _ in runs)
    return replace(result, inputs_tried=sum(run.inputs_tried for run, _ in runs), lanes_left_out=left_out), comparison
