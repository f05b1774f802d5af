import itertools

from tests.oracles.dialects.evaluating import UB, P, one_op, run

COLLATZ = """
func.func @g(%n: i32) -> i32 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c3 = arith.constant 3 : i32
  %trap = arith.divui %c1, %n : i32
  cf.br ^head(%n, %c0 : i32, i32)
^head(%x: i32, %steps: i32):
  %next = arith.addi %steps, %c1 : i32
  %done = arith.cmpi eq, %x, %c1 : i32
  cf.cond_br %done, ^exit, ^test
^test:
  %odd = arith.trunci %x : i32 to i1
  %half = arith.shrui %x, %c1 : i32
  cf.cond_br %odd, ^grow, ^head(%half, %next : i32, i32)
^grow:
  %triple = arith.muli %x, %c3 : i32
  %more = arith.addi %triple, %c1 : i32
  cf.br ^head(%more, %next : i32, i32)
^exit:
  return %steps : i32
}
"""
CALLER = COLLATZ + one_op(
    "scf.if %a -> i32 { %s = func.call @g(%b) : (i32) -> i32\nscf.yield %s : i32 } else { scf.yield %b : i32 }",
    ["i1", "i32"],
    "i32",
)


def test_inputs_that_leave_a_loop_at_different_times_keep_their_own_values():
    assert run(CALLER, [[1, 1], [1, 6], [0, 6], [1, 27], [1, 0]]) == [[0], [8], [6], [111], UB]


def test_a_callee_in_which_every_input_is_undefined_leaves_the_other_inputs_alone():
    assert run(CALLER, [[1, 0], [0, 5]]) == [UB, [5]]


def test_scf_for_runs_each_inputs_own_trips():
    body = "{ %s = arith.addi %sum, %i : index\nscf.yield %s : index }"
    text = one_op(f"scf.for %i = %a to %b step %c iter_args(%sum = %a) -> index {body}", ["index"] * 3, "index")
    rows = list(itertools.product((-3, 0, 4), (-1, 5), (-1, 0, 1, 3)))
    assert run(text, rows) == [[a + sum(range(a, b, c))] if c > 0 else UB for a, b, c in rows]
    assert run(text, [[0, 2**40, 1], [0, 3, 1]]) == [UB, [3]]


def test_scf_while_stops_each_input_at_its_own_condition():
    op = """scf.while (%x = %a) : (i8) -> i8 {
      %less = arith.cmpi slt, %x, %b : i8
      scf.condition(%less) %x : i8
    } do {
    ^bb0(%y: i8):
      %twice = arith.addi %y, %y : i8
      scf.yield %twice : i8
    }"""
    assert run(one_op(op, ["i8", "i8"], "i8"), [[1, 20], [3, 4], [9, 0]]) == [[32], [6], [9]]


def test_affine_division_floors_and_overflow_is_poison():
    op = "affine.apply affine_map<(d0)[s0] -> (d0 floordiv 4 * 100 + d0 mod 4 * 10 + s0 ceildiv 3)>(%a)[%b]"
    rows = list(itertools.product(range(-5, 6), repeat=2))
    expected = [[a // 4 * 100 + a % 4 * 10 - (-b // 3)] for a, b in rows]
    assert run(one_op(op, ["index"] * 2, "index"), [*rows, [2**62, 0]]) == [*expected, [P]]


def test_delinearize_and_linearize_undo_each_other():
    op = """%d:3 = "affine.delinearize_index"(%a) <{static_basis = array<i64: 2, 3, 4>}>
        : (index) -> (index, index, index);
      "affine.linearize_index"(%d#2, %d#1, %d#0)
        <{operandSegmentSizes = array<i32: 3, 0>, static_basis = array<i64: 10, 10>}>
        : (index, index, index) -> index"""
    expected = [[100 * k + 10 * j + i] for i, j, k in itertools.product(range(2), range(3), range(4))]
    assert run(one_op(op, ["index"], "index"), [[n] for n in range(25)]) == [*expected, [P]]


def test_a_basis_whose_product_overflows_is_undefined():
    op = """%d:2 = "affine.delinearize_index"(%a, %b) <{static_basis = array<i64: 4, -9223372036854775808>}>
        : (index, index) -> (index, index);
      arith.addi %d#0, %d#1 : index"""
    assert run(one_op(op, ["index"] * 2, "index"), [[5, 2], [5, 2**61]]) == [[3], UB]


def test_index_ops_mean_what_arith_ops_do():
    text = one_op("index.floordivs %a, %b", ["index"] * 2, "index")
    assert run(text, [[-7, 2], [1, 0], [-(2**63), -1]]) == [[-4], UB, UB]


def test_index_is_64_bits_wide():
    assert run(one_op('"index.sizeof"() : () -> index', ["i1"], "index"), [[0]]) == [[64]]
