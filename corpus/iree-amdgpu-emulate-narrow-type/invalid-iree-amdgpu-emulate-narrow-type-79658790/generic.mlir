"builtin.module"() ({
  "func.func"() <{function_type = (vector<1xi4>) -> (), sym_name = "f"}> ({
  ^bb0(%0: vector<1xi4>):
    %1 = "arith.constant"() <{value = 0 : index}> : () -> index
    %2 = "memref.alloc"() <{operandSegmentSizes = array<i32: 0, 0>}> : () -> memref<4xi4>
    %3 = "memref.subview"(%2) <{operandSegmentSizes = array<i32: 1, 0, 0, 0>, static_offsets = array<i64: 1>, static_sizes = array<i64: 3>, static_strides = array<i64: 1>}> : (memref<4xi4>) -> memref<3xi4, strided<[1], offset: 1>>
    "vector.store"(%0, %3, %1) : (vector<1xi4>, memref<3xi4, strided<[1], offset: 1>>, index) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
