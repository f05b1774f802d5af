"""The values of `linalg` ops, and what their float reductions allow."""

import numpy as np
import pytest
from tests.oracles.checking import judged
from tests.oracles.dialects.evaluating import ANY, UB, counting, one_op, run

RANDOM = np.random.default_rng(0)


def tensor(*shape, element="i32"):
    return f"tensor<{''.join(f'{size}x' for size in shape)}{element}>"


def named(op, types, after=""):
    *ins, out = types
    names = "abcdefgh"
    text = f"linalg.{op} ins({', '.join('%' + n for n in names[: len(ins)])} : {', '.join(ins)})"
    return one_op(f"{text} outs(%{names[len(ins)]} : {out}) {after or '-> ' + out}", types, out)


def generic_op(maps, kinds, types, body, loops="i, j"):
    listed = ", ".join(f"affine_map<({loops}) -> ({results})>" for results in maps)
    iterators = ", ".join({"p": '"parallel"', "r": '"reduction"'}[kind] for kind in kinds)
    element = types[0][:-1].replace("<", "x").rpartition("x")[2]
    arguments = ", ".join(f"%{name}: {element}" for name in [*"xy"[: len(types) - 1], "o"])
    region = f"{{ ^bb0({arguments}): {body.replace('T', element)}\n linalg.yield %v : {element} }} -> {types[-1]}"
    return named(f"generic {{indexing_maps = [{listed}], iterator_types = [{iterators}]}}", types, region)


def windows(image, size, stride, dilation=1):
    view = np.lib.stride_tricks.sliding_window_view(image, (size - 1) * dilation + 1, axis=1)
    return view[:, ::stride, :, ::dilation]


STEPS = "{strides = dense<2> : tensor<1xi64>, dilations = dense<3> : tensor<1xi64>}"


@pytest.mark.parametrize(
    ("op", "shapes", "after", "expected"),
    [
        ("matmul", [(2, 3), (3, 4), (2, 4)], "", lambda a, b, c: a @ b + c),
        ("batch_reduce_matmul", [(2, 2, 3), (2, 3, 4), (2, 4)], "", lambda a, b, c: (a @ b).sum(0) + c),
        ("dot", [(3,), (3,), ()], "", lambda a, b, c: a @ b + c),
        ("sub", [(2, 3)] * 3, "", lambda a, b, c: a - b),
        ("transpose", [(2, 3, 4), (3, 4, 2)], "permutation = [1, 2, 0]", lambda a, b: a.transpose(1, 2, 0)),
        ("broadcast", [(3,), (2, 3, 2)], "dimensions = [0, 2]", lambda a, b: a[None, :, None] + 0 * b),
        ("reduce { arith.subi }", [(2, 3, 2), (3,)], "dimensions = [0, 2]", lambda a, b: b - a.sum((0, 2))),
        ("map { arith.maxsi }", [(2,)] * 3, " ", lambda a, b, c: np.maximum(a, b)),
        (
            f"conv_1d_nwc_wcf {STEPS}",
            [(1, 8, 2), (2, 2, 3), (1, 3, 3)],
            "",
            lambda a, w, c: np.einsum("nwck,kcf->nwf", windows(a, 2, 2, 3), w) + c,
        ),
        (
            f"pooling_nwc_max {STEPS}",
            [(1, 8, 2), (2,), (1, 3, 2)],
            "",
            lambda a, w, c: np.maximum(windows(a, 2, 2, 3).max(-1), c),
        ),
    ],
)
def test_a_named_op_computes_what_numpy_does(generic, op, shapes, after, expected):
    rows = [[RANDOM.integers(-50, 50, shape) for shape in shapes] for _ in range(3)]
    text = generic(named(op, [tensor(*shape) for shape in shapes], after))
    assert run(text, [[a.tolist() for a in row] for row in rows]) == [[expected(*row).tolist()] for row in rows]


def test_dynamic_sizes_must_fit_together(generic):
    text = generic(named("matvec", [tensor("?", "?"), tensor("?"), tensor("?")]))
    assert run(text, [(counting(2, 3), [1, 0, 1], [0, 10])])[0][0] == [4, 20]
    assert run(text, [(counting(2, 3), [1, 0], [0, 10])]) == [UB]


def test_a_body_that_is_no_plain_reduction_runs_in_the_order_of_its_loop(generic):
    body = "%t = arith.addi %o, %o : T\n %v = arith.addi %t, %x : T"
    text = generic(generic_op(["i, j", "i"], "pr", [tensor(2, 3), tensor(2)], body))
    assert run(text, [([[1, 0, 1], [1, 1, 0]], [0, 1])]) == [[[5, 14]]]


def test_the_order_of_several_reduction_loops_is_open(generic):
    body = "%t = arith.addi %o, %o : T\n %v = arith.addi %t, %x : T"
    first, second = (
        generic(generic_op([order, ""], "rr", [tensor(2, 2), tensor()], body)) for order in ("i, j", "j, i")
    )
    assert judged(first, second, ()).verdict == "agrees"


def test_a_body_may_branch_and_use_the_indices_of_its_loops(generic):
    body = """%i = linalg.index 0 : index\n %j = linalg.index 1 : index\n %same = arith.cmpi eq, %i, %j : index
      %v = scf.if %same -> T { scf.yield %x : T } else { scf.yield %o : T }"""
    text = generic(generic_op(["j", "i, j"], "pp", [tensor(2), tensor(2, 2)], body))
    assert run(text, [([8, 9], counting(2, 2))]) == [[[[8, 2], [3, 9]]]]


