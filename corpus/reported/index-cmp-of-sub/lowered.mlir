"builtin.module"() ({
  "func.func"() <{function_type = (index) -> i1, sym_name = "f"}> ({
  ^bb0(%0: index):
    %1 = "arith.constant"() <{value = 3 : index}> : () -> index
    %2 = "index.cmp"(%1, %0) <{pred = #index<cmp_predicate ugt>}> : (index, index) -> i1
    "func.return"(%2) : (i1) -> ()
  }) : () -> ()
}) : () -> ()
