"""The `wave` dialect: the ops that make and store tiles. `arith` and `math` compute on them."""

from dataclasses import replace

from mxfuzz.compiler.ir.custom.declaration import Decl, OpSlots, need, table
from mxfuzz.compiler.ir.layouts import tile_problem
from mxfuzz.compiler.ir.types import TileType


def _tile(view: OpSlots, slot: str) -> TileType:
    tile: TileType = view[slot]
    need(isinstance(tile, TileType), f"'{slot}' must be a tile, not {tile}")
    problem = tile_problem(tile)
    need(not problem, str(problem))
    return tile


def _check_access(view: OpSlots) -> None:
    tile, memref = _tile(view, "tile"), view["memref"]
    alike = len(tile.shape) == len(memref.shape) and tile.element is memref.element
    need(alike, f"{tile} and {memref} differ in rank or element type")


def _check_conversion(view: OpSlots) -> None:
    source, result = _tile(view, "source"), _tile(view, "result")
    need(replace(source, layout=result.layout) is result, f"{source} and {result} differ in more than layout")


_PLACE = "memref:memref indices*=subscripts(memref)"
_ACCESS = "$memref[$indices]$attrs : type(memref), type(tile)"
_FAMILIES = {
    "load": Decl(_PLACE, "tile", f" {_ACCESS}", check=_check_access),
    "store": Decl(f"tile {_PLACE}", "", f" $tile, {_ACCESS}", check=_check_access),
    "splat": Decl("value=element(tile)", "tile", " $value$attrs : type(tile)", check=lambda view: _tile(view, "tile")),
    "convert_layout": Decl(
        "source", "result", " $source$attrs : type(source) to type(result)", check=_check_conversion
    ),
}
OPS = table("wave", _FAMILIES)
