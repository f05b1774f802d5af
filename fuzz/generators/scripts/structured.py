"""Steps on a structured op. Each keeps the rules that MLIR trusts a script to keep, and raises `Skip` otherwise.

A step returns whether further steps can follow it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from mxfuzz.compiler.ir.attributes import TRUE, Attribute, IntArray, Number, integer
from mxfuzz.compiler.ir.types import Scalar
from mxfuzz.fuzz.generators.draft import Skip, i64s, segments
from mxfuzz.fuzz.generators.scripts.handles import Script, ScriptTarget, handle_to

Step = Callable[[Script, ScriptTarget], bool]
_GENERIC = "linalg.generic"
# The most lanes of a vector that stands for a whole iteration space.
_MOST_LANES = 256


def _need(condition: object) -> None:
    if not condition:
        raise Skip


def _array(values: Sequence[int]) -> IntArray:
    return IntArray(tuple(values))


def _tile_sizes(s: Script, t: ScriptTarget, loops: Sequence[int]) -> list[int]:
    """A size for some of these loops, and 0 for every other."""
    chosen = {s.pick(loops), *(loop for loop in loops if s.chance(0.4))}
    return [s.pick((1, 2, 2, 2, 3, 3, 4)) if loop in chosen else 0 for loop in range(len(t.extents))]


def _tileable(t: ScriptTarget) -> list[int]:
    return list(range(len(t.extents))) if t.is_reorderable else t.parallel


def _narrow(t: ScriptTarget, sizes: Sequence[int]) -> None:
    for loop, (size, extent) in enumerate(zip(sizes, t.extents, strict=True)):
        if size:
            t.is_static &= extent is not None and extent % size == 0
            t.extents[loop] = min(size, extent or size)


def _order(s: Script, t: ScriptTarget) -> list[int]:
    return s.shuffled(range(len(t.extents))) if t.is_reorderable and s.chance(0.25) else []


def tile_for(s: Script, t: ScriptTarget) -> bool:
    sizes, order = _tile_sizes(s, t, _tileable(t)), _order(s, t)
    attrs = {"static_sizes": _array(sizes), "scalable_sizes": IntArray((0,) * len(sizes), 1)}
    attrs |= {"interchange": _array(order)} if order else {}
    t.handle, *loops = s.step("structured.tile_using_for", [t.handle], 1 + sum(map(bool, sizes)), **attrs)
    t.loops += [(loop, "scf.for") for loop in loops]
    _narrow(t, sizes)
    return True


def tile_forall(s: Script, t: ScriptTarget) -> bool:
    """Threads that shared a reduction would race."""
    sizes, by_threads = _tile_sizes(s, t, t.parallel), s.chance(0.4)
    attrs = {"static_num_threads" if by_threads else "static_tile_sizes": _array(sizes)}
    t.handle, loop = s.step(
        "structured.tile_using_forall", [t.handle], 2, operandSegmentSizes=segments(1, 0, 0, 0, 0), **attrs
    )
    t.loops.append((loop, "scf.forall"))
    if by_threads:
        t.is_static = t.is_bounded = False
    else:
        _narrow(t, sizes)
    return True


def tile_and_fuse(s: Script, t: ScriptTarget) -> bool:
    _need(t.on_tensors and t.producer)
    sizes, order = _tile_sizes(s, t, _tileable(t)), _order(s, t)
    attrs: dict[str, Attribute] = {"tile_sizes": i64s(sizes), "tile_interchange": i64s(order)}
    if s.release >= 22:
        attrs = {"static_tile_sizes": _array(sizes), "static_tile_interchange": _array(order)}
        attrs |= {"operandSegmentSizes": segments(1, 0, 0), **s.flags("apply_cleanup")}
    elif s.release >= 20 and s.chance(0.3):
        attrs["apply_cleanup"] = TRUE
    t.handle, *loops = s.step("structured.fuse", [t.handle], 1 + sum(map(bool, sizes)), **attrs)
    t.loops += [(loop, "scf.for") for loop in loops]
    t.producer = None
    _narrow(t, sizes)
    return True


def fuse_into_loop(s: Script, t: ScriptTarget) -> bool:
    """Tile the parallel loops, and move the producer in."""
    _need(t.on_tensors and not t.loops)
    producer, t.producer = t.producer, None
    if producer is None:
        raise Skip
    tile_forall(s, t)
    s.step("structured.fuse_into_containing_op", [producer, t.loops[0][0]], 2)
    t.loops.clear()
    return False


def _reduction_sizes(s: Script, t: ScriptTarget) -> list[int]:
    _need(t.on_tensors and t.is_reorderable and t.outputs == 1)
    return _tile_sizes(s, t, sorted(t.reductions))


def tile_reduction(s: Script, t: ScriptTarget) -> bool:
    sizes = _reduction_sizes(s, t)
    s.step(
        "structured.tile_reduction_using_for", [t.handle], 4, tile_sizes=(i64s if s.release >= 21 else _array)(sizes)
    )
    return False


def tile_reduction_forall(s: Script, t: ScriptTarget) -> bool:
    _need(len(t.reductions) == 1)
    threads = _reduction_sizes(s, t)
    attrs = {"tile_sizes": _array(_reduction_sizes(s, t))} if s.chance(0.3) else {}
    s.step("structured.tile_reduction_using_forall", [t.handle], 4, num_threads=_array(threads), **attrs)
    return False


def split_reduction(s: Script, t: ScriptTarget) -> bool:
    _need(t.on_tensors and t.is_reorderable and t.is_static and t.has_plain_maps)
    _need(len(t.reductions) == 1 == t.outputs)
    extent = t.extents[min(t.reductions)] or 1
    factor = s.pick([n for n in range(2, extent + 1) if extent % n == 0])
    attrs = {"split_factor": integer(factor), "insert_split_dimension": integer(s.between(0, len(t.parallel)))}
    s.step("structured.split_reduction", [t.handle], 4, **attrs, **s.flags("inner_parallel"))
    return False


def split(s: Script, t: ScriptTarget) -> bool:
    loop = s.pick([loop for loop in range(len(t.extents)) if (t.extents[loop] or 0) > 1])
    _need(t.is_static and (t.is_reorderable or loop in t.parallel))
    attrs = {"dimension": integer(loop), "static_chunk_sizes": integer(s.between(1, (t.extents[loop] or 2) - 1))}
    s.step("structured.split", [t.handle], 2 if s.release == 19 else 1, **attrs)
    return False


def generalize(s: Script, t: ScriptTarget) -> bool:
    _need(t.name not in (_GENERIC, "linalg.map"))
    (t.handle,), t.name = s.step("structured.generalize", [t.handle]), _GENERIC
    return True


def interchange(s: Script, t: ScriptTarget) -> bool:
    _need(len(t.extents) > 1 and t.is_reorderable)
    if t.name != _GENERIC:
        generalize(s, t)
    order = s.shuffled(range(len(t.extents)))
    (t.handle,) = s.step("structured.interchange", [t.handle], iterator_interchange=_array(order))
    t.extents = [t.extents[loop] for loop in order]
    t.reductions = {order.index(loop) for loop in t.reductions}
    return True


def pad(s: Script, t: ScriptTarget) -> bool:
    """Pad with zeros. In a reduction they are only neutral for a sum of products. The body runs on them too."""
    _need(t.on_tensors and t.has_plain_maps and t.is_reorderable and not t.may_trap)
    among = [loop for loop in (range(len(t.extents)) if t.sums_products else t.parallel) if t.extents[loop]]
    loops = sorted({s.pick(among), *(loop for loop in among if s.chance(0.6))})
    _need(t.is_static or (t.loops and t.is_bounded))
    multiples = [s.pick((1, 2, 3, 4)) for _ in loops]
    attrs: dict[str, Attribute] = {
        "padding_values": tuple(Number(0, element) for element in t.elements if isinstance(element, Scalar)),
        "padding_dimensions": i64s(loops),
        "static_pad_to_multiple_of": _array(multiples),
        "copy_back_op": s.pick(("bufferization.materialize_in_destination", "linalg.copy", "none")),
    }
    if s.chance(0.3):
        flags = [int(s.chance(0.5) and is_shaped) for is_shaped in t.shaped_operands]
        attrs["pack_paddings" if s.release == 19 else "nofold_flags"] = i64s(flags)
    t.handle, _, _ = s.step("structured.pad", [t.handle], 3, **attrs)
    for loop, multiple in zip(loops, multiples, strict=True):
        t.extents[loop] = -(-(t.extents[loop] or 1) // multiple) * multiple
    return True


def lower_packs(s: Script) -> None:
    dialect = "linalg" if s.release >= 21 else "tensor"
    from_pack = ("tensor.pad", "tensor.expand_shape", "linalg.transpose")
    from_unpack = ("tensor.empty", "linalg.transpose", "tensor.collapse_shape", "tensor.extract_slice")
    for name, made in ("pack", from_pack), ("unpack", from_unpack):
        found = s.match(f"{dialect}.{name}", handle_to(f"{dialect}.{name}"))
        s.op(f"transform.structured.lower_{name}", [found], list(map(handle_to, made)))


def pack(s: Script, t: ScriptTarget) -> bool:
    _need(t.on_tensors and t.has_plain_maps and t.is_reorderable and t.is_static and 0 < len(t.extents) < 5)
    _need(not t.may_trap)
    sizes = _tile_sizes(s, t, range(len(t.extents)))
    s.step("structured.pack", [t.handle], static_packed_sizes=_array(sizes))
    if s.chance(0.3):
        lower_packs(s)
    return False


def pack_as_matmul(s: Script, t: ScriptTarget) -> bool:
    _need(t.on_tensors and t.is_static and t.sums_products and "matmul" in t.name)
    attrs = {
        "static_matmul_packed_sizes": _array([s.between(1, 3) for _ in range(3)]),
        "matmul_inner_dims_order": _array(s.shuffled(range(3))),
    }
    s.step("structured.pack_greedily", [t.handle], **attrs)
    return False


def vectorize(s: Script, t: ScriptTarget) -> bool:
    """Vector sizes make it use masks. They must be at least the extents."""
    _need(t.has_plain_maps and t.is_reorderable and None not in t.extents)
    attrs = s.flags("vectorize_nd_extract", share=0.6)
    if s.release >= 22 and t.reductions and t.name != _GENERIC:
        attrs |= s.flags("create_named_contraction", share=0.5)
    sizes = [extent or 1 for extent in t.extents]
    if sizes and (not t.is_static or s.chance(0.4)):
        sizes = [size + s.pick((0, 0, 1, 2)) for size in sizes]
        attrs |= {"static_vector_sizes": _array(sizes), "scalable_sizes": IntArray((0,) * len(sizes), 1)}
    _need(math.prod(sizes) <= _MOST_LANES)
    s.step("structured.vectorize", [t.handle], 0, **attrs)
    return False


def _rewrite(name: str, fits: Callable[[ScriptTarget], object], results: int = 1) -> Step:
    """A step with no options, after which the op is another."""

    def step(s: Script, t: ScriptTarget) -> bool:
        _need(fits(t))
        s.step(f"structured.{name}", [t.handle], results)
        return False

    return step


def to_one_dimension(s: Script, t: ScriptTarget) -> bool:
    """Tile a 2-D convolution or pooling to one row of its output and of its window, and make it a 1-D one."""
    rows = {
        "nhwc_hwcf": (1, 4),
        "nchw_fchw": (2, 5),
        "nhwc_hwc": (1, 4),
        "pooling_nhwc": (1, 4),
        "pooling_nchw": (2, 4),
    }
    loops = s.pick([loops for key, loops in rows.items() if t.name.endswith(key) or f"{key}_" in t.name])
    _need(t.on_tensors and t.is_static)
    sizes = [int(loop in loops) for loop in range(len(t.extents))]
    attrs = {"static_sizes": _array(sizes), "scalable_sizes": IntArray((0,) * len(sizes), 1)}
    tile, *_ = s.step("structured.tile_using_for", [t.handle], 3, **attrs)
    s.step("structured.decompose", [tile])
    if s.chance(0.5):
        vectorize_all(s)
    return False


def vectorize_all(s: Script) -> None:
    options: tuple[str, ...] = ("vectorize_padding", "vectorize_nd_extract", "flatten_1d_depthwise_conv")
    options += ("disable_multi_reduction_to_contract_patterns", "disable_transfer_permutation_map_lowering_patterns")
    flags = s.flags(*options, *["fold_type_extensions_into_contract"] * (s.release >= 22))
    s.step("structured.vectorize_children_and_apply_patterns", [s.match("func.func")], **flags)


def promote(s: Script, t: ScriptTarget) -> bool:
    """Copy the tiles of buffers to local ones."""
    _need(not t.on_tensors and t.loops and t.has_plain_maps and None not in t.extents)
    (t.handle,) = s.step("structured.promote", [t.handle], **s.flags("use_alloca"))
    return False


def change_loop(s: Script, t: ScriptTarget) -> bool:
    loop, name = s.pick(t.loops[-1:])
    if name == "scf.forall":
        # On tensors these take bufferized IR only.
        _need(not t.on_tensors)
        s.step("loop.forall_to_parallel", [loop])
    elif (kind := s.between(0, 2)) == 0:
        s.step("loop.peel", [s.cast(loop, name)], 2, **({"peel_front": TRUE} if s.chance(0.3) else {}))
    elif kind == 1:
        s.step("loop.unroll", [loop], 0, factor=integer(s.between(2, 3)))
    else:
        s.step("apply_licm", [loop], 0)
        s.step("loop.hoist_loop_invariant_subsets", [loop], 0)
    return False


_IMAGE_CONVOLUTIONS = tuple(f"linalg.conv_2d_{layout}" for layout in ("nhwc_hwcf", "nhwc_fhwc", "nchw_fchw"))
# Steps that keep the op whole, and so may come before vectorization.
RESHAPING: tuple[Step, ...] = (*[tile_for] * 4, tile_forall, tile_forall, tile_and_fuse, interchange, generalize, pad)
STEPS: tuple[Step, ...] = (
    *RESHAPING,
    *(tile_and_fuse, fuse_into_loop, tile_reduction, split_reduction, pack, vectorize, promote) * 3,
    *(tile_and_fuse, tile_reduction_forall, change_loop, vectorize) * 2,
    *(split, pad, pack_as_matmul),
    *[to_one_dimension] * 12,
    *[
        _rewrite(
            "convert_conv2d_to_img2col",
            lambda t: t.name in _IMAGE_CONVOLUTIONS and t.is_static and not t.is_dilated and t.on_tensors,
            2,
        )
    ]
    * 12,
    *[_rewrite("transpose_conv2d", lambda t: t.name == "linalg.conv_2d_nhwc_fhwc" and t.is_static)] * 3,
    _rewrite("transpose_matmul", lambda t: t.name in ("linalg.matmul", "linalg.batch_matmul") and t.on_tensors),
    _rewrite("convert_to_loops", lambda t: not t.on_tensors),
)
