import itertools
import subprocess
import sys

import numpy as np
import pytest
from tests.oracles.floats.model import EVERY_FORMAT

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.compiler.ir.builder import Builder
from mxfuzz.compiler.ir.formats import BF16, F4E2M1FN, F8E4M3FN, F8E8M0FNU, F16, F32, F64
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.ir.types import I1, I8, I32, I64, INDEX, IntType, MemRefType, OpaqueType, VectorType, element_of
from mxfuzz.fuzz.inputs import enumerate_inputs, enumerate_lanes, input_bits, lane_bits, make_inputs
from mxfuzz.oracles.execute import execute
from mxfuzz.oracles.floats.codec import decode, encode
from mxfuzz.oracles.machine.setup import Setup
from mxfuzz.oracles.machine.values import POISON, Unsupported, dtype

I4 = IntType(4)


def taking(*types):
    b = Builder()
    for type_ in types:
        b.argument(type_)
    return b.finish([])


def applying(name, operands, result):
    b = Builder()
    return b.finish([b.value(name, [b.argument(type_) for type_ in operands], result)])


def parse(arguments, body):
    return Program(find_compiler("builtin").read(f"func.func @f({arguments}) {{\n{body}\nreturn\n}}".encode(), "test"))


def ties(fmt):
    values = decode(np.arange(fmt.max_code + 1), fmt)
    return (values[1:] + values[:-1]) / 2


def defined(program):
    return 1 - execute(program, make_inputs(program, 0), Setup()).undefined.mean()


@pytest.mark.parametrize("element", [*EVERY_FORMAT, INDEX, *map(IntType, (1, 2, 7, 19, 33, 64, 128))], ids=str)
def test_any_count_of_any_element_has_the_layout_of_the_evaluator(element):
    b = Builder()
    for type_ in (element, VectorType((2, 3), element), MemRefType((), element), MemRefType((0, 2), element)):
        b.argument(type_)
    for other in (F4E2M1FN, F8E8M0FNU, F64, I8, IntType(128)):
        b.value("math.round", [b.constant(3, other)])
    for count in (1, 2, 37, 1024):
        inputs = make_inputs(b.finish([]), count, count)
        assert [bits.shape for bits in inputs] == [(count,), (2, 3, count), (count,), (0, 2, count)]
        assert all(
            bits.dtype == dtype(element.width) and not int(bits.max(initial=0)) >> element.width for bits in inputs
        )


def test_a_seed_gives_the_same_inputs_in_any_process():
    code = "from tests.fuzz.inputs.test_inputs import fingerprint; print(fingerprint(5))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == fingerprint(5) != fingerprint(6)


def fingerprint(seed):
    body = "%b = arith.truncf %a : f32 to f16\n%c = arith.truncf %a : f32 to bf16\n%d = arith.fptosi %a : f32 to i8"
    return str(make_inputs(parse("%a: f32", body), seed)[0].tolist())


def test_an_argument_that_is_not_modelled_is_unsupported():
    with pytest.raises(Unsupported, match="tensor"):
        make_inputs(taking(OpaqueType("tensor<*xf32>")), 0)


def test_a_single_batch_mostly_has_sizes_from_4_to_12_that_agree_between_arguments():
    program = taking(*[MemRefType((None, 3, None), I8)] * 2)
    shapes = [[bits.shape for bits in make_inputs(program, seed, 8)] for seed in range(200)]
    assert {first[2] for first, _ in shapes} >= {0, 1, *range(4, 13)}
    assert all(first == second for first, second in shapes)
    assert sum(min(first[0], first[2]) >= 4 and first[0] != first[2] for first, _ in shapes) > 140


def test_axes_that_one_loop_walks_are_equal_wherever_they_stand():
    program = parse(
        "%a: memref<?x?xi8>, %b: memref<?x?xi8>",
        """%c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %m = memref.dim %a, %c0 : memref<?x?xi8>
        %n = memref.dim %a, %c1 : memref<?x?xi8>
        scf.for %i = %c0 to %m step %c1 {
          scf.for %j = %c0 to %n step %c1 {
            %x = memref.load %a[%i, %j] : memref<?x?xi8>
            memref.store %x, %b[%j, %i] : memref<?x?xi8>
          }
        }""",
    )
    for seed in range(20):
        a, b = make_inputs(program, seed, 4)
        assert a.shape[:2] == b.shape[1::-1]


