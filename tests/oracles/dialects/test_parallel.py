"""Parallel loops, races, and the other ops that loop passes emit. mlir-opt reads the programs, as for a user's file."""

import numpy as np
import pytest
from tests.oracles.dialects.evaluating import P, _plain, to_inputs

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.fuzz.judging.subject import Lowered
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.oracles.execute import execute
from mxfuzz.oracles.machine.setup import Setup
from mxfuzz.oracles.readings import Semantics

CONSTANTS = "\n".join(f"%c{n} = arith.constant {n} : index" for n in range(5))
ROW = "memref<4xi32>"
DATA = [1, 2, 3, 4]


@pytest.fixture(scope="module")
def compiler(tool):
    return find_compiler(tool("mlir-opt-22"))


@pytest.fixture(scope="module")
def read(compiler):
    def function(body, arguments=f"%m: {ROW}, %n: index", result=None, compiler=compiler):
        ending = f"return %r : {result}" if result else "return"
        text = f"func.func @f({arguments}) -> ({result or ''}) {{\n{CONSTANTS}\n{body}\n{ending}\n}}"
        return Program(compiler.read(text.encode(), "test.mlir"))

    return function


def run(program, rows):
    """For each row: why it is undefined, or the results and then the contents of each memref argument."""
    outcome = execute(program, to_inputs(program, rows), Setup())
    return [outcome.reason(i) or [_plain(output, i) for output in outcome.outputs] for i in range(len(rows))]


def verdict(source, target, *readings):
    lowered = Lowered(source, target, Semantics("cpu", readings))
    return lowered.judge(lowered.sample(0, 64))[0]


LOOPS = {
    "scf.parallel": "scf.parallel (%i) = (%c0) to (%n) step (%c1)",
    "scf.forall": "scf.forall (%i) in (%n)",
    "affine.parallel": "affine.parallel (%i) = (0) to (symbol(%n))",
}


@pytest.mark.parametrize("loop", LOOPS.values(), ids=LOOPS)
def test_each_input_runs_its_own_iterations(read, loop):
    body = f"%x = memref.load %m[%i] : {ROW}\n%y = arith.muli %x, %x : i32\nmemref.store %y, %m[%i] : {ROW}"
    rows = [(DATA, n) for n in (-1, 0, 3, 4)]
    assert run(read(f"{loop} {{ {body} }}"), rows) == [[DATA], [DATA], [[1, 4, 9, 4]], [[1, 4, 9, 16]]]


@pytest.mark.parametrize("loop", LOOPS.values(), ids=LOOPS)
def test_a_global_that_a_loop_is_the_first_to_read_is_no_race(compiler, loop):
    text = f"""memref.global "private" constant @table : {ROW} = dense<[5, 6, 7, 8]>
    func.func @f(%m: {ROW}, %n: index) {{
      {CONSTANTS}
      {loop} {{
        %table = memref.get_global @table : {ROW}
        %x = memref.load %table[%i] : {ROW}
        memref.store %x, %m[%i] : {ROW}
      }}
      return
    }}"""
    assert run(Program(compiler.read(text.encode(), "test.mlir")), [(DATA, 3)]) == [[[5, 6, 7, 4]]]


@pytest.mark.parametrize("loop", LOOPS.values(), ids=LOOPS)
@pytest.mark.parametrize("counts", [(2,), (2, 1, 2)], ids=["together", "apart"])
@pytest.mark.parametrize(
    ("source", "target", "race"),
    [
        ("%c3", "%c2", "element [2] of argument 0: iteration 0 writes it, and iteration 1 writes it"),
        ("%c1", "%i", "element [1] of argument 0: iteration 0 reads it, and iteration 1 writes it"),
        ("%c0", "%i", "element [0] of argument 0: iteration 0 writes it, and iteration 1 reads it"),
    ],
)
def test_a_race_names_its_cell_and_both_iterations(read, loop, counts, source, target, race):
    program = read(f"{loop} {{ %x = memref.load %m[{source}] : {ROW}\nmemref.store %x, %m[{target}] : {ROW} }}")
    found = run(program, [(DATA, n) for n in counts])
    assert [row == f"a race on {race}" for row in found] == [n == 2 for n in counts], found


def test_a_write_races_with_an_earlier_read_that_its_own_iteration_repeats(read):
    body = f"""%x = memref.load %m[%c0] : {ROW}
    %last = arith.cmpi eq, %i, %c2 : index
    scf.if %last {{ memref.store %x, %m[%c0] : {ROW} }}"""
    (found,) = run(read(f"scf.forall (%i) in (3) {{ {body} }}"), [(DATA, 0)])
    assert found.endswith("iteration 0 reads it, and iteration 2 writes it")


