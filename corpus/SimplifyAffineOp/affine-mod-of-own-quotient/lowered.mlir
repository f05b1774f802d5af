"builtin.module"() ({
  "func.func"() <{function_type = (i8) -> index, sym_name = "f"}> ({
  ^bb0(%0: i8):
    %1 = "arith.constant"() <{value = 4 : index}> : () -> index
    "func.return"(%1) : (index) -> ()
  }) : () -> ()
}) : () -> ()
