"""Runs a function written as text on rows of plain Python values."""

import numpy as np

from mxfuzz.compiler.ir.custom.parser import parse
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.ir.types import FloatType, element_of
from mxfuzz.oracles.execute import execute
from mxfuzz.oracles.floats.codec import decode, encode
from mxfuzz.oracles.machine.setup import Setup
from mxfuzz.oracles.machine.values import POISON, UNSPECIFIED, Lanes, signed, wrap
from mxfuzz.oracles.refinement import wrong_lanes

UB, P, ANY = "undefined", "poison", "unspecified"


def program(text):
    return Program(parse(text))


def to_inputs(source, rows):
    inputs = []
    for arg, column in zip(source.body.args, zip(*rows, strict=True), strict=True):
        element = element_of(arg.type)
        if isinstance(element, FloatType):
            bits = encode(np.array(column, np.float64), element).bits
        else:
            bits = wrap(np.array(column, object), element.width)
        inputs.append(np.moveaxis(bits, 0, -1))
    return inputs


def _plain(output, row):
    bits, marks = (a[..., min(row, a.shape[-1] - 1), None] for a in (output.value.bits, output.value.all_marks()))
    element = output.element
    values = decode(bits, element) if isinstance(element, FloatType) else signed(bits, element.width)
    values = values.astype(object) if element.width > 1 else bits.astype(object)
    values[marks & UNSPECIFIED != 0], values[marks & POISON != 0] = ANY, P
    return values[..., 0].tolist()


def run(text, rows, as_target=False, source=None):
    """For each row: `UB`, or the results and then the contents of each memref argument."""
    function = program(text)
    original = program(source) if source else function
    outcome = execute(function, to_inputs(original, rows), Setup(latitude=not as_target), original)
    outputs = [output for output in outcome.outputs if not output.name.startswith("gaps")]
    return [UB if outcome.undefined[i] else [_plain(output, i) for output in outputs] for i in range(len(rows))]


def allows(text, row, value):
    """Whether a function of a float result may give `value` in every lane."""
    function = program(text)
    output = execute(function, to_inputs(function, [row]), Setup()).outputs[0]
    bits = encode(np.array([value], np.float64), output.element).bits
    return not wrong_lanes(output.value, Lanes(bits), output.element).any()


def one_op(op, arguments, result=None):
    """A function of `%a`, `%b`, ... that returns the result of its last op."""
    parameters = ", ".join(f"%{name}: {type_}" for name, type_ in zip("abcdefgh", arguments, strict=False))
    *before, last = op.split(";")
    ending = f"%r = {last}\nreturn %r : {result}" if result else f"{last}\nreturn"
    return "\n".join([f"func.func @f({parameters}) -> ({result or ''}) {{", *before, ending, "}"])


def counting(*shape, start=1):
    return np.arange(start, start + np.prod(shape, dtype=int)).reshape(shape).tolist()
