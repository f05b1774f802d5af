"builtin.module"() ({
  "func.func"() <{function_type = (i8) -> index, sym_name = "f"}> ({
  ^bb0(%0: i8):
    %1 = "arith.index_cast"(%0) : (i8) -> index
    %2 = "affine.apply"(%1) <{map = affine_map<(d0) -> ((d0 + (d0 + 3) * -1) floordiv 4 mod 4)>}> : (index) -> index
    "func.return"(%2) : (index) -> ()
  }) : () -> ()
}) : () -> ()
