"""The lowering to the `llvm` dialect: functions, branches, and the passes."""

from collections.abc import Callable, Sequence

from mxfuzz.compiler.builtin.passes.control_flow import convert_scf_to_cf
from mxfuzz.compiler.builtin.passes.descriptors import TO_LLVM, aggregate, fields_of, get_member, llvm_type, member_type
from mxfuzz.compiler.builtin.passes.llvm_memory import MEMORY_PATTERNS, call
from mxfuzz.compiler.builtin.passes.llvm_values import VALUE_PATTERNS
from mxfuzz.compiler.builtin.passes.rewrite import (
    UNREALIZED,
    Declined,
    Pattern,
    Rewriter,
    dialect,
    reconcile_unrealized_casts,
    remove_unused,
    rewrite,
)
from mxfuzz.compiler.builtin.passes.simplify import is_pure
from mxfuzz.compiler.builtin.passes.transfers import convert_vector_to_scf, copy_by_elements
from mxfuzz.compiler.ir.attributes import Attribute, Symbol
from mxfuzz.compiler.ir.builder import make_op
from mxfuzz.compiler.ir.ops import MODULES, Block, Op, Value
from mxfuzz.compiler.ir.types import I64, FunctionType, LlvmFunctionType, MemRefType, PointerType, StructType, Type

_LIBRARY = {"malloc": LlvmFunctionType((I64,), (PointerType(),)), "free": LlvmFunctionType((PointerType(),), ())}
_BRANCHES = ("cf.br", "cf.cond_br")


def _pieces(type_: Type) -> list[tuple[int, ...]]:
    """The positions of the parts that a call passes: each scalar of a descriptor, or any other value whole."""
    return fields_of(type_) if isinstance(type_, MemRefType) else [()]


def _returned(types: Sequence[Type]) -> tuple[Type, ...]:
    converted = tuple(map(llvm_type, types))
    return (StructType(converted),) if len(converted) > 1 else converted


def _function(b: Rewriter, op: Op) -> Sequence[Value]:
    type_ = op.attrs["function_type"]
    assert isinstance(type_, FunctionType)
    inputs = [[member_type(llvm_type(old), piece) for piece in _pieces(old)] for old in type_.inputs]
    for entry in op.regions[0][:1]:
        inner = b.nested()
        for old, types in zip(entry.args, inputs, strict=True):
            members = [(piece, inner.argument(new)) for piece, new in zip(_pieces(old.type), types, strict=True)]
            whole = aggregate(inner, llvm_type(old.type), members) if len(members) > 1 else members[0][1]
            inner.op(UNREALIZED, [whole], [old.type]).results = [old]
        entry.args, entry.ops = inner.block.args, inner.block.ops + entry.ops
    attrs: dict[str, Attribute] = {key: op.attrs[key] for key in ("sym_name", "sym_visibility") if key in op.attrs}
    attrs["function_type"] = LlvmFunctionType(tuple(new for types in inputs for new in types), _returned(type_.results))
    return b.add(make_op("llvm.func", attrs=attrs, regions=op.regions)).results


def _return(b: Rewriter, op: Op) -> Sequence[Value]:
    values = op.operands
    if len(values) > 1:
        values = [aggregate(b, _returned(op.form.operands)[0], [((at,), value) for at, value in enumerate(values)])]
    return b.op("llvm.return", values).results


def _call(b: Rewriter, op: Op) -> Sequence[Value]:
    callee, pairs = op.attrs["callee"], zip(op.operands, op.form.operands, strict=True)
    assert isinstance(callee, Symbol)
    operands = [get_member(b, value, piece) for value, old in pairs for piece in _pieces(old)]
    results = call(b, callee, operands, _returned(op.form.results))
    return [get_member(b, results[0], (at,)) for at in range(len(op.results))] if len(op.results) > 1 else results


def _branch(b: Rewriter, op: Op) -> Sequence[Value]:
    attrs = {key: value for key, value in op.attrs.items() if key == "operandSegmentSizes"}
    return b.add(make_op(op.name.replace("cf.", "llvm."), op.operands, (), attrs, successors=op.successors)).results


_PATTERNS: dict[str, Pattern] = {
    **VALUE_PATTERNS,
    **MEMORY_PATTERNS,
    **dict.fromkeys(_BRANCHES, TO_LLVM.adapt(_branch)),
    "func.func": _function,
    "func.return": TO_LLVM.adapt(_return),
    "func.call": TO_LLVM.adapt(_call),
}


def _declare_library(module: Op) -> None:
    for table in (module, *(op for op in module.walk() if op.name in MODULES)):
        block, used = table.regions[0][0], {op.attrs.get("callee") for op in table.walk()}
        declared = {op.attrs.get("sym_name") for op in block.ops}
        for name, type_ in _LIBRARY.items():
            if Symbol((name,)) in used and name not in declared:
                block.ops.insert(
                    0, make_op("llvm.func", attrs={"sym_name": name, "function_type": type_}, regions=[[]])
                )


def _lower(module: Op, *dialects: str) -> None:
    """Lower the ops of these dialects, and those that their patterns emit. Casts connect them to the other ops."""
    ops = list(module.walk())
    for op in ops:
        if dialect(op) in ("cf", "func") and dialect(op) in dialects and op.name not in (*_PATTERNS, "cf.assert"):
            raise Declined(f"{op.name} has no lowering to LLVM")
    if "cf" in dialects:
        targets: dict[Block, None] = {block: None for op in ops if op.name in _BRANCHES for block in op.successors}
        for block in targets:
            TO_LLVM.retype_block(block)
    rewrite(module, _PATTERNS, skip={op for op in ops if dialect(op) not in dialects})
    reconcile_unrealized_casts(module)
    remove_unused(module, lambda op: dialect(op) == "llvm" and is_pure(op))
    _declare_library(module)


def lowering_of(name: str) -> Callable[[Op], None]:
    def lower(module: Op) -> None:
        _lower(module, name)

    lower.__doc__ = f"Lower `{name}` ops to `llvm`."
    return lower


def convert_to_llvm(module: Op) -> None:
    """Lower every dialect that has a lowering. Other ops stay, with casts on their operands and results."""
    convert_vector_to_scf(module)
    rewrite(module, {"memref.copy": copy_by_elements})
    convert_scf_to_cf(module)
    _lower(module, "arith", "math", "vector", "memref", "ub", "cf", "func")
