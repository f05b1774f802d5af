import itertools
import re

import numpy as np
import pytest
from tests.oracles.dialects.evaluating import ANY, UB, P, counting, one_op, program, run, to_inputs

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.compiler.ir.custom.parser import parse
from mxfuzz.compiler.ir.generic.printer import print_generic
from mxfuzz.compiler.ir.generic.reader import read_generic
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.oracles.compare import Comparison
from mxfuzz.oracles.execute import execute
from mxfuzz.oracles.machine.setup import Setup
from mxfuzz.oracles.machine.values import Unsupported
from mxfuzz.oracles.readings import Semantics

M, V, MASK = "memref<3x4xi8>", "vector<3xi8>", "vector<3xi1>"
MEMORY = counting(3, 4)
STARTS = list(itertools.product(range(4), range(6)))
MASKS = list(itertools.product((0, 1), repeat=3))
OTHER, LANES = [-1, -2, -3], [2, -1, 0]
# For each pair of a load and a store: the column that a lane reaches, from its number and the mask.
MASKED = {
    ("maskedload", "maskedstore"): lambda lane, mask: lane,
    ("expandload", "compressstore"): lambda lane, mask: sum(mask[:lane]),
    ("gather", "scatter"): lambda lane, mask: LANES[lane],
}


@pytest.mark.parametrize(("load", "store"), MASKED)
def test_masked_ops_touch_only_active_lanes_which_must_be_in_bounds(load, store):
    index, index_type = ("[%f]", f"{V}, ") if load == "gather" else ("", "")
    operands = f"%a[%b, %c] {index}, %d, %e : {M}, {index_type}{MASK}, {V}"
    types, cases = [M, "index", "index", MASK, V, V], list(itertools.product(STARTS, MASKS))
    rows = [[MEMORY, *start, mask, OTHER, LANES] for start, mask in cases]
    loads = run(one_op(f"vector.{load} {operands} into {V}", types, V), rows)
    stores = run(one_op(f"vector.{store} {operands}", types), rows)
    for ((i, j), mask), loaded, stored in zip(cases, loads, stores, strict=True):
        columns = {lane: j + MASKED[load, store](lane, mask) for lane in range(3) if mask[lane]}
        if not all(i < 3 and 0 <= column < 4 for column in columns.values()):
            assert loaded == stored == UB
            continue
        result, after = list(OTHER), counting(3, 4)
        for lane, column in columns.items():
            result[lane], after[i][column] = MEMORY[i][column], OTHER[lane]
        assert (loaded, stored) == ([result, MEMORY], [after])


def test_a_scatter_with_duplicate_active_indices_is_undefined():
    op = f"vector.scatter %a[%b][%c], %d, %c : memref<4xi8>, {V}, {MASK}, {V}"
    rows = [[[0] * 4, 0, [1, 2, 1], mask] for mask in ([1, 1, 1], [1, 1, 0])]
    assert run(one_op(op, ["memref<4xi8>", "index", V, MASK]), rows) == [UB, [[0, 1, 2, 0]]]


@pytest.mark.parametrize("sizes", [(2, 3), (3, 1), (2, 2, 2)])
def test_a_write_is_undefined_in_a_source_where_two_indices_name_one_element(sizes):
    names = [f"%s{dim}" for dim in range(len(sizes))]
    view = f"memref<{'x'.join(map(str, sizes))}xi8, strided<[{', '.join('?' * len(sizes))}]>>"
    element = f"%view[{', '.join(['%zero'] * len(sizes))}] : {view}"

    def function(access):
        return f"""func.func @f(%m: memref<16xi8>, %v: i8, {", ".join(f"{name}: index" for name in names)}) {{
          %zero = arith.constant 0 : index
          %view = memref.reinterpret_cast %m to offset: [0], sizes: {list(sizes)}, strides: [{", ".join(names)}]
            : memref<16xi8> to {view}
          {access}
          return
        }}"""

    layouts = list(itertools.product(range(6), repeat=len(sizes)))
    rows, written = [[[0] * 16, 7, *strides] for strides in layouts], [[7] + [0] * 15]
    places = [[np.dot(index, strides) for index in np.ndindex(sizes)] for strides in layouts]
    expected = [written if len(set(own)) == len(own) else UB for own in places]
    store = function(f"memref.store %v, {element}")
    assert run(store, rows) == expected
    assert [run(store, [row])[0] for row in rows] == expected
    assert run(store, rows, as_target=True) == [written] * len(rows)
    assert UB not in run(function(f"%x = memref.load {element}"), rows)


