"""Each row says which cell of a matrix one element of one lane holds, and names its source."""

import json
import re
from pathlib import Path

import pytest

from mxfuzz.oracles.amd import layouts

ROWS = [json.loads(line) for line in Path(__file__).with_name("matrix_answers.jsonl").read_text().splitlines()]
NAME = re.compile(r"v_(mfma|wmma)_(?:scale_)?(\w+?)_(\d+)x\d+x(\d+)_(?:(\d+)b_)?(\w+)")


def layout_of(row):
    family, result, size, k, blocks, inputs = NAME.fullmatch(row["instruction"]).groups()
    size, k, blocks = int(size), int(k), int(blocks or 1)
    if family == "wmma":
        generation, width = int(row["chip"][3:5]), int(re.search(r"\d+", inputs)[0])
        if row["matrix"] == "D":
            return layouts.WMMA_RESULTS[generation, row["wave"], int(result[1:])]
        return layouts.WMMA_INPUTS[generation, row["wave"], width, k]
    if row["matrix"] == "D":
        return (layouts.MFMA_F64_RESULTS if result == "f64" else layouts.MFMA_RESULTS)[size, blocks]
    if row["matrix"].startswith("scale"):
        return layouts.mfma_scales(size)
    if inputs == "f8f6f4":
        return layouts.f8f6f4_input(size, int(row["format"][-1]))
    return layouts.mfma_input(size, k, blocks)


def test_there_are_425_answers():
    assert len(ROWS) == 425


@pytest.mark.parametrize("row", ROWS, ids=lambda row: f"{row['instruction']}-{row['matrix']}-{row['lane']}")
def test_an_element_holds_the_published_cell(row):
    layout, element, lane = layout_of(row), row.get("element", 0), row["lane"]
    cell = (row["block"], row["row"], row["column"])
    if row["matrix"].endswith("B"):
        cell = (row["block"], row["column"], row["row"])
    assert layout.lanes == row["wave"]
    if modifiers := row.get("modifiers"):
        held, own_lane = divmod(layouts.places(layout)[cell], 64)
        if "blgp" in modifiers:
            lanes = list(layouts.B_PERMUTATIONS.values())[modifiers["blgp"]]
        else:
            lanes = layouts.broadcast_by_block(16, 4, **modifiers)
        assert (held, lanes[own_lane]) == (element, lane)
    else:
        assert tuple(layout.along(axis)[element, lane] for axis in ("block", "row", "column")) == cell
        assert not layout.along("half")[element, lane]
