"""Merges programs into one module and splits them again, on generic text, where top-level ops are indented by two."""

from __future__ import annotations

import re
from collections.abc import Sequence

from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.ir.resources import RESOURCE

_PREFIX = re.compile(r"mxfuzz(\d+)_")
_SYMBOL = re.compile(r'\bsym_name = "([^"]*)"')
_TOP_LEVEL = re.compile(r'\n(?=  ["%]|\}\))')


def can_merge(program: Program, text: str) -> bool:
    """Whether a program compiles the same beside others: no module attributes, and symbols that can be renamed."""
    ops = list(program.module.children())
    plain = all(op.name == "memref.global" or (op.name == "func.func" and op.regions[0]) for op in ops)
    names = {op.attrs.get("sym_name") for op in ops}
    references = re.findall(r"@([\w$.]*)", text)
    reserved = "mxfuzz" in text or RESOURCE in text
    return bool(ops) and plain and not program.module.attrs and names.issuperset(references) and not reserved


def merge(texts: Sequence[str]) -> str:
    bodies = (
        text[text.index("\n") + 1 : text.rindex("})")]
        .replace('sym_name = "', f'sym_name = "mxfuzz{index}_')
        .replace("@", f"@mxfuzz{index}_")
        for index, text in enumerate(texts)
    )
    return f'"builtin.module"() ({{\n{"".join(bodies)}}}) : () -> ()\n'


def unmerge(output: str, count: int) -> list[str | None]:
    """Split an output into each program's module, with the symbols that the passes added for it.

    A program gets `None` if it is missing, or refers to another program's symbols.
    """
    pieces = _TOP_LEVEL.split(output)
    owned: dict[int, list[int]] = {}
    added: dict[int, re.Pattern[str]] = {}
    for position, piece in enumerate(pieces[1:-1], 1):
        symbol = _SYMBOL.search(piece)
        if symbol is None:
            return [None] * count
        if owner := _PREFIX.search(symbol[1]):
            owned.setdefault(int(owner[1]), []).append(position)
        else:
            added[position] = re.compile(rf'@"?{re.escape(symbol[1])}(?![\w$.])')

    def module(index: int) -> str | None:
        kept = list(owned[index])
        for position in kept:
            kept += [other for other, use in added.items() if other not in kept and use.search(pieces[position])]
        text = "\n".join(pieces[position] for position in [0, *sorted(kept), -1]).replace(f"mxfuzz{index}_", "")
        return None if _PREFIX.search(text) else text

    return [module(index) if index in owned else None for index in range(count)]
