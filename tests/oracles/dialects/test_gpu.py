import numpy as np
import pytest
from tests.oracles.dialects.evaluating import ANY, UB, P, counting, one_op, run

from mxfuzz.oracles.machine.values import Unsupported

LANE = '%id = "gpu.lane_id"() : () -> index; %lane = arith.index_cast %id : index to i32;'


@pytest.mark.parametrize(
    ("mode", "source"),
    [("xor", lambda k: k ^ 5), ("up", lambda k: k - 5), ("down", lambda k: k + 5), ("idx", lambda k: 5)],
)
def test_a_shuffle_reads_another_lane_within_its_width(mode, source):
    op = f"{LANE} %v, %ok = gpu.shuffle {mode} %lane, %a, %b : i32; arith.ori %v, %v : i32"
    expected = [[[source(k) if k < width and 0 <= source(k) < width else P for k in range(64)]] for width in (16, 64)]
    assert run(one_op(op, ["i32", "i32"], "i32"), [[5, 16], [5, 64]]) == expected


def test_a_subgroup_reduction_gives_each_strided_cluster_its_own_sum():
    attrs = "cluster_size = 4 : i32, cluster_stride = 2 : i32, op = #gpu<all_reduce_op add>"
    op = f'{LANE} %x = arith.addi %lane, %a : i32; "gpu.subgroup_reduce"(%x) <{{{attrs}}}> : (i32) -> i32'
    expected = [[[sum(k // 8 * 8 + k % 2 + 2 * i + a for i in range(4)) for k in range(64)]] for a in (0, 100)]
    assert run(one_op(op, ["i32"], "i32"), [[0], [100]]) == expected


def test_a_warp_op_collects_its_operands_and_deals_out_its_results():
    op = """%c0 = arith.constant 0 : index;
      %mine = vector.load %b[%a, %c0] : memref<4x2xi8>, vector<2xi8>;
      gpu.warp_execute_on_lane_0(%a)[4] args(%mine : vector<2xi8>) -> (vector<1x2xi8>) {
      ^bb0(%all: vector<8xi8>):
        %rows = vector.shape_cast %all : vector<8xi8> to vector<4x2xi8>
        %columns = vector.transpose %rows, [1, 0] : vector<4x2xi8> to vector<2x4xi8>
        gpu.yield %columns : vector<2x4xi8>
      }"""
    memories = [counting(4, 2), counting(4, 2, start=20)]
    results = run(one_op(op, ["index", "memref<4x2xi8>"], "vector<1x2xi8>"), [[0, memory] for memory in memories])
    assert results == [[np.transpose(memory).reshape(4, 1, 2).tolist(), memory] for memory in memories]


@pytest.mark.parametrize(("barrier", "expected"), [("gpu.barrier;", [[7] * 64]), ("", UB)])
def test_reading_another_lanes_write_needs_a_barrier(barrier, expected):
    shared = "memref<i32, 3>"
    op = f"""{LANE} %m = memref.alloc() : {shared}; %first = arith.cmpi eq, %lane, %a : i32;
      scf.if %first {{ memref.store %a, %m[] : {shared} }}; {barrier} memref.load %m[] : {shared}"""
    assert run(one_op(op, ["i32"], "i32"), [[7]]) == [expected]


def test_a_barrier_that_only_the_writer_reaches_does_not_count():
    shared = "memref<i32, 3>"
    op = f"""{LANE} %m = memref.alloc() : {shared}; %first = arith.cmpi eq, %lane, %a : i32;
      %waits = arith.ori %first, %b : i1; scf.if %first {{ memref.store %a, %m[] : {shared} }};
      scf.if %waits {{ gpu.barrier }}; memref.load %m[] : {shared}"""
    assert run(one_op(op, ["i32", "i1"], "i32"), [[7, 1], [7, 0]], as_target=True) == [[[7] * 64], UB]


@pytest.mark.parametrize(("mode", "beyond"), [("xor", ANY), ("idx", ANY), ("up", 0), ("down", 0)])
def test_a_shuffle_from_outside_its_width_is_invalid_only_where_the_op_says_so(mode, beyond):
    op = f"%v, %ok = gpu.shuffle {mode} %a, %a, %b : i32; arith.ori %ok, %ok : i1"
    assert run(one_op(op, ["i32", "i32"], "i1"), [[8, 4]]) == [[[beyond] * 4 + [0] * 60]]


def test_a_shuffles_width_must_be_uniform_and_all_its_lanes_active():
    op = f"""{LANE} %in = arith.cmpi ult, %lane, %a : i32; %more = arith.muli %lane, %c : i32;
      %width = arith.addi %b, %more : i32; scf.if %in {{ %v, %ok = gpu.shuffle xor %a, %c, %width : i32 }}"""
    rows = [[16, 16, 0], [15, 16, 0], [64, 128, 0], [64, 1, 1], [0, 16, 0]]
    assert run(one_op(op, ["i32"] * 3), rows) == [[], UB, UB, UB, []]


def test_a_uniform_reduction_needs_all_lanes_or_none():
    op = f"""{LANE} %in = arith.cmpi ult, %lane, %a : i32;
      scf.if %in {{ %s = "gpu.subgroup_reduce"(%a) <{{op = #gpu<all_reduce_op add>, uniform}}> : (i32) -> i32 }}"""
    assert run(one_op(op, ["i32"]), [[0], [5], [64]]) == [[], UB, []]


def test_a_thread_id_in_a_block_known_to_be_smaller_than_the_wave_is_unsupported():
    text = one_op("gpu.thread_id x", ["i32"], "index")
    promised = text.replace("{", "attributes {gpu.known_block_size = array<i32: SIZE, 1, 1>} {")
    assert run(promised.replace("SIZE", "64"), [[0]]) == [[list(range(64))]]
    with pytest.raises(Unsupported, match="below the wave size"):
        run(promised.replace("SIZE", "32"), [[0]])
