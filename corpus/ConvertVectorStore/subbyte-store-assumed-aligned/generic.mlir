"builtin.module"() ({
  "func.func"() <{function_type = (vector<2xi4>, vector<2xi4>) -> vector<2xi4>, sym_name = "f"}> ({
  ^bb0(%0: vector<2xi4>, %1: vector<2xi4>):
    %2 = "arith.constant"() <{value = 6 : index}> : () -> index
    %3 = "arith.constant"() <{value = 0 : index}> : () -> index
    %4 = "arith.constant"() <{value = 1 : index}> : () -> index
    %5 = "memref.alloc"(%2) <{operandSegmentSizes = array<i32: 1, 0>}> : (index) -> memref<?xi4>
    "vector.store"(%0, %5, %3) : (vector<2xi4>, memref<?xi4>, index) -> ()
    "vector.store"(%1, %5, %4) : (vector<2xi4>, memref<?xi4>, index) -> ()
    %6 = "vector.load"(%5, %3) : (memref<?xi4>, index) -> vector<2xi4>
    "func.return"(%6) : (vector<2xi4>) -> ()
  }) : () -> ()
}) : () -> ()
