"""Decides what each batch holds: more of what the pipeline changes, or in a gate, of where the builds differ."""

from __future__ import annotations

import math
import random
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import median

from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.scanner import suggestion
from mxfuzz.compiler.pipelines.stock import Pipeline, likely_profiles, stock_pipelines
from mxfuzz.fuzz.campaign.batch import Batch, BatchResult, Draw, Job, Stream
from mxfuzz.fuzz.campaign.mutants import Seed
from mxfuzz.fuzz.campaign.search import History
from mxfuzz.fuzz.generators import PROFILES, parts_of

# A compiler process costs as much as some tens of programs; a batch is also what a dead worker loses.
_SMALLEST, _LARGEST, _COUNTED = 40, 256, 100
_BATCH_SECONDS = 1.5
# The programs for each pipeline in the first round of a timed campaign with several. A gate simulates few of its
# programs, and can afford a whole batch.
_FIRST_ROUND = 16
# A pipeline that is not yet checked goes before the others until it has had this many programs.
_CATCH_UP = 300
_SURVEY_PER_STREAM = 4
# The weight of a stream that has not been tried, at most. It is this many times higher for a likely profile.
_UNTRIED, _LIKELY = 0.3, 20
# Once the passes change something, trying other streams gets half of the programs when each has had this many on
# average, and less from there on, down to the second figure.
_TRIES_AT_HALF, _LEAST_EXPLORATION = 3, 0.1
# The weight of an enumeration of single ops against free-form programs. Its best programs come first, so the weight
# starts at the first figure, is halved after as many programs as the second, and stays above the third.
_SINGLES, _SINGLES_HALVED, _LATE_SINGLES = 0.6, 200, 0.1
# In a gate, the weight of programs on which the builds differ.
_DIFFERING = 10
# A change to a folder shows under every pass. So until the builds differ, a gate gives single ops on constants their
# full weight only in its first pipeline, and this share of it in the others.
_FOLDED_ELSEWHERE = 0.2
# With fewer programs than this on which the builds differ, a gate has hardly looked at the difference.
_THIN_EVIDENCE = 10
# Steering away from known faults, in a timed campaign. A stream's weight is halved where each of its programs costs
# this many seconds in known faults. It keeps this share of its weight, so that a second fault there is still found.
_KNOWN_SECONDS, _LEAST_WEIGHT = 0.0006, 0.03
# A pipeline pays this many times over for time on known faults, but never more than the second figure for a batch.
_KNOWN_PRICE, _HIGHEST_PRICE = 12, 6
# Both rise by this factor while known faults have more than this share of a campaign past these seconds of work.
_SURCHARGE, _KNOWN_SHARE, _SETTLED_SECONDS = 3, 0.1, 240
# What a stream has cost is forgotten over this many programs, since the first sight of a fault costs the most.
_MEMORY = 100
# In a timed campaign, streams share time and not programs. A usual program takes the first of these seconds, and any
# takes the second to be made and compiled.
_USUAL_SECONDS, _MAKING_SECONDS = 0.008, 0.002
# The share of a batch that a search chooses.
_SEARCHED = 0.5
# A slow seed counts as this many more programs in the size of a batch.
_SLOW = 8
# The seeds that a batch may take ops from, of its own pipeline and of any.
_DONORS = 4


