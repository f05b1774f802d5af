"builtin.module"() ({
  "func.func"() <{function_type = (vector<2xi4>, vector<2xi4>) -> vector<2xi4>, sym_name = "f"}> ({
  ^bb0(%0: vector<2xi4>, %1: vector<2xi4>):
    %2 = "arith.constant"() <{value = 1 : index}> : () -> index
    %3 = "arith.constant"() <{value = 0 : index}> : () -> index
    %4 = "memref.alloc"() <{operandSegmentSizes = array<i32: 0, 0>}> : () -> memref<6xi4>
    "vector.store"(%0, %4, %3) : (vector<2xi4>, memref<6xi4>, index) -> ()
    "vector.store"(%1, %4, %2) : (vector<2xi4>, memref<6xi4>, index) -> ()
    %5 = "vector.load"(%4, %3) : (memref<6xi4>, index) -> vector<2xi4>
    "func.return"(%5) : (vector<2xi4>) -> ()
  }) : () -> ()
}) : () -> ()
