"""The records of the `index` dialect."""

from mxfuzz.compiler.ir.facts import Role, op

op("index.constant", constant=True, literal=True)
op("index.{bool.constant,sizeof}", constant=True)

op("index.{add,sub,mul,or,xor,maxs,maxu,cmp}", elementwise=True, scalars_only=True)
op("index.{and,mins,minu}", elementwise=True, scalars_only=True, clamps=True)
op("index.{shl,shrs,shru}", elementwise=True, scalars_only=True, roles={1: Role.SHIFT})
op(
    "index.{,ceil}div{s,u}",
    "index.floordivs",
    elementwise=True,
    scalars_only=True,
    may_trap=True,
    roles={1: Role.DIVISOR},
)
op("index.{rems,remu}", elementwise=True, scalars_only=True, may_trap=True, clamps=True, roles={1: Role.DIVISOR})
op("index.{casts,castu}", elementwise=True, scalars_only=True, cast=True)
