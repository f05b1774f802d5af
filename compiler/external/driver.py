"""Runs any tool with the command line of `mlir-opt` as a `Compiler`."""

from __future__ import annotations

import codecs
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from textwrap import dedent
from typing import Any
from weakref import WeakValueDictionary

from mxfuzz.compiler.external import iree
from mxfuzz.compiler.external.actions import LOG, rewrites_in
from mxfuzz.compiler.external.atomics import probe_kinds, renumber
from mxfuzz.compiler.external.batching import Batcher
from mxfuzz.compiler.external.merging import can_merge, merge, unmerge
from mxfuzz.compiler.external.probe import probe_features, probe_version
from mxfuzz.compiler.external.process import run
from mxfuzz.compiler.external.tool import TRIVIAL, WITH_RESOURCES, Tool, outcome
from mxfuzz.compiler.interface import BrokenBuild, Failure, Flags, Rewrite
from mxfuzz.compiler.ir.errors import InputError, ParseError
from mxfuzz.compiler.ir.generic.printer import print_generic
from mxfuzz.compiler.ir.generic.reader import read_generic
from mxfuzz.compiler.ir.limits import LIMITS
from mxfuzz.compiler.ir.ops import Op, Program, functions
from mxfuzz.compiler.ir.resources import RESOURCE
from mxfuzz.compiler.pipelines.flags import clean_flags, unstopped
from mxfuzz.compiler.pipelines.permissions import permissions
from mxfuzz.compiler.pipelines.scripts import refusal, silenced, with_script_of
from mxfuzz.compiler.pipelines.symbols import find_function

_SHORT_TIMEOUT_SECONDS = 1.0
_SHORT_TIMEOUT_CONFIRMATIONS = 1
# Each module costs the tool a new MLIRContext. Beyond this many programs in one, that cost is negligible.
_LARGEST_GROUP = 32
_MOST_HISTORIES = 2048
_UNLOADED_DIALECT = re.compile(
    r"[`'](\w+)\.\S+ (?:but it isn't known in this MLIRContext|op created with unregistered dialect)"
)


