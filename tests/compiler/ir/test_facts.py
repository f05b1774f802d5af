import pytest

import mxfuzz.oracles.dialects  # noqa: F401
from mxfuzz.compiler.ir.custom.dialects import declarations
from mxfuzz.compiler.ir.custom.parser import parse
from mxfuzz.compiler.ir.facts import UNKNOWN, Role, carried, has_effects, op, record_of, records, roles_of
from mxfuzz.oracles.machine.registry import MEANINGS

PROGRAM = """
func.func @f(%m: memref<8xindex>, %i: index, %v: vector<2xi32>, %k: vector<2xi1>, %p: vector<2xindex>) {
  %grown = "memref.realloc"(%m) : (memref<8xindex>) -> memref<16xindex>
  %fresh = memref.alloc() : memref<4xf32>
  memref.store %i, %m[%i] : memref<8xindex>
  %g = vector.gather %m[%i][%v], %k, %p : memref<8xindex>, vector<2xi32>, vector<2xi1>, vector<2xindex> into vector<2xindex>
  %sum = scf.for %j = %i to %i step %i iter_args(%a = %i) -> index {
    %x = memref.load %m[%j] : memref<8xindex>
    scf.yield %x : index
  }
  scf.for %j = %i to %i step %i {
    memref.dealloc %m : memref<8xindex>
    scf.yield
  }
  return
}
"""  # noqa: E501


def named(name):
    return next(found for found in parse(PROGRAM).walk() if found.name == name)


def test_every_op_with_a_meaning_has_a_record():
    assert sorted(MEANINGS.keys() - records().keys()) == [], "add them to compiler/ir/dialects/"


def test_every_op_with_custom_syntax_has_a_record_that_agrees_on_terminators():
    assert sorted(declarations().keys() - records().keys()) == []
    assert [name for name, decl in declarations().items() if decl.terminator != record_of(name).terminator] == []


def test_an_op_cannot_have_two_records():
    records()
    with pytest.raises(ValueError, match=r"arith\.addi has two records"):
        op("arith.{addi,subi}")


def test_an_op_without_a_record_may_do_anything():
    assert record_of("other.constant") is UNKNOWN
    assert not UNKNOWN.is_removable and not UNKNOWN.constant


@pytest.mark.parametrize(
    ("name", "expected"),
    [("memref.realloc", True), ("memref.alloc", False), ("scf.for", False)],
)
def test_only_an_op_that_changes_memory_has_effects(name, expected):
    assert has_effects(named(name)) is expected


def test_an_op_has_the_effects_of_the_ops_inside_it():
    *_, freeing = (found for found in parse(PROGRAM).walk() if found.name == "scf.for")
    assert has_effects(freeing)


def test_an_index_that_is_stored_or_carried_is_data():
    assert roles_of(named("memref.store").form) == (Role.DATA, Role.MEMORY, Role.INDEX)
    assert roles_of(named("scf.for").form) == (Role.START, Role.BOUND, Role.STEP, Role.DATA)
    assert len(carried(named("scf.for"))) == 1


def test_a_negative_position_counts_from_the_last_operand():
    assert roles_of(named("vector.gather").form) == (Role.MEMORY, Role.INDEX, Role.INDEX, Role.DATA, Role.DATA)


@pytest.mark.parametrize(("kind", "result", "expected"), [("tensor", "%r = ", False), ("memref", "", True)])
def test_a_write_has_effects_on_a_memref_and_none_on_a_tensor(kind, result, expected):
    module = parse(f"""func.func @f(%m: {kind}<2xi8>, %v: vector<2xi8>, %i: index) {{
      {result}vector.transfer_write %v, %m[%i] : vector<2xi8>, {kind}<2xi8>
      return
    }}""")
    assert has_effects(next(found for found in module.walk() if found.name == "vector.transfer_write")) is expected
