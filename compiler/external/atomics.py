"""Generic form numbers the kinds of `memref.atomic_rmw` and of `affine.parallel`, and MLIR 22 renumbered them.

Inside mxfuzz the numbers are always MLIR 22's. Text is translated on its way to and from a build.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping

from mxfuzz.compiler.external.batching import Batcher
from mxfuzz.compiler.external.tool import Tool
from mxfuzz.compiler.ir.custom.dialects.memref import ATOMIC_KINDS

_OP = '"memref.atomic_rmw"'
_KIND = re.compile(rf"({re.escape(_OP)}\([^)]*\) <?\{{[^}}]*?\bkind = )(\d{{1,9}})")
_REDUCTIONS = re.compile(r'("affine\.parallel"\([^)]*\) <\{[^}]*?\breductions = \[)([^\]]+)')
# For a kind that the other side lacks. A build rejects it, and the evaluator does not support it.
_NO_KIND = 255


def _probe(kind: str) -> str:
    type_ = "f32" if kind.endswith("f") else "i32"
    use = f"%r = memref.atomic_rmw {kind} %v, %m[] : ({type_}, memref<{type_}>) -> {type_}"
    return f"func.func @f(%v: {type_}, %m: memref<{type_}>) {{\n{use}\nreturn\n}}\n"


def probe_kinds(tool: Tool, seconds: float) -> dict[int, int]:
    """Map our number of each atomic kind to the build's, for the kinds that it has."""
    outputs = enumerate(Batcher(tool, (), seconds).run(list(map(_probe, ATOMIC_KINDS))))
    return {ours: int(found[2]) for ours, text in outputs if isinstance(text, str) and (found := _KIND.search(text))}


def renumber(text: str, numbers: Callable[[], Mapping[int, int]]) -> str:
    """Translate the atomic kinds in a text. `numbers` starts the tool, so it is called only if the text has the op."""

    def translated(found: re.Match[str]) -> str:
        return found[1] + re.sub(r"\b\d{1,9}", lambda kind: str(numbers().get(int(kind[0]), _NO_KIND)), found[2])

    text = _KIND.sub(translated, text) if _OP in text else text
    return _REDUCTIONS.sub(translated, text) if '"affine.parallel"' in text else text
