"builtin.module"() ({
  "func.func"() <{function_type = (i32) -> i32, sym_name = "f"}> ({
  ^bb0(%0: i32):
    %1 = "arith.constant"() <{value = 0 : index}> : () -> index
    %2 = "arith.constant"() <{value = 1 : index}> : () -> index
    %3 = "arith.constant"() <{value = 2 : index}> : () -> index
    %4 = "arith.constant"() <{value = 0 : index}> : () -> index
    %5 = "arith.constant"() <{value = 2 : index}> : () -> index
    %6 = "arith.constant"() <{value = 1 : index}> : () -> index
    %7 = "arith.constant"() <{value = 0 : index}> : () -> index
    %8 = "arith.constant"() <{value = 2 : index}> : () -> index
    %9 = "arith.constant"() <{value = 1 : index}> : () -> index
    %10 = "arith.constant"() <{value = 4 : index}> : () -> index
    %11 = "scf.for"(%4, %10, %6, %0) ({
    ^bb1(%12: index, %13: i32):
      %14, %15 = "affine.delinearize_index"(%12) <{static_basis = array<i64: 2, 2>}> : (index) -> (index, index)
      %16 = "arith.addi"(%13, %13) : (i32, i32) -> i32
      "scf.yield"(%16) : (i32) -> ()
    }) : (index, index, index, i32) -> i32
    "func.return"(%11) : (i32) -> ()
  }) : () -> ()
}) : () -> ()
