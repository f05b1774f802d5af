"""Writes primitives as LLVM IR on vectors, with one input in each lane, and compiles that IR with llvmlite."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from mxfuzz.oracles.compiled.graph import Node, needed
from mxfuzz.oracles.machine.values import Untraceable

# Two AVX2 registers of 32-bit lanes.
LANES = 16
_FLOATS = {32: "float", 64: "double"}
_INTRINSICS = {"sqrt": "sqrt", "floor": "floor", "ceil": "ceil", "ftrunc": "trunc", "rint": "rint"}
_FLOAT_PREDICATES = {"feq": "oeq", "flt": "olt", "fle": "ole"}
# LLVM calls its runtime library for wider divisions and conversions, and this process may not have that.
_WIDEST_DIVISION = 64


def vector(width: int) -> str:
    return f"<{LANES} x i{width}>"


def _floats(width: int) -> str:
    return f"<{LANES} x {_FLOATS[width]}>"


def splat(bits: int, width: int) -> str:
    return f"splat (i{width} {bits & ((1 << width) - 1)})"


class Body:
    """The text of one function's body. `names` has the value of each node that is written, or given as an input."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.names: dict[Node, str] = {}

    def fresh(self, prefix: str = "v") -> str:
        """A name that is unique if a line is added before the next call."""
        return f"{prefix}{len(self.lines)}"

    def value(self, instruction: str) -> str:
        self.lines.append(f"{(name := self.fresh('%v'))} = {instruction}")
        return name

    def broadcast(self, scalar: str, width: int) -> str:
        first = self.value(f"insertelement {vector(width)} poison, i{width} {scalar}, i32 0")
        return self.value(
            f"shufflevector {vector(width)} {first}, {vector(width)} poison, {vector(32)} zeroinitializer"
        )

    def converted(self, value: str, old: int, new: int) -> str:
        how = "zext" if old < new else "trunc"
        return value if old == new else self.value(f"{how} {vector(old)} {value} to {vector(new)}")

    def compute(self, roots: Iterable[Node]) -> None:
        """Write the code of these nodes. Raises `Untraceable` for a primitive that has no exact instruction."""
        for node in needed(roots, self.names):
            self.names[node] = self._write(node)

    def _write(self, node: Node) -> str:
        op, type_ = node.op, vector(node.width)
        if node.constant is not None:
            return splat(node.constant, node.width)
        given, (a, *rest) = vector(node.operands[0].width), (self.names[operand] for operand in node.operands)
        match op:
            case "add" | "sub" | "mul" | "and" | "or" | "xor":
                return self.value(f"{op} {type_} {a}, {rest[0]}")
            case "eq" | "ult" | "slt":
                return self.value(f"icmp {op} {given} {a}, {rest[0]}")
            case "select":
                return self._select(a, rest[0], rest[1], node.width)
            case "zext" | "sext" | "trunc":
                return self.value(f"{op} {given} {a} to {type_}")
            case "popcount":
                return self.value(f"call {type_} @llvm.ctpop({type_} {a})")
            case "shl" | "lshr" | "ashr":
                return self._shift(node, a, rest[0])
            case "udiv" | "urem" | "floordiv" | "floormod":
                return self._division(op, a, rest[0], node.width)
        return self._on_floats(node)

    def _select(self, condition: str, a: str, b: str, width: int) -> str:
        return self.value(f"select {vector(1)} {condition}, {vector(width)} {a}, {vector(width)} {b}")

    def _shift(self, node: Node, a: str, amount: str) -> str:
        width, type_ = node.width, vector(node.width)
        shifted = self.value(f"{node.op} {type_} {a}, {amount}")
        if node.operands[1].possible < width:
            return shifted
        beyond = self.value(f"ashr {type_} {a}, {splat(width - 1, width)}") if node.op == "ashr" else splat(0, width)
        return self._select(self.value(f"icmp ult {type_} {amount}, {splat(width, width)}"), shifted, beyond, width)

    def _division(self, op: str, a: str, b: str, width: int) -> str:
        """Divide magnitudes, as `sdiv` can trap, and LLVM 22 drops some `sdiv` by 2 on x86. No lane divides by 0."""
        if width > _WIDEST_DIVISION:
            raise Untraceable(f"a division of more than {_WIDEST_DIVISION} bits")
        type_, zero, is_signed = vector(width), splat(0, width), op.startswith("floor")
        by_zero = self.value(f"icmp eq {type_} {b}, {zero}")
        x, y = (self.value(f"call {type_} @llvm.abs({type_} {v}, i1 false)") if is_signed else v for v in (a, b))
        y = self._select(by_zero, splat(1, width), y, width)
        quotient = self.value(f"udiv {type_} {x}, {y}")
        if is_signed:
            exact = self.value(f"icmp eq {type_} {self.value(f'mul {type_} {quotient}, {y}')}, {x}")
            negative = self.value(f"icmp slt {type_} {self.value(f'xor {type_} {a}, {b}')}, {zero}")
            below = self.value(f"xor {type_} {quotient}, {splat(-1, width)}")
            negated = self.value(f"add {type_} {below}, {self.converted(exact, 1, width)}")
            quotient = self._select(negative, negated, quotient, width)
        quotient = self._select(by_zero, zero, quotient, width)
        if op.endswith("div"):
            return quotient
        return self.value(f"sub {type_} {a}, {self.value(f'mul {type_} {quotient}, {b}')}")

    def _on_floats(self, node: Node) -> str:
        op, old = node.op, node.operands[0].width
        if op in ("sitofp", "uitofp"):
            if old > _WIDEST_DIVISION:
                raise Untraceable(f"a conversion of more than {_WIDEST_DIVISION} bits")
            return self._as_bits(f"{op} {vector(old)} {self.names[node.operands[0]]} to {_floats(node.width)}", node)
        given = _floats(old)
        operands = ", ".join(self.value(f"bitcast {vector(old)} {self.names[x]} to {given}") for x in node.operands)
        if op in _FLOAT_PREDICATES:
            return self.value(f"fcmp {_FLOAT_PREDICATES[op]} {given} {operands}")
        if op in ("fptosi", "fptoui"):
            whole = self.value(f"{op} {given} {operands} to {vector(node.width)}")
            return self.value(f"freeze {vector(node.width)} {whole}")
        if op == "fconvert":
            how = "fpext" if old < node.width else "fptrunc"
            return self._as_bits(f"{how} {given} {operands} to {_floats(node.width)}", node)
        if op in _INTRINSICS:
            return self._as_bits(f"call {given} @llvm.{_INTRINSICS[op]}({given} {operands})", node)
        if op == "call" and node.value != "fmod":
            raise Untraceable(f"numpy's {node.value}, which no instruction matches bit for bit")
        return self._as_bits(f"{'frem' if op == 'call' else op} {given} {operands}", node)

    def _as_bits(self, instruction: str, node: Node) -> str:
        return self.value(f"bitcast {_floats(node.width)} {self.value(instruction)} to {vector(node.width)}")


@lru_cache(maxsize=16)
def compile_function(body: str, optimize: bool = True) -> Callable[[int], int]:
    """Compile a function whose one argument is `%slots`, the address of 64-bit words, and that returns an `i64`.

    Without `optimize` only the code generator optimizes, which takes a fraction of the time.
    """
    import llvmlite.binding as llvm  # It takes a tenth of a second to load.

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    host = {"cpu": llvm.get_host_cpu_name(), "features": llvm.get_host_cpu_features().flatten()}
    machine = llvm.Target.from_default_triple().create_target_machine(**host, opt=2 if optimize else 1, jit=True)
    # A context keeps its types and constants for as long as it lives.
    context = llvm.create_context()
    module = llvm.parse_assembly(f"define i64 @run(ptr %slots) {{\n{body}\n}}", context)
    module.verify()
    if optimize:
        passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=1))
        passes.getModulePassManager().run(module, passes)
    engine = llvm.create_mcjit_compiler(module, machine)
    function: Any = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)(engine.get_function_address("run"))
    # The engine owns the code.
    function.engine = engine
    compiled: Callable[[int], int] = function
    return compiled