def test_nested_loops_race_across_the_outer_iterations_but_not_across_loops_in_a_row(read):
    grid, inner = "memref<2x2xi8>", "scf.forall (%j) in (2) {{ memref.store %x, %m[{}, %j] : memref<2x2xi8> }}"
    arguments, rows = f"%m: {grid}, %x: i8", [([[0, 0], [0, 0]], 7)]
    twice = read(f"scf.forall (%i) in (2) {{ {inner.format('%i')} {inner.format('%i')} }}", arguments)
    assert run(twice, rows) == [[[[7, 7], [7, 7]]]]
    (found,) = run(read(f"scf.forall (%i) in (2) {{ {inner.format('%c1')} }}", arguments), rows)
    assert found == "a race on element [1, 0] of argument 0: iteration (0, 0) writes it, and iteration (1, 0) writes it"


def test_vectors_that_overlap_in_one_lane_race(read):
    def program(step):
        body = f"%v = affine.vector_load %m[%i] : {ROW}, vector<2xi32>\n%w = arith.addi %v, %v : vector<2xi32>"
        store = f"affine.vector_store %w, %m[%i] : {ROW}, vector<2xi32>"
        return read(f"affine.parallel (%i) = (0) to (3) step ({step}) {{ {body}\n{store} }}")

    assert run(program(2), [(DATA, 0)]) == [[[2, 4, 6, 8]]]
    assert run(program(1), [(DATA, 0)])[0].startswith("a race on element [1] of argument 0")


def test_a_race_that_only_the_output_has_is_a_finding_though_its_values_are_right(read):
    body = f"{{ %x = affine.load %m[%i] : {ROW}\naffine.store %x, %m[%i + 1] : {ROW} }}"
    source, target = read(f"affine.for %i = 0 to 3 {body}"), read(f"affine.parallel (%i) = (0) to (3) {body}")
    result = verdict(source, target)
    assert result.verdict is Verdict.DIVERGENT
    assert "element [1] of argument 0: iteration 0 writes it, and iteration 1 reads it" in str(result.to_json())
    assert verdict(target, source).verdict is Verdict.UNDEFINED


@pytest.mark.parametrize(("kind", "expected"), [("addi", 10), ("assign", "unspecified")])
def test_atomic_updates_do_not_race_but_their_order_is_open(read, kind, expected):
    update = f"%x = memref.load %m[%i] : {ROW}\nmemref.atomic_rmw {kind} %x, %sum[] : (i32, memref<i32>) -> i32"
    program = read(f"scf.forall (%i) in (4) {{ {update} }}", f"%m: {ROW}, %sum: memref<i32>")
    assert run(program, [(DATA, 0)]) == [[DATA, expected]]


def reduction(region, element="i32"):
    return f"""%r = scf.parallel (%i) = (%c0) to (%n) step (%c1) init (%x) -> {element} {{
      %t = memref.load %m[%i] : memref<4x{element}>
      scf.reduce(%t : {element}) {{ ^bb0(%a: {element}, %b: {element}):
        {region} : {element}
        scf.reduce.return %s : {element} }} }}"""


@pytest.mark.parametrize(
    ("region", "expected"),
    [
        ("%s = arith.muli %b, %a", [3, 6, 72]),
        ("%less = arith.cmpi slt, %a, %b : i32\n%s = arith.select %less, %b, %a", [3, 3, 4]),
        ("%s = arith.subi %a, %b", [3, "unspecified", "unspecified"]),
    ],
)
def test_a_reduction_is_fixed_only_where_its_order_does_not_matter(read, region, expected):
    program = read(reduction(region), f"%m: {ROW}, %n: index, %x: i32", "i32")
    assert [row[0] for row in run(program, [(DATA, n, 3) for n in (0, 2, 4)])] == expected


def test_a_parallel_float_sum_may_become_a_sequential_one_but_not_the_reverse(read):
    def loop(op):
        return f"""%r = scf.for %k = %c0 to %n step %c1 iter_args(%a = %x) -> f32 {{
          %i = arith.subi %c3, %k : index
          %t = memref.load %m[%i] : memref<4xf32>
          %s = arith.{op} %a, %t : f32
          scf.yield %s : f32 }}""".replace("%n", "%c4")

    texts = reduction("%s = arith.addf %a, %b", "f32").replace("%n", "%c4"), loop("addf"), loop("subf")
    parallel, backwards, wrong = (read(text, "%m: memref<4xf32>, %x: f32", "f32") for text in texts)
    assert verdict(parallel, backwards).verdict is Verdict.AGREES
    assert verdict(parallel, wrong).verdict is Verdict.DIVERGENT
    assert verdict(backwards, parallel).verdict is Verdict.DIVERGENT


