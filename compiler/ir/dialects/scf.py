"""The records of the `scf` dialect."""

from mxfuzz.compiler.ir.facts import Role, op

op("scf.for", may_trap=True, counters=1, roles={0: Role.START, 1: Role.BOUND, 2: Role.STEP})
op("scf.{parallel,forall}", may_trap=True, index_operands=Role.BOUND)
op("scf.{reduce,reduce.return,forall.in_parallel}", terminator=True)
op("scf.while", counters=0)
op("scf.{if,execute_region}")
op("scf.index_switch", roles={0: Role.INDEX})
op("scf.yield", terminator=True)
op("scf.condition", terminator=True, roles={0: Role.CONDITION})
