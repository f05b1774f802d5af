"builtin.module"() ({
  "func.func"() <{function_type = (i3) -> index, sym_name = "f"}> ({
  ^bb0(%0: i3):
    %1 = "arith.constant"() <{value = 2 : index}> : () -> index
    %2 = "arith.constant"() <{value = 1 : index}> : () -> index
    %3 = "arith.constant"() <{value = 3 : index}> : () -> index
    %4 = "arith.index_castui"(%0) : (i3) -> index
    %5 = "arith.addi"(%4, %1) : (index, index) -> index
    %6 = "arith.divsi"(%5, %3) : (index, index) -> index
    %7 = "arith.subi"(%6, %2) : (index, index) -> index
    %8 = "arith.muli"(%7, %3) : (index, index) -> index
    "func.return"(%8) : (index) -> ()
  }) : () -> ()
}) : () -> ()