@pytest.mark.parametrize("name", ["mlir-opt-19", "mlir-opt-22"])
@pytest.mark.parametrize(
    ("kind", "identity", "of_two"), [("addi", 0, 5), ("muli", 1, 6), ("andi", -1, 2), ("ori", 0, 3)]
)
def test_an_affine_reduction_starts_at_its_identity_on_every_release(read, tool, name, kind, identity, of_two):
    loop = f'%r = affine.parallel (%i) = (1) to (min(symbol(%n), 3)) reduce ("{kind}") -> i32'
    body = f"{{ %t = affine.load %m[%i] : {ROW}\naffine.yield %t : i32 }}"
    program = read(loop + body, result="i32", compiler=find_compiler(tool(name)))
    assert [row[0] for row in run(program, [(DATA, 0), (DATA, 9)])] == [identity, of_two]


def test_an_affine_if_needs_all_its_constraints(read):
    condition = "affine_set<()[s] : (s - 1 >= 0, s <= 6, s mod 3 == 0)>()[%n]"
    arms = "{ affine.yield %c1 : index } else { affine.yield %c0 : index }"
    program = read(f"%r = affine.if {condition} -> index {arms}", "%n: index", "index")
    assert [n for n in range(-3, 10) if run(program, [(n,)]) == [[1]]] == [3, 6]


@pytest.mark.parametrize(
    "scope",
    [
        "memref.alloca_scope -> (memref<i32>) {{ {} memref.alloca_scope.return %a : memref<i32> }}",
        "scf.for %i = %c0 to %c1 step %c1 iter_args(%b = %m) -> memref<i32> {{ {} scf.yield %a : memref<i32> }}",
    ],
)
@pytest.mark.parametrize(("name", "expected"), [("alloca", "an access out of bounds"), ("alloc", [P, 1])])
def test_a_stack_buffer_ends_with_its_scope(read, scope, name, expected):
    inner = scope.format(f"%a = memref.{name}() : memref<i32>\n")
    program = read(f"%p = {inner}\n%r = memref.load %p[] : memref<i32>", "%m: memref<i32>", "i32")
    assert run(program, [(1,)]) == [expected]


@pytest.mark.parametrize(
    "body", ["%a = memref.alloca() : TYPE", "%a = memref.alloc() : TYPE\nmemref.dealloc %a : TYPE"]
)
def test_the_storage_and_the_numbers_of_dead_buffers_are_used_again(read, monkeypatch, body):
    monkeypatch.setattr("mxfuzz.oracles.machine.memory._MAX_BUFFERS", 8)
    monkeypatch.setattr("mxfuzz.oracles.machine.memory._MAX_BYTES", 3000)
    program = read(f"affine.for %i = 0 to 20 {{ {body.replace('TYPE', 'memref<1000xi8>')} }}")
    assert run(program, [(DATA, 0)]) == [[DATA]]


def test_a_loop_may_pass_the_limit_on_steps_while_it_is_within_that_on_work(read):
    program = read("affine.for %i = 0 to 10 { affine.for %j = 0 to 10 { %x = arith.addi %i, %j : index } }")
    inputs = to_inputs(program, [(DATA, 0)])
    ran = [not execute(program, inputs, Setup(steps=50, work=work)).undefined[0] for work in (150, 300)]
    assert ran == [False, True]


def test_scalar_and_vector_accesses_see_each_other_under_any_mask(read):
    program = read(f"""%x = arith.index_cast %n : index to i32
    %odd = arith.trunci %x : i32 to i1
    memref.store %x, %m[%c0] : {ROW}
    scf.if %odd {{ %y = memref.load %m[%c3] : {ROW}\nmemref.store %y, %m[%c0] : {ROW} }}
    %stale = memref.load %m[%c2] : {ROW}
    %v = vector.load %m[%c0] : {ROW}, vector<2xi32>
    vector.store %v, %m[%c2] : {ROW}, vector<2xi32>
    %fresh = memref.load %m[%c2] : {ROW}
    memref.store %fresh, %m[%c1] : {ROW}""")
    assert run(program, [(DATA, 8), (DATA, 9)]) == [[[8, 8, 8, 2]], [[4, 4, 4, 2]]]


