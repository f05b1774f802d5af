"""Runs many inputs through one process, and attributes each failure to the input that caused it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from mxfuzz.compiler.external.process import Finished, run
from mxfuzz.compiler.external.tool import TRIVIAL, Tool, abnormal, diagnostics, outcome
from mxfuzz.compiler.interface import Failure, Flags

# With --mlir-timing the tool ends each chunk with a report on stderr, which is not buffered. That shows which chunk a
# diagnostic belongs to, and which one the tool was in when it died or stalled.
_SPLIT = ("--split-input-file", "--mlir-timing")
_REPORT_TITLE = b"... Execution time report ..."
_REPORT = re.compile(r"===-+===\n +\.\.\. Execution time report \.\.\.\n(?:.*\n)*?.*%\)  Total\n")
_MARKER = "// -----\n"
# At the start of a line. A pattern that begins with plain text is searched for many times faster.
_AT_MARKER = re.compile(f"{_MARKER}(?<![^\n]{_MARKER})")
# The first chunk of a batch. Its report shows that the tool has started, and that no wrapper buffers stderr.
_LEADER = "module {}\n"
# A chunk that takes longer than this has stalled. Stock pipelines take under 2 microseconds a byte.
_STALL_SECONDS, _STALL_SECONDS_PER_BYTE = 0.15, 5e-6


def _stall(size: int) -> float:
    return _STALL_SECONDS + size * _STALL_SECONDS_PER_BYTE


@dataclass
class Batcher:
    """Compiles texts in batches.

    `seconds` is the timeout for one text alone. A text that stalls in a batch is run again alone to confirm the hang.
    """

    tool: Tool
    flags: Flags
    seconds: float
    # After this many confirmed hangs, a stall counts as one.
    confirmations: float = float("inf")
    # The input and the failure of each process that crashed where no chunk could be blamed for certain.
    unexplained: list[tuple[Sequence[str], Failure]] = field(default_factory=list)
    _stalled: bool = False

    def run(self, texts: Sequence[str], final: bool = True) -> list[str | Failure]:
        """Return the output for each text.

        Without `final`, stalls are not confirmed: the caller will retry in parts.
        """
        results: dict[int, str | Failure] = {}
        pending = [list(range(len(texts)))]
        while pending:
            if self._stalled and (hang := self._hangs_on_anything(results.values())):
                return [hang] * len(texts)
            batch = pending.pop()
            if len(batch) == 1:
                results[batch[0]] = self._alone(texts[batch[0]], final)
            elif batch:
                settled = self._together([texts[index] for index in batch], final)
                results.update((batch[position], result) for position, result in settled.items())
                rest = [index for index in batch if index not in results]
                pending += [rest] if settled else [rest[len(rest) // 2 :], rest[: len(rest) // 2]]
        return [results[index] for index in range(len(texts))]

    def _hangs_on_anything(self, results: Iterable[str | Failure]) -> Failure | None:
        """Once stalls are no longer confirmed, test whether even a trivial function hangs, to skip the rest."""
        if self.confirmations > 0 or not all(map(_is_hang, results)):
            return None
        self._stalled = False
        trivial = self._alone(TRIVIAL, final=False)
        return trivial if isinstance(trivial, Failure) and _is_hang(trivial) else None

    def _alone(self, text: str, final: bool) -> str | Failure:
        full_timeout = final and self.confirmations > 0
        done = self.tool.run(text.encode(), self.flags, self.seconds if full_timeout else _stall(len(text)))
        self.confirmations -= full_timeout and done.exceeded == "time"
        if done.code and not final and (failure := abnormal(done, done.stderr)) and failure.kind == "crash":
            self.unexplained.append(([text], failure))
        return outcome(done)

    def launch(self, texts: Sequence[str]) -> Finished:
        # The tool splits at the marker even inside a string, where an escape hides it.
        data = _MARKER.join([_LEADER, *(text.replace("// ---", r"/\2F ---") for text in texts)]).encode()
        # A wrapper may do all its work before the first report, or after the last. A slow start means a slow build.
        whole = self.tool.startup + _stall(len(data))
        allowed = [whole, *(_stall(len(text)) for text in texts), whole]

        def pace(stderr: bytearray) -> tuple[int, float]:
            done = min(stderr.count(_REPORT_TITLE), len(texts) + 1)
            return done, self.tool.startup + allowed[done]

        return run(self.tool.command(self.flags + _SPLIT), data, pace)

    def _together(self, texts: Sequence[str], final: bool) -> dict[int, str | Failure]:
        """Run the texts in one process, and return the outcomes that are certain, by position.

        If there are none, the caller halves the batch.
        """
        done = self.launch(texts)
        leader, *outputs = _AT_MARKER.split(done.stdout)
        *reports, last_output = _REPORT.split(done.stderr)
        logs = reports[1:]
        failure = abnormal(done, last_output)
        self._stalled = done.exceeded == "time"
        if failure is None:
            declined = not all(map(str.strip, [leader, *outputs]))
            if len(outputs) != len(texts) or declined != bool(done.code) or (declined and len(logs) != len(texts)):
                self.tool.check_flags(self.flags, self.seconds)
                return {}
            return dict(enumerate(map(_judge, outputs, logs if declined else [""] * len(texts))))
        blamed = bool(reports) and len(logs) < len(texts)
        if failure.kind == "crash" and not (blamed and final):
            self.unexplained.append((texts, failure))
        if not blamed:
            return {}
        # The last output may be cut short, and finished ones may have been lost in the tool's buffer.
        settled = dict(enumerate(map(_judge, outputs[:-1], logs)))
        confirm = failure.kind == "timeout" and final and self.confirmations > 0
        settled[len(logs)] = self._alone(texts[len(logs)], final) if confirm else failure
        return settled


def _is_hang(result: str | Failure) -> bool:
    return isinstance(result, Failure) and result.kind == "timeout"


def _judge(output: str, log: str) -> str | Failure:
    return output if output.strip() else Failure("rejected", diagnostics(log))
