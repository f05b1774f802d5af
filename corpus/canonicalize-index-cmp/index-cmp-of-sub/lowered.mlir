"builtin.module"() ({
  "func.func"() <{function_type = (index, index) -> i1, sym_name = "f"}> ({
  ^bb0(%0: index, %1: index):
    %2 = "index.cmp"(%0, %1) <{pred = #index<cmp_predicate ugt>}> : (index, index) -> i1
    "func.return"(%2) : (i1) -> ()
  }) : () -> ()
}) : () -> ()