def test_a_dynamic_size_equals_the_static_one_that_it_is_copied_to():
    program = parse("%a: memref<?xi8>, %b: memref<50xi8>", "memref.copy %a, %b : memref<?xi8> to memref<50xi8>")
    assert defined(program) == 1


@pytest.mark.parametrize("fmt", [F32, F16, BF16], ids=str)
def test_a_quarter_of_the_inputs_of_float_arithmetic_do_not_round_and_a_tenth_are_activations(fmt):
    type_ = VectorType((8,), fmt)
    with np.errstate(all="ignore"):
        a, b = (decode(bits, fmt) for bits in make_inputs(applying("arith.mulf", [type_] * 2, type_), 0))
        sums = np.cumsum(a * b, axis=0)
        exact = (decode(encode(sums, fmt).bits, fmt) == sums).all(axis=0) & np.isfinite(sums).all(axis=0)
    assert (exact & (np.count_nonzero((a != 0) & (b != 0), axis=0) >= 6)).mean() > 0.22
    ordinary = ((np.abs([a, b]) > 0.009) & (np.abs([a, b]) <= 10)).all(axis=(0, 1))
    assert (ordinary & ~exact).mean() > 0.1


def test_few_enough_bits_give_every_combination():
    a, b = make_inputs(taking(VectorType((2,), I1), F8E4M3FN), 0)
    assert len(set(zip(*a, b, strict=True))) == 1024


def test_each_lane_of_a_narrow_type_gets_every_code():
    inputs = make_inputs(taking(VectorType((5,), F8E4M3FN), F32), 0)
    assert [len(set(lane)) for lane in inputs[0]] == [256] * 5


def test_any_two_arguments_meet_in_every_pair_of_zeros_infinities_and_nans():
    special = [0, 0x8000, 0x7C00, 0xFC00, 0x7E00, 0xFC01, 1]
    for a, b in itertools.combinations(make_inputs(taking(*[F16] * 4), 0), 2):
        assert set(zip(a, b, strict=True)) >= set(itertools.product(special, repeat=2))


@pytest.mark.parametrize("source", [F32, F64, BF16], ids=str)
def test_a_vector_gets_every_tie_of_its_destination_and_both_neighbours(source):
    (bits,) = make_inputs(applying("arith.truncf", [VectorType((16,), source)], VectorType((16,), F8E4M3FN)), 0)
    points = encode(np.append(ties(F8E4M3FN), 464), source).bits
    assert np.isin([points, points + 1, points - 1], bits & source.magnitude_mask).all()


def test_ties_are_multiplied_by_the_scale_that_their_lane_will_get():
    program = parse(
        "%x: vector<2x4xf32>, %s: vector<2x1xf8E8M0FNU>",
        "%b = vector.broadcast %s : vector<2x1xf8E8M0FNU> to vector<2x4xf8E8M0FNU>\n"
        "%r = arith.scaling_truncf %x, %b : vector<2x4xf32>, vector<2x4xf8E8M0FNU> to vector<2x4xf4E2M1FN>",
    )
    x, scale = make_inputs(program, 0)
    on_tie = np.isin(np.abs(decode(x, F32) / decode(scale, F8E8M0FNU)), ties(F4E2M1FN))
    assert (np.count_nonzero(on_tie & (np.abs(scale - 127.0) > 8), axis=-1) >= 5).all()


def test_some_integers_round_differently_through_f64():
    (bits,) = make_inputs(applying("arith.uitofp", [I64], F32), 0)
    assert (bits.astype(np.float64).astype(np.float32) != bits.astype(np.float32)).any()


def test_rounding_to_whole_numbers_gets_halves_and_integer_limits():
    values = decode(make_inputs(applying("arith.fptosi", [VectorType((4,), F32)], VectorType((4,), I8)), 0)[0], F32)
    assert np.isin([0.5, -0.5, 2.5, np.nextafter(np.float32(0.5), 0), 127.5, -128.5, 128], values).all()


