"""Declares the `mxfuzz` command. Each subcommand's module is imported only when it runs, so `--help` is quick."""

from __future__ import annotations

import importlib
import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import click

from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.fuzz.judging.verdicts import Exit

_FILE = click.Path(dir_okay=False, path_type=Path)
_FOLDER = click.Path(file_okay=False, path_type=Path)
_ANY_PATH = click.Path(path_type=Path)
_COUNT = click.IntRange(min=1)
# The exit code that a shell reports after SIGINT.
_INTERRUPTED = 130
# `git bisect run` skips a commit on 125 and stops above 127. It takes any other code but 0 for a bad commit.
_SKIP_COMMIT, _STOP_BISECTION = 125, 128
_FOR_BISECT = {Exit.COULD_NOT_TELL: _SKIP_COMMIT, Exit.BAD_INPUT: _STOP_BISECTION}


def _option(name: str, text: str, *names: str, **settings: Any) -> click.Option:
    return click.Option([f"--{name}", *names], help=text, **settings)


_PARAMETERS: dict[str, click.Parameter] = {
    "FILE": click.Argument(["file"], type=_FILE),
    "TESTS": click.Argument(["file"], type=_ANY_PATH, metavar="FILE_OR_FOLDER..."),
    "CASES": click.Argument(["paths"], type=_ANY_PATH, nargs=-1, required=True, metavar="CASE_OR_FOLDER..."),
    "DIRS": click.Argument(["paths"], type=_FOLDER, nargs=-1, required=True, metavar="DIR..."),
    "FLAGS": click.Argument(["flags"], type=click.UNPROCESSED, nargs=-1, metavar="[-- FLAGS]"),
    "WHAT": click.Argument(["what"], type=click.Choice(["pipelines", "profiles", "formats", "readings", "ops"])),
    "compiler": _option(
        "compiler", "builtin, a name or a path. Default: mlir-opt, else the newest mlir-opt-NN, else builtin."
    ),
    "compilers": _option(
        "compiler", "builtin, a name or a path. Repeat it to compare builds.", "compilers", multiple=True
    ),
    "base": _option("base", "The compiler before the change.", required=True),
    "head": _option("head", "The compiler after the change.", required=True),
    "pipeline": _option("pipeline", "A stock or configured pipeline. Repeatable.", "pipelines", multiple=True),
    "profile": _option("profile", "Draw programs only from this profile. Repeatable.", "profiles", multiple=True),
    "target": _option("target", "cpu, gfx942, gfx950, ... Default: from chipset= in the flags."),
    "reading": _option("reading", "Accept these readings.", "readings", multiple=True, metavar="NAME=VALUE[,VALUE]"),
    "max-ulp": _option(
        "max-ulp", "Make it a finding when an op such as exp is further off than this.", type=click.IntRange(min=0)
    ),
    "input": _option("input", "One for each argument: bits, a number or a [list].", "inputs", multiple=True),
    "function": _option("function", "Only the function of this name."),
    "time": _option("time", "How long, such as 30s or 10m. Default: 10m for run, 5m for gate."),
    "programs": _option("programs", "How many programs, in place of --time. Repeatable with --seed.", type=_COUNT),
    "min-ops": _option("min-ops", "Only programs of at least this many ops.", type=click.IntRange(1, 2000)),
    "seed": _option("seed", "Default: a random one, which is printed.", type=int),
    "seeds": _option(
        "seeds", "Mutate the functions of this lit file or folder. Repeatable.", type=_ANY_PATH, multiple=True
    ),
    "jobs": _option("jobs", "Worker processes. Default: one a core.", type=_COUNT),
    "scheduler": _option("scheduler", "Run on the Dask cluster at this address.", metavar="ADDRESS"),
    "shard": _option("shard", "Run part I of N, from 1/N to N/N.", metavar="I/N"),
    "resume": _option("resume", "Carry on with the campaign in --out.", is_flag=True),
    "known": _option("known", "A folder of accepted cases. Repeatable.", type=_FOLDER, multiple=True),
    "no-corpus": _option("no-corpus", "Leave out the shipped corpus, so that its faults are new.", is_flag=True),
    "out": _option("out", "Where to save findings.", type=_FOLDER),
    "page": _option("out", "The HTML file to write. Default: report.html in the first folder.", type=_ANY_PATH),
    "junit": _option("junit", "Also write JUnit XML here.", type=_FILE),
    "markdown": _option("markdown", "Also write Markdown here, for a job summary or a comment.", type=_FILE),
    "against": _option("against", "A file that is already lowered, in place of passes.", type=_FILE),
    "via": _option("via", "Passes that you trust, which lower ops unknown to mxfuzz.", metavar="FLAGS", default=""),
    "exhaustive": _option("exhaustive", "Try every input, however long it takes.", is_flag=True),
    "prove": _option("prove", "Settle each function over all inputs with a solver: the extra `prove`.", is_flag=True),
    "prove-time": _option("prove-time", "The solver's CPU time for one function. Default: 30s."),
    "trace": _option("trace", "Print every op's results too.", is_flag=True),
    "generic": _option("generic", "Print generic syntax.", is_flag=True),
    "bisect": _option("bisect", "Exit codes for `git bisect run`: 125 to skip a build, 128 to stop.", is_flag=True),
    "reason": _option("reason", "Why the finding is accepted.", required=True),
    "site": _option("site", "Also accept every other symptom at the site of each case.", is_flag=True),
    "link": _option("link", "The upstream report or ticket."),
    "timeout": _option("timeout", "The compiler's time for one function. Default: 10s."),
    "config": _option("config", "Default: the nearest mxfuzz.toml.", type=_FILE),
    "json": _option("json", "Print one JSON document, and nothing else, on stdout.", "as_json", is_flag=True),
}
_CAMPAIGN = (
    "pipeline profile target reading max-ulp time programs min-ops seed seeds jobs scheduler known no-corpus"
    " out junit markdown"
)
# The module and function, the parameters, and the help.
_COMMANDS = {
    "run": (
        "campaigns.run",
        f"compiler {_CAMPAIGN} shard resume timeout FLAGS",
        "Generate programs, and reduce and save what diverges.",
    ),
    "gate": (
        "campaigns.gate",
        f"base head {_CAMPAIGN} timeout FLAGS",
        "Fail only for what --head gets wrong and --base gets right.",
    ),
    "check": (
        "check.check",
        "TESTS compiler pipeline against via input function exhaustive prove prove-time target reading max-ulp jobs"
        " scheduler out timeout FLAGS",
        "Validate each function of files or folders through the passes: by default those of its RUN lines.",
    ),
    "eval": (
        "functions.evaluate",
        "FILE compiler pipeline input function trace target reading max-ulp timeout FLAGS",
        "Print what a function computes: by the reference, or after the passes.",
    ),
    "opt": ("functions.opt", "FILE pipeline generic FLAGS", "Print what the built-in compiler makes of FILE."),
    "repro": (
        "cases.repro",
        "CASES compilers bisect target reading max-ulp timeout",
        "Replay saved cases on any compiler.",
    ),
    "accept": ("cases.accept", "CASES known reason link site", "Save findings in a folder of known cases."),
    "report": ("campaigns.report", "DIRS page junit markdown", "Merge campaign folders into one HTML page."),
    "list": ("listing.show", "WHAT compiler", "List pipelines, profiles, formats, readings or ops."),
}


