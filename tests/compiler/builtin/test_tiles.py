import itertools

import pytest

from mxfuzz.compiler.ir.custom.parser import parse
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.formats import F32
from mxfuzz.compiler.ir.layouts import owner_of, position_of, slot_count
from mxfuzz.compiler.ir.types import BlockedLayout, MfmaLayout, TileType

LAYOUTS = ("mfma<16>", "mfma<32>", "blocked<[1, 4], [8, 8]>", "blocked<[2, 1], [2, 32]>")
# From AMD's matrix instruction calculator: the lane and the slot of C[i][j].
ACCUMULATORS = {
    16: lambda i, j: (16 * (i // 4) + j, i % 4),
    32: lambda i, j: (32 * (i // 4 % 2) + j, 4 * (i // 8) + i % 4),
}


@pytest.mark.parametrize("size", ACCUMULATORS)
def test_mfma_layouts_match_the_accumulator_table(size):
    tile = TileType((size, size), F32, MfmaLayout(size))
    for i, j in itertools.product(range(size), repeat=2):
        assert owner_of(tile, [i, j]) == ACCUMULATORS[size](i, j)


def test_a_blocked_layout_gives_each_lane_a_block_and_repeats():
    tile = TileType((512,), F32, BlockedLayout((4,), (64,)))
    assert [position_of(tile, 1, slot) for slot in range(8)] == [[n] for n in (4, 5, 6, 7, 260, 261, 262, 263)]


@pytest.mark.parametrize("layout", [MfmaLayout(16), MfmaLayout(32), BlockedLayout((2, 3), (4, 16))], ids=str)
def test_every_element_has_one_owner(layout):
    tile = TileType((32, 96), F32, layout)
    places = list(itertools.product(range(64), range(slot_count(tile))))
    positions = [tuple(position_of(tile, *place)) for place in places]
    assert set(positions) == set(itertools.product(range(32), range(96)))
    assert [owner_of(tile, position) for position in positions] == places


def conversion(source, result, element="i32"):
    memref, a, b = (
        f"memref<32x32x{element}>",
        *(f"!wave.tile<32x32x{element}, {layout}>" for layout in (source, result)),
    )
    return f"""func.func @f(%in: {memref}, %out: {memref}) {{
      %0 = arith.constant 0 : index
      %a = wave.load %in[%0, %0] : {memref}, {a}
      %b = wave.convert_layout %a : {a} to {b}
      %c = arith.muli %b, %b : {b}
      wave.store %c, %out[%0, %0] : {memref}, {b}
      return
    }}"""


@pytest.mark.parametrize(("source", "result"), list(itertools.permutations(LAYOUTS, 2)))
def test_layouts_convert_by_shuffles_alone(lower, source, result):
    lowered = lower(conversion(source, result), "--convert-wave-to-gpu")
    assert lowered.ops["gpu.shuffle"] and lowered.ops["memref.load"] == lowered.ops["memref.store"] == 16
    assert lowered.agrees(4)


def test_equal_layouts_need_no_shuffle(lower):
    assert not lower(conversion("mfma<32>", "mfma<32>"), "--convert-wave-to-gpu").ops["gpu.shuffle"]


def test_a_wrong_layout_in_the_lowering_is_seen(lower, monkeypatch):
    monkeypatch.setattr(
        "mxfuzz.compiler.builtin.passes.tiles.owner_of", lambda tile, position: owner_of(tile, position[::-1])
    )
    assert not lower(conversion("mfma<16>", "mfma<32>"), "--convert-wave-to-gpu").agrees(4)


@pytest.mark.parametrize(
    ("left", "right", "cause"),
    [
        ("memref<16x16xf32>", "memref<16x16xf32>", "vector or tile of floats"),
        ("!wave.tile<32x32xf32, mfma<16>>", "!wave.tile<32x32xf32, mfma<32>>", "mfma<16>"),
    ],
)
def test_arithmetic_refuses_memrefs_and_mixed_layouts(left, right, cause):
    with pytest.raises(InputError, match=cause):
        parse(f"""func.func @f(%a: {left}, %b: {right}) {{
          %c = "arith.addf"(%a, %b) : ({left}, {right}) -> {left}
          return
        }}""")


@pytest.mark.parametrize(
    ("layout", "cause"),
    [("mfma<8>", "mfma<16> or mfma<32>"), ("blocked<[1, 1], [4, 8]>", "64 lanes"), ("blocked<[8, 1], [8, 8]>", "64x8")],
)
def test_a_layout_must_cover_the_tile(layout, cause):
    with pytest.raises(InputError, match=cause):
        parse(conversion(layout, "mfma<16>"))
