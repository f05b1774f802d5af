"""Turns IREE's globals into constants, or into memref arguments whose final contents are compared."""

from __future__ import annotations

from collections import defaultdict

from mxfuzz.compiler.ir.attributes import Dense, Number, Symbol
from mxfuzz.compiler.ir.builder import Builder
from mxfuzz.compiler.ir.ops import Op, Value
from mxfuzz.compiler.ir.types import MemRefType, Scalar, TensorType, element_of, shape_of
from mxfuzz.oracles.context.rewriting import OWN_BUFFER, Copy, Pair
from mxfuzz.oracles.machine.values import Unsupported

_LOAD, _STORE = "util.global.load", "util.global.store"


def _access(copy: Copy, op: Op, memory: Value, is_tensor: bool) -> None:
    builder = Builder()
    load, store = ("iree_codegen.load_from_buffer", "iree_codegen.store_to_buffer")
    name = (load if is_tensor else "memref.load") if op.name == _LOAD else (store if is_tensor else "memref.store")
    copy.replace(op, builder, builder.op(name, [*op.operands, memory], op.form.results).results)


def lift_globals(pair: Pair) -> None:
    """A variable starts with any value, since other functions may have stored to it."""
    accesses: dict[str, list[tuple[Copy, Op]]] = defaultdict(list)
    for copy in pair:
        for op in copy.ops(_LOAD, _STORE):
            name = symbol.path[-1] if isinstance(symbol := op.attrs.get("global"), Symbol) else ""
            attrs = definition.attrs if (definition := copy.symbol(name)) else {}
            value = attrs.get("initial_value")
            if op.name == _LOAD and "is_mutable" not in attrs and isinstance(value, Number | Dense):
                builder = Builder()
                copy.replace(op, builder, [builder.value("arith.constant", [], op.results[0].type, value=value)])
            else:
                accesses[name].append((copy, op))
    for name, found in accesses.items():
        old, new = (copy.symbol(name) for copy in pair)
        # Such passes rely on seeing every function, and they were given only one.
        if (
            not old
            or not new
            or any(old.attrs.get(k) != new.attrs.get(k) for k in ("type", "is_mutable", "initial_value"))
        ):
            raise Unsupported(f"the global @{name}, which the passes add, remove or redefine")
        type_ = (*found[0][1].form.operands, *found[0][1].form.results)[0]
        is_tensor = isinstance(type_, TensorType) and type_.is_static
        if not is_tensor and not isinstance(type_, Scalar):
            raise Unsupported(f"a global of type {type_}")
        memory = pair.add_argument(
            f"the global @{name}", MemRefType(shape_of(type_), element_of(type_)), None, OWN_BUFFER
        )
        for copy, op in found:
            _access(copy, op, memory[copy], is_tensor)
