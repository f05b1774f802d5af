"builtin.module"() ({
  "func.func"() <{function_type = (memref<3xi8>, i8) -> (), sym_name = "f"}> ({
  ^bb0(%0: memref<3xi8>, %1: i8):
    %2 = "arith.constant"() <{value = -1 : index}> : () -> index
    %3 = "arith.constant"() <{value = 1 : index}> : () -> index
    %4 = "arith.constant"() <{value = 2 : index}> : () -> index
    %5 = "arith.constant"() <{value = 0 : index}> : () -> index
    %6 = "arith.constant"() <{value = 2 : index}> : () -> index
    %7 = "arith.muli"(%3, %6) : (index, index) -> index
    "scf.parallel"(%2, %4, %7) <{operandSegmentSizes = array<i32: 1, 1, 1, 0>}> ({
    ^bb1(%8: index):
      "scf.parallel"(%5, %7, %3) <{operandSegmentSizes = array<i32: 1, 1, 1, 0>}> ({
      ^bb2(%9: index):
        %10 = "arith.addi"(%9, %8) : (index, index) -> index
        %11 = "arith.constant"() <{value = true}> : () -> i1
        %12 = "arith.muli"(%9, %3) : (index, index) -> index
        %13 = "arith.addi"(%12, %8) : (index, index) -> index
        %14 = "arith.cmpi"(%13, %4) <{predicate = 6 : i64}> : (index, index) -> i1
        %15 = "arith.andi"(%11, %14) : (i1, i1) -> i1
        "scf.if"(%15) ({
          %16 = "arith.addi"(%10, %3) : (index, index) -> index
          "memref.store"(%1, %0, %16) : (i8, memref<3xi8>, index) -> ()
          "scf.yield"() : () -> ()
        }, {
        }) : (i1) -> ()
        "scf.reduce"() : () -> ()
      }) : (index, index, index) -> ()
      "scf.reduce"() : () -> ()
    }) : (index, index, index) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
