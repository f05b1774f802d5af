"""Compiles part of a graph into a native loop over inputs."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mxfuzz.oracles.compiled.graph import Node
from mxfuzz.oracles.compiled.llvm_ir import LANES, Body, compile_function, splat, vector
from mxfuzz.oracles.machine.values import Array, dtype

# The words that the loop is given. Then come the addresses of the arrays, and last the room for the sums.
_START, _COUNT, _ARRAYS = 0, 1, 2


def slot(body: Body, index: int, type_: str | None = None) -> str:
    """The address of one of the function's words, or with a type its value."""
    address = body.value(f"getelementptr i64, ptr %slots, i64 {index}")
    return body.value(f"load {type_}, ptr {address}") if type_ else address


def _stored_width(node: Node) -> int:
    return 8 * dtype(node.width).itemsize


class NativeLoop:
    """For each input, it reads the nodes `given` from arrays, writes the nodes `stored`, and adds up those `summed`.

    `counter` is an input node that takes each input's number. Raises `Untraceable`.
    """

    def __init__(
        self,
        stored: Sequence[Node],
        summed: Sequence[Node] = (),
        given: Sequence[Node] = (),
        counter: Node | None = None,
    ) -> None:
        self._stored, self._sums = [dtype(node.width) for node in stored], len(summed)
        body, wide = Body(), vector(64)
        body.lines.append("entry:")
        start, count = slot(body, _START, "i64"), slot(body, _COUNT, "i64")
        arrays = [slot(body, _ARRAYS + index, "ptr") for index in range(len(given) + len(stored))]
        body.lines += ["br label %loop", "loop:", "%at = phi i64 [0, %entry], [%next, %loop]"]
        for index in range(len(summed)):
            body.lines.append(f"%sum{index} = phi {wide} [{splat(0, 64)}, %entry], [%new{index}, %loop]")
        if counter:
            type_, number = vector(counter.width), body.value(f"add i64 {start}, %at")
            number = body.value(f"trunc i64 {number} to i{counter.width}") if counter.width < 64 else number
            steps = ", ".join(f"i{counter.width} {lane}" for lane in range(LANES))
            body.names[counter] = body.value(f"add {type_} {body.broadcast(number, counter.width)}, <{steps}>")
        places = [
            body.value(f"getelementptr i{_stored_width(node)}, ptr {array}, i64 %at")
            for node, array in zip((*given, *stored), arrays, strict=True)
        ]
        for node, place in zip(given, places, strict=False):
            loaded = body.value(f"load {vector(_stored_width(node))}, ptr {place}, align 1")
            body.names[node] = body.converted(loaded, _stored_width(node), node.width)
        body.compute((*stored, *summed))
        for node, place in zip(stored, places[len(given) :], strict=True):
            value = body.converted(body.names[node], node.width, _stored_width(node))
            body.lines.append(f"store {vector(_stored_width(node))} {value}, ptr {place}, align 1")
        for index, node in enumerate(summed):
            body.lines.append(
                f"%new{index} = add {wide} %sum{index}, {body.converted(body.names[node], node.width, 64)}"
            )
        body.lines += [f"%next = add i64 %at, {LANES}", f"%more = icmp ult i64 %next, {count}"]
        body.lines += ["br i1 %more, label %loop, label %done", "done:"]
        for index in range(len(summed)):
            total = body.value(f"call i64 @llvm.vector.reduce.add({wide} %new{index})")
            body.lines.append(f"store i64 {total}, ptr {slot(body, _ARRAYS + len(arrays) + index)}")
        body.lines.append("ret i64 0")
        self._given, self._run = [dtype(node.width) for node in given], compile_function("\n".join(body.lines))

    def __call__(self, count: int, start: int = 0, given: Sequence[Array] = ()) -> tuple[list[Array], list[int]]:
        """The stored arrays and the sums, for `count` inputs. That is a positive multiple of `LANES`."""
        assert count > 0 and count % LANES == 0 and all(array.shape == (count,) for array in given)
        read = [np.ascontiguousarray(array, kind) for array, kind in zip(given, self._given, strict=True)]
        stored = [np.empty(count, kind) for kind in self._stored]
        slots = np.array(
            [start, count, *(array.ctypes.data for array in (*read, *stored)), *[0] * self._sums], np.uint64
        )
        self._run(slots.ctypes.data)
        return stored, slots[len(slots) - self._sums :].tolist()
