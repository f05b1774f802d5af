"""Building many lowered programs into one executable, and running it."""

from __future__ import annotations

import mmap
import re
import signal
import tempfile
from collections.abc import Sequence, Set
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mxfuzz.compiler.ir.generic.printer import print_generic
from mxfuzz.compiler.ir.kernels import is_kernel_of
from mxfuzz.compiler.ir.ops import FUNCTIONS, Op, Program
from mxfuzz.compiler.ir.types import FunctionType, LlvmFunctionType, MemRefType, TensorType
from mxfuzz.oracles.abi.signatures import Bufferable, OutParameter, Returned
from mxfuzz.oracles.execute import execute, signature
from mxfuzz.oracles.machine.setup import Setup
from mxfuzz.oracles.machine.values import Unsupported
from mxfuzz.oracles.native.doubts import doubt
from mxfuzz.oracles.native.harness import DECLARATIONS, Bits, BufferPlan, Harness, SignatureError, width
from mxfuzz.oracles.native.lowering import NotNative, Toolchain, call, complaint, lower, obstacle
from mxfuzz.oracles.printed import printed_types

_SYMBOL = re.compile(r'(\bsym_name = "|@"?)([\w$.]+)')


@dataclass(frozen=True)
class NativeResult:
    """Bit patterns, batch last, in the order of the evaluator's outputs.

    `memory` is what each memref argument holds at the end, and then the sizes of each result of dynamic shape.
    """

    results: list[Bits]
    memory: list[Bits]


@dataclass(frozen=True)
class _Job:
    module: Op
    entry: str
    harness: Harness
    inputs: Sequence[Bits]

    def rows(self) -> NDArray[np.uint8]:
        rows = np.zeros((self.inputs[0].shape[-1] if self.inputs else 1, self.harness.row_bytes), np.uint8)
        for field, bits in zip(self.harness.arguments, self.inputs, strict=True):
            field.write(rows, bits)
        return rows

    def result(self, rows: NDArray[np.uint8]) -> NativeResult:
        memrefs = (field for field in self.harness.arguments if isinstance(field.type, MemRefType))
        memory = [field.read(rows) for field in (*memrefs, *self.harness.sizes)]
        return NativeResult([field.read(rows) for field in self.harness.results], memory)


def _layout(type_: MemRefType) -> object:
    return type_.shape, type_.strided, width(type_)


def _plan(program: Program, source: Program, inputs: Sequence[Bits]) -> BufferPlan:
    """Lay out a call of the lowered program. Raises `SignatureError`."""
    (parameters, results), targets = signature(source), signature(program)[0]
    layouts = {}
    for position, (old, new) in enumerate(zip(parameters, targets, strict=False)):
        if isinstance(old, TensorType) and isinstance(new, MemRefType):
            if len(old.shape) != len(new.shape) or width(old) != width(new):
                raise SignatureError(f"cannot pass {old} as {new}")
            layouts[position] = new.layout
    if not any(isinstance(type_, Bufferable) for type_ in results):
        return BufferPlan(layouts)
    outcome = execute(program, inputs, Setup(latitude=False), source, like=execute(source, inputs, Setup()))
    if outcome.match is None:
        raise SignatureError("the sizes of its results are not known, as it is undefined")
    for type_, route, output in zip(results, outcome.match.routes, outcome.outputs, strict=False):
        given = route.type if isinstance(route, Returned) else None
        given = targets[route.parameters.start] if isinstance(route, OutParameter) else given
        if isinstance(given, MemRefType) and width(given) != width(type_):
            raise SignatureError(f"cannot take {type_} as {given}")
        if isinstance(route, OutParameter) and any(np.ptp(size) for size in output.sizes or ()):
            raise SignatureError("the sizes of an out-parameter differ between inputs")
    return BufferPlan(layouts, outcome.match.routes, [output.value.bits.shape[:-1] for output in outcome.outputs])


def _job(program: Program, source: Program, module: Op, inputs: Sequence[Bits]) -> _Job | NotNative:
    before, between = source.function.attrs["function_type"], program.function.attrs["function_type"]
    after = Program(module, program.entry).function.attrs["function_type"]
    if not (isinstance(before, FunctionType) and isinstance(after, LlvmFunctionType) and len(program.entry) == 1):
        return NotNative("the function is not a func.func at the top of its module")
    try:
        if printed_types(source):
            return NotNative("native execution does not read back what is printed")
        # A descriptor no longer shows that the elements were packed or split.
        for old, new in zip(before.inputs, between.inputs if isinstance(between, FunctionType) else (), strict=False):
            if isinstance(old, MemRefType) and isinstance(new, MemRefType) and _layout(old) != _layout(new):
                return NotNative(f"cannot pass {old} as {new}")
        plan = None if is_kernel_of(program, source) else _plan(program, source, inputs)
        return _Job(module, program.entry[0], Harness(before, after, inputs, plan), inputs)
    except (SignatureError, Unsupported) as error:
        return NotNative(str(error))


