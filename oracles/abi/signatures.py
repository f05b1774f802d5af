"""Matches the signature of a lowered function to that of its source, by types alone.

A tensor or memref may arrive as a memref, as a bare pointer, or as the fields of an LLVM descriptor. A result may be
returned, be written to a trailing parameter, or be dropped because it is in an argument's buffer.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TypeAlias

from mxfuzz.compiler.ir.types import ArrayType, IntType, MemRefType, PointerType, StructType, TensorType, Type
from mxfuzz.oracles.abi.buffers import is_packed
from mxfuzz.oracles.machine.registry import width_of
from mxfuzz.oracles.machine.values import Unsupported

Bufferable: TypeAlias = TensorType | MemRefType
# Of the ways to match one pair of signatures. Four dropped results and four arguments of one type give this many.
_MOST_MATCHES = 256


@dataclass(frozen=True)
class Returned:
    """The target's result at `position`, or with `in_struct` that member of its only result."""

    position: int
    in_struct: bool
    type: Type


@dataclass(frozen=True)
class OutParameter:
    parameters: range


@dataclass(frozen=True)
class Dropped:
    """The result is what the buffer of this argument of the source holds at the end."""

    argument: int


Route: TypeAlias = Returned | OutParameter | Dropped


@dataclass(frozen=True)
class Match:
    # For each argument of the source, the parameters of the target that receive it.
    parameters: tuple[range, ...]
    # For each result of the source, how the target hands it over.
    routes: tuple[Route, ...]

    @cached_property
    def out_parameters(self) -> tuple[tuple[int, range], ...]:
        """Each with the position of its result."""
        routes = enumerate(self.routes)
        return tuple((position, route.parameters) for position, route in routes if isinstance(route, OutParameter))


def _parameter_count(source: Type, first: Type, bare: bool) -> int:
    is_descriptor = isinstance(first, PointerType) and not bare
    return 3 + 2 * len(source.shape) if isinstance(source, Bufferable) and is_descriptor else 1


def _descriptor_rank(type_: StructType) -> int | None:
    match type_.members:
        case (PointerType(), PointerType(), IntType()):
            return 0
        case (PointerType(), PointerType(), IntType(), ArrayType(rank), ArrayType()):
            return rank
    return None


def _holds(source: Type, target: Type) -> bool:
    """Whether a value of the target's type can stand for one of the source's."""
    if not isinstance(source, Bufferable):
        return not isinstance(target, Bufferable | StructType)
    if isinstance(target, StructType):
        return _descriptor_rank(target) == len(source.shape)
    if not isinstance(target, Bufferable):
        return isinstance(target, PointerType)
    if isinstance(target, MemRefType) and is_packed(source, target):
        return True
    pairs = zip(source.shape, target.shape, strict=False)
    same_sizes = len(source.shape) == len(target.shape) and all(a == b or None in (a, b) for a, b in pairs)
    return same_sizes and width_of(source) == width_of(target)


class _Matcher:
    def __init__(self, arguments: Sequence[Type], targets: Sequence[Type], bare: bool) -> None:
        self.arguments, self.targets, self.bare = arguments, targets, bare
        self.parameters: list[range] = []
        self.end = 0
        for source in arguments:
            count = _parameter_count(source, targets[self.end], bare) if self.end < len(targets) else 1
            self.parameters.append(range(self.end, self.end + count))
            self.end += count

    def routes(self, results: Sequence[Type], returned: Sequence[Returned], start: int) -> Iterator[tuple[Route, ...]]:
        """The ways to give these results the values `returned` and the parameters from `start` on, all in order."""
        if not results or len(returned) > len(results):
            yield from [()] if not returned and start == len(self.targets) else []
            return
        result, *rest = results
        if returned and _holds(result, returned[0].type):
            yield from ((returned[0], *others) for others in self.routes(rest, returned[1:], start))
        if not isinstance(result, Bufferable):
            return
        first = self.targets[start] if start < len(self.targets) else None
        if isinstance(first, MemRefType | PointerType) and _holds(result, first):
            own = range(start, start + _parameter_count(result, first, self.bare))
            yield from ((OutParameter(own), *others) for others in self.routes(rest, returned, own.stop))
        buffers = [at for at in range(len(self.arguments)) if self._may_hold(at, result)]
        for others in self.routes(rest, returned, start) if buffers else ():
            yield from ((Dropped(argument), *others) for argument in buffers)

    def _may_hold(self, argument: int, result: Bufferable) -> bool:
        source, target = self.arguments[argument], self.targets[self.parameters[argument].start]
        is_buffer = isinstance(source, Bufferable) and isinstance(target, MemRefType | PointerType)
        return is_buffer and getattr(source, "element", None) is result.element and _holds(result, source)


@lru_cache(maxsize=1024)
def match_signatures(
    arguments: tuple[Type, ...], results: tuple[Type, ...], targets: tuple[Type, ...], returned: tuple[Type, ...]
) -> tuple[Match, ...]:
    """Every way in which the target can stand for the source. Nothing records which results were dropped.

    All matches have the same `parameters`. Raises `Unsupported` if there is none.
    """
    listings = [[Returned(position, False, type_) for position, type_ in enumerate(returned)]]
    if len(returned) == 1 and isinstance(returned[0], StructType):
        # LLVM returns several values as one struct, and a memref as one too.
        listings.append([Returned(position, True, type_) for position, type_ in enumerate(returned[0].members)])
    for values, bare in itertools.product(listings, (True, False)):
        matcher = _Matcher(arguments, targets, bare)
        routes = matcher.routes(results, values, matcher.end) if matcher.end <= len(targets) else iter(())
        if found := tuple(Match(tuple(matcher.parameters), one) for one in itertools.islice(routes, _MOST_MATCHES)):
            return found
    if len(targets) in (matcher.end, len(arguments)):
        for result, value in zip(results, values, strict=True) if len(results) == len(values) else ():
            if not _holds(result, value.type):
                raise Unsupported(f"a signature that turns {result} into {value.type}")
        raise Unsupported(f"a signature that turns {len(results)} results into {len(values)}")
    raise Unsupported(f"a signature that turns {len(arguments)} arguments into {len(targets)}")
