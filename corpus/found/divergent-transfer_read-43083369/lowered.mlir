"builtin.module"() ({
  "func.func"() <{function_type = (memref<1xi8>, vector<1xi1>, i4) -> vector<1xi4>, sym_name = "f"}> ({
  ^bb0(%0: memref<1xi8>, %1: vector<1xi1>, %2: i4):
    %3 = "arith.constant"() <{value = 0 : index}> : () -> index
    %4 = "memref.alloc"() <{operandSegmentSizes = array<i32: 0, 0>}> : () -> memref<1xi8>
    "memref.copy"(%0, %4) : (memref<1xi8>, memref<1xi8>) -> ()
    %5 = "arith.extui"(%2) : (i4) -> i8
    %6 = "vector.transfer_read"(%4, %3, %5) <{in_bounds = [true], operandSegmentSizes = array<i32: 1, 1, 1, 0>, permutation_map = affine_map<(d0) -> (d0)>}> : (memref<1xi8>, index, i8) -> vector<1xi8>
    %7 = "vector.bitcast"(%6) : (vector<1xi8>) -> vector<2xi4>
    %8 = "vector.extract_strided_slice"(%7) <{offsets = [0 : i64], sizes = [1 : i64], strides = [1 : i64]}> : (vector<2xi4>) -> vector<1xi4>
    "func.return"(%8) : (vector<1xi4>) -> ()
  }) : () -> ()
}) : () -> ()
