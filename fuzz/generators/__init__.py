"""Programs to test a compiler on: free-form ones, and an enumeration of single ops."""

from mxfuzz.fuzz.generators import (
    control,
    designs,
    floats,
    integers,
    loops,
    maths,
    matrices,
    memory,
    packed,
    reductions,
    scaling,
    tensors,
    vectors,
    warps,
)
from mxfuzz.fuzz.generators.profile import Profile, generate
from mxfuzz.fuzz.generators.singles import parts_of, single_ops

__all__ = ["PROFILES", "Profile", "generate", "parts_of", "single_ops"]

_FAMILIES = (
    floats,
    scaling,
    integers,
    maths,
    vectors,
    reductions,
    memory,
    packed,
    control,
    loops,
    warps,
    tensors,
    matrices,
    designs,
)
PROFILES: dict[str, Profile] = {profile.name: profile for family in _FAMILIES for profile in family.PROFILES}
