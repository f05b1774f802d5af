"""Programs that read and write memory, through aliases too."""

import math
from collections.abc import Callable, Sequence

from mxfuzz.compiler.ir import formats as f
from mxfuzz.compiler.ir.types import I8, I16, I32, I64, IntType
from mxfuzz.fuzz.generators import memrefs, sites
from mxfuzz.fuzz.generators.draft import Draft, Shape
from mxfuzz.fuzz.generators.profile import Profile, Rule, Types, among
from mxfuzz.fuzz.generators.sites import AccessPlace
from mxfuzz.fuzz.generators.vectors import ELEMENTS
from mxfuzz.fuzz.generators.views import (
    VIEWS,
    FilledMemref,
    argument_buffer,
    local_buffer,
    pick_buffer,
    read_back,
)

Kind = Callable[[Draft, FilledMemref], AccessPlace]

_SHAPES: tuple[Shape, ...] = (
    *((4,), (6,), (8,), (12,), (16,), (7,)),
    *((2, 2), (2, 4), (3, 2), (3, 5), (4, 4), (4, 6), (1, 4), (4, 1), (2, 2, 4), (2, 3, 2), (2, 1, 4), (3, 1, 1)),
)
_LOCAL_SHAPES = [shape for shape in _SHAPES if math.prod(shape[:-1]) <= 3]
_PACKED_SHAPES: tuple[Shape, ...] = (*((4,), (8,), (8,), (12,), (16,), (6,), (2, 4), (2, 8)) * 2, (5,), (3, 3), (2, 6))


def _use(d: Draft, site: AccessPlace, writes: float = 0.45) -> None:
    if site.write and d.chance(writes):
        # A fresh value shows which write a read saw.
        site.write(d.operand(site.type) if d.chance(0.3) else d.argument(site.type))
    else:
        site.read()


def _rules(
    kinds: Sequence[Kind], views: Sequence[Callable[[Draft], FilledMemref]], aliasing: float, singly: int = 2
) -> tuple[Rule, ...]:
    """Single accesses, and sequences that invite forwarding a write to a read or dropping it."""

    def new_site(d: Draft) -> AccessPlace:
        viewed = d.sometimes("views", aliasing) and d.chance(0.7) and len(d.noted(FilledMemref)) < 4
        buffer = d.swarm("view", views, 3)(d) if viewed else pick_buffer(d)
        site = d.swarm("access", kinds)(d, buffer)
        d.notes.append(site)
        return site

    def access(d: Draft) -> None:
        known = d.noted(AccessPlace)
        _use(d, d.pick(known) if known and d.chance(0.25) else new_site(d))

    def interrupted(d: Draft) -> None:
        """Access one place twice, mostly with another access between. Either may go through a view of the other."""
        outer, *others = d.shuffled([new_site(d) for _ in range(d.pick((1, 2, 2, 2)))])
        _use(d, outer, 0.85)
        for other in others:
            _use(d, other, 0.7)
        _use(d, outer, 0.25)

    return *[access] * singly, interrupted


def _buffers(local: float, spaces: Sequence[str | None] = (None,)) -> Rule:
    def start(d: Draft) -> None:
        if d.chance(local):
            local_buffer(d, d.pick(_LOCAL_SHAPES))
        else:
            for _ in range(d.pick((1, 1, 1, 2))):
                if d.sometimes("strided arguments", 0.12):
                    memrefs.strided_argument(d, d.pick(_SHAPES))
                else:
                    argument_buffer(d, d.pick(_SHAPES), d.fixed("space", spaces))

    return start


def _plain_transfers(d: Draft) -> None:
    """Most rewrites among transfers give up at a mask, padding or an unknown index."""
    for choice in ("padding", "masks", "permutations", "broadcasts", "dynamic indices"):
        d.fixed(choice, (False,) * 7 + (True,))
    _buffers(0.2)(d)


