"builtin.module"() ({
  "func.func"() <{function_type = (index, index) -> i1, sym_name = "f"}> ({
  ^bb0(%0: index, %1: index):
    %2 = "index.constant"() <{value = 0 : index}> : () -> index
    %3 = "index.sub"(%0, %1) : (index, index) -> index
    %4 = "index.cmp"(%3, %2) <{pred = #index<cmp_predicate ugt>}> : (index, index) -> i1
    "func.return"(%4) : (i1) -> ()
  }) : () -> ()
}) : () -> ()
