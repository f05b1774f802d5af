"builtin.module"() ({
  "func.func"() <{function_type = (tensor<1x1x1x1xi32>) -> tensor<?x?x1xi32>, sym_name = "f"}> ({
  ^bb0(%0: tensor<1x1x1x1xi32>):
    %1 = "arith.constant"() <{value = 0 : index}> : () -> index
    %2 = "tensor.extract_slice"(%0, %1, %1, %1, %1, %1) <{operandSegmentSizes = array<i32: 1, 3, 2, 0>, static_offsets = array<i64: -9223372036854775808, 0, -9223372036854775808, -9223372036854775808>, static_sizes = array<i64: -9223372036854775808, -9223372036854775808, 1, 1>, static_strides = array<i64: 1, 1, 1, 1>}> : (tensor<1x1x1x1xi32>, index, index, index, index, index) -> tensor<?x?x1xi32>
    "func.return"(%2) : (tensor<?x?x1xi32>) -> ()
  }) : () -> ()
}) : () -> ()
