"builtin.module"() ({
  "func.func"() <{function_type = (memref<3x2xi32>, vector<1xindex>, vector<1xi32>, vector<1xi1>) -> vector<1xi32>, sym_name = "f"}> ({
  ^bb0(%0: memref<3x2xi32>, %1: vector<1xindex>, %2: vector<1xi32>, %3: vector<1xi1>):
    %4 = "arith.constant"() <{value = 0 : index}> : () -> index
    %5 = "memref.subview"(%0) <{operandSegmentSizes = array<i32: 1, 0, 0, 0>, static_offsets = array<i64: 0, 1>, static_sizes = array<i64: 3, 1>, static_strides = array<i64: 1, 1>}> : (memref<3x2xi32>) -> memref<3xi32, strided<[2], offset: 1>>
    %6 = "vector.gather"(%5, %4, %1, %3, %2) : (memref<3xi32, strided<[2], offset: 1>>, index, vector<1xindex>, vector<1xi1>, vector<1xi32>) -> vector<1xi32>
    "func.return"(%6) : (vector<1xi32>) -> ()
  }) : () -> ()
}) : () -> ()