def test_constants_of_either_program_and_the_points_where_they_turn_are_tried():
    source = parse("%x: i32", "%a = arith.constant 70001 : i32\n%b = arith.constant 1234567 : i32")
    target = parse("%x: i32", "%c = arith.constant 987654 : i32")
    assert np.isin([70000, 70001, 70002, 1234567 - 70001, 987654], make_inputs(source, 0, target=target)[0]).all()


def test_wide_arguments_are_at_times_equal_or_one_apart():
    a, b = make_inputs(taking(I64, I64), 0)
    assert {0, 1, -1} <= set((a - b)[np.bitwise_count(a) > 8].view(np.int64).tolist())


def test_masks_are_full_empty_prefixes_and_random():
    rows = set(map(tuple, make_inputs(taking(VectorType((16,), I1)), 0)[0].T.tolist()))
    assert len(rows) > 400 and rows >= {(1,) * length + (0,) * (16 - length) for length in range(17)}


def test_a_memref_often_has_distinct_elements():
    for element in (I8, BF16, F8E4M3FN):
        (bits,) = make_inputs(taking(MemRefType((60,), element)), 0)
        assert any(len(set(row)) == 60 for row in bits.T.tolist())


def test_indices_are_mostly_in_bounds_and_reach_just_past_them():
    program = parse("%m: memref<3x9xf32>, %i: index, %j: index", "%r = memref.load %m[%i, %j] : memref<3x9xf32>")
    _, i, j = make_inputs(program, 0)
    assert {31, 32} <= {number.bit_length() - 1 for number in i.tolist()}
    assert set(i.view(np.int64)) >= set(range(-1, 5)) and set(j.view(np.int64)) >= set(range(-1, 11))
    assert defined(program) > 0.7


def test_a_loop_bound_stays_small_unless_it_is_clamped():
    loop = "%c0 = arith.constant 0 : index\n%c1 = arith.constant 1 : index\n{}\nscf.for %i = %c0 to %n step %c1 {{}}"
    (direct,) = make_inputs(parse("%x: i32", loop.format("%n = arith.index_cast %x : i32 to index")), 0)
    (clamped,) = make_inputs(parse("%x: index", loop.format("%n = arith.minui %x, %c1 : index")), 0)
    assert direct.view(np.int32).max() < 100 < clamped.view(np.int64).max()


def test_wide_vectors_of_divisors_and_shift_amounts_mostly_stay_defined():
    type_ = VectorType((32,), I32)
    assert defined(applying("arith.divui", [type_] * 2, type_)) > 0.9
    shift = applying("arith.shli", [type_] * 2, type_)
    assert 0 < execute(shift, make_inputs(shift, 0), Setup()).outputs[0].value.marked(POISON).mean() < 0.3


def test_chunks_of_the_enumeration_hold_each_input_once():
    program = taking(VectorType((2,), F4E2M1FN), I1, MemRefType((1,), I4))
    assert input_bits(program) == 13
    chunks = [enumerate_inputs(program, start, min(start + 3000, 1 << 13)) for start in range(0, 1 << 13, 3000)]
    assert len({row for a, b, c in chunks for row in zip(*a, b, *c, strict=True)}) == 1 << 13


@pytest.mark.parametrize("stop", [1, 256, 257, 1 << 32, (1 << 32) + 1, 1 << 64, 1 << 70])
def test_an_input_holds_the_bits_of_its_number(stop):
    program, start = taking(I4, F32, IntType(34)), max(stop - 3, 0)
    inputs = enumerate_inputs(program, start, stop)
    assert [bits.dtype for bits in inputs] == [dtype(element_of(a.type).width) for a in program.body.args]
    numbers = [a | b << 4 | c << 36 for a, b, c in zip(*(bits.tolist() for bits in inputs), strict=True)]
    assert numbers == list(range(start, stop))


def test_enumerated_lanes_share_one_value():
    program = taking(VectorType((2, 3), I4), I1)
    vector, scalar = enumerate_lanes(program, 0, 1 << lane_bits(program))
    assert (vector == np.arange(32) % 16).all() and (scalar == np.arange(32) // 16).all()


def test_a_dynamic_size_cannot_be_enumerated():
    program = taking(MemRefType((None,), I1))
    assert input_bits(program) is None and lane_bits(program) is None
