"""The `gpu` dialect, without its asynchronous forms."""

from __future__ import annotations

import math
import operator
from dataclasses import replace
from typing import TYPE_CHECKING

from mxfuzz.compiler.ir.attributes import UNIT, integer
from mxfuzz.compiler.ir.custom import attribute_kinds as kinds
from mxfuzz.compiler.ir.custom.declaration import Body, Decl, Lookup, OpSlots, need, need_types, table
from mxfuzz.compiler.ir.custom.dialects.func import FUNCTION_ATTRS, FUNCTION_PIECES, check_function
from mxfuzz.compiler.ir.custom.dialects.memref import check_allocation, check_copy
from mxfuzz.compiler.ir.custom.syntax import YIELD, ParsedParts, Piece, Shown, region
from mxfuzz.compiler.ir.ops import Block, Op
from mxfuzz.compiler.ir.types import I64, INDEX, FunctionType, Type, element_of, shape_of

if TYPE_CHECKING:
    from mxfuzz.compiler.ir.custom.parser import Parser
    from mxfuzz.compiler.ir.custom.pretty import CustomPrinter

_WORKGROUP = "workgroup_attributions"


def _read_attributions(p: Parser, parts: ParsedParts) -> None:
    workgroup = p.enclosed("(", p.argument) if p.accept("workgroup") else []
    parts.arguments += workgroup + (p.enclosed("(", p.argument) if p.accept("private") else [])
    parts.attrs[_WORKGROUP] = integer(len(workgroup))
    if p.accept("kernel"):
        parts.attrs["gpu.kernel"] = UNIT


def _write_attributions(w: CustomPrinter, shown: Shown) -> str:
    attrs = shown.view.attrs
    buffers = shown.op.regions[0][0].args[len(attrs["function_type"].inputs) :]
    shared = attrs.get(_WORKGROUP, integer(0)).bits
    groups = {"workgroup": buffers[:shared], "private": buffers[shared:]}
    text = "".join(f" {word}({w.arguments(values)})" for word, values in groups.items() if values)
    return f"{text} kernel" if "gpu.kernel" in attrs else text


def _function_bodies(view: OpSlots, op: Op) -> list[Body]:
    type_ = view.attrs["function_type"]
    buffers = [arg.type for blocks in op.regions[:1] for block in blocks[:1] for arg in block.args[len(type_.inputs) :]]
    need(all(buffer.text.startswith("memref") for buffer in buffers), "workgroup and private arguments must be memrefs")
    need(view.attrs.get(_WORKGROUP, integer(0)).bits <= len(buffers), "lacks some of its workgroup arguments")
    need("gpu.kernel" not in view.attrs or not type_.results, "a kernel cannot return values")
    return [Body([*type_.inputs, *buffers], ("gpu.return",), type_.results, many_blocks=True)]


def _read_launch_arguments(p: Parser, parts: ParsedParts) -> None:
    def argument() -> Type:
        parts.uses.setdefault("arguments", []).append(p.use())
        p.expect(":")
        return p.type()

    parts.types["arguments"] = p.enclosed("(", argument)


def _check_kernel(view: OpSlots, lookup: Lookup) -> None:
    kernel = lookup(view.attrs["kernel"].path)
    type_ = kernel.attrs.get("function_type")
    need("gpu.kernel" in kernel.attrs, "the function that it names is not a kernel")
    if isinstance(type_, FunctionType):
        need_types(view.types["arguments"], type_.inputs, "the arguments")


def warp(terminator: str) -> Decl:
    """`warp_execute_on_lane_0`, which moved from `vector` to `gpu` in MLIR 20."""

    def bodies(view: OpSlots, op: Op) -> list[Body]:
        block = op.regions[0][0] if op.regions and op.regions[0] else Block()
        inside = [value.type for value in (*block.args, *(block.ops[-1].operands if block.ops else ()))]
        outside = [*view.types["arguments"], *view.types["results"]]
        need(len(block.args) == len(view.types["arguments"]), "its region must take as many values as it does")
        need(len(inside) == len(outside), "its region must yield one value for each result")
        for whole, part in zip(inside, outside, strict=True):
            need(
                whole is part or _lanes(whole, part) == view.attrs["warp_size"].signed,
                f"{part} is not a lane's share of {whole}",
            )
        return [Body(None, (terminator,))]

    return Decl(
        "lane=index arguments*",
        "results*",
        "($lane)[$warp_size]{ args($arguments : type(arguments))}arrow(results) $body$attrs",
        {"warp_size": kinds.number(I64, range(1, 1 << 31))},
        pieces={"body": region(0, terminator)},
        bodies=bodies,
    )


