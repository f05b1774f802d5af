"""Loop nests over memory, loops that carry values, affine maps, and calls."""

from mxfuzz.fuzz.generators.loops import calls, carried, maps, nests

PROFILES = (*nests.PROFILES, *carried.PROFILES, *maps.PROFILES, *calls.PROFILES)
