"builtin.module"() ({
  "func.func"() <{function_type = (vector<1xi4>) -> (), sym_name = "f"}> ({
  ^bb0(%0: vector<1xi4>):
    %1 = "arith.constant"() <{value = 0 : index}> : () -> index
    %2 = "memref.alloc"(%1) <{operandSegmentSizes = array<i32: 1, 0>}> : (index) -> memref<?x8xi4>
    %3 = "memref.subview"(%2) <{operandSegmentSizes = array<i32: 1, 0, 0, 0>, static_offsets = array<i64: 0, 4>, static_sizes = array<i64: 1, 2>, static_strides = array<i64: 1, 1>}> : (memref<?x8xi4>) -> memref<2xi4, strided<[1], offset: 4>>
    "vector.store"(%0, %3, %1) : (vector<1xi4>, memref<2xi4, strided<[1], offset: 4>>, index) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
