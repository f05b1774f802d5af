"builtin.module"() ({
  "func.func"() <{function_type = (memref<1xi8>, i8, i1) -> (), sym_name = "f"}> ({
  ^bb0(%0: memref<1xi8>, %1: i8, %2: i1):
    %3 = "arith.constant"() <{value = 0 : index}> : () -> index
    %4 = "arith.constant"() <{value = 1 : index}> : () -> index
    %5 = "arith.index_castui"(%2) : (i1) -> index
    "scf.parallel"(%4, %4, %5, %5, %4, %4) <{operandSegmentSizes = array<i32: 2, 2, 2, 0>}> ({
    ^bb1(%6: index, %7: index):
      "memref.store"(%1, %0, %3) : (i8, memref<1xi8>, index) -> ()
      "scf.reduce"() : () -> ()
    }) : (index, index, index, index, index, index) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
