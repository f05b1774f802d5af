"""The ops that have custom syntax and are verified. Any other op is accepted in generic form, unchecked.

To add a dialect, write a module with a table `OPS` of `Decl`s by op name, and list it here.
"""

from collections.abc import Collection, Mapping
from functools import cache
from importlib import import_module

from mxfuzz.compiler.ir.custom.declaration import Decl

_MODULES = (
    *("affine", "amdgpu", "arith", "builtin", "cf", "func", "gpu", "index", "math", "memref", "scf", "ub"),
    *("vector", "vector_memory", "wave"),
)


@cache
def declarations() -> Mapping[str, Decl]:
    return {name: decl for module in _MODULES for name, decl in import_module(f"{__name__}.{module}").OPS.items()}


def declared_ops() -> Collection[str]:
    return declarations().keys()
