"builtin.module"() ({
  "func.func"() <{function_type = (i3) -> index, sym_name = "f"}> ({
  ^bb0(%0: i3):
    %1 = "arith.constant"() <{value = 0 : index}> : () -> index
    %2 = "arith.constant"() <{value = 3 : index}> : () -> index
    %3 = "arith.index_castui"(%0) : (i3) -> index
    %4 = "scf.while"(%1) ({
    ^bb1(%5: index):
      %6 = "arith.cmpi"(%5, %3) <{predicate = 2 : i64}> : (index, index) -> i1
      "scf.condition"(%6, %5) : (i1, index) -> ()
    }, {
    ^bb2(%7: index):
      %8 = "arith.addi"(%7, %2) : (index, index) -> index
      "scf.yield"(%8) : (index) -> ()
    }) : (index) -> index
    "func.return"(%4) : (index) -> ()
  }) : () -> ()
}) : () -> ()
