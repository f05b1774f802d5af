"""The few array operations that numpy does not pass on to a traced array, in a form that takes either kind.

A kernel that keeps to these and to ordinary numpy calls can be traced: see `compiled.traced`.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray


def is_traced(array: object) -> bool:
    return hasattr(array, "graph")


def as_array(value: Any) -> NDArray[Any]:
    """`np.asarray`, but a traced array stays as it is."""
    found: NDArray[Any] = value if type(value) is np.ndarray or is_traced(value) else np.asarray(value)
    return found


def picked(array: NDArray[Any], chosen: NDArray[Any]) -> NDArray[Any]:
    """The lanes `chosen`, in a row. A traced mask could choose any lane, so it gives them all."""
    whole = np.broadcast_to(array, chosen.shape)
    return whole.reshape(-1) if is_traced(chosen) else whole[chosen]


def scattered(row: NDArray[Any], chosen: NDArray[Any]) -> NDArray[Any]:
    """The reverse of `picked`, with zeros in the other lanes."""
    if is_traced(chosen):
        return np.where(chosen, np.broadcast_to(row, chosen.size).reshape(chosen.shape), np.zeros(1, row.dtype))
    whole = np.zeros_like(row, shape=chosen.shape)
    whole[chosen] = row
    return whole
