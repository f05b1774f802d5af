"""The `ub` dialect."""

from compiler.ir.attribute_kinds import ANY, optional
from compiler.ir.attributes import DialectAttr
from compiler.ir.declaration import Decl

_VALUE = optional(ANY, DialectAttr("ub.poison"))
OPS = {"ub.poison": Decl("", "result", "$attrs{ <$value>} : type(result)", {"value": _VALUE})}