def _callback(place: str) -> Callable[..., None]:
    def call(**values: Any) -> None:
        module, _, function = place.partition(".")
        # Arrays here are small, and each worker would start a thread for every core.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            options = importlib.import_module("mxfuzz.fuzz.cli.options").Options(**values)
            code = getattr(importlib.import_module(f"mxfuzz.fuzz.cli.{module}"), function)(options)
        except BrokenPipeError:
            if not values.get("bisect"):
                raise
            code = _STOP_BISECTION
        except (InputError, OSError) as error:
            cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else error
            importlib.import_module("mxfuzz.fuzz.cli.options").tell(f"mxfuzz: {cause}")
            code = Exit.BAD_INPUT
        except KeyboardInterrupt:
            code = _INTERRUPTED
        except Exception:  # Python's own exit code would be taken for a finding.
            click.echo(f"{traceback.format_exc()}mxfuzz: this is a bug in mxfuzz; please report it", err=True)
            code = _STOP_BISECTION if values.get("bisect") else Exit.COULD_NOT_TELL
        sys.exit(_FOR_BISECT.get(code, code) if values.get("bisect") else code)

    return call


@contextmanager
def _usage_errors_stop_a_bisection(args: Sequence[str]) -> Iterator[None]:
    """Exit with 128 for a usage error if the arguments have `--bisect`, even misspelled. Git would take 2 for bad."""
    bisecting = get_close_matches("--bisect", [arg.partition("=")[0] for arg in args if arg.startswith("-")], 1, 0.8)
    try:
        yield
    except click.UsageError as error:
        if not bisecting:
            raise
        error.show()
        sys.exit(_STOP_BISECTION)


class _Group(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _usage_errors_stop_a_bisection(args):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _usage_errors_stop_a_bisection(ctx.args):
            return super().invoke(ctx)


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="mxfuzz")
def main() -> None:
    """Check MLIR lowerings bit for bit against an exact reference.

    Exit codes: 0 checked and no new finding; 1 a finding; 2 bad usage or input; 3 could not tell.
    """


for _name, (_place, _names, _help) in _COMMANDS.items():
    _common = ["config"] if _name == "opt" else ["config", "json"]
    _parameters = [_PARAMETERS[name] for name in (*_names.split(), *_common)]
    main.add_command(click.Command(_name, callback=_callback(_place), params=_parameters, help=_help))
