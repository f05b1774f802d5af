"""The `builtin` dialect."""

from mxfuzz.compiler.ir.custom.attribute_kinds import NAME, VISIBILITY, optional
from mxfuzz.compiler.ir.custom.declaration import Body, Decl
from mxfuzz.compiler.ir.custom.syntax import region

OPS = {
    "builtin.module": Decl(
        "",
        "",
        "{ $sym_name}$attributes $body",
        {"sym_name": optional(NAME), "sym_visibility": VISIBILITY},
        pieces={"body": region()},
        bodies=lambda *_: [Body()],
    ),
    "builtin.unrealized_conversion_cast": Decl("in*", "out*", "{ $in : type(in)} to type(out)$attrs"),
}
