"builtin.module"() ({
  "func.func"() <{function_type = (vector<6xi4>) -> vector<2xi4>, sym_name = "f"}> ({
  ^bb0(%0: vector<6xi4>):
    %1 = "arith.constant"() <{value = 1 : index}> : () -> index
    %2 = "arith.constant"() <{value = 0 : index}> : () -> index
    %3 = "memref.alloc"() <{operandSegmentSizes = array<i32: 0, 0>}> : () -> memref<6xi4>
    "vector.store"(%0, %3, %2) : (vector<6xi4>, memref<6xi4>, index) -> ()
    %4 = "vector.load"(%3, %1) : (memref<6xi4>, index) -> vector<2xi4>
    "func.return"(%4) : (vector<2xi4>) -> ()
  }) : () -> ()
}) : () -> ()
