"builtin.module"() ({
  "func.func"() <{function_type = (index) -> index, sym_name = "f"}> ({
  ^bb0(%0: index):
    "func.return"(%0) : (index) -> ()
  }) : () -> ()
}) : () -> ()
