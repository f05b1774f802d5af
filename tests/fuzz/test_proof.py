import numpy as np

from mxfuzz.compiler.builtin.driver import BuiltinCompiler
from mxfuzz.fuzz.checking.checker import Checker
from mxfuzz.oracles.compare import Comparison, Judgement

ADD = """func.func @f(%a: i8) -> i8 {
  %c = arith.constant NUMBER : i8
  %r = arith.addi %a, %c : i8
  return %r : i8
}"""


def test_an_enumeration_in_which_every_input_was_left_out_is_no_pass(tmp_path, monkeypatch):
    def all_left_out(comparison):
        return Judgement(np.zeros(len(comparison.differs), np.uint16), left_out=int(comparison.differs.sum()))

    monkeypatch.setattr(Comparison, "judgement", property(all_left_out))
    for number in "12":
        (tmp_path / number).write_text(ADD.replace("NUMBER", number))
    [result] = Checker(BuiltinCompiler()).check_against(tmp_path / "1", tmp_path / "2")
    assert result.verdict == "unsupported"
