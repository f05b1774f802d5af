"builtin.module"() ({
  "func.func"() <{function_type = (i3) -> index, sym_name = "f"}> ({
  ^bb0(%0: i3):
    %1 = "arith.constant"() <{value = 7 : index}> : () -> index
    "func.return"(%1) : (index) -> ()
  }) : () -> ()
}) : () -> ()
