"builtin.module"() ({
  "func.func"() <{function_type = (i32, memref<2xi32, strided<[1], offset: 2>>) -> i32, sym_name = "f"}> ({
  ^bb0(%0: i32, %1: memref<2xi32, strided<[1], offset: 2>>):
    %2 = "amdgpu.raw_buffer_load"(%1, %0) <{boundsCheck = true, operandSegmentSizes = array<i32: 1, 1, 0>}> : (memref<2xi32, strided<[1], offset: 2>>, i32) -> i32
    "func.return"(%2) : (i32) -> ()
  }) : () -> ()
}) : () -> ()
