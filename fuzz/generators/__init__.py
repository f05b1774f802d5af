"""Programs to test a compiler on: free-form ones, and an enumeration of single ops."""

from collections.abc import Mapping, Sequence
from functools import cache

from mxfuzz.fuzz.generators import (
    branches,
    control,
    designs,
    floats,
    integers,
    loops,
    maths,
    matrices,
    memory,
    mixtures,
    packed,
    reductions,
    scaling,
    tensors,
    vectors,
    warps,
)
from mxfuzz.fuzz.generators.profile import Profile, Rule, generate
from mxfuzz.fuzz.generators.singles import op_rules, parts_of, single_ops
from mxfuzz.fuzz.generators.specs import OpRule

__all__ = ["PROFILES", "Profile", "chaining_rules", "generate", "parts_of", "rules_by_op", "single_ops"]

_FAMILIES = (
    floats,
    scaling,
    integers,
    maths,
    vectors,
    reductions,
    memory,
    mixtures,
    packed,
    branches,
    control,
    loops,
    warps,
    tensors,
    matrices,
    designs,
)
PROFILES: dict[str, Profile] = {profile.name: profile for family in _FAMILIES for profile in family.PROFILES}


@cache
def rules_by_op() -> Mapping[str, OpRule]:
    """The table row of each elementwise op of `arith`, `math` and `index`."""
    profiles = (*integers.PROFILES, *floats.PROFILES, *maths.PROFILES)
    return {rule.name: rule for profile in profiles for rule in op_rules(profile)}


def chaining_rules(profile: Profile | None) -> Sequence[Rule]:
    """Rules that add to any program, given one of its values: the profile's table ops, or else the usual ones."""
    own = op_rules(profile) if profile else []
    return own or (*mixtures.SCALAR_RULES, *mixtures.VECTOR_RULES * 3)
