"""From a compiler's output at any level to the llvm dialect, with the newest LLVM tools on PATH."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mxfuzz.compiler.ir.builder import make_module
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.formats import BF16, F64
from mxfuzz.compiler.ir.generic.printer import print_generic
from mxfuzz.compiler.ir.generic.reader import read_generic
from mxfuzz.compiler.ir.ops import FUNCTIONS, Op, Program
from mxfuzz.compiler.ir.types import FunctionType, MemRefType, Scalar, TensorType, element_of

# Only conversions: each expansion or clean-up added here could bring a fault of its own.
TO_LLVM = (
    "--lower-vector-mask",
    "--lower-vector-multi-reduction",
    "--convert-vector-to-scf=full-unroll=true",
    "--expand-strided-metadata",
    "--lower-affine",
    "--convert-scf-to-cf",
    "--convert-vector-to-llvm",
    "--convert-math-to-llvm",
    "--convert-arith-to-llvm",
    "--convert-index-to-llvm",
    "--finalize-memref-to-llvm",
    "--convert-func-to-llvm",
    "--convert-cf-to-llvm",
    "--convert-ub-to-llvm",
    "--reconcile-unrealized-casts",
)
# These come first for a program with tensors or `linalg` ops.
TO_LOOPS = (
    "--convert-elementwise-to-linalg",
    "--one-shot-bufferize=bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map",
    "--convert-bufferization-to-memref",
    "--convert-linalg-to-loops",
)
# No pass lowers these, so a script does.
_DECOMPOSED = ("linalg.pack", "linalg.unpack", "linalg.softmax")
_DECOMPOSE = (
    f"--transform-preload-library=transform-library-paths={Path(__file__).with_name('decompose.mlir')}",
    "--transform-interpreter",
)
_TOOL_SECONDS = 120
_RUNTIME = re.compile(r"malloc|aligned_alloc|free|memrefCopy|_mlir_apfloat_\w+")


@dataclass(frozen=True)
class NotNative:
    """Why a program was not run on this CPU."""

    reason: str
    # It was run, and a signal ended it.
    trapped: bool = False


@dataclass(frozen=True)
class Toolchain:
    opt: str
    translate: str
    llc: str
    cc: str

    @staticmethod
    def find() -> Toolchain | NotNative:
        """One version of every tool: `mlir-opt-NN` and its kin, else those without a number."""
        names = {path.name for folder in os.get_exec_path() for path in Path(folder).glob("llc-*")}
        versions = sorted((int(name[4:]) for name in names if re.fullmatch(r"llc-[0-9]+", name)), reverse=True)
        for suffix in [*(f"-{version}" for version in versions), ""]:
            wanted = [f"mlir-opt{suffix}", f"mlir-translate{suffix}", f"llc{suffix}", "cc"]
            if len(paths := [path for name in wanted if (path := shutil.which(name))]) == len(wanted):
                return Toolchain(*paths)
        return NotNative("needs mlir-opt, mlir-translate, llc and cc on PATH")

    def libraries(self) -> list[Path]:
        """MLIR's runtime, where it is installed."""
        folder = Path(self.opt).resolve().parent.parent / "lib"
        found = (
            sorted(folder.glob(f"libmlir_{name}.so*"))
            for name in ("float16_utils", "c_runner_utils", "apfloat_wrappers")
        )
        return [paths[0] for paths in found if paths]


def call(command: Sequence[str | Path], text: str = "") -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(command, input=text, capture_output=True, errors="replace", timeout=_TOOL_SECONDS)
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(command, 1, "", f"error: no answer in {_TOOL_SECONDS} seconds")


def complaint(done: subprocess.CompletedProcess[str]) -> NotNative:
    error = re.search(r"(?:error: |LLVM ERROR: |undefined reference).*", done.stderr)
    return NotNative(f"{Path(done.args[0]).name} failed: {error[0][:200] if error else f'exit code {done.returncode}'}")