def _link(modules: Sequence[Op]) -> str:
    """Join modules into one. What the n-th defines gets the prefix `pN.`, and each declaration stands once."""
    parts: dict[object, str] = {}
    for index, module in enumerate(modules):
        declared = {op.attrs["sym_name"] for op in module.children() if op.name in FUNCTIONS and not any(op.regions)}

        def rename(symbol: re.Match[str], index: int = index, declared: Set[object] = declared) -> str:
            return symbol[0] if symbol[2] in declared else f"{symbol[1]}p{index}.{symbol[2]}"

        for op in module.children():
            name = op.attrs.get("sym_name")
            parts[name if name in declared else op] = _SYMBOL.sub(rename, print_generic(op))
    return f"module {{\n{''.join(parts.values())}}}\n"


def _build(tools: Toolchain, jobs: Sequence[_Job], runner: Path) -> NotNative | None:
    done = call([tools.translate, "--mlir-to-llvmir"], _link([job.module for job in jobs]))
    if done.returncode == 0:
        harnesses = [job.harness.text(f"harness{index}", f'"p{index}.{job.entry}"') for index, job in enumerate(jobs)]
        pointers = ", ".join(f"ptr @harness{index}" for index in range(len(jobs)))
        text = f"{done.stdout}{DECLARATIONS}{''.join(harnesses)}"
        text += f"@mxfuzz_harnesses = constant [{len(jobs)} x ptr] [{pointers}]\n"
        done = call([tools.llc, "-O0", "-relocation-model=pic", "-filetype=obj", "-o", f"{runner}.o"], text)
    if done.returncode == 0:
        libraries = [f"{part}" for path in tools.libraries() for part in (path, f"-Wl,-rpath,{path.parent}")]
        main = Path(__file__).with_name("runner.c")
        done = call([tools.cc, main, f"{runner}.o", "-Wl,--as-needed,--wrap=malloc", *libraries, "-lm", "-o", runner])
    return complaint(done) if done.returncode else None


def _run(jobs: Sequence[_Job], runner: Path) -> list[NativeResult | NotNative]:
    rows = [job.rows() for job in jobs]
    page = mmap.ALLOCATIONGRANULARITY
    *starts, size = accumulate(((block.size // page + 1) * page for block in rows), initial=0)
    file = runner.with_name("rows")
    memory = np.memmap(file, np.uint8, "w+", shape=size)
    views = [
        np.asarray(memory[start : start + block.size]).reshape(block.shape)
        for start, block in zip(starts, rows, strict=True)
    ]
    for view, block in zip(views, rows, strict=True):
        view[:] = block
    numbers = [str(number) for start, block in zip(starts, rows, strict=True) for number in (start, *block.shape)]
    done = call([runner, file, *numbers])
    if done.returncode:
        return [complaint(done)] * len(jobs)
    return [
        NotNative(f"it ended with {signal.Signals(ending).name}", trapped=True) if ending else job.result(view)
        for job, view, ending in zip(jobs, views, map(int, done.stdout.split()), strict=True)
    ]


def _execute(tools: Toolchain, jobs: Sequence[_Job]) -> list[NativeResult | NotNative]:
    with tempfile.TemporaryDirectory(prefix="mxfuzz-") as folder:
        failure = _build(tools, jobs, Path(folder, "runner"))
        if failure is None:
            return _run(jobs, Path(folder, "runner"))
    if len(jobs) == 1:
        return [failure]
    return _execute(tools, jobs[: len(jobs) // 2]) + _execute(tools, jobs[len(jobs) // 2 :])


def run_native(
    programs: Sequence[Program], inputs: Sequence[Sequence[Bits]], sources: Sequence[Program]
) -> list[NativeResult | NotNative]:
    """Run each compiled program on its inputs, which follow the signature of its source.

    An array holds bit patterns, in the shape of the value or of the memref's contents and then the batch. A function
    without arguments has a batch of one. Leave out inputs with UB: one trap makes the whole program `NotNative`.
    """
    tools = Toolchain.find()
    if isinstance(tools, NotNative):
        return [tools] * len(programs)
    results: dict[int, NativeResult | NotNative] = {
        index: reason for index, program in enumerate(programs) if (reason := obstacle(program.module))
    }
    candidates = [index for index in range(len(programs)) if index not in results]
    jobs: dict[int, _Job] = {}
    for index, module in zip(candidates, lower(tools, [programs[index] for index in candidates]), strict=True):
        job = module if isinstance(module, NotNative) else _job(programs[index], sources[index], module, inputs[index])
        if isinstance(job, NotNative):
            results[index] = job
        elif reason := doubt(programs[index], sources[index], inputs[index]):
            results[index] = reason
        else:
            jobs[index] = job
    if jobs:
        results.update(zip(jobs, _execute(tools, list(jobs.values())), strict=True))
    return [results[index] for index in range(len(programs))]
