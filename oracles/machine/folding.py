"""Folds a buffer that is far past the limits into a small one, for programs that touch little of it."""

from __future__ import annotations

import numpy as np

from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.values import Array, Unsupported, any_lane

_REASON = "accesses to more of a large buffer than can be kept apart"


class Folding:
    """Byte `n` of the buffer is kept at `n % window`, so its contents repeat.

    That is exact until a byte is accessed in the place of another that was written. A source then drops the input, and
    a target cannot be judged.
    """

    def __init__(self, window: int, rows: Array, places: int) -> None:
        self.window, self._rows = window, rows
        self._places = places
        # For each place, 1 + the number of the window through which it was written, or 0.
        self._written: Array | None = None

    def fold(self, m: Machine, offsets: Array, chosen: Array, writes: bool) -> Array:
        """The offsets at which the lanes `chosen` of an access are kept."""
        number, folded = np.divmod(offsets, self.window)
        if writes and self._written is None:
            self._written = np.zeros(self._places, np.int32)
        if self._written is not None:
            places, number, chosen = np.broadcast_arrays(folded + self._rows, number + 1, chosen)
            before = self._written[places]
            clash = chosen & (before != 0) & (before != number)
            if writes:
                self._written[places[chosen]] = number[chosen]
                clash = clash | chosen & (self._written[places] != number)
            if not m.latitude and m.running(any_lane(clash)).any():
                raise Unsupported(_REASON)
            m.undefined_if(clash, _REASON)
        return np.asarray(folded)
