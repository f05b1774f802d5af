"builtin.module"() ({
  "func.func"() <{function_type = (i3) -> index, sym_name = "f"}> ({
  ^bb0(%0: i3):
    %1 = "arith.constant"() <{value = 1 : index}> : () -> index
    %2 = "arith.index_castui"(%0) : (i3) -> index
    %3 = "arith.addi"(%2, %1) : (index, index) -> index
    %4 = "affine.apply"(%3) <{map = affine_map<()[s0] -> (s0 ceildiv 3 * 7 ceildiv s0)>}> : (index) -> index
    "func.return"(%4) : (index) -> ()
  }) : () -> ()
}) : () -> ()
