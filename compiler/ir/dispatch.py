"""IREE's dispatch tensors: the buffers of a dispatch, as its body sees them before bufferization."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from mxfuzz.compiler.ir.generic.attribute_parser import AttributeParser
from mxfuzz.compiler.ir.types import OpaqueType, TensorType, Type

LOAD, STORE = "iree_tensor_ext.dispatch.tensor.load", "iree_tensor_ext.dispatch.tensor.store"


class DispatchTensor(NamedTuple):
    # `readonly`, `writeonly` or `readwrite`.
    access: str
    tensor: TensorType


@lru_cache(maxsize=1024)
def dispatch_tensor(type_: Type) -> DispatchTensor | None:
    """`None` for any other type, and for a dispatch tensor with an encoding."""
    spelling = type_.spelling if isinstance(type_, OpaqueType) else ""
    found = re.fullmatch(r"!iree_tensor_ext\.dispatch\.tensor<(\w+):\s*(tensor<.*>)>", spelling)
    tensor = AttributeParser(found[2]).type() if found else None
    return DispatchTensor(found[1], tensor) if found and isinstance(tensor, TensorType) else None
