"""The `index` dialect."""

from mxfuzz.compiler.ir.custom.attribute_kinds import BOOL, number, worded
from mxfuzz.compiler.ir.custom.declaration import Decl, need, table
from mxfuzz.compiler.ir.types import INDEX

_BINARY = "add sub mul divs divu ceildivs ceildivu floordivs rems remu maxs maxu mins minu shl shrs shru and or xor"
_PREDICATE = worded("index", "eq ne slt sle sgt sge ult ule ugt uge", "cmp_predicate")
_FAMILIES = {
    _BINARY: Decl("a=index b=index", "result=index", " $a, $b$attrs"),
    "casts castu": Decl(
        "in:int",
        "out:int",
        " $in$attrs : type(in) to type(out)",
        check=lambda view: need((view["in"] is INDEX) != (view["out"] is INDEX), "exactly one side must be index"),
    ),
    "cmp": Decl("a=index b=index", "result=i1", " $pred($a, $b)$attrs", {"pred": _PREDICATE}),
    "sizeof": Decl("", "result=index", "$attrs"),
    "constant": Decl("", "result=index", "$attrs $value", {"value": number(INDEX)}),
    "bool.constant": Decl("", "result=i1", "$attrs $value", {"value": BOOL}),
}
OPS = table("index", _FAMILIES)
