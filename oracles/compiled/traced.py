"""An array whose lanes are nodes of a graph. Running a numpy kernel on such arrays records what it computes.

Kernels branch only on whether something holds for any input of the batch, and an input's result does not depend on the
others. So a traced array stands for a batch in which all that can happen does: `any()` is true, and `all()` is false,
unless constants decide. Whatever else needs the values raises `Untraceable`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial, reduce
from typing import Any, NoReturn, cast

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.mixins import NDArrayOperatorsMixin

from mxfuzz.oracles.compiled import derived, lanewise
from mxfuzz.oracles.compiled.graph import Graph, Node
from mxfuzz.oracles.compiled.lanewise import DType, OnNodes
from mxfuzz.oracles.machine.values import Array, Untraceable
from mxfuzz.oracles.machine.values import dtype as dtype_for

# The length of the batch axis, along which every entry is the same node. Kernels take a length of 1 for a constant.
BATCH = 2
# Calling a ufunc costs as much as this many lanes.
_WORK_OF_A_CALL = 20
_BOOL, _OBJECT = np.dtype(bool), np.dtype(object)
_COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")


def _refusal(what: str) -> Callable[..., NoReturn]:
    def refuse(*_: object, **__: object) -> NoReturn:
        raise Untraceable(what)

    return refuse


def _method(function: Any) -> Callable[..., Any]:
    return lambda self, *arguments, **options: function(self, *arguments, **options)


def _moving(name: str) -> Callable[..., Traced]:
    """A method that only rearranges lanes. Where numpy gives a view, so does this."""
    return lambda self, *arguments, **options: self.holding(getattr(self.nodes, name)(*arguments, **options))


class Traced(NDArrayOperatorsMixin):
    """Stands in for a numpy array of `dtype`. `nodes` is a numpy array of `Node` objects, with the same shape."""

    __slots__ = ("dtype", "graph", "nodes")

    def __init__(self, graph: Graph, nodes: Array | Node, dtype: DType) -> None:
        self.graph, self.nodes, self.dtype = graph, np.asarray(nodes, object), dtype

    def holding(self, nodes: Array | Node) -> Traced:
        return Traced(self.graph, nodes, self.dtype)

    shape = property(lambda self: self.nodes.shape)
    ndim = property(lambda self: self.nodes.ndim)
    size = property(lambda self: self.nodes.size)
    itemsize = property(lambda self: self.dtype.itemsize)
    T = property(lambda self: self.holding(self.nodes.T))
    reshape, transpose, repeat, copy, ravel, take = map(
        _moving, ("reshape", "transpose", "repeat", "copy", "ravel", "take")
    )
    any, all, sum, prod, min, max, clip = map(_method, (np.any, np.all, np.sum, np.prod, np.min, np.max, np.clip))
    __array__ = __bool__ = __int__ = __index__ = __float__ = _refusal("it needs the values themselves")

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(name) if name.startswith("_") else Untraceable(f"numpy's {name}")

    def __len__(self) -> int:
        return len(self.nodes)

    def __iter__(self) -> Iterator[Traced]:
        return map(self.holding, self.nodes)

    def __getitem__(self, index: Any) -> Traced:
        return self.holding(self.nodes[index])

    def __setitem__(self, index: Any, value: Any) -> None:
        if isinstance(index, Traced) and index.dtype == _BOOL and np.isscalar(value):
            _copy_to(self, value, index)
        else:
            self.nodes[index] = traced(self.graph, value, self.dtype).nodes

    def astype(self, dtype: Any, copy: bool = True) -> Traced:
        new = np.dtype(dtype)
        if new == self.dtype:
            return self.copy() if copy else self
        return _each(self.graph, lambda a: lanewise.cast(self.graph, a, self.dtype, new), new, self)

    def view(self, dtype: Any) -> Traced:
        """The same bits as another dtype. Only a view as numbers of the same size shares its lanes with this array."""
        new = np.dtype(dtype)
        if _OBJECT in (new, self.dtype):
            raise Untraceable("a view of Python objects")
        if new.itemsize != self.itemsize:
            return cast(Traced, derived.regrouped(cast(Array, self), new))
        return self.astype(new) if _BOOL in (new, self.dtype) else Traced(self.graph, self.nodes, new)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        out = options.pop("out", (None,))[0]
        if method == "__call__" and not options:
            result = _call(self.graph, ufunc, operands)
        elif method in ("reduce", "accumulate") and options.keys() <= {"axis", "dtype"}:
            result = (_reduce if method == "reduce" else _accumulate)(ufunc, operands[0], **options)
        else:
            raise Untraceable(f"numpy's {ufunc.__name__}.{method}")
        if out is None:
            return result
        # A numpy array cannot take nodes, but `a += b` also binds the name `a` to what is returned here.
        out = traced(self.graph, out)
        out[...] = result
        return out

    def __array_function__(self, function: Any, _: Any, arguments: Sequence[Any], options: Mapping[str, Any]) -> Any:
        if function not in _FUNCTIONS:
            raise Untraceable(f"numpy's {function.__name__}")
        return _FUNCTIONS[function](*arguments, **options)


def traced(graph: Graph, value: Any, dtype: DType | None = None) -> Traced:
    """A traced array, a numpy array or a number, as a traced array."""
    if isinstance(value, Traced):
        return value if dtype is None else value.astype(dtype, copy=False)
    array = np.asarray(value, dtype)
    graph.spend(array.size)
    if array.dtype == _OBJECT:
        make: OnNodes = lambda number: lanewise.python_integer(graph, int(number))  # noqa: E731
        return Traced(graph, np.frompyfunc(make, 1, 1)(array), _OBJECT)
    make = partial(graph.constant, width=lanewise.width_of(array.dtype))
    return Traced(graph, np.frompyfunc(make, 1, 1)(array.view(f"u{array.itemsize}")), array.dtype)


def bits_of(graph: Graph, nodes: Array | Node, width: int) -> Array:
    """Nodes of `width` bits as the bits of a value, with a batch axis. Kernels take the result for a numpy array."""
    kind = dtype_for(width)
    held = width + 1 if kind == _OBJECT else lanewise.width_of(kind)
    lanes = np.frompyfunc(lambda node: graph.resized(node, held), 1, 1)(nodes)
    return cast(Array, Traced(graph, np.asarray(lanes, object)[..., None].repeat(BATCH, -1), kind))


def lanes_of(graph: Graph, array: Array) -> Array:
    """The nodes of an array with a batch axis, without that axis."""
    nodes = traced(graph, array).nodes
    if (nodes != nodes[..., :1]).any():
        raise Untraceable("a value that depends on an input's place in the batch")
    return nodes[..., 0]


def _each(graph: Graph, compute: OnNodes, dtype: DType, *operands: Traced) -> Traced:
    graph.spend(_WORK_OF_A_CALL + np.broadcast(*(x.nodes for x in operands)).size)
    return Traced(graph, np.frompyfunc(cache(compute), len(operands), 1)(*(x.nodes for x in operands)), dtype)


def _graph_of(values: Sequence[Any]) -> Graph:
    return next(value.graph for value in values if isinstance(value, Traced))


def _common_dtype(values: Sequence[Any]) -> DType:
    return np.result_type(*(value.dtype if isinstance(value, Traced) else value for value in values))


def _loop(ufunc: np.ufunc, operands: Sequence[Any]) -> tuple[DType, ...]:
    """The dtypes in which numpy would take the operands, and then those of the results."""
    given = [type(x) if type(x) in (int, float) else np.dtype(getattr(x, "dtype", type(x))) for x in operands]
    if ufunc.__name__ in _COMPARISONS and all(np.dtype(kind).kind in "iu" for kind in given):
        # numpy compares integers of any two types exactly.
        common = _common_dtype(operands)
        fits = common.kind != "f" and all(
            np.iinfo(common).min <= x <= np.iinfo(common).max for x in operands if type(x) is int
        )
        return *[common if fits else _OBJECT] * 2, _BOOL
    return ufunc.resolve_dtypes((*given, *[None] * ufunc.nout))


def _call(graph: Graph, ufunc: np.ufunc, operands: Sequence[Any]) -> Any:
    name, dtypes = ufunc.__name__, _loop(ufunc, operands)
    lanes = [traced(graph, operand, dtype) for operand, dtype in zip(operands, dtypes, strict=False)]
    if compute := lanewise.basic_ufunc(graph, name, dtypes[0]):
        return _each(graph, compute, dtypes[-1], *lanes)
    if name in derived.UFUNCS:
        return derived.UFUNCS[name](*lanes)
    if len(set(dtypes)) > 1 or dtypes[0].kind != "f" or ufunc.nout > 1:
        raise Untraceable(f"numpy's {name} on {dtypes[0]}")
    return _each(graph, partial(graph.call, name), dtypes[0], *lanes)


def _reduce(ufunc: np.ufunc, x: Traced, axis: Any = 0, dtype: Any = None) -> Any:
    empty = np.zeros(1, x.dtype)
    x = x.astype(dtype or ufunc.reduce(empty, keepdims=True).dtype, copy=False)
    if axis is not None:
        axes = normalize_axis_tuple(axis, x.ndim)
        kept = [size for place, size in enumerate(x.shape) if place not in axes]
        rows = x.holding(np.moveaxis(x.nodes, axes, range(len(axes))).reshape(-1, *kept))
        return reduce(ufunc, rows) if len(rows) else ufunc.reduce(np.zeros(rows.shape, x.dtype))
    if ufunc is np.logical_and:
        return np.bool_(all(node.constant == 1 for node in x.nodes.flat))
    if ufunc in (np.logical_or, np.bitwise_or) and x.dtype.kind in "bu":
        return x.dtype.type(reduce(int.__or__, (node.possible for node in x.nodes.flat), 0))
    raise Untraceable(f"it needs the {ufunc.__name__} of a value over all inputs")


def _accumulate(ufunc: np.ufunc, x: Any, axis: int = 0, dtype: Any = None) -> Any:
    rows = np.moveaxis(x.astype(dtype or ufunc.accumulate(np.zeros(1, x.dtype)).dtype), axis, 0)
    for index in range(1, len(rows)):
        rows[index] = ufunc(rows[index - 1], rows[index])
    return np.moveaxis(rows, 0, axis)


def _reduction(ufunc: np.ufunc) -> Callable[..., Any]:
    def run(x: Traced, axis: Any = None, dtype: Any = None, **options: Any) -> Any:
        if options:
            raise Untraceable(f"numpy's {ufunc.__name__} with {min(options)}")
        return _reduce(ufunc, x, axis, dtype)

    return run


class _SomeCount:
    """A count over the batch that may not be zero. It is true, and is no number."""

    __int__ = __index__ = __add__ = __radd__ = __eq__ = __lt__ = __gt__ = _refusal("a count over the whole batch")


def _count_nonzero(x: Traced, axis: Any = None) -> Any:
    return (_SomeCount() if x.any() else 0) if axis is None else x.astype(bool).sum(axis)


def _where(condition: Any, a: Any, b: Any) -> Traced:
    graph, dtype = _graph_of((condition, a, b)), _common_dtype((a, b))
    lanes = traced(graph, condition, _BOOL), traced(graph, a, dtype), traced(graph, b, dtype)
    return _each(graph, partial(lanewise.select, graph), dtype, *lanes)


def _copy_to(destination: Any, source: Any, where: Any = True) -> None:
    if not isinstance(destination, Traced):
        raise Untraceable("a write to a numpy array")
    destination[...] = _where(where, traced(destination.graph, source, destination.dtype), destination)


def _put_mask(destination: Any, mask: Any, value: Any) -> None:
    if not np.isscalar(value):
        raise Untraceable("numpy's putmask with several values")
    _copy_to(destination, value, mask)


def _rearranging(function: Callable[..., Array]) -> Callable[..., Traced]:
    return lambda x, *arguments, **options: x.holding(function(x.nodes, *arguments, **options))


def _joining(function: Callable[..., Array]) -> Callable[..., Traced]:
    def run(parts: Sequence[Any], *arguments: Any, **options: Any) -> Traced:
        graph, dtype = _graph_of(parts), _common_dtype(parts)
        nodes = [traced(graph, part, dtype).nodes for part in parts]
        return Traced(graph, function(nodes, *arguments, **options), dtype)

    return run


def _broadcast_arrays(*arrays: Any) -> tuple[Any, ...]:
    shape = np.broadcast_shapes(*(getattr(array, "shape", ()) for array in arrays))
    return tuple(np.broadcast_to(array, shape) for array in arrays)


def _full_like(x: Traced, value: Any, dtype: Any = None, shape: Sequence[int] | None = None) -> Traced:
    lane = traced(x.graph, value, np.dtype(dtype or x.dtype))
    whole = np.broadcast_to(lane.nodes, x.shape if shape is None else shape)
    x.graph.spend(whole.size)
    return lane.holding(whole.copy())


def _take_along_axis(array: Any, indices: Any, axis: int) -> Any:
    if isinstance(indices, Traced):
        return derived.take_along_axis(array, cast(Array, indices), axis)
    return array.holding(np.take_along_axis(array.nodes, indices, axis))


_REARRANGING = (np.broadcast_to, np.reshape, np.repeat, np.tile, np.take, np.moveaxis, np.expand_dims, np.atleast_1d)
_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    **{function: _rearranging(cast(Any, function)) for function in _REARRANGING},
    **{function: _joining(cast(Any, function)) for function in (np.concatenate, np.stack, np.vstack)},
    np.any: _reduction(np.logical_or),
    np.all: _reduction(np.logical_and),
    np.sum: _reduction(np.add),
    np.prod: _reduction(np.multiply),
    np.min: _reduction(np.minimum),
    np.max: _reduction(np.maximum),
    np.count_nonzero: _count_nonzero,
    np.where: _where,
    np.copyto: _copy_to,
    np.putmask: _put_mask,
    np.broadcast_arrays: _broadcast_arrays,
    np.full_like: _full_like,
    np.zeros_like: lambda x, *arguments, **options: _full_like(x, 0, *arguments, **options),
    np.clip: derived.clip,
    np.sort: derived.sort,
    np.isin: derived.isin,
    np.nan_to_num: derived.nan_to_num,
    np.take_along_axis: _take_along_axis,
}
