"""The records of IREE's `iree_tensor_ext` dialect."""

from mxfuzz.compiler.ir.facts import op

op("iree_tensor_ext.bitcast", may_trap=True)