def _lanes(whole: Type, part: Type) -> int | None:
    """How many lanes a value is spread over, given its whole type and one lane's part."""
    a, b = shape_of(whole), shape_of(part)
    if element_of(whole) is not element_of(part) or len(a) != len(b) or any(map(operator.mod, a, b)):
        return None
    return math.prod(a) // math.prod(b)


_LAUNCH_PIECES = {
    "arguments": Piece(
        _read_launch_arguments,
        lambda w, shown: f"({', '.join(f'{w.name(value)} : {value.type}' for value in shown.values['arguments'])})",
        present=lambda shown: shown.values["arguments"],
    ),
    "size_type": Piece(
        lambda p, parts: parts.types.update(gx=[p.type() if p.accept(":") else INDEX]),
        lambda _, shown: "" if shown.view["gx"] is INDEX else f" : {shown.view['gx']}",
    ),
}
_FAMILIES = {
    "module": Decl(
        "",
        "",
        " $sym_name{ $targets}$attributes $body",
        {
            "sym_name": kinds.NAME,
            "targets": kinds.optional(kinds.array_of("targets", kinds.ANY)),
            "offloadingHandler": kinds.optional(kinds.ANY),
        },
        pieces={"body": region()},
        bodies=lambda *_: [Body()],
    ),
    "func": Decl(
        "",
        "",
        " $sym_name$signature$attributions$attributes$body",
        {
            **FUNCTION_ATTRS,
            "sym_name": replace(kinds.NAME, loose=True),
            _WORKGROUP: replace(kinds.optional(kinds.number(I64)), loose=True),
            **dict.fromkeys(("known_block_size", "known_grid_size"), kinds.optional(kinds.INTS32)),
        },
        check_function,
        pieces={
            **FUNCTION_PIECES,
            "attributions": Piece(_read_attributions, _write_attributions, (_WORKGROUP, "gpu.kernel")),
        },
        bodies=_function_bodies,
    ),
    "return yield": YIELD,
    "launch_func": Decl(
        "waits! gx:int gy=gx gz=gx bx=gx by=gx bz=gx cx?=gx cy?=cx cz?=cx shared?=i32 arguments* stream!",
        "",
        " $kernel{ clusters in ($cx, $cy, $cz)} blocks in ($gx, $gy, $gz) threads in ($bx, $by, $bz)$size_type"
        "{ dynamic_shared_memory_size $shared}{ args$arguments}$attrs",
        {"kernel": kinds.SYMBOL},
        pieces=_LAUNCH_PIECES,
        links=_check_kernel,
    ),
    "alloc": Decl(
        "waits! sizes*=index symbols*=index",
        "result:memref",
        "{ host_shared$hostShared} ($sizes){[$symbols]}$attrs : type(result)",
        {"hostShared": kinds.UNIT},
        check_allocation,
    ),
    "dealloc": Decl("memref:memref", "", " $memref$attrs : type(memref)"),
    "memcpy": Decl(
        "target:memref source:memref", "", " $target, $source : type(target), type(source)$attrs", check=check_copy
    ),
    "shuffle": Decl(
        "value:bits offset=i32 width=i32",
        "result=value valid=i1",
        " $mode $value, $offset, $width$attrs : type(value)",
        {"mode": kinds.worded("gpu", "xor up down idx", "shuffle_mode")},
    ),
    "barrier": Decl("", "", "$attrs"),
    "lane_id": Decl("", "result=index", "{ upper_bound $upper_bound}$attrs", {"upper_bound": kinds.UPPER_BOUND}),
    "thread_id block_id block_dim grid_dim": Decl(
        "",
        "result=index",
        " $dimension{ upper_bound $upper_bound}$attrs",
        {"dimension": kinds.worded("gpu", "x y z", "dim"), "upper_bound": kinds.UPPER_BOUND},
    ),
    "warp_execute_on_lane_0": warp("gpu.yield"),
}
OPS = table("gpu", _FAMILIES)
