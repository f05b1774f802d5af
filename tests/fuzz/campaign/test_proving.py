"""The solver in campaigns and gates."""

import pytest

pytest.importorskip("bitwuzla")

# Flips a comparison of two i32 arguments for one value of the first, which no constant gives away.
PLANT = r"""$real "$@" | sed -E 's/^ *%([0-9]+)( = "arith.cmpi"\((%arg[0-9]+), %arg[0-9]+\).*\(i32, i32\) -> i1)$/\
%k\1 = "arith.constant"() <{value = 1664525 : i32}> : () -> i32\
%n\1 = "arith.constant"() <{value = 987654321 : i32}> : () -> i32\
%p\1 = "arith.muli"(\3, %k\1) : (i32, i32) -> i32\
%e\1 = "arith.cmpi"(%p\1, %n\1) <{predicate = 0 : i64}> : (i32, i32) -> i1\
%c\1\2\
%\1 = "arith.xori"(%c\1, %e\1) : (i1, i1) -> i1/'"""
OPTIONS = ("--seed", 1, "--jobs", 1, "--no-corpus", "--profile", "integers", "--", "--arith-expand")


def test_a_gate_finds_a_fault_on_one_input_in_2_to_the_32_and_repeats(mxfuzz, wrapper):
    sides = ("--base", "mlir-opt-22", "--head", wrapper("planted", "--arith-expand", PLANT))
    first, second = (mxfuzz.json("gate", *sides, "--programs", 400, "--out", out, *OPTIONS, code=1) for out in "ab")
    counts = [{name: n for name, n in run["counts"].items() if name.startswith("solver")} for run in (first, second)]
    assert counts[0] == counts[1] and counts[0]["solver_refuted"]
    assert [finding["id"] for finding in first["findings"]] == [finding["id"] for finding in second["findings"]]