@dataclass
class _Track:
    """One pipeline's streams and what they have yielded."""

    pipeline: Pipeline
    streams: list[Stream]
    folded_elsewhere: bool
    likely: frozenset[str]
    seeds: Sequence[Seed] = ()
    drawn: Counter[Stream] = field(default_factory=Counter)
    tried: Counter[Stream] = field(default_factory=Counter)
    # The total worth of the programs that were `rated`: those of the batches that told folding from real work.
    rated: Counter[Stream] = field(default_factory=Counter)
    worth: dict[Stream, float] = field(default_factory=lambda: defaultdict(float))
    # The median worth of a program, over the streams. Passes that change most streams likely change an untried one.
    usual_worth: float = 0.0
    exploration: float = _UNTRIED
    differed: Counter[Stream] = field(default_factory=Counter)
    # The recent CPU seconds for each program that went into known faults.
    known_cost: dict[Stream, float] = field(default_factory=lambda: defaultdict(float))
    comparing_seconds: dict[Stream, float] = field(default_factory=lambda: defaultdict(float))
    seconds: float = 0.0
    size: int = _SMALLEST
    history: History = field(default_factory=History)

    def _priority(self, stream: Stream) -> float:
        return self.seeds[stream.seed].weight if self.seeds else PROFILES[stream.profile].priority

    def scaled(self, size: int) -> int:
        """A batch of slow seeds is smaller."""
        slow = sum(seed.weight for seed in self.seeds if seed.is_slow)
        return max(1, round(size / (1 + _SLOW * slow / sum(seed.weight for seed in self.seeds)))) if slow else size

    def _yield(self, stream: Stream) -> float:
        """What the stream has shown so far. The square roots keep one in play that is seldom changed."""
        differed = self.differed[stream] / (self.tried[stream] + 1)
        return math.sqrt((self.worth[stream] + self.usual_worth) / (self.rated[stream] + 1)) + _DIFFERING * math.sqrt(
            differed
        )

    def _doubt(self, stream: Stream) -> float:
        return (_LIKELY if stream.profile in self.likely else 1) / (self.tried[stream] + 1)

    def limit_exploration(self) -> None:
        """Keep the many streams that the passes never change from crowding out the few that they do."""
        self.usual_worth = median([self.worth[stream] / count for stream, count in self.rated.items()] or [0])
        if total := sum(map(self._yield, self.streams)):
            share = max(_LEAST_EXPLORATION, 1 / (1 + self.tried.total() / (_TRIES_AT_HALF * len(self.streams))))
            self.exploration = min(_UNTRIED, share * total / max(1 - share, 0.01) / sum(map(self._doubt, self.streams)))

    def weight(self, stream: Stream) -> float:
        seconds = self.comparing_seconds[stream] / (self.tried[stream] + 1)
        slowness = (seconds + _MAKING_SECONDS) / _USUAL_SECONDS if seconds else 1
        weight = self._yield(stream) / slowness + self.exploration * self._doubt(stream) / max(1, slowness)
        weight *= self._priority(stream)
        if stream.singles:
            weight *= max(_LATE_SINGLES, _SINGLES / (1 + self.drawn[stream] / _SINGLES_HALVED))
            if self.folded_elsewhere and stream.singles != "arguments" and not self.differed:
                weight *= _FOLDED_ELSEWHERE
        return weight * max(_LEAST_WEIGHT, 1 / (1 + self.known_cost[stream] / _KNOWN_SECONDS))

    @property
    def time_share(self) -> float:
        """How much time the pipeline deserves, relative to the others."""
        tried = self.tried.total() + 1
        breadth = math.sqrt(sum(self._priority(s) for s in self.streams if not s.singles)) * (
            0.2 + math.sqrt(sum(self.worth.values()) / (self.rated.total() + 1))
        )
        return breadth + 2 * _DIFFERING**2 * math.sqrt(self.differed.total() / tried)

    def draws(self, counts: Counter[Stream], share: float) -> tuple[Draw, ...]:
        draws = tuple(Draw(stream, count, self.drawn[stream], share) for stream, count in sorted(counts.items()))
        self.drawn.update(counts)
        return draws