@dataclass
class _History:
    """Statistics of a pipeline's earlier batches. They affect how long a batch takes, never its outcomes."""

    programs: int = 0
    failures: int = 0
    hangs: int = 0
    # Dialects whose ops a pass creates without loading the dialect.
    dialects: set[str] = field(default_factory=set)

    def group_size(self) -> int:
        """How many programs to merge, so that at most about a quarter of the modules fail and need a second run."""
        return max(1, min(_LARGEST_GROUP, (self.programs + 32) // (4 * (self.failures + 1))))

    def preamble(self) -> str:
        """An unused alias that makes the parser load the dialects, which it does for any attribute name's prefix."""
        return f"#load = {{{', '.join(f'{name}.load' for name in sorted(self.dialects))}}}\n" if self.dialects else ""


@dataclass
class _Build:
    """What a compiler shares with its `with_short_timeout` copies."""

    tool: Tool
    seconds: float
    history: dict[Flags, _History] = field(default_factory=dict)

    @cached_property
    def features(self) -> frozenset[str]:
        return probe_features(self.tool, self.seconds)

    @cached_property
    def version(self) -> str:
        return probe_version(self.tool, self.seconds)

    @cached_property
    def atomic_kinds(self) -> dict[int, int]:
        return probe_kinds(self.tool, self.seconds)

    def history_of(self, flags: Flags) -> _History:
        """The flags that were used longest ago are forgotten, as drawn orders of passes never end."""
        self.history[flags] = found = self.history.pop(flags, None) or _History()
        if len(self.history) > _MOST_HISTORIES:
            del self.history[next(iter(self.history))]
        return found

    def outgoing(self, module: Op) -> str:
        return renumber(print_generic(module), lambda: self.atomic_kinds)

    def incoming(self, text: str) -> str:
        return renumber(text, lambda: {theirs: ours for ours, theirs in self.atomic_kinds.items()})

    def __getstate__(self) -> dict[str, Any]:
        """Probe the build before pickling, so that the workers need not."""
        return {**vars(self), "features": self.features, "version": self.version}


@dataclass(frozen=True, eq=False)
class ExternalCompiler:
    """A tool with the command line of `mlir-opt`. Make one with `ExternalCompiler.open`."""

    _build: _Build
    _seconds: float
    _confirmations: float = float("inf")

    @staticmethod
    def open(name: str, path: str, timeout: float | None = None) -> ExternalCompiler:
        """Start the tool once to test it. Raises `InputError` unless it can print back a trivial function."""
        seconds = timeout or LIMITS.compiler_seconds
        tool = Tool(name, path)
        done = tool.ask(TRIVIAL.encode(), (), max(seconds, LIMITS.compiler_seconds))
        result = outcome(done)
        problem = result.message if isinstance(result, Failure) else None
        if isinstance(result, str):
            try:
                if not any(entry == ("f",) for entry, _ in functions(read_generic(result))):
                    problem = "the function is not in its output"
            except InputError as error:
                problem = f"its output is not MLIR in generic form ({error})"
        if problem is not None:
            # With 126 or 127, a wrapper script says that it could not start the tool that it names.
            died = isinstance(result, Failure) and result.kind in ("crash", "timeout") and done.code not in (126, 127)
            message = f"{name} does not work like mlir-opt on a trivial function: {problem or 'exit code 1'}"
            raise BrokenBuild(message) if died else InputError(message)
        tool.startup = done.seconds
        return ExternalCompiler(_Build(tool, max(seconds, LIMITS.compiler_seconds)), seconds)

    @property
    def name(self) -> str:
        return self._build.tool.name

    @property
    def version(self) -> str:
        return self._build.version

    @property
    def features(self) -> frozenset[str]:
        return self._build.features

    def with_short_timeout(self) -> ExternalCompiler:
        return replace(
            self, _seconds=min(self._seconds, _SHORT_TIMEOUT_SECONDS), _confirmations=_SHORT_TIMEOUT_CONFIRMATIONS
        )

    def check_flags(self, flags: Flags) -> None:
        for before, flag in zip(("", *flags), flags, strict=False):
            if not flag.startswith(("-", "%")) and before != "-o" and flag not in clean_flags(flags):
                raise InputError(f"{flag!r} is not a pass flag. Quote a pass together with its options")
        # A tool refuses its flags before it runs a pass, so a pass that hangs need not be waited for.
        self._build.tool.check_flags(clean_flags(flags), min(self._seconds, _SHORT_TIMEOUT_SECONDS))

    def declared_readings(self, flags: Flags) -> tuple[str, ...]:
        return permissions(flags)

    def read(self, data: bytes, file: str, first_line: int = 1) -> Op:
        if len(data) > LIMITS.file_bytes:
            raise InputError(f"{file}: larger than the limit of {LIMITS.file_bytes >> 20} MiB")
        data = data.removeprefix(codecs.BOM_UTF8)
        flags = ("--allow-unregistered-dialect",)
        done = self._build.tool.ask(data, flags, self._build.seconds)
        result = outcome(done)
        if isinstance(result, str):
            if RESOURCE in result:
                result += _resources(outcome(self._build.tool.ask(data, (*flags, WITH_RESOURCES), self._build.seconds)))
            try:
                return read_generic(self._build.incoming(result))
            except ParseError as error:
                raise InputError(f"{file}: cannot read what {self.name} prints for it: {error.cause}") from error
        if place := re.search(r"^<stdin>:([1-9]\d*):(\d+): error: (.*)", done.stderr, re.MULTILINE):
            raise ParseError(place[3], int(place[1]) + first_line - 1, int(place[2]), file)
        raise InputError(f"{file}: {self.name} cannot read it: {result.message}")

    def print(self, module: Op) -> str:
        generic = self._build.outgoing(module)
        done = run(
            [self._build.tool.path, "--mlir-print-local-scope"], generic.encode(), lambda _: (0, self._build.seconds)
        )
        text = done.stdout.strip() if done.code == 0 else ""
        # The tool wraps even one function in a module, which it also reads without.
        bare = re.fullmatch(r"module \{\n(?!  module)(.*)\n\}", text, re.DOTALL)
        return f"{dedent(bare[1]) if bare else text}\n" if text else generic

    def compile(self, programs: Sequence[Program], flags: Flags) -> list[Program | Failure]:
        flags = clean_flags(flags)
        history = self._build.history_of(unstopped(flags))
        if flags != unstopped(flags):
            # The debug counter counts per chunk, so nothing is merged. These failures stay out of the history.
            return self._compile_loading_dialects(programs, flags, history, group_size=1)
        results = self._compile_loading_dialects(programs, flags, history, history.group_size())
        failures = [result.kind for result in results if isinstance(result, Failure)]
        if programs and failures.count("rejected") == len(programs):
            self._build.tool.check_flags(flags, self._seconds)
        history.programs += len(programs)
        history.failures += len(failures)
        history.hangs += failures.count("timeout")
        return results

    def rewrites(self, program: Program, flags: Flags) -> list[Rewrite]:
        flags = clean_flags(flags)
        (source,) = iree.adapt([program], flags)
        if isinstance(source, Failure):
            return []
        if self._refusal(source, text := self._build.outgoing(silenced(source).module)):
            return []
        preamble = self._build.history.get(flags, _History()).preamble()
        done = self._build.tool.run((preamble + text).encode(), (*flags, LOG), self._seconds)
        return [] if done.exceeded else list(rewrites_in(done.stdout))

    def _refusal(self, source: Program, text: str) -> Failure | None:
        """An untrusted case must not run a pass through its script that is refused in its flags."""
        reason = refusal(source.module, text, self.features) if "transform." in text else None
        return Failure("rejected", reason) if reason else None

    def _compile_loading_dialects(
        self, programs: Sequence[Program], flags: Flags, history: _History, group_size: int
    ) -> list[Program | Failure]:
        """Compile, and retry with a dialect preloaded whenever a pass fails because it was not loaded."""
        results = iree.adapt(programs, flags)
        sources = {index: source for index, source in enumerate(results) if isinstance(source, Program)}
        while sources:
            for index, result in self._compile(sources, flags, history, group_size).items():
                results[index] = result
            unloaded = {index: name for index in sources if (name := _unloaded_dialect(results[index]))}
            sources = {index: sources[index] for index, name in unloaded.items() if name not in history.dialects}
            history.dialects.update(unloaded.values())
        return results

    def _compile(
        self, sources: dict[int, Program], flags: Flags, history: _History, size: int
    ) -> dict[int, Program | Failure]:
        """Compile merged modules first, then one by one the programs that cannot merge or whose module failed."""
        batcher = Batcher(self._build.tool, flags, self._seconds, self._confirmations - history.hangs)
        texts = {index: self._build.outgoing(silenced(source).module) for index, source in sources.items()}
        preamble = history.preamble()
        results: dict[int, Program | Failure] = {i: no for i in texts if (no := self._refusal(sources[i], texts[i]))}
        mergeable = [i for i in sources if size > 1 and i not in results and can_merge(sources[i], texts[i])]
        # Merging a few programs saves less than a failed module would cost in a second process.
        if len(mergeable) > _LARGEST_GROUP // 2:
            groups = [mergeable[start : start + size] for start in range(0, len(mergeable), size)]
            modules = [preamble + merge([texts[index] for index in group]) for group in groups]
            for group, output in zip(groups, batcher.run(modules, final=False), strict=True):
                parts = unmerge(output, len(group)) if isinstance(output, str) else []
                for index, part in zip(group, parts, strict=False):
                    if part and RESOURCE not in part:
                        result = _load(self._build.incoming(part), sources[index], flags)
                        if isinstance(result, Program):
                            results[index] = result
        chunks = {index: preamble + texts[index] for index in sources if index not in results}
        outputs = dict(zip(chunks, batcher.run(list(chunks.values())), strict=True))
        outputs |= self._find_invalid(chunks, outputs, flags) | self._add_resources(chunks, outputs, flags)
        results |= self._read_outputs(outputs, sources, flags)
        if flaky := _flaky(batcher, list(results.values())):
            results[next(iter(chunks), next(iter(sources)))] = flaky
        return results

    def _find_invalid(
        self, chunks: dict[int, str], outputs: dict[int, str | Failure], flags: Flags
    ) -> dict[int, str | Failure]:
        """Find the errors that come from the verifier and not from a pass: they vanish with --verify-each=false."""
        doubtful = {
            index: output.message
            for index, output in outputs.items()
            if isinstance(output, Failure)
            and output.kind == "rejected"
            and output.message.startswith("error: ")
            and not output.message.startswith("error: failed to legalize")
        }
        unverified = Batcher(self._build.tool, (*flags, "--verify-each=false"), self._seconds, confirmations=0)
        again = unverified.run([chunks[index] for index in doubtful])
        return {
            index: Failure("invalid", message)
            for (index, message), second in zip(doubtful.items(), again, strict=True)
            if not (isinstance(second, Failure) and message.partition("\n")[0] in second.message)
        }

    def _add_resources(
        self, chunks: dict[int, str], outputs: dict[int, str | Failure], flags: Flags
    ) -> dict[int, str | Failure]:
        """Compile again to get the data of the outputs' `dense_resource` constants, which a pass may change."""
        using = {index: output for index, output in outputs.items() if isinstance(output, str) and RESOURCE in output}
        again = Batcher(self._build.tool, (*flags, WITH_RESOURCES), self._seconds).run([chunks[i] for i in using])
        return {index: output + _resources(full) for (index, output), full in zip(using.items(), again, strict=True)}

    def _read_outputs(
        self, outputs: dict[int, str | Failure], sources: dict[int, Program], flags: Flags
    ) -> dict[int, Program | Failure]:
        """Parse the outputs. One that our reader cannot parse is `invalid` only if the compiler cannot either."""
        results: dict[int, Program | Failure] = {}
        unread: dict[int, str] = {}
        for index, output in outputs.items():
            result = (
                output if isinstance(output, Failure) else _load(self._build.incoming(output), sources[index], flags)
            )
            if not isinstance(result, InputError):
                results[index] = result
            elif isinstance(output, str) and '"builtin.module"' in output:
                results[index] = Failure("rejected", f"mxfuzz cannot read the compiler's output: {result}")
                unread[index] = output
            else:
                results[index] = Failure("invalid", f"the output is not MLIR in generic form: {result}")
        reread = Batcher(self._build.tool, (), self._seconds).run(list(unread.values()))
        for index, again in zip(unread, reread, strict=True):
            if isinstance(again, Failure):
                message = f"{again.message}\n  when the compiler reads its own output".strip()
                results[index] = Failure("invalid", message, stack=again.stack)
        return results


# The two builds of a gate mostly print the same for a batch. An output is read once while its program is in use.
_LOADED: WeakValueDictionary[tuple[str, Program, Flags], Program] = WeakValueDictionary()


def _resources(output: str | Failure) -> str:
    """The resource section at the end of an output, if it has one."""
    return "".join(output.partition("\n{-#")[1:]) if isinstance(output, str) else ""


def _load(output: str, source: Program, flags: Flags) -> Program | Failure | InputError:
    if not output.strip():
        return Failure("invalid", "the compiler succeeded and printed nothing")
    if loaded := _LOADED.get(key := (output, source, flags)):
        return loaded
    try:
        module = read_generic(output)
    except InputError as error:
        return error
    found = find_function(source, module, flags)
    return _LOADED.setdefault(key, with_script_of(source, found)) if isinstance(found, Program) else found


def _unloaded_dialect(result: Program | Failure) -> str | None:
    found = _UNLOADED_DIALECT.search(result.message) if isinstance(result, Failure) else None
    return found[1] if found else None


def _flaky(batcher: Batcher, results: Sequence[Program | Failure]) -> Failure | None:
    """Report a crash of a batch that no single program causes and that does not happen again."""
    if not batcher.unexplained or any(isinstance(result, Failure) and result.kind == "crash" for result in results):
        return None
    texts, failure = batcher.unexplained[0]
    if batcher.launch(texts).code not in (0, 1):
        return None
    message = f"only sometimes, and perhaps on another program of the batch: {failure.message}"
    return replace(failure, message=message)
