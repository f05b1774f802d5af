"""Find the sizes at which a program may start to behave differently: its constants and vector lengths."""

from __future__ import annotations

from collections.abc import Iterator

from mxfuzz.compiler.ir.attributes import AffineBinary, AffineMap, Attribute, Dense, IntArray, Number, to_signed
from mxfuzz.compiler.ir.facts import Effect, Role, record_of, roles_of
from mxfuzz.compiler.ir.limits import LIMITS
from mxfuzz.compiler.ir.ops import Form, Program, Value
from mxfuzz.compiler.ir.types import FloatType, IntType, element_of
from mxfuzz.fuzz.inputs.hints import literal_lanes

# A loop of more trips cannot be run.
_LARGEST = LIMITS.steps - 2


def _numbers(attribute: Attribute | object) -> Iterator[int]:
    match attribute:
        case int():
            yield attribute
        case Number(type=type_) if not isinstance(type_, FloatType):
            yield attribute.signed
        case Dense(bits, type_) if isinstance(type_.element, IntType):
            yield from bits
        case IntArray(items) | AffineMap(results=items):
            yield from (number for item in items for number in _numbers(item))
        case AffineBinary(_, left, right):
            yield from (*_numbers(left), *_numbers(right))


def attribute_numbers(form: Form) -> list[int]:
    """The integers in an op's attributes, such as the bounds of an affine loop or the cases of a switch."""
    record = record_of(form)
    if record.elementwise or record.moves or record.constant:
        return []
    return [n for name, value in form.attrs.items() if name != "operandSegmentSizes" for n in _numbers(value)]


class _Constants:
    """A program's integers, sorted by whether they can meet a size."""

    def __init__(self, program: Program) -> None:
        self.of_sizes: set[int] = set()
        # Those that only meet values from memory, or floats.
        self.of_data: set[int] = set()
        # Divisors and loop steps, by which a size and a trip count differ.
        self.factors: set[int] = set()
        literals: dict[Value, list[int]] = {}
        data: set[Value] = set()
        for op in program.module.walk():
            if lanes := literal_lanes(op.form):
                literals[op.results[0]] = [to_signed(b, t.width) for t, b in lanes if not isinstance(t, FloatType)]
            record = record_of(op)
            on_data = bool(record.elementwise or record.moves) and any(
                value in data or isinstance(element_of(value.type), FloatType) for value in op.operands
            )
            if on_data or record.effects & Effect.READ:
                data.update(op.results)
            for value, role in zip(op.operands, roles_of(op.form), strict=True):
                numbers = literals.get(value, [])
                if role is Role.SHIFT:
                    numbers = [1 << number for number in numbers if 0 <= number < 64]
                (self.of_data if on_data else self.of_sizes).update(numbers)
                if role in (Role.DIVISOR, Role.SHIFT, Role.STEP) and not on_data:
                    self.factors.update(numbers)
            if record.cast and not on_data and isinstance(narrow := op.form.results[0], IntType):
                self.of_sizes.update((1 << narrow.width >> 1, 1 << narrow.width))
        for form in program.forms:
            self.of_sizes.update(attribute_numbers(form))
            self.factors.update(attribute_numbers(form) if "map" in form.attrs or "step" in form.attrs else ())
            self.of_sizes.update(n or 0 for t in (*form.operands, *form.results) for n in getattr(t, "shape", ()))


def sizes_to_try(source: Program, target: Program | None) -> list[int]:
    """Sizes around each constant of either program, the most useful first.

    For a constant c, c + 1 passes a clamp and runs a main loop with a remainder. 2c - 1 has the longest remainder,
    and 2c + 1 and 3c + 2 run the main loop again.
    """
    own = _Constants(source)
    found = [own, *([_Constants(target)] if target and target is not source else [])]
    constants = sorted({abs(number) for each in found for number in each.of_sizes} - {0, 1})
    factors = sorted(factor for factor in own.factors if factor > 1)
    sizes = [0, 1, 2, 3]
    for offset in (1, 0, -1):
        sizes += [constant + offset for constant in constants]
    sizes += [(constant + 1) * factor for factor in factors for constant in constants]
    for times, offset in ((2, 1), (2, -1), (2, 0), (3, 2)):
        sizes += [times * constant + offset for constant in constants]
    sizes += sorted(abs(number) + 1 for each in found for number in each.of_data)
    return [size for size in dict.fromkeys(sizes) if size <= _LARGEST]
