"builtin.module"() ({
  "func.func"() <{function_type = (index, i8, i8) -> i8, sym_name = "f"}> ({
  ^bb0(%0: index, %1: i8, %2: i8):
    %3 = "arith.index_cast"(%0) : (index) -> i32
    "cf.switch"(%3)[^bb1, ^bb2] <{case_operand_segments = array<i32: 0>, case_values = dense<1> : vector<1xi32>, operandSegmentSizes = array<i32: 1, 0, 0>}> : (i32) -> ()
  ^bb2:
    "cf.br"(%1)[^bb3] : (i8) -> ()
  ^bb1:
    "cf.br"(%2)[^bb3] : (i8) -> ()
  ^bb3(%4: i8):
    "func.return"(%4) : (i8) -> ()
  }) : () -> ()
}) : () -> ()
