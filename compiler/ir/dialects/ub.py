"""The records of the `ub` dialect."""

from mxfuzz.compiler.ir.facts import op

op("ub.poison", constant=True)
