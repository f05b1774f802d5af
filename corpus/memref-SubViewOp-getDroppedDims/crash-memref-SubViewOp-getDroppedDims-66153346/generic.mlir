"builtin.module"() ({
  "gpu.module"() <{sym_name = "kernels"}> ({
    "func.func"() <{function_type = (memref<2x2xi32>) -> memref<1xi32, strided<[4], offset: 1>>, sym_name = "f"}> ({
    ^bb0(%0: memref<2x2xi32>):
      %1 = "memref.subview"(%0) <{operandSegmentSizes = array<i32: 1, 0, 0, 0>, static_offsets = array<i64: 0, 1>, static_sizes = array<i64: 1, 1>, static_strides = array<i64: 2, 2>}> : (memref<2x2xi32>) -> memref<1xi32, strided<[4], offset: 1>>
      "func.return"(%1) : (memref<1xi32, strided<[4], offset: 1>>) -> ()
    }) : () -> ()
  }) : () -> ()
}) : () -> ()