@pytest.mark.parametrize(
    "write",
    [
        "vector.transfer_write %b, %a[%c, %c] : vector<2x2xi8>, {}",
        "memref.copy %d, %a : memref<2x2xi8> to {}",
    ],
)
def test_the_lanes_of_one_write_have_no_order_where_an_argument_aliases_itself(write):
    row = [[[0, 0], [0, 0]], counting(2, 2), 0, counting(2, 2)]
    for strides, undefined in (("1, 1", True), ("0, 1", True), ("1, 2", False), ("2, 3", False)):
        memref = f"memref<2x2xi8, strided<[{strides}]>>"
        (result,) = run(one_op(write.format(memref), [memref, "vector<2x2xi8>", "index", "memref<2x2xi8>"]), [row])
        assert (result == UB) == undefined, strides


def test_a_load_past_a_row_is_undefined_in_a_source_but_not_in_a_target():
    text = one_op(f"vector.load %a[%b, %c] : {M}, {V}", [M, "index", "index"], V)
    rows = [[MEMORY, 0, 1], [MEMORY, 0, 2], [MEMORY, 2, 2]]
    assert run(text, rows) == [[[2, 3, 4], MEMORY], UB, UB]
    within, past_the_row, past_the_end = (lanes for lanes, _ in run(text, rows, as_target=True))
    assert (within, past_the_row, past_the_end[:2]) == ([2, 3, 4], [3, 4, 5], [11, 12])


def test_a_permuted_transfer_pads_and_takes_its_mask_in_the_order_of_memory():
    memref, vector, mask_type = "memref<2x3x4xi8>", "vector<3x2x2xi8>", "vector<2x2x3xi1>"
    permuted = "{permutation_map = affine_map<(d0, d1, d2) -> (d2, d0, d1)>}"
    types, memory, value = [memref, "index", mask_type, "i8", vector], counting(2, 3, 4), counting(3, 2, 2, start=50)
    mask = np.random.default_rng(0).integers(0, 2, (2, 2, 3)).tolist()
    rows = [[memory, start, mask, -1, value] for start in range(4)]
    read = one_op(f"vector.transfer_read %a[%b, %b, %b], %d, %c {permuted} : {memref}, {vector}", types, vector)
    write = one_op(f"vector.transfer_write %e, %a[%b, %b, %b], %c {permuted} : {vector}, {memref}", types)
    for s, (loaded, stored) in enumerate(zip(run(read, rows), run(write, rows), strict=True)):
        result, after = np.full((3, 2, 2), -1), np.array(memory)
        for k, i, j in np.ndindex(3, 2, 2):
            if mask[i][j][k] and s + i < 2 and s + j < 3 and s + k < 4:
                result[k, i, j], after[s + i, s + j, s + k] = memory[s + i][s + j][s + k], value[k][i][j]
        assert (loaded, stored) == ([result.tolist(), memory], [after.tolist()])


def test_a_transfer_broadcasts_and_holds_a_source_to_its_promises():
    attrs = "{in_bounds = [true, true], permutation_map = affine_map<(d0, d1) -> (d0, 0)>}"
    op = f"vector.transfer_read %a[%b, %c], %d {attrs} : {M}, vector<2x2xi8>"
    rows = [[MEMORY, *start, 0] for start in ((1, 3), (2, 0), (0, 4), (-1, 0))]
    results = run(one_op(op, [M, "index", "index", "i8"], "vector<2x2xi8>"), rows)
    assert results == [[[[8, 8], [12, 12]], MEMORY], UB, UB, UB]


@pytest.mark.parametrize(
    ("op", "result", "model"),
    [
        ("subview %a[1, %b] [2, 2] [1, 2] : {m} to {r}", "2x2xi8, strided<[4, 2], offset: ?>", lambda a: a[1:, 1::2]),
        ("subview %a[0, %b] [3, 1] [1, 1] : {m} to {r}", "3xi8, strided<[4], offset: ?>", lambda a: a[:, 1]),
        ("collapse_shape %a [[0, 1]] : {m} into {r}", "12xi8", np.ravel),
        (
            "expand_shape %a [[0], [1, 2]] output_shape [3, 2, 2] : {m} into {r}",
            "3x2x2xi8",
            lambda a: a.reshape(3, 2, 2),
        ),
        ("transpose %a (i, j) -> (j, i) : {m} to {r}", "4x3xi8, strided<[1, 4]>", np.transpose),
        (
            "reinterpret_cast %a to offset: [%b], sizes: [3], strides: [5] : {m} to {r}",
            "3xi8, strided<[5], offset: ?>",
            lambda a: a.ravel()[1::5],
        ),
    ],
)
def test_a_view_holds_the_elements_that_numpy_picks(op, result, model):
    text = one_op("memref." + op.format(m=M, r=f"memref<{result}>"), [M, "index"], f"memref<{result}>")
    assert run(text, [[MEMORY, 1]]) == [[model(np.array(MEMORY)).tolist(), MEMORY]]


