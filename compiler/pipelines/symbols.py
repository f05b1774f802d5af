"""What became of a function that is missing from a compiler's output: some passes remove or rename functions."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from mxfuzz.compiler.interface import Failure, Flags
from mxfuzz.compiler.ir.attributes import Attribute, Symbol
from mxfuzz.compiler.ir.builder import clone, make_module
from mxfuzz.compiler.ir.ops import FUNCTIONS, Form, Op, Program, functions
from mxfuzz.compiler.pipelines.flags import Pass, parse_passes

# A tool does not say what a pass is for, and users test passes of their own, so these go by the words in its name.
_RENAMES = re.compile(r"renam|mangl|(prefix|suffix|uniqu\w*)-(sym|func)|(symbol|func\w*?)s?-(prefix|suffix|uniqu)|rauw")
_MERGES_OR_MOVES = re.compile(
    r"duplicate-func|dedup\w*-func|func\w*-dedup|merge-func|outlin|extract-func|(erase|remove|strip|prune)-func"
    r"|test-symbol-uses|-to-binary|transform-(dialect-)?interpreter"
)
_MAKES_PRIVATE = re.compile(r"(symbol|func\w*?)s?-privatiz|privatize-(sym|func)|internaliz")
_REMOVES_UNUSED = re.compile(r"dce|inline|dead-(sym|func)")


class _Function(NamedTuple):
    entry: tuple[str, ...]
    op: Op


def _spelled(entry: tuple[str, ...]) -> str:
    return "@" + "::@".join(entry)


def _references(function: Op) -> Iterator[str]:
    for op in function.walk():
        yield from (value.path[-1] for value in op.attrs.values() if isinstance(value, Symbol))


def _has_word(name: str, word: str) -> bool:
    return bool(re.search(rf"(?<![A-Za-z]){re.escape(word)}(?![A-Za-z])", name))


def _under_old_name(source: Program, module: Op, found: _Function) -> Program | None:
    """The output with a renamed or moved function back at the source's entry, where saved cases expect it."""
    old, new = source.entry[-1], found.entry[-1]
    if found.entry[:-1] != source.entry[:-1]:
        if len(source.entry) > 1:
            return None
        parent = next(op for op in (module, *module.walk()) if found.op in op.children())
        module = make_module(list(parent.children()), module.attrs)
    if old != new and any(op.attrs.get("sym_name") == old for op in module.walk()):
        return None

    def renamed(key: str, value: Attribute) -> Attribute:
        if isinstance(value, Symbol) and value.path[-1] == new:
            return Symbol((*value.path[:-1], old))
        return old if key == "sym_name" and value == new else value

    module = clone(module)
    for op in module.walk():
        attrs = {key: renamed(key, value) for key, value in op.attrs.items()}
        op.form = Form.of(op.name, op.form.operands, op.form.results, attrs, op.form.discardable)
    return Program(module, source.entry)


def follow_rename(
    source: Program, module: Op, known: Collection[tuple[str, ...]], by_type: bool = True, by_name: bool = True
) -> Program | None:
    """Find the source's function under another name in `module`, if exactly one function can be it.

    `known` lists the entries from before the passes, which are no candidates. A candidate has the old type, and the old
    name as a word of its own. With `by_type` or `by_name`, that one alone is enough if nothing calls the candidate.
    """
    new = [_Function(*item) for item in functions(module) if item[0] not in known]
    called = {name for entry, op in functions(module) for name in _references(op) if name != entry[-1]}
    type_ = source.function.attrs["function_type"]
    same_type = [item for item in new if item.op.attrs.get("function_type") == type_]
    alike = [item for item in new if _has_word(item.entry[-1], source.entry[-1])]
    # A program holds one function and what that calls, so a function with a caller is a poorer match.
    uncalled = [item for item in new if item.entry[-1] not in called]
    for candidates in (
        [item for item in new if item.entry[-1] == source.entry[-1]],
        [item for item in alike if item in same_type],
        [item for item in alike if by_name and item in uncalled],
        [item for item in same_type if by_type and item in uncalled],
    ):
        if len(candidates) == 1:
            return _under_old_name(source, module, candidates[0])
    return None


def _may_remove(step: Pass, source: Program) -> bool:
    """Whether it is this pass's job to remove a public function, or to let a later pass remove it."""
    if _MAKES_PRIVATE.search(step.name):
        return source.entry[-1] not in re.split(r"[\s,]+", step.options.get("exclude", ""))
    if _REMOVES_UNUSED.search(step.name):
        # A private module is removed with all its functions, public or not.
        modules = (op for op in source.module.walk() if op.regions and source.function in op.walk())
        return any(op.attrs.get("sym_visibility", "public") != "public" for op in modules)
    return bool(_RENAMES.search(step.name) or _MERGES_OR_MOVES.search(step.name))


def in_another_dialect(source: Program, module: Op) -> Failure | None:
    """The failure for a function that became one that mxfuzz cannot run, such as a `spirv.func`."""
    for op in module.walk():
        is_function = "function_type" in op.attrs and op.name not in FUNCTIONS and any(op.regions)
        if is_function and op.attrs.get("sym_name") == source.entry[-1]:
            return Failure("rejected", f"{_spelled(source.entry)} became a {op.name}, which mxfuzz cannot run")
    return None


def find_function(source: Program, module: Op, flags: Flags) -> Program | Failure:
    """The source's function in a compiler's output.

    If it is gone, the result is `rejected` where the passes may remove it, and `invalid` where they may not.
    """
    if any(entry == source.entry for entry, _ in functions(module)):
        return Program(module, source.entry)
    if converted := in_another_dialect(source, module):
        return converted
    name, steps = _spelled(source.entry), parse_passes(flags)
    renames = any(_RENAMES.search(step.name) for step in steps)
    moved = any(entry[-1] == source.entry[-1] for entry, _ in functions(module))
    known = {entry for entry, _ in functions(source.module)}
    moves = moved and any(_MERGES_OR_MOVES.search(step.name) for step in steps)
    if (renames or moves) and (followed := follow_rename(source, module, known)):
        return followed
    if source.function.attrs.get("sym_visibility", "public") != "public":
        return Failure("rejected", f"{name} is not public, and the passes removed it")
    if step := next((step for step in steps if _may_remove(step, source)), None):
        return Failure("rejected", f"{name} is gone after {step.name}, as that pass allows, so it was not compared")
    return Failure("invalid", f"{name} is not in the compiler's output")
