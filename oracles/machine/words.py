"""Loads and stores words at any byte of a buffer. `data` has a row of bytes for each owner.

A place counts bytes over all rows. Traced memory is different: each entry of the batch has its own row, and a place
counts within it. An access there is a choice among all the bytes that it could reach.
"""

from __future__ import annotations

from types import EllipsisType
from typing import Any

import numpy as np

from mxfuzz.oracles.machine.arrays import is_traced
from mxfuzz.oracles.machine.values import Array


def _words(data: Array, word: np.dtype[Any]) -> Array:
    """The word that starts at each byte."""
    return np.ndarray((data.size - word.itemsize + 1,), word, data.data, strides=(1,))


def load_words(data: Array, word: np.dtype[Any], places: Array) -> Array:
    if not is_traced(data):
        loaded: Array = _words(data, word)[places]
        return loaded
    rows, found = places.reshape(-1, places.shape[-1]), np.zeros(1, word)
    for byte in range(word.itemsize):
        found = found | np.take_along_axis(data.T[byte:], rows, 0).astype(word) << (8 * byte)
    return found.reshape(places.shape)


def store_words(data: Array, places: Array, words: Array, chosen: Array | EllipsisType) -> None:
    """Store the lanes `chosen`, of arrays with one shape. Where lanes overlap, the last one wins."""
    if not is_traced(data):
        _words(data, words.dtype)[places[chosen]] = words[chosen]
        return
    columns = data.T
    for lane in np.ndindex(places.shape[:-1]):
        enabled = True if chosen is ... else chosen[lane]
        reached = np.arange(len(columns)) if is_traced(places) else np.unique(places[lane])
        starts = (reached[:, None] == places[lane]) & enabled
        for byte in range(words.itemsize):
            part = (words[lane] >> 8 * byte if byte else words[lane]).astype(data.dtype)
            own = reached[reached + byte < len(columns)] + byte
            columns[own] = np.where(starts[: len(own)], part, columns[own])
