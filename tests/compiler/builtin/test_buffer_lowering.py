import numpy as np
import pytest

LOAD, STORE = "rocdl.raw.ptr.buffer.load", "rocdl.raw.ptr.buffer.store"


def transfers(width=4, element="f32", space="", attributes=""):
    memref, vector = f"memref<2x6x{element}{space}>", f"vector<{width}x{element}>"
    return f"""func.func @f(%m: {memref}, %i: index, %pad: {element}, %v: {vector}) -> {vector} {{
      %0 = arith.constant 0 : index
      %r = vector.transfer_read %m[%0, %i], %pad {attributes} : {memref}, {vector}
      vector.transfer_write %v, %m[%0, %i] {attributes} : {vector}, {memref}
      return %r : {vector}
    }}"""


@pytest.mark.parametrize(("element", "instructions"), [("f32", 1), ("f16", 4), ("i8", 4), ("i64", 4)])
def test_padding_and_the_end_of_a_row_are_kept(lower, element, instructions):
    lowered = lower(transfers(element=element, space=", 1"), "--convert-vector-to-rocdl", target="gfx950")
    assert lowered.ops[LOAD] == lowered.ops[STORE] == instructions
    assert lowered.agrees()


@pytest.mark.parametrize(
    "text",
    [
        transfers(width=3),
        transfers(space=", 3"),
        transfers(width=2, attributes="{permutation_map = affine_map<(d0, d1) -> (d0)>}"),
    ],
    ids=["width", "space", "map"],
)
def test_everything_else_takes_the_masked_path(lower, text):
    lowered = lower(text, "--convert-vector-to-rocdl", target="gfx950")
    assert not (lowered.ops[LOAD] or lowered.ops["vector.transfer_read"])
    assert (lowered.ops["vector.maskedload"] or lowered.ops["scf.if"]) and lowered.agrees()


@pytest.mark.parametrize(("options", "aux"), [("glc=false", 0), ("glc=true", 1), ("slc=true", 2), ("glc slc", 3)])
def test_cache_bits_reach_the_instruction(lower, options, aux):
    lowered = lower(transfers(), f"--convert-vector-to-rocdl={options}")
    constants = {op.results[0]: op.attrs["value"] for op in lowered.find("arith.constant")}
    assert [constants[op.operands[-1]].bits for op in lowered.find(LOAD) + lowered.find(STORE)] == [aux, aux]


def test_legacy_reads_and_overwrites_the_next_row(lower):
    lowered = lower(transfers(element="i32"), "--convert-vector-to-rocdl=legacy=true", target="gfx950")
    memory, stored = np.arange(12, dtype=np.uint32).reshape(2, 6, 1), np.full((4, 1), 77, np.uint32)
    comparison = lowered.on([memory, np.array([4], np.uint64), np.array([99], np.uint32), stored])
    expected, actual = (
        [out.value.bits.ravel().tolist() for out in o.outputs] for o in (comparison.expected, comparison.actual)
    )
    assert (expected[0], actual[0]) == ([4, 5, 99, 99], [4, 5, 6, 7])
    assert (expected[1][6:8], actual[1][6:8]) == ([6, 7], [77, 77])