class Planner:
    def __init__(
        self,
        job: Job,
        pipelines: Sequence[Pipeline],
        profiles: Sequence[str],
        seeds: Mapping[str, Sequence[Seed]] | None = None,
    ) -> None:
        """With `seeds`, each pipeline gets mutants of its own seeds, and no generated program."""
        self.job, self.tracks = job, dict[str, _Track]()
        self._seconds = self._known_seconds = 0.0
        features = (job.base or job.compiler).features
        for name in (*profiles, *(name for p in pipelines for name in (*p.profiles, *p.skip_profiles))):
            if name not in PROFILES:
                hint = suggestion(name, PROFILES) or "; see `mxfuzz list profiles`"
                raise InputError(f"unknown profile '{name}'{hint}")
        usable = {name: profile for name, profile in PROFILES.items() if profile.available(features)}
        stock = stock_pipelines(job.base or job.compiler) if not all(p.profiles for p in pipelines) else []
        self._donors = [seed.program for own in (seeds or {}).values() for seed in own]
        for pipeline in pipelines:
            if seeds:
                streams = [Stream("", seed=number) for number in range(len(seeds[pipeline.name]))]
                self.tracks[pipeline.name] = track = _Track(pipeline, streams, False, frozenset(), seeds[pipeline.name])
                track.size = track.scaled(_SMALLEST)
                continue
            wanted = profiles or pipeline.profiles or usable
            names = [name for name in wanted if name in usable and name not in pipeline.skip_profiles]
            streams = [Stream(name) for name in names]
            if not job.min_ops:
                streams += [Stream(name, part) for name in names for part in parts_of(usable[name])]
            if streams:
                likely = frozenset() if pipeline.profiles or profiles else likely_profiles(pipeline.flags, stock)
                self.tracks[pipeline.name] = _Track(
                    pipeline.generating_scripts(), streams, bool(job.base and self.tracks), likely
                )
        if not self.tracks:
            asked = ", ".join(profiles) or "every profile"
            raise InputError(f"{job.compiler.name} lacks the ops or types of {asked}, or each pipeline skips them")

    def _batch(self, track: _Track, index: int, size: int, share: float = 0.0) -> Batch:
        rng = random.Random(f"{self.job.seed} {index}")
        streams = track.streams
        if track.pipeline.rewrites:
            # The order of the passes is drawn to fit the batch, so its programs should be alike.
            streams = rng.choices(streams, list(map(track.weight, streams)), k=2)
        counts = Counter(rng.choices(streams, list(map(track.weight, streams)), k=size))
        batch = Batch(self.job, index, track.pipeline, track.draws(counts, share))
        if not track.seeds:
            return batch
        seeds = {stream.seed: track.seeds[stream.seed].program for stream in sorted(counts)}
        donors = [
            *(seed.program for seed in rng.choices(track.seeds, k=_DONORS)),
            *rng.choices(self._donors, k=_DONORS),
        ]
        return replace(batch, seeds=seeds, donors=tuple(donors))

    def _searching(self, track: _Track, index: int, size: int, share: float = 0.0) -> Batch:
        """A batch that leaves some of its programs to a search. A profile with more rules has more to search."""
        if track.pipeline.rewrites or track.seeds:
            return self._batch(track, index, size, share)
        rng = random.Random(f"search {self.job.seed} {index}")
        streams = [stream for stream in track.streams if not stream.singles]
        weights = [track.weight(s) * PROFILES[s.profile].breadth * track.history.promise(s.profile) for s in streams]
        chosen = rng.choices(streams, weights, k=0 if self.job.min_ops else int(size * _SEARCHED))
        searched = Counter(stream.profile for stream in chosen)
        guide = track.history.guide(searched, rng) if searched else None
        return replace(self._batch(track, index, size - len(chosen), share), searched=searched, guide=guide)

    def learn(self, batch: Batch, outcome: BatchResult) -> None:
        track = self.tracks[batch.pipeline.name]
        track.history.learn(outcome.progress)
        track.tried.update(outcome.tried)
        track.differed.update(outcome.differed)
        if batch.checks_folding:
            track.rated.update(outcome.tried)
            for stream, worth in outcome.worth.items():
                track.worth[stream] += worth
        track.limit_exploration()
        for stream, seconds in outcome.comparing_seconds.items():
            track.comparing_seconds[stream] += seconds
        for stream, seconds in outcome.known_seconds.items():
            before = min(_MEMORY, track.tried[stream] - outcome.tried[stream])
            track.known_cost[stream] = (before * track.known_cost[stream] + seconds) / (before + outcome.tried[stream])
        known = sum(outcome.known_seconds.values())
        self._seconds, self._known_seconds = self._seconds + outcome.seconds, self._known_seconds + known
        too_much = self._seconds > _SETTLED_SECONDS and self._known_seconds > _KNOWN_SHARE * self._seconds
        penalty = min(_KNOWN_PRICE * known, (_HIGHEST_PRICE - 1) * outcome.seconds) * (_SURCHARGE if too_much else 1)
        track.seconds += outcome.seconds + penalty - _BATCH_SECONDS
        affordable = outcome.tried.total() * _BATCH_SECONDS / max(outcome.seconds, 1e-3)
        track.size = int(min(_LARGEST, max(track.scaled(_SMALLEST), (track.size + affordable) / 2)))

    def surveys(self, programs: int) -> Iterator[Batch]:
        """The batches that fix the weights under `--programs`. Every shard runs them all, and so plans alike."""
        if programs < _SMALLEST * len(self.tracks):
            return
        each = _SURVEY_PER_STREAM * (3 if len(self.tracks) < 4 else 1)
        for track in self.tracks.values():
            if track.pipeline.rewrites or track.seeds:
                continue
            draws = tuple(Draw(stream, each, start=0, share=0.5) for stream in track.streams)
            searched = {s.profile: each // 2 for s in track.streams if not (s.singles or self.job.min_ops)}
            guide = track.history.guide(searched, random.Random(0)) if searched else None
            yield Batch(self.job, -1, track.pipeline, draws, survey=True, searched=searched, guide=guide)

    def counted(self, programs: int) -> Iterator[Batch]:
        """The same batches for the same seed, however many workers or shards there are."""
        tracks = list(self.tracks.values())
        size = min(_COUNTED, math.ceil(programs / max(8, len(tracks))))
        sizes = [min(size, programs - start) for start in range(0, programs, size)]
        if len(sizes) < (needed := min(programs, len(tracks))):
            # Rounding the size up left the last pipelines without a batch.
            sizes = [len(range(index, programs, needed)) for index in range(needed)]
        for index, size in enumerate(sizes):
            yield self._searching(tracks[index % len(tracks)], index, size)

    def first_batch(self, pipeline: str, index: int) -> Batch:
        """A small batch that does not depend on what has been learned, so that a resumed campaign can run it again."""
        track = self.tracks[pipeline]
        blank = _Track(track.pipeline, track.streams, track.folded_elsewhere, track.likely, track.seeds)
        batch = self._batch(blank, index, track.scaled(_SMALLEST if self.job.base else _FIRST_ROUND))
        track.drawn |= blank.drawn
        track.seconds += _BATCH_SECONDS
        return batch

    def catching_up(self, unchecked: Collection[str]) -> list[str]:
        """Those of the pipelines with too little evidence that are still worth a batch out of turn."""
        return [name for name, track in self.tracks.items() if name in unchecked and track.drawn.total() < _CATCH_UP]

    @property
    def has_thin_difference(self) -> bool:
        """Whether the builds of a gate differ in some pipeline, but on few programs so far."""
        return any(0 < track.differed.total() < _THIN_EVIDENCE for track in self.tracks.values())

    def timed(self, index: int, share: float, urgent: Sequence[str] = ()) -> Batch:
        """A batch for the least tried `urgent` pipeline, or else for the one furthest behind its share of time."""
        if urgent:
            track = min((self.tracks[name] for name in urgent), key=lambda track: track.drawn.total())
        else:
            track = min(self.tracks.values(), key=lambda track: track.seconds / track.time_share)
        track.seconds += _BATCH_SECONDS
        return self._searching(track, index, track.scaled(_SMALLEST) if urgent else track.size, share)
