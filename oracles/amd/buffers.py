"""Raw buffers: the descriptor and its range check."""

from __future__ import annotations

import numpy as np

from mxfuzz.oracles.machine import memory
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.values import (
    Array,
    Lanes,
    Unsupported,
    any_lane,
    dtype,
    inherit,
    signed,
    spread,
    wrap,
)

SOFFSET = "buffer-soffset", ("checked", "unchecked")
MISALIGNED = "buffer-misaligned", ("exact", "rounded-down")

_CACHE_SWIZZLE, _SWIZZLE = 1 << 14, 1 << 15
_DATA_FORMAT, _ADD_LANE_ID, _TYPE = 0xF << 15, 1 << 23, 3 << 30


def _unsigned(m: Machine, value: Lanes, role: str, where: Array | None = None) -> Array:
    return m.known(value, role, where).astype(np.int64)


class Resource(memory.FatPointer):
    """A raw buffer with its range check. It serves as `ptr<7>` and `ptr<8>`."""

    def read(self, m: Machine, offsets: Array, width: int, mask: Array | None = None) -> Lanes:
        size = dtype(width).itemsize
        places, inside, partly = self._locate(m, offsets, size, mask)
        if m.latitude:
            value = memory.read(m, self.base, places, width, inside & ~partly)
        else:
            # A descriptor may cover padding past the allocation, which lowerings load and then discard.
            start, length = memory.extent(m, self.base)
            value = memory.read(m, self.base, places, width, inside & (start + places + size <= length))
        return m.allow(Lanes(value.bits * inside, value.marks, value.planes), partly)

    def write(self, m: Machine, offsets: Array, value: Lanes, mask: Array | None = None) -> None:
        places, inside, partly = self._locate(m, offsets, value.bits.itemsize, mask)
        m.undefined_if(partly, "a buffer store that is partly out of range")
        memory.write(m, self.base, places, value, inside)

    def _locate(self, m: Machine, offsets: Array, size: int, mask: Array | None) -> tuple[Array, Array, Array]:
        """Each lane's offset from the base, whether it is in range, and whether the op leaves it open."""
        wanted = m.running(mask)
        steps, offsets = offsets, offsets + signed(m.known(self.offset, "an offset", mask), 32)
        records, soffset = (_unsigned(m, part, "a descriptor") for part in (self.records, self.soffset))
        if not m.latitude:
            steps = steps if self.offset.bits.ndim == 1 else offsets
            row = mask is None and steps.ndim > 1 and bool((np.diff(steps, axis=-2) == size).all())
            places, inside = _checked(m, offsets, size, records, soffset, wanted, row)
            return places, inside & wanted, np.zeros(1, bool)
        m.undefined_if(wanted & ((offsets < 0) | (offsets >= 1 << 31)), "a buffer offset that does not fit 31 bits")
        inside = wanted & (offsets + soffset + size <= records)
        # Chips differ on an access that is partly in range, and sources on whether `soffset` counts.
        partly = any_lane(wanted & (offsets < records)) & any_lane(wanted & ~inside)
        return offsets + soffset, inside, partly & wanted


def _checked(
    m: Machine, offsets: Array, size: int, records: Array, soffset: Array, wanted: Array, row: bool
) -> tuple[Array, Array]:
    """The hardware's rule. An access is cut into dwords, then a short, then a byte, and each is in range or not.

    Only an unmasked `row` of neighbouring lanes is one access.
    """
    total = size * offsets.shape[-2] if row else size
    within = np.arange(0, total, size)[:, None] if row else np.zeros(1, np.int64)
    dwords = total // 4 * 4
    unit = np.where(within < dwords, 4, np.where(within < total // 2 * 2, 2, 1))
    # The start wraps, but the later units of an access do not come back into range.
    start = (offsets - within) & 0xFFFFFFFF
    end = start + np.maximum(within // unit * unit + unit, within + size)
    inside, places = end + soffset <= records, start + within + soffset
    if np.count_nonzero(soffset) and (wanted & ~inside & (end <= records)).any() and m.unknown(*SOFFSET) == "unchecked":
        inside = end <= records
    excess = (start + soffset) % 4 * (within < dwords)
    if (wanted & inside & (excess != 0)).any() and m.unknown(*MISALIGNED) == "rounded-down":
        places = places - excess
    return places, inside


def describe(m: Machine, base: Lanes, stride: Lanes, records: Lanes, flags: Lanes) -> Resource:
    """Make a buffer resource from a descriptor's fields. `stride` is bits 63:48, and `flags` is bits 127:96."""
    strided = (stride.bits != 0) & (stride.bits & _CACHE_SWIZZLE == 0)
    if m.running(strided | (stride.bits & _SWIZZLE != 0) | (flags.bits & (_ADD_LANE_ID | _TYPE) != 0)).any():
        raise Unsupported("a buffer descriptor that is not raw")
    # Data format 0 marks an unbound resource.
    size = Lanes(wrap(records.bits, 32) * (flags.bits & _DATA_FORMAT != 0))
    return Resource(base, inherit(size, spread(stride, records, flags)))
