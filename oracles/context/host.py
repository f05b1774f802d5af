"""Gives a kernel whose threads meet at barriers a host function, which launches one whole workgroup of it."""

from __future__ import annotations

from collections.abc import Sequence

from mxfuzz.compiler.ir.attributes import IntArray, Symbol
from mxfuzz.compiler.ir.builder import Builder, make_function, make_module, make_op
from mxfuzz.compiler.ir.ops import Block, Program, Value
from mxfuzz.compiler.ir.types import INDEX, FunctionType, MemRefType, Scalar
from mxfuzz.oracles.context.rewriting import Pair
from mxfuzz.oracles.dialects.gpu import known_size

_KERNELS = "mxfuzz.kernels"


def allocate_attributions(pair: Pair) -> None:
    """The workgroup and private buffers of a `gpu.func` follow its arguments, but no caller passes them."""
    for copy in pair:
        if copy.function.name == "gpu.func" and isinstance(type_ := copy.function.attrs["function_type"], FunctionType):
            while len(copy.body.args) > len(type_.inputs):
                buffer, copy.changed = copy.body.args.pop(), True
                copy.substitute(buffer, copy.prologue.value("memref.alloc", [], buffer.type))


def workgroup_to_launch(pair: Pair) -> Sequence[int]:
    """The size of the workgroup, if the function needs a launch and can have one. Otherwise it is empty."""
    source, target = pair.source.function, pair.target.function
    if source.name != "gpu.func" or not any("barrier" in op.name for op in source.walk()):
        return ()
    types, lowered = ([argument.type for argument in copy.body.args] for copy in pair)
    can_be_passed = all(isinstance(type_, Scalar | MemRefType) for type_ in types)
    can_be_passed = can_be_passed and (target.name == "llvm.func" or types == lowered)
    names = {op.name for copy in pair for op in copy.program.module.walk()}
    # A launch does not order atomic ops against barriers.
    has_atomics = any("atomic" in name or "cmpxchg" in name for name in names)
    return known_size(source, "block") if can_be_passed and not has_atomics else ()


def launched(program: Program, source: Program, size: Sequence[int]) -> Program:
    """A host that has the arguments of the kernel `source`, and passes them to `program`, a lowered form of it."""
    kernel, name = program.function, program.entry[-1]
    own = next(op for op in (program.module, *program.module.walk()) if kernel in op.children())
    kernels = make_op("gpu.module", attrs={"sym_name": _KERNELS}, regions=own.regions)
    host = Builder(Block([Value(argument.type) for argument in source.body.args]))
    sizes = [host.constant(number, INDEX) for number in (1, 1, 1, *size)]
    segments = IntArray((0, *[1] * len(sizes), 0, 0, 0, 0, len(host.block.args), 0), 32)
    symbol = Symbol((_KERNELS, name))
    host.op("gpu.launch_func", [*sizes, *host.block.args], kernel=symbol, operandSegmentSizes=segments)
    host.op("func.return")
    promises = {key: value for key, value in source.function.attrs.items() if key == "arg_attrs"}
    function = make_function(name, [host.block], (), **promises)
    return Program(make_module([function, kernels], program.module.attrs), (name,))