def test_only_the_inputs_that_store_count_as_having_written(read):
    program = read(
        f"%x = arith.constant 0 : i32\nscf.for %i = %c0 to %n step %c1 {{ memref.store %x, %m[%i] : {ROW} }}"
    )
    (output,) = execute(program, to_inputs(program, [(DATA, 1), (DATA, 3)]), Setup()).outputs
    assert np.array_equal(output.written.T, [[1, 0, 0, 0], [1, 1, 1, 0]])


STENCIL = """affine.for %i = 0 to 3 { affine.for %j = 1 to 4 {
  %x = affine.load %a[%i, %j] : memref<4x5xi32>
  affine.store %x, %b[%i + 1, %j] : memref<4x5xi32> } }"""
FILL = """scf.parallel (%i, %j) = (%c0, %c1) to (%c4, %c4) step (%c1, %c1) {
  %x = memref.load %a[%i, %j] : memref<4x5xi32>
  memref.store %x, %b[%j, %i] : memref<4x5xi32> }"""


@pytest.mark.parametrize(
    ("body", "flags", "emitted"),
    [
        (STENCIL, ["--affine-data-copy-generate=generate-dma"], "affine.dma_start"),
        (STENCIL, ["--affine-data-copy-generate=generate-dma", "--lower-affine"], "memref.dma_start"),
        (STENCIL, ["--affine-parallelize", "--lower-affine"], "scf.parallel"),
        (FILL, ["--async-parallel-for=num-workers=4 min-task-size=1"], "async.execute"),
        (FILL, ["--async-parallel-for=num-workers=4 min-task-size=1 async-dispatch=false"], "async.execute"),
    ],
)
def test_what_the_loop_passes_emit_agrees_with_their_input(read, compiler, body, flags, emitted):
    source = read(body, "%a: memref<4x5xi32>, %b: memref<4x5xi32>")
    (target,) = compiler.compile([source], tuple(flags))
    assert emitted in {form.name for form in target.forms}
    assert verdict(source, target, "aliasing=none").verdict is Verdict.AGREES


@pytest.mark.parametrize(("wait", "expected"), [("async.await %t : !async.token", [[1, 1, 1, 4]]), ("", "a race")])
def test_a_task_races_with_its_function_until_it_is_awaited(read, wait, expected):
    copy = f"%x = memref.load %m[{{}}] : {ROW}\nmemref.store %x, %m[{{}}] : {ROW}\n"
    program = read(
        f"%t = async.execute {{ {copy.format('%c0', '%c1')} async.yield }}\n{wait}\n{copy.format('%c1', '%c2')}"
    )
    assert run(program, [(DATA, 0)])[0][: len(expected)] == expected


def tiles(step, read_at="%i", type_="tensor<4xi32>"):
    return f"""%r = scf.forall (%i) = (0) to (%n) step ({step}) shared_outs(%out = %t) -> {type_} {{
      %size = affine.min affine_map<(i) -> (2, 4 - i)>(%i)
      %part = tensor.extract_slice %out[{read_at}] [%size] [1] : {type_} to tensor<?xi32>
      %twice = arith.addi %part, %part : tensor<?xi32>
      scf.forall.in_parallel {{
        tensor.parallel_insert_slice %twice into %out[%i] [%size] [1] : tensor<?xi32> into {type_} }} }}"""


@pytest.mark.parametrize("type_", ["tensor<4xi32>", "tensor<?xi32>"])
def test_each_iteration_of_a_forall_inserts_its_part_of_a_shared_tensor(read, type_):
    program = read(tiles(3, type_=type_), f"%t: {type_}, %n: index", type_)
    assert [row[0] for row in run(program, [(DATA, n) for n in (0, 1, 4)])] == [DATA, [2, 4, 3, 4], [2, 4, 3, 8]]


def test_iterations_race_on_a_shared_tensor(read):
    texts = tiles(2), tiles(1), tiles(2, "%c1")
    apart, overlapping, reading = (read(t.replace("%n", "4"), "%t: tensor<4xi32>", "tensor<4xi32>") for t in texts)
    race = "a race on element [1] of shared output 0: iteration 0 writes it, and iteration 2 reads it"
    assert run(reading, [(DATA,)]) == [race]
    assert "iteration 0 writes it, and iteration 1 writes it" in str(verdict(apart, overlapping).to_json())
