"builtin.module"() ({
  "func.func"() <{function_type = (index) -> index, sym_name = "f"}> ({
  ^bb0(%0: index):
    %1 = "arith.constant"() <{value = 1 : index}> : () -> index
    %2 = "arith.constant"() <{value = 2 : index}> : () -> index
    %3 = "arith.constant"() <{value = 4 : index}> : () -> index
    %4 = "arith.muli"(%3, %3) : (index, index) -> index
    %5 = "arith.muli"(%1, %3) : (index, index) -> index
    %6 = "scf.for"(%2, %4, %5, %0) ({
    ^bb1(%7: index, %8: index):
      %9 = "arith.addi"(%8, %7) : (index, index) -> index
      "scf.yield"(%9) : (index) -> ()
    }) : (index, index, index, index) -> index
    "func.return"(%6) : (index) -> ()
  }) : () -> ()
}) : () -> ()