def _on_a_view(rule: Rule) -> Rule:
    def viewed(d: Draft) -> None:
        for _ in range(d.between(0, 2)):
            d.attempt(d.pick((*VIEWS, *memrefs.RARER_VIEWS)))
        rule(d)

    return viewed


_ANY_ACCESS = (*[sites.scalar] * 3, sites.vector, sites.masked_vector, sites.transfer, sites.atomic, sites.compressed)


def _start_chain(d: Draft) -> None:
    d.fixed("newest buffer", (1,))
    _buffers(0.2)(d)


def _end_chain(d: Draft) -> None:
    """Use the last view, as nothing shows a view itself."""
    buffer = pick_buffer(d)
    d.attempt(d.pick((memrefs.measure, memrefs.copy, *[lambda d: _use(d, d.pick(_ANY_ACCESS)(d, buffer))] * 3)))
    _use(d, sites.scalar(d, buffer))
    read_back(d)


def _profile(name: str, description: str, need: str, types: Types, start: Rule, rules: Sequence[Rule]) -> Profile:
    return Profile(name, description, (need,), (types,), tuple(rules), longest=16, start=start, finish=read_back)


PROFILES = (
    _profile(
        "memory",
        "Loads and stores, masked too, on arguments, local buffers and views of them",
        "memref.load",
        ELEMENTS,
        _buffers(0.3),
        _rules((*(sites.scalar, sites.vector, sites.masked_vector) * 3, sites.compressed), VIEWS, 0.75),
    ),
    _profile(
        "memrefs",
        "Sizes and layouts, copies, atomics, reallocation, globals, and views with dynamic shapes",
        "memref.load",
        ELEMENTS,
        _buffers(0.3),
        (
            *_rules(_ANY_ACCESS, (*VIEWS, *memrefs.RARER_VIEWS * 2), 0.95, singly=3),
            *map(_on_a_view, (memrefs.measure, memrefs.copy)),
            memrefs.constant_table,
        ),
    ),
    Profile(
        "views",
        "Views of views, and one or two uses of the last",
        ("memref.load",),
        (ELEMENTS,),
        (*VIEWS, *memrefs.RARER_VIEWS),
        priority=2,
        longest=10,
        start=_start_chain,
        finish=_end_chain,
    ),
    _profile(
        "transfers",
        "Transfers with padding, masks and permutation maps, in sequence on a buffer and its aliases",
        "vector.transfer_read",
        ELEMENTS,
        _buffers(0.15, (None, None, None, None, "1", "3")),
        _rules((*[sites.transfer] * 10, sites.scalar, sites.vector), VIEWS, 0.5),
    ),
    _profile(
        "forwarding",
        "Writes and reads of one place, with accesses through aliases between them",
        "vector.transfer_read",
        ELEMENTS,
        _plain_transfers,
        _rules((*[sites.transfer] * 10, sites.scalar, sites.vector), VIEWS, 0.7, singly=0),
    ),
    _profile(
        "gathers",
        "Gathers and scatters, on views too",
        "vector.gather",
        ELEMENTS,
        _buffers(0.1),
        _rules((sites.gather,), VIEWS, 0.6),
    ),
    _profile(
        "sub-byte",
        "Accesses at any index of local buffers of i4, i2 and f4",
        "memref.alloc",
        among(*[IntType(4)] * 4, IntType(2), f.F4E2M1FN),
        lambda d: local_buffer(d, d.pick(_PACKED_SHAPES)),
        _rules((sites.scalar, sites.transfer, *(sites.vector, sites.masked_vector) * 2), VIEWS, 0.1),
    ),
    _profile(
        "buffers",
        "Raw and fat buffers of amdgpu, in and out of range, on views too",
        "amdgpu.raw_buffer_load",
        among(*(I32, I32, f.F32, f.F16, I8) * 2, I16, I64, f.BF16, f.F8E4M3FN, f.F8E5M2FNUZ, IntType(4)),
        _buffers(0),
        _rules((sites.raw_buffer, sites.raw_buffer, sites.fat_buffer), VIEWS, 0.5),
    ),
)
