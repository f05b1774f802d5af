"""The records of the `arith` dialect."""

from mxfuzz.compiler.ir.facts import Role, op

op("arith.constant", constant=True, literal=True)

op("arith.{addi,subi,muli,ori,xori,maxsi,maxui,cmpi,select}", elementwise=True)
op("arith.{addui,subui,mulsi,mului}_extended", elementwise=True)
op("arith.{andi,minsi,minui}", elementwise=True, clamps=True)
op("arith.{shli,shrsi,shrui}", elementwise=True, roles={1: Role.SHIFT})
op("arith.{divsi,divui,ceildivsi,ceildivui,floordivsi}", elementwise=True, may_trap=True, roles={1: Role.DIVISOR})
op("arith.{remsi,remui}", elementwise=True, may_trap=True, clamps=True, roles={1: Role.DIVISOR})

op(
    "arith.{addf,subf,mulf,divf,remf,negf,cmpf,maximumf,minimumf,maxnumf,minnumf}",
    "arith.flush_denormals",
    elementwise=True,
)

op("arith.bitcast", elementwise=True)
op("arith.{extsi,extui,trunci,index_cast,index_castui,sitofp,uitofp}", elementwise=True, cast=True)
op("arith.{extf,truncf,convertf}", elementwise=True, cast=True)
op("arith.{fptosi,fptoui}", elementwise=True, cast=True, whole_numbers=True)
op("arith.scaling_extf", elementwise=True, cast=True, roles={1: Role.SCALE})
op("arith.scaling_truncf", elementwise=True, cast=True, roles={0: Role.SCALED, 1: Role.SCALE})