def test_a_subview_out_of_bounds_is_undefined_even_if_unused():
    op = f"%v = memref.subview %a[0, %b] [1, 2] [1, 1] : {M} to memref<2xi8, strided<[1], offset: ?>>"
    assert run(one_op(op, [M, "index"]), [[MEMORY, i] for i in (2, 3, -1, 2**63 - 1)]) == [[MEMORY], UB, UB, UB]


def test_a_cast_to_a_size_that_the_memref_lacks_is_undefined():
    op = "%m = memref.alloc(%a) : memref<?xi8>; %v = memref.cast %m : memref<?xi8> to memref<2xi8>"
    assert run(one_op(op, ["index"]), [[2], [3], [-1], [2**62]]) == [[], UB, UB, UB]


def test_fresh_memory_is_poison_until_written_and_sub_byte_elements_stay_apart():
    op = "%m = memref.alloca() : memref<3xi4>; memref.store %a, %m[%b] : memref<3xi4>;"
    text = one_op(op + "memref.load %m[%c] : memref<3xi4>", ["i4", "index", "index"], "i4")
    assert run(text, [[-3, 1, 1], [-3, 1, 0], [-3, 1, 3]]) == [[-3], [P], UB]


def test_a_load_after_dealloc_is_undefined():
    op = "%m = memref.alloc() : memref<i8>; scf.if %a { memref.dealloc %m : memref<i8> }; memref.load %m[] : memref<i8>"
    assert run(one_op(op, ["i1"], "i8"), [[0], [1]]) == [[P], UB]


def test_a_copy_takes_each_inputs_own_size_and_may_not_overlap():
    whole, part = "memref<6xi8>", "memref<?xi8, strided<[1], offset: ?>>"
    op = "".join(f"%from_{at} = memref.subview %a[%{at}] [%b] [1] : {whole} to {part};" for at in "cd")
    op += f"memref.copy %from_c, %from_d : {part} to {part}"
    rows = [[counting(6), size, 0, 2] for size in range(4)]
    expected = [[counting(6)], [[1, 2, 1, 4, 5, 6]], [[1, 2, 1, 2, 5, 6]], UB]
    assert run(one_op(op, [whole, "index", "index", "index"]), rows) == expected


def test_a_constant_global_has_its_initial_value_and_may_not_be_written():
    op = "%g = memref.get_global @g : memref<2xi8>; scf.if %a { memref.store %c, %g[%b] : memref<2xi8> };"
    text = one_op(op + "memref.load %g[%b] : memref<2xi8>", ["i1", "index", "i8"], "i8")
    text = 'memref.global "private" constant @g : memref<2xi8> = dense<[5, 6]>\n' + text
    assert run(text, [[0, 0, 1], [0, 1, 1], [1, 1, 1]]) == [[5], [6], UB]


@pytest.mark.parametrize("name", ["mlir-opt-19", "mlir-opt-22"])
def test_atomic_kinds_are_read_in_each_compilers_numbering(tool, name):
    memref, vector = "memref<4xi4>", "vector<4xi4>"
    op = f"""%m = memref.alloc() : {memref}; %c0 = arith.constant 0 : index;
      vector.store %a, %m[%c0] : {memref}, {vector}; memref.store %b, %m[%c] : {memref};
      vector.load %m[%c0] : {memref}, {vector}"""
    source = program(one_op(op, [vector, "i4", "index"], vector))
    flags = ("--test-emulate-narrow-int=arith-compute-bitwidth=1 memref-load-bitwidth=8",)
    (target,) = find_compiler(tool(name)).compile([source], flags)
    comparison = Comparison(source, target, to_inputs(source, [[[3, 5, 6, 7], -6, i] for i in range(4)]), Semantics())
    assert "memref.atomic_rmw" in {form.name for form in target.forms}
    assert comparison.checked.all()
    assert not comparison.differs.any()


@pytest.mark.parametrize(("narrow", "wide", "word"), [("i4", "3xi8", 0x43), ("i8", "3xi16", 0x0403)])
def test_a_packed_argument_has_its_first_element_in_the_low_bits(narrow, wide, word):
    element = wide[2:]
    source = one_op(f"arith.constant 0 : {element}", [f"memref<2x3x{narrow}>", "index"], element)
    op = f"%x = memref.load %a[%b] : memref<{wide}>; %z = arith.constant 1 : {element};"
    op += f"memref.store %z, %a[%b] : memref<{wide}>; arith.ori %x, %x : {element}"
    target = one_op(op, [f"memref<{wide}>", "index"], element)
    assert run(target, [[counting(2, 3), 1]], True, source) == [[word, [[1, 2, 1], [0, 5, 6]]]]


