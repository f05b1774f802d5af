"builtin.module"() ({
  "func.func"() <{function_type = (index) -> index, sym_name = "f"}> ({
  ^bb0(%0: index):
    %1 = "arith.index_cast"(%0) : (index) -> i32
    %2 = "arith.index_cast"(%1) : (i32) -> index
    "func.return"(%2) : (index) -> ()
  }) : () -> ()
}) : () -> ()
