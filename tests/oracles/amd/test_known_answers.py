"""Answers from public device tests and ISA tables. Each row names its source; docs/simulator.md explains the fields."""

import json
from pathlib import Path

import numpy as np
import pytest

from mxfuzz.compiler.ir.attributes import integer
from mxfuzz.compiler.ir.builder import Builder
from mxfuzz.compiler.ir.formats import F32, FORMATS
from mxfuzz.compiler.ir.types import I1, I16, I32, VectorType
from mxfuzz.oracles.amd import instructions
from mxfuzz.oracles.execute import execute
from mxfuzz.oracles.floats.codec import is_nan
from mxfuzz.oracles.machine.setup import Setup
from mxfuzz.oracles.readings import Semantics

ROWS = [json.loads(line) for line in Path(__file__).with_name("known_answers.jsonl").read_text().splitlines()]
FP6_REGISTERS = VectorType((6,), I32)


def unpack(bits, width, count):
    return [bits >> (width * index) & ((1 << width) - 1) for index in range(count)]


def lanes_of(spelling):
    count, _, name = spelling.rpartition("x")
    return int(count or 1), FORMATS[name]


def widening(b, name, row, scale):
    bits, fmt, sel = int(row["input"], 16), lanes_of(row["result_type"])[1], row.get("sel", 0)
    if "pk32" in name:
        return b.value(name, [b.constant(unpack(bits, 32, 6), FP6_REGISTERS), *scale], VectorType((32,), fmt))
    paired = ".pk." in name
    if scale:
        selector = "srcLoHiSel" if paired and "fp4" not in name else "srcSelIndex"
    else:
        selector = "wordSel" if paired else "byteSel"
    result = VectorType((2,), fmt) if paired else fmt
    return b.value(name, [b.constant(bits, I32), *scale], result, **{selector: integer(sel, I32)})


def narrowing(b, name, row, scale):
    fmt, old, sel = lanes_of(row["input_type"])[1], int(row.get("old", "0"), 16), row.get("sel", 0)
    pair = unpack(int(row["input"], 16), fmt.width, 2)
    if "2xpk16" in name:
        return b.value(name, [*(b.constant(x, VectorType((16,), fmt)) for x in pair), *scale], FP6_REGISTERS)
    values = [b.constant(x, fmt) for x in pair] if fmt is F32 else [b.constant(pair, VectorType((2,), fmt))]
    if not scale:
        return b.value(name, [*values, b.constant(old, I32)], I32, wordSel=integer(sel, I1))
    if ".sr." in name:
        values = [values[0], b.constant(0x9E3779B9, I32)]
    if ".sr." in name or "fp4" in name:
        return b.value(name, [b.constant(old, I32), *values, *scale], I32, dstSelIndex=integer(sel, I32))
    halves = b.constant(unpack(old, 16, 2), VectorType((2,), I16))
    return b.value(name, [halves, *values, *scale], halves.type, dstLoHiSel=integer(sel, I1))


def register(row):
    """The destination after the row's instruction, as one integer."""
    (_, source), (_, result) = lanes_of(row["input_type"]), lanes_of(row["result_type"])
    if row.get("fp16_ovfl"):
        # No op sets the mode bit.
        value = instructions.quotient(np.array([int(row["input"], 16)], np.uint32), source, None)
        return int(instructions.narrow(value, result, fp16_ovfl=True)[0])
    b, name = Builder(), "rocdl." + row["instruction"].removeprefix("v_").replace("_", ".")
    scale = [b.constant(int(row["scale"], 16), F32)] if row["scale"] else []
    program = b.finish([(widening if source.width < result.width else narrowing)(b, name, row, scale)])
    (output,) = execute(program, [], Setup(Semantics(row["chip"]), latitude=False)).outputs
    assert not output.value.marked(0xFF).any()
    return sum(int(lane) << (index * output.element.width) for index, lane in enumerate(output.value.bits.flat))


@pytest.mark.parametrize("row", ROWS, ids=lambda row: f"{row['instruction']}-{row['input']}-{row['scale']}")
def test_the_simulator_gives_the_published_answer(row):
    count, fmt = lanes_of(row["result_type"])
    with np.errstate(all="ignore"):
        actual = register(row) >> (row.get("element", 0) * fmt.width) & ((1 << count * fmt.width) - 1)
    if row["result"] == "nan":
        assert is_nan(np.array([actual]), fmt).all()
    else:
        unchecked = 0 if row.get("sign_checked", True) else fmt.sign_mask
        assert actual | unchecked == int(row["result"], 16) | unchecked
