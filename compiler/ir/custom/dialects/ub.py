"""The `ub` dialect."""

from mxfuzz.compiler.ir.attributes import DialectAttr
from mxfuzz.compiler.ir.custom.attribute_kinds import ANY, optional
from mxfuzz.compiler.ir.custom.declaration import Decl

_VALUE = optional(ANY, DialectAttr("ub.poison"))
OPS = {"ub.poison": Decl("", "result", "$attrs{ <$value>} : type(result)", {"value": _VALUE})}
