import operator
import random

from mxfuzz.compiler.ir.attributes import AffineBinary
from mxfuzz.compiler.ir.generic.attribute_parser import AttributeParser
from mxfuzz.compiler.ir.generic.printer import Printer

MEANINGS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "floordiv": operator.floordiv,
    "ceildiv": lambda a, b: (a + b - 1) // b,
    "mod": operator.mod,
}
INPUTS = {"d0": 1009, "d1": -313, "s0": 77}


def expression(rng, depth):
    """Its text, and its value at INPUTS."""
    if depth == 0:
        return rng.choice([*INPUTS.items(), *((str(n), n) for n in (-3, 0, 1))])
    (text, value), how = expression(rng, rng.randrange(depth)), rng.choice([*MEANINGS, "+", "*"])
    constant = rng.choice([1, 2, 4, 6])
    other, operand = expression(rng, depth - 1) if how in "+-" else (constant, constant)
    if how == "*" and rng.random() < 0.5:
        text, other = other, text
    return f"({text} {how} {other})", MEANINGS[how](value, operand)


def evaluate(expr):
    if isinstance(expr, AffineBinary):
        return MEANINGS[expr.operator](evaluate(expr.left), evaluate(expr.right))
    return expr if isinstance(expr, int) else INPUTS[f"{expr.kind}{expr.position}"]


def test_simplifying_keeps_the_value_and_is_done_in_one_reading():
    rng = random.Random(0)
    for _ in range(2000):
        text, value = expression(rng, 5)
        map_ = AttributeParser(f"affine_map<(d0, d1)[s0] -> ({text})>").attribute()
        assert evaluate(map_.results[0]) == value, text
        assert AttributeParser(Printer().attribute(map_)).attribute() == map_, text
