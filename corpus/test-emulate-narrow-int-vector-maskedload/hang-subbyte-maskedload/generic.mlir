"builtin.module"() ({
  "func.func"() <{function_type = (vector<2xi4>, memref<2xi4>) -> vector<2xi4>, sym_name = "f"}> ({
  ^bb0(%0: vector<2xi4>, %1: memref<2xi4>):
    %2 = "arith.constant"() <{value = 0 : index}> : () -> index
    %3 = "arith.constant"() <{value = dense<[true, false]> : vector<2xi1>}> : () -> vector<2xi1>
    %4 = "vector.maskedload"(%1, %2, %3, %0) : (memref<2xi4>, index, vector<2xi1>, vector<2xi4>) -> vector<2xi4>
    "func.return"(%4) : (vector<2xi4>) -> ()
  }) : () -> ()
}) : () -> ()
