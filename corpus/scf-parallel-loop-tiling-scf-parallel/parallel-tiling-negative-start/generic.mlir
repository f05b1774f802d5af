"builtin.module"() ({
  "func.func"() <{function_type = (memref<3xi8>, i8) -> (), sym_name = "f"}> ({
  ^bb0(%0: memref<3xi8>, %1: i8):
    %2 = "arith.constant"() <{value = -1 : index}> : () -> index
    %3 = "arith.constant"() <{value = 1 : index}> : () -> index
    %4 = "arith.constant"() <{value = 2 : index}> : () -> index
    "scf.parallel"(%2, %4, %3) <{operandSegmentSizes = array<i32: 1, 1, 1, 0>}> ({
    ^bb1(%5: index):
      %6 = "arith.addi"(%5, %3) : (index, index) -> index
      "memref.store"(%1, %0, %6) : (i8, memref<3xi8>, index) -> ()
      "scf.reduce"() : () -> ()
    }) : (index, index, index) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