def test_elements_that_an_op_neither_reads_nor_writes_are_unspecified(generic):
    text = generic(generic_op(["i", "i, i"], "p", [tensor(2), tensor(2, 2)], "%v = arith.addi %x, %x : T", "i"))
    assert run(text, [([1, 2], counting(2, 2))]) == [[[[2, ANY], [ANY, 4]]]]


def test_a_parallel_loop_races_only_where_it_writes_different_values_to_one_element(generic):
    text = generic(generic_op(["i, j", "i"], "pp", [tensor(1, 2), tensor(1)], "%v = arith.addi %x, %x : T"))
    assert run(text, [([[3, 3]], [0]), ([[3, 4]], [0])], as_target=True) == [[[6]], UB]


def test_an_output_that_overlaps_an_input_is_undefined_in_a_source_and_runs_in_order_in_a_target(generic):
    m = "memref<2x2xi32>"
    text = generic(one_op(f"linalg.transpose ins(%a : {m}) outs(%a : {m}) permutation = [1, 0]", [m]))
    assert run(text, [(counting(2, 2),)]) == [UB]
    assert run(text, [(counting(2, 2),)], as_target=True) == [[[[1, 3], [3, 4]]]]
    in_place = generic(one_op(f"linalg.add ins(%a, %a : {m}, {m}) outs(%a : {m})", [m]))
    assert run(in_place, [(counting(2, 2),)]) == [[[[2, 4], [6, 8]]]]


def test_a_pack_pads_and_an_unpack_cuts(generic):
    plain, packed = tensor(3, 2), tensor(2, 2, 2)
    layout = "outer_dims_perm = [1, 0] inner_dims_pos = [0] inner_tiles = [2]"
    pack = f"linalg.pack %a padding_value(%c : i32) {layout} into %b : {plain} -> {packed}"
    tiles = [[[1, 3], [5, 9]], [[2, 4], [6, 9]]]
    assert run(generic(one_op(pack, [plain, packed, "i32"], packed)), [(counting(3, 2), tiles, 9)]) == [[tiles]]
    unpack = one_op(f"linalg.unpack %a {layout} into %b : {packed} -> {plain}", [packed, plain], plain)
    assert run(generic(unpack), [(tiles, [[0, 0]] * 3)]) == [[counting(3, 2)]]


def test_a_pack_fills_exactly_the_tiles_that_it_needs_and_an_unpack_may_drop_tiles(generic):
    plain, packed, layout = tensor("?", "?"), tensor("?", "?", 2), "inner_dims_pos = [0] inner_tiles = [2]"
    pack = f"linalg.pack %a padding_value(%c : i32) {layout} into %b : {plain} -> {packed}"
    pack = generic(one_op(pack, [plain, packed, "i32"], packed))
    unpack = generic(one_op(f"linalg.unpack %a {layout} into %b : {packed} -> {plain}", [packed, plain], plain))
    # A 3x2 tensor needs 2 tiles in each of its 2 columns.
    for tiles, columns, packs, unpacks in [(2, 2, 1, 1), (3, 2, 0, 1), (2, 3, 0, 0), (1, 2, 0, 0)]:
        small, large = counting(3, 2), counting(tiles, columns, 2)
        assert (run(pack, [(small, large, 9)]) != [UB]) == packs
        assert (run(unpack, [(large, small)]) != [UB]) == unpacks


def test_a_softmax_normalizes_along_its_dimension(generic):
    t = tensor(2, 2, element="f32")
    (result,) = run(generic(named("softmax dimension(0)", [t, t])), [([[0, 100], [np.log(3), 100]], [[0, 0]] * 2)])[0]
    assert np.allclose(result, [[0.25, 0.5], [0.75, 0.5]])


@pytest.mark.parametrize("element", ["f32", "bf16"])
@pytest.mark.parametrize(
    ("order", "verdict"), [("3210", "agrees"), ("2031", "agrees"), ("012", "divergent"), ("0112", "divergent")]
)
def test_a_float_dot_product_allows_any_order_and_fusing_but_no_other_terms(generic, element, order, verdict):
    types = [tensor(4, element=element)] * 2 + [tensor(element=element)]
    steps = [f"%s0 = tensor.extract %c[] : {types[2]}"]
    for n, k in enumerate(order):
        steps += [f"%i{n} = arith.constant {k} : index"]
        steps += [f"%{v}{n} = tensor.extract %{v}[%i{n}] : {types[0]}" for v in "ab"]
        steps += [f"%s{n + 1} = math.fma %a{n}, %b{n}, %s{n} : {element}"]
    target = one_op(";".join([*steps, f"tensor.from_elements %s{len(order)} : {types[2]}"]), types, types[2])
    assert judged(generic(named("dot", types)), generic(target), ()).verdict == verdict


def test_a_body_may_index_a_tensor_with_one_value_for_all_points_and_one_for_each(generic):
    text = """func.func @f(%t: tensor<2x2xi32>, %row: tensor<index>, %o: tensor<2xi32>) -> tensor<2xi32> {
      %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
          outs(%o : tensor<2xi32>) {
      ^bb0(%old: i32):
        %i = tensor.extract %row[] : tensor<index>
        %j = linalg.index 0 : index
        %v = tensor.extract %t[%i, %j] : tensor<2x2xi32>
        linalg.yield %v : i32
      } -> tensor<2xi32>
      return %r : tensor<2xi32>
    }"""
    assert run(generic(text), [[[[1, 2], [3, 4]], 1, [0, 0]]]) == [[[3, 4]]]
