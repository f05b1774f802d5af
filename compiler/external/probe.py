"""Ask a build which ops, types, attributes and passes it has. Its version does not tell, as packagings differ."""

from __future__ import annotations

import re
from collections.abc import Iterator

from mxfuzz.compiler.external.batching import Batcher
from mxfuzz.compiler.external.tool import Tool
from mxfuzz.compiler.interface import Failure
from mxfuzz.compiler.ir.facts import generable_ops
from mxfuzz.compiler.ir.formats import FORMATS

# Ops, an attribute that only some builds keep on them, its value, and a type for the op.
_ATTRIBUTES = (
    ("trunci", "overflowFlags", "#arith.overflow<nsw>", "(i32) -> i8"),
    ("addi subi muli shli", "overflowFlags", "#arith.overflow<nsw>", "(i32, i32) -> i32"),
    ("divsi divui shrsi shrui", "isExact", "unit", "(i32, i32) -> i32"),
    ("extf", "fastmath", "#arith.fastmath<nnan>", "(f32) -> f64"),
    ("truncf", "fastmath", "#arith.fastmath<nnan>", "(f32) -> f16"),
    ("truncf", "roundingmode", "1 : i32", "(f32) -> f16"),
    ("addf subf mulf divf", "roundingmode", "1 : i32", "(f32, f32) -> f32"),
    ("extui", "nonNeg", "unit", "(i32) -> i64"),
    ("uitofp", "nonNeg", "unit", "(i32) -> f32"),
    ("index_castui", "nonNeg", "unit", "(i32) -> index"),
)
# As we print a kernel. MLIR 19 wants a terminator in the module, and builds after 22 spell the dimension otherwise.
_KERNELS = """"gpu.module"() <{sym_name = "m"}> ({
func.func @f() {
%0 = "gpu.block_id"() <{dimension = #gpu<dim x>}> : () -> index
return
}
}) : () -> ()
"""
_UNSIGNED_LOOP = "func.func @f(%n: i8) {\nscf.for unsigned %i = %n to %n step %n : i8 {}\nreturn\n}\n"


def _attribute_probe(op: str, attribute: str, value: str, type_: str) -> str:
    operands = ", ".join(f"%{operand}" for operand in re.findall(r"\w+", type_.partition("->")[0]))
    use = f'%r = "{op}"({operands}) <{{{attribute} = {value}}}> : {type_}'
    return f"func.func @f(%i32: i32, %f32: f32) {{\n{use}\nreturn\n}}\n"


def probe_features(tool: Tool, seconds: float) -> frozenset[str]:
    # Each feature has a text, and a word that must come back in the output.
    kept = {name: (f"func.func private @f({name})\n", name) for name in FORMATS}
    for names, attribute, value, type_ in _ATTRIBUTES:
        for op in (f"arith.{name}" for name in names.split()):
            kept[f"{op}:{attribute}"] = (_attribute_probe(op, attribute, value, type_), attribute)
    kept["scf.for:unsignedCmp"] = (_UNSIGNED_LOOP, "unsignedCmp")
    kept["gpu.launch_func"] = (_KERNELS, "gpu.block_id")
    ops = sorted(generable_ops() - kept.keys())
    # No op parses from its name and a question mark, but the complaint differs for one that does not exist.
    results = Batcher(tool, (), seconds).run([text for text, _ in kept.values()] + [f"{op} ?\n" for op in ops])
    found = {
        name for name, result in zip(kept, results, strict=False) if isinstance(result, str) and kept[name][1] in result
    }
    for op, result in zip(ops, results[len(kept) :], strict=True):
        if isinstance(result, Failure) and not re.search(r"is unknown|not found for custom op", result.message):
            found.add(op)
    return frozenset(found.union(_passes(tool.ask(b"", ("--help",), seconds).stdout)))


def _passes(help_text: str) -> Iterator[str]:
    """Read each `--pass` and `--pass:option` from the help, which indents a pass by six and its options by eight."""
    flag = ""
    for indent, name in re.findall(r"^ {6}(  )?--([\w-]+)", help_text, re.MULTILINE):
        flag = flag if indent else f"--{name}"
        yield f"{flag}:{name}" if indent else flag


def probe_version(tool: Tool, seconds: float) -> str:
    found = re.findall(r"(LLVM|IREE)(?: compiler)? version (\S+)", tool.ask(b"", ("--version",), seconds).stdout)
    return ", ".join(f"{project} {number}" for project, number in found) or "unknown version"
