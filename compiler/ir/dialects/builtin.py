"""The `builtin` dialect."""

from compiler.ir.attribute_kinds import NAME, VISIBILITY, optional
from compiler.ir.declaration import Body, Decl
from compiler.ir.syntax import region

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
