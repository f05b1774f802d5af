"builtin.module"() ({
  "func.func"() <{function_type = (index, i8, i8) -> i8, sym_name = "f"}> ({
  ^bb0(%0: index, %1: i8, %2: i8):
    %3 = "scf.index_switch"(%0) <{cases = array<i64: 1>}> ({
      "scf.yield"(%2) : (i8) -> ()
    }, {
      "scf.yield"(%1) : (i8) -> ()
    }) : (index) -> i8
    "func.return"(%3) : (i8) -> ()
  }) : () -> ()
}) : () -> ()
