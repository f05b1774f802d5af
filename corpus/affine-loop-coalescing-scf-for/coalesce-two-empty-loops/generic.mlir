"builtin.module"() ({
  "func.func"() <{function_type = (i32, i2) -> i32, sym_name = "f"}> ({
  ^bb0(%0: i32, %1: i2):
    %2 = "arith.constant"() <{value = 1 : index}> : () -> index
    %3 = "arith.index_castui"(%1) : (i2) -> index
    %4 = "scf.for"(%2, %3, %2, %0) ({
    ^bb1(%5: index, %6: i32):
      %7 = "scf.for"(%2, %3, %2, %6) ({
      ^bb2(%8: index, %9: i32):
        %10 = "arith.addi"(%9, %9) : (i32, i32) -> i32
        "scf.yield"(%10) : (i32) -> ()
      }) : (index, index, index, i32) -> i32
      "scf.yield"(%7) : (i32) -> ()
    }) : (index, index, index, i32) -> i32
    "func.return"(%4) : (i32) -> ()
  }) : () -> ()
}) : () -> ()
