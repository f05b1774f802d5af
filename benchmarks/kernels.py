"""Whole kernels through iree-compile: how many planted faults a check catches, and what a check costs.

python benchmarks/kernels.py faults [MUTANTS_OF_EACH_KIND_IN_A_KERNEL]
python benchmarks/kernels.py cost
"""

import os
import random
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from mxfuzz.compiler.discover import find_iree_compile
from mxfuzz.compiler.external.iree_compile import flags_for
from mxfuzz.compiler.ir.attributes import integer
from mxfuzz.compiler.ir.builder import clone, make_op
from mxfuzz.compiler.ir.ops import Form, Program
from mxfuzz.compiler.ir.types import I1, I32, IntType
from mxfuzz.fuzz.kernels.checking import check_kernel, kernel_semantics
from mxfuzz.fuzz.kernels.comparison import KernelComparison
from mxfuzz.fuzz.kernels.inputs import Inputs, Style
from mxfuzz.fuzz.kernels.programs import Recipe
from mxfuzz.fuzz.kernels.targets import Run, Simulated
from mxfuzz.oracles.launch.reference import Reference

KERNELS = [
    ("gfx950", Recipe("scaled", "f4E2M1FN", 64, 64, 512)),
    ("gfx950", Recipe("scaled", "f4E2M1FN", 33, 47, 160)),
    ("gfx950", Recipe("matmul", "f16", 64, 64, 256, b_transposed=True, epilogue="bias")),
    ("gfx942", Recipe("matmul", "f8E4M3FNUZ", 47, 33, 100)),
    ("gfx1201", Recipe("matmul", "bf16", 48, 65, 128, accumulates=True)),
    ("gfx942", Recipe("softmax", "f32", 3, 1, 1000)),
    ("gfx950", Recipe("dequantize", "f4E2M1FN", 17, 1, 160)),
]


def constant(block, before, value, type_):
    op = make_op("llvm.mlir.constant", (), [type_], {"value": integer(value, type_)})
    block.ops.insert(block.ops.index(before), op)
    return op.results[0]


def remove_barrier(block, op, rng):
    if op.name in ("rocdl.s.barrier", "rocdl.s.barrier.signal"):
        halves = [op, *[other for other in block.ops[block.ops.index(op) :] if other.name.endswith(".wait")][:1]]
        return lambda: [block.ops.remove(half) for half in halves]
    return None


def another_scale_byte(block, op, rng):
    def change():
        name = rng.choice(["opselA", "opselB"])
        attrs = {**op.attrs, name: integer((op.attrs[name].bits + rng.randint(1, 3)) % 4, I32)}
        op.form = Form.of(op.name, op.form.operands, op.form.results, attrs)

    return change if ".mfma.scale." in op.name else None


def swap_operands(block, op, rng):
    def change():
        first, operands = rng.choice([0, 3]) if ".scale." in op.name else 0, list(op.operands)
        operands[first : first + 2] = operands[first + 1], operands[first]
        op.operands = operands

    ordered = op.name in ("llvm.sub", "llvm.fsub", "llvm.fdiv", "llvm.shufflevector")
    return change if ordered or op.name.startswith(("rocdl.mfma", "rocdl.wmma")) else None


def index_off_by_one(block, op, rng):
    def change():
        index = op.operands[-1]
        moved = make_op("llvm.add", [index, constant(block, op, rng.choice([1, -1]), index.type)], [index.type])
        block.ops.insert(block.ops.index(op), moved)
        op.operands = [*op.operands[:-1], moved.results[0]]

    indexed = op.name in ("llvm.getelementptr", "llvm.extractelement") and isinstance(op.operands[-1].type, IntType)
    return change if indexed else None


def lose_bounds_check(block, op, rng):
    def always_true():
        one = constant(block, op, 1, I1)
        op.form, op.operands = Form.of("llvm.and", [I1, I1], [I1]), [one, one]

    def no_clamp():
        op.form = Form.of("llvm.and", op.form.operands, op.form.results)
        op.operands = [rng.choice(op.operands)] * 2

    def endless_buffer():
        op.operands = [*op.operands[:2], constant(block, op, (1 << 31) - 1, op.operands[2].type), op.operands[3]]

    if op.name == "llvm.icmp" and op.form.results == (I1,) and block.ops[-1].operands[:1] != tuple(op.results):
        return always_true
    return {"llvm.intr.umin": no_clamp, "llvm.intr.smin": no_clamp, "rocdl.make.buffer.rsrc": endless_buffer}.get(
        op.name
    )


FAULTS = [remove_barrier, another_scale_byte, swap_operands, index_off_by_one, lose_bounds_check]


def changes(module, fault, rng):
    kernels = [op for op in module.walk() if op.name == "llvm.func"]
    found = (fault(block, op, rng) for kernel in kernels for block in kernel.regions[0] for op in block.ops)
    return [change for change in found if change]


def results_on_other_inputs(source, module, semantics):
    """Bits, with no tolerance, on inputs that a check does not use."""
    for number, style in enumerate([Style.EXACT, Style.ROUNDED, Style.ROUNDED, Style.SPECIAL], 100):
        run = KernelComparison(
            Reference(source), Simulated(module), semantics, Inputs(source).draw(style, number)
        ).actual
        yield run.results[0].value.bits if isinstance(run, Run) else None


def faults(count=5):
    compiler, rng, tally = find_iree_compile("iree-compile"), random.Random(0), Counter()
    for chip, recipe in KERNELS:
        text, semantics = recipe.text().encode(), kernel_semantics(chip, ())
        source, module = Program(compiler.read(text, "kernel")), compiler.compile(text, chip, ())
        assert check_kernel(source, Simulated(module), semantics).result.verdict == "agrees", recipe
        right = list(results_on_other_inputs(source, module, semantics))
        for fault in FAULTS:
            places = len(changes(module, fault, rng))
            for place in rng.sample(range(places), min(count, places)):
                changes(mutant := clone(module), fault, rng)[place]()
                result = check_kernel(source, Simulated(mutant), semantics).result
                outcome = result.verdict
                if outcome.passes:
                    same = all(map(np.array_equal, right, results_on_other_inputs(source, mutant, semantics)))
                    outcome = "same result" if same else "missed"
                if outcome in ("missed", "unsupported"):
                    print(outcome, fault.__name__, "in", recipe.kind, "on", chip, result.message)
                tally[fault.__name__, str(outcome)] += 1
    columns = sorted({outcome for _, outcome in tally} | {"missed"})
    print("fault", *columns, sep="\t")
    for fault in FAULTS:
        print(fault.__name__, *(tally[fault.__name__, outcome] for outcome in columns), sep="\t")


def usage_of(command):
    """CPU seconds with those of its children, and the peak memory of the largest in MB."""
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0, command
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def cost():
    for (m, n, k), repeats in ((64, 64, 512), 3), ((256, 256, 2048), 1):
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, "kernel.mlir")).write_text(Recipe("scaled", "f4E2M1FN", m, n, k).text())
            compiling = [find_iree_compile("iree-compile").path, file, *flags_for("gfx950", ())]
            checking = [Path(sys.executable).with_name("mxfuzz"), "check", file, "--compiler", "iree-compile"]
            for name, command in ("compile", compiling), ("check", [*checking, "--target", "gfx950"]):
                seconds, megabytes = min(usage_of(command) for _ in range(repeats))
                print(f"MXFP4 {m}x{n}x{k}\t{name}\t{seconds:.2f} s\t{megabytes:.0f} MB")


if __name__ == "__main__":
    {"faults": faults, "cost": cost}[sys.argv[1]](*map(int, sys.argv[2:]))