def test_an_empty_argument_gives_only_padding():
    op = f"vector.transfer_read %a[%b], %c : memref<?xi8>, {V}"
    assert run(one_op(op, ["memref<?xi8>", "index", "i8"], V), [[[], 0, 7]]) == [[[7, 7, 7], []]]


GATHER_TYPES = ["memref<6xi8>", "index", V, MASK, MASK]
GATHER = f"vector.gather %a[%b][%c], %d, %c {{alignment = 2 : i64}} : memref<6xi8>, {V}, {MASK}, {V} into {V}"


@pytest.mark.parametrize("flags", [(), ("--convert-vector-to-llvm",)])
def test_a_gathers_alignment_holds_for_each_active_lane(tool, flags):
    text, memory = one_op(GATHER, GATHER_TYPES, V), counting(6)
    cases = [(0, [0, 2, 4], [1, 1, 1]), (0, [0, 3, 4], [1, 0, 1]), (0, [0, 3, 4], [1, 1, 1]), (1, [1, 1, 3], [1, 1, 1])]
    rows = [[memory, *case, [0] * 3] for case in cases]
    assert run(text, rows) == [[[1, 3, 5], memory], [[1, 3, 5], memory], UB, UB]
    source = program(text)
    (target,) = find_compiler(tool("mlir-opt-22")).compile([source], flags)
    outcome = execute(target, to_inputs(source, rows), Setup(latitude=False), source)
    assert outcome.undefined.tolist() == [False, False, True, False]


def test_lanes_that_a_vector_mask_takes_from_a_gather_are_unspecified():
    text, memory = one_op(f"vector.mask %e {{ {GATHER} }} : {MASK} -> {V}", GATHER_TYPES, V), counting(6)
    assert run(text, [[memory, 0, [4, 9, 2], [1, 0, 1], [1, 1, 0]]]) == [[[5, 9, ANY], memory]]


def test_a_global_whose_initial_value_cannot_be_read_is_unsupported():
    text = one_op("%g = memref.get_global @g : memref<2xi8>", [])
    generic = print_generic(parse(f"memref.global @g : memref<2xi8> = dense<5>\n{text}"))
    module = read_generic(re.sub("dense<.*?>", "dense_resource<blob>", generic))
    with pytest.raises(Unsupported, match="initial_value"):
        execute(Program(module), [], Setup())


def test_a_reshape_takes_its_sizes_from_memory_and_keeps_the_count():
    op = f'%v = "memref.reshape"(%a, %b) : ({M}, memref<2xi8>) -> memref<?x?xi8>;'
    op += "memref.load %v[%c, %c] : memref<?x?xi8>"
    rows = [[MEMORY, shape, 1] for shape in ([2, 6], [6, 2], [5, 2], [-2, -6])]
    expected = [[8, MEMORY, [2, 6]], [4, MEMORY, [6, 2]], UB, UB]
    assert run(one_op(op, [M, "memref<2xi8>", "index"], "i8"), rows) == expected


def test_a_realloc_keeps_what_fits_and_frees_the_old_memory():
    op = """%old = memref.alloc() : memref<2xi8>; memref.copy %a, %old : memref<2xi8> to memref<2xi8>;
      %new = "memref.realloc"(%old, %b) : (memref<2xi8>, index) -> memref<?xi8>;"""
    types, rows = ["memref<2xi8>", "index", "index"], [[[5, 6], *case] for case in ((1, 0), (1, 1), (3, 1), (3, 2))]
    assert run(one_op(op + "memref.load %new[%c] : memref<?xi8>", types, "i8"), rows) == [
        [5, [5, 6]],
        UB,
        [6, [5, 6]],
        [P, [5, 6]],
    ]
    assert run(one_op(op + "memref.load %old[%c] : memref<2xi8>", types, "i8"), rows[:1]) == [UB]


@pytest.mark.parametrize(("sizes", "stride"), [("1, 1", ANY), ("2, 1", 4)])
def test_a_subview_that_may_have_kept_either_unit_dimension_has_no_one_stride(sizes, stride):
    loose, row = "memref<3x4xi8, strided<[?, ?]>>", f"memref<{sizes[0]}xi8, strided<[?]>>"
    op = f"""%m = memref.cast %a : {M} to {loose}; %v = memref.subview %m[0, 0] [{sizes}] [1, 1] : {loose} to {row};
      %base, %offset, %size, %stride = memref.extract_strided_metadata %v : {row} -> memref<i8>, index, index, index;
      arith.ori %stride, %stride : index"""
    assert run(one_op(op, [M], "index"), [[MEMORY]]) == [[stride, MEMORY]]