def _obstacle(op: Op) -> str | None:
    dialect = op.name.partition(".")[0]
    if dialect in ("rocdl", "amdgpu", "gpu", "wave") or "warp_execute" in op.name:
        return f"{op.name} needs a GPU"
    if "roundingmode" in op.attrs:
        return "the CPU does not honour an explicit rounding mode"
    if op.name == "llvm.inline_asm":
        return "inline assembly is never run"
    if op.name in FUNCTIONS and not any(op.regions) and not _RUNTIME.fullmatch(str(op.attrs.get("sym_name"))):
        return f"@{op.attrs.get('sym_name')} is external, and only MLIR's runtime is called"
    elements = [element_of(type_) for type_ in op.form.operands + op.form.results]
    if op.name in ("arith.truncf", "llvm.fptrunc") and elements == [F64, BF16]:
        return "the runtime library rounds f64 to bf16 twice"
    if op.name.endswith("itofp") and elements[-1] is BF16 and getattr(elements[0], "width", 0) > 24:
        return "LLVM's back end rounds an integer to bf16 twice, by way of f32"
    if op.name.endswith(".fma") and BF16 in elements:
        return "LLVM's back end rounds a bf16 fma twice, by way of f32"
    if dialect == "vector" and any(
        isinstance(type_, MemRefType | TensorType) and isinstance(type_.element, Scalar) and type_.element.width < 8
        for type_ in op.form.operands
    ):
        return "LLVM packs a vector of sub-byte elements in memory, but not a memref of them"
    return None


def obstacle(module: Op) -> NotNative | None:
    """What keeps the CPU from being a judge of this IR."""
    return next((NotNative(reason) for op in module.walk() if (reason := _obstacle(op))), None)


def payload(program: Program) -> list[Op]:
    """The top-level ops, without any transform script."""
    return [op for op in program.module.children() if not op.name.startswith("transform.")]


def _read(text: str) -> Op | NotNative:
    try:
        module = read_generic(text)
    except InputError as error:
        return NotNative(f"cannot read the lowered program: {error}")
    left = [op for op in module.walk() if not op.name.startswith("llvm.")]
    if not left:
        return module
    # The casts only stand around the op that is to blame.
    op = min(left, key=lambda op: op.name.startswith("builtin."))
    return NotNative(f"{op.name} : {FunctionType(op.form.operands, op.form.results)} does not lower to llvm")


def needs_script(program: Program) -> bool:
    return any(form.name in _DECOMPOSED for form in program.forms)


def passes_to_llvm(program: Program) -> tuple[str, ...]:
    """With `needs_script`, they name a file of this package."""
    types = [type_ for form in program.forms for type_ in (*form.operands, *form.results)]
    types += [argument.type for argument in program.body.args]
    structured = any(form.name.startswith(("linalg.", "bufferization.")) for form in program.forms)
    if not structured and not any(isinstance(type_, TensorType) for type_ in types):
        return TO_LLVM
    return (*(_DECOMPOSE if needs_script(program) else ()), *TO_LOOPS, *TO_LLVM)


def lower(tools: Toolchain, programs: Sequence[Program]) -> list[Op | NotNative]:
    """Lower each program to a module of llvm ops."""
    groups: dict[tuple[str, ...], list[int]] = {}
    for index, program in enumerate(programs):
        groups.setdefault(passes_to_llvm(program), []).append(index)
    modules: dict[int, Op | NotNative] = {}
    for passes, indices in groups.items():
        modules.update(zip(indices, _lower(tools, passes, [programs[index] for index in indices]), strict=True))
    return [modules[index] for index in range(len(programs))]


def _lower(tools: Toolchain, passes: Sequence[str], programs: Sequence[Program]) -> list[Op | NotNative]:
    text = "// -----\n".join(print_generic(make_module(payload(program)), resources=False) for program in programs)
    done = call([tools.opt, *passes, "--split-input-file", "--mlir-print-op-generic", "--mlir-print-local-scope"], text)
    outputs = done.stdout.split("// -----\n")
    if done.returncode in (0, 1) and len(outputs) == len(programs) and any(map(str.strip, outputs)):
        return [_read(output) if output.strip() else NotNative("it does not lower to llvm") for output in outputs]
    if len(programs) == 1:
        return [complaint(done)]
    half = len(programs) // 2
    return _lower(tools, passes, programs[:half]) + _lower(tools, passes, programs[half:])
