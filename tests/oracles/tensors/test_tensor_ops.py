"""The values of `tensor` ops, and of other ops on tensors."""

import numpy as np
import pytest
from tests.oracles.dialects.evaluating import UB, P, counting, one_op, program, run, to_inputs

from mxfuzz.fuzz.judging.data import output_datum
from mxfuzz.oracles.execute import execute, signature
from mxfuzz.oracles.machine.setup import Setup

T2, T4, T23, DYN = "tensor<2xi8>", "tensor<4xi8>", "tensor<2x3xi8>", "tensor<?xi8>"
ZERO = "%z = arith.constant 0 : index"
M23 = counting(2, 3)


def first_results(text, rows):
    """For each row, `UB` or the first result in the shape that it has on that row."""
    function = program(text)
    outcome = execute(function, to_inputs(function, rows), Setup())
    data = (output_datum(outcome.outputs[0], signature(function)[1][0], row) for row in range(len(rows)))
    return [
        UB if undefined else np.array(item.lanes, object).reshape(getattr(item.type, "shape", ())).tolist()
        for undefined, item in zip(outcome.undefined, data, strict=True)
    ]


OPS = [
    (f"tensor.extract %a[%b, %b] : {T23}", [T23, "index"], "i8", [(M23, 1), (M23, 2), (M23, -1)], [5, UB, UB]),
    (
        f"tensor.insert %b into %a[%c] : {T2}",
        [T2, "i8", "index"],
        T2,
        [([1, 2], 9, n) for n in range(3)],
        [[9, 2], [1, 9], UB],
    ),
    ("tensor.insert %b into %a[] : tensor<i8>", ["tensor<i8>", "i8"], "tensor<i8>", [(1, 9)], [9]),
    (f"%e = tensor.empty() : {T2}; {ZERO}; tensor.insert %a into %e[%z] : {T2}", ["i8"], T2, [(7,)], [[7, P]]),
    (
        f"tensor.splat %a[%b] : {DYN}",
        ["i8", "index"],
        DYN,
        [(7, 2), (8, 0), (9, 3), (1, -1)],
        [[7, 7], [], [9, 9, 9], UB],
    ),
    (f"tensor.from_elements %b, %a : {T2}", ["i8", "i8"], T2, [(1, 2)], [[2, 1]]),
    (
        f"tensor.extract_slice %a[%b] [%c] [%d] : {T4} to {DYN}",
        [T4, "index", "index", "index"],
        DYN,
        [([1, 2, 3, 4], *row) for row in [(1, 2, 2), (0, 3, 1), (4, 0, 1), (2, 2, 2), (3, 2, -2)]],
        [[2, 4], [1, 2, 3], [], UB, [4, 2]],
    ),
    (f"tensor.extract_slice %a[0, 1] [2, 1] [1, 1] : {T23} to {T2}", [T23], T2, [(M23,)], [[2, 5]]),
    (
        f"tensor.insert_slice %a into %b[%c, 0] [1, 2] [1, 2] : {T2} into {T23}",
        [T2, T23, "index"],
        T23,
        [([8, 9], M23, n) for n in range(3)],
        [[[8, 2, 9], [4, 5, 6]], [[1, 2, 3], [8, 5, 9]], UB],
    ),
    (
        f"tensor.pad %a low[%b] high[1] {{ ^bb0(%i: index): %v = arith.index_cast %i : index to i8\n"
        f"tensor.yield %v : i8 }} : {T2} to {DYN}",
        [T2, "index"],
        DYN,
        [([8, 9], 2), ([8, 9], 0), ([8, 9], -1), ([8, 9], 2**63 - 2)],
        [[0, 1, 8, 9, 4], [8, 9, 2], UB, UB],
    ),
    (
        "tensor.generate %a { ^bb0(%i: index, %j: index): %s = arith.muli %i, %j : index\n"
        "%t = scf.execute_region -> index { scf.yield %s : index }\n tensor.yield %t : index } : tensor<?x3xindex>",
        ["index"],
        "tensor<?x3xindex>",
        [(2,), (1,)],
        [[[0, 0, 0], [0, 1, 2]], [[0, 0, 0]]],
    ),
    (f"tensor.concat dim(0) %b, %a : ({T2}, {T2}) -> {T4}", [T2, T2], T4, [([1, 2], [3, 4])], [[3, 4, 1, 2]]),
    (f"tensor.collapse_shape %a [[0, 1]] : {T23} into tensor<6xi8>", [T23], "tensor<6xi8>", [(M23,)], [counting(6)]),
    (
        f"tensor.expand_shape %a [[0, 1]] output_shape [%b, 2] : {DYN} into tensor<?x2xi8>",
        [DYN, "index"],
        "tensor<?x2xi8>",
        [([1, 2, 3, 4], 2), ([1, 2, 3, 4], 3)],
        [[[1, 2], [3, 4]], UB],
    ),
    (
        f"tensor.reshape %a(%b) : ({T23}, tensor<2xi32>) -> tensor<?x?xi8>",
        [T23, "tensor<2xi32>"],
        "tensor<?x?xi8>",
        [(M23, [3, 2]), (M23, [1, 6]), (M23, [2, 2])],
        [counting(3, 2), counting(1, 6), UB],
    ),
    (f"tensor.cast %a : {DYN} to {T2}", [DYN], T2, [([1, 2, 3],)], [UB]),
    (
        "tensor.dim %a, %b : tensor<2x?xi8>",
        ["tensor<2x?xi8>", "index"],
        "index",
        [(M23, n) for n in range(3)],
        [2, 3, UB],
    ),
    (f"tensor.bitcast %a : tensor<?xf8E5M2> to {DYN}", ["tensor<?xf8E5M2>"], DYN, [([1.0],)], [[0x3C]]),
    (
        f"tensor.gather %a[%b] gather_dims([1]) : ({T23}, tensor<2x1xindex>) -> tensor<2x2xi8>",
        [T23, "tensor<2x1xindex>"],
        "tensor<2x2xi8>",
        [(M23, [[2], [0]]), (M23, [[3], [0]])],
        [[[3, 6], [1, 4]], UB],
    ),
    (
        f"tensor.scatter %a into %b[%c] scatter_dims([0]) unique : (tensor<2x1xi8>, {T4}, tensor<2x1xindex>) -> {T4}",
        ["tensor<2x1xi8>", T4, "tensor<2x1xindex>"],
        T4,
        [([[8], [9]], [1, 2, 3, 4], at) for at in ([[3], [1]], [[1], [1]])],
        [[1, 9, 3, 8], UB],
    ),
    (f"arith.addi %a, %b : {DYN}", [DYN, DYN], DYN, [([1], [1, 2])], [UB]),
    (
        f"%s = tensor.extract_slice %a[0] [%b] [1] : {T2} to {DYN}; arith.divui %s, %s : {DYN}",
        [T2, "index"],
        DYN,
        [([3, 0], 1), ([3, 0], 2), ([3, 5], 2)],
        [[1], UB, [1, 1]],
    ),
    (f"arith.select %c, %a, %b : {DYN}", [DYN, DYN, "i1"], DYN, [([1], [2, 3], 1), ([1], [2, 3], 0)], [[1], [2, 3]]),
    (
        f"vector.transfer_read %a[%b], %c : {DYN}, vector<2xi8>",
        [DYN, "index", "i8"],
        "vector<2xi8>",
        [([1, 2, 3], n, 9) for n in (0, 2)],
        [[1, 2], [3, 9]],
    ),
    (
        f"{ZERO}; vector.transfer_write %a, %b[%c, %z], %d {{permutation_map = affine_map<(i, j) -> (i)>}} "
        f": vector<2xi8>, {T23}",
        ["vector<2xi8>", T23, "index", "vector<2xi1>"],
        T23,
        [([8, 9], M23, 0, [0, 1]), ([8, 9], M23, 1, [1, 1])],
        [[[1, 2, 3], [9, 5, 6]], [[1, 2, 3], [8, 5, 6]]],
    ),
    (
        f"{ZERO}; vector.gather %a[%z][%b], %c, %b : {T4}, vector<2xi8>, vector<2xi1>, vector<2xi8> into vector<2xi8>",
        [T4, "vector<2xi8>", "vector<2xi1>"],
        "vector<2xi8>",
        [([5, 6, 7, 8], [3, 9], mask) for mask in ([1, 0], [1, 1])],
        [[8, 9], UB],
    ),
    (
        f"{ZERO}; %s = arith.constant 1 : index; scf.for %i = %z to %b step %s iter_args(%t = %a) -> {DYN} {{"
        f"%u = tensor.concat dim(0) %t, %a : ({DYN}, {DYN}) -> {DYN}\n scf.yield %u : {DYN} }}",
        [DYN, "index"],
        DYN,
        [([7], 2), ([8], 0), ([9], 1)],
        [[7, 7, 7], [8], [9, 9]],
    ),
]


@pytest.fixture(scope="module")
def functions(generic):
    """All are read by one compiler process."""
    texts = (one_op(*row[:3]).replace("@f(", f"@f{number}(") for number, row in enumerate(OPS))
    return generic("\n".join(texts))


@pytest.mark.parametrize("number", range(len(OPS)), ids=[row[0].split(";")[-1].split()[0] for row in OPS])
def test_an_op_gives_the_documented_elements_and_shape(functions, number):
    *_, rows, expected = OPS[number]
    assert first_results(functions.replace(f'"f{number}"', '"f"'), rows) == expected


def test_an_update_leaves_its_destination_as_it_was(generic):
    text = generic(f"""func.func @f(%a: {T2}, %v: i8) -> ({T2}, {T2}) {{
      {ZERO}
      %r = tensor.insert %v into %a[%z] : {T2}
      return %r, %a : {T2}, {T2}
    }}""")
    assert run(text, [([1, 2], 9)]) == [[[9, 2], [1, 2]]]
