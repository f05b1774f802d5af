"builtin.module"() ({
  "func.func"() <{function_type = (vector<2xi4>, vector<2xi4>) -> vector<2xi4>, sym_name = "f"}> ({
  ^bb0(%0: vector<2xi4>, %1: vector<2xi4>):
    %2 = "arith.constant"() <{value = 6 : index}> : () -> index
    %3 = "arith.constant"() <{value = 0 : index}> : () -> index
    %4 = "arith.constant"() <{value = 1 : index}> : () -> index
    %5 = "arith.constant"() <{value = 3 : index}> : () -> index
    %6 = "memref.alloc"(%5) <{operandSegmentSizes = array<i32: 1, 0>}> : (index) -> memref<?xi8>
    %7 = "arith.constant"() <{value = 0 : index}> : () -> index
    %8 = "arith.constant"() <{value = 1 : index}> : () -> index
    %9 = "affine.max"(%2) <{map = affine_map<()[s0] -> (s0 floordiv 2)>}> : (index) -> index
    %10 = "vector.bitcast"(%0) : (vector<2xi4>) -> vector<1xi8>
    %11 = "arith.constant"() <{value = 0 : index}> : () -> index
    "vector.store"(%10, %6, %11) : (vector<1xi8>, memref<?xi8>, index) -> ()
    %12 = "arith.constant"() <{value = 0 : index}> : () -> index
    %13 = "arith.constant"() <{value = 1 : index}> : () -> index
    %14 = "affine.max"(%2) <{map = affine_map<()[s0] -> (s0 floordiv 2)>}> : (index) -> index
    %15 = "vector.bitcast"(%1) : (vector<2xi4>) -> vector<1xi8>
    %16 = "arith.constant"() <{value = 0 : index}> : () -> index
    "vector.store"(%15, %6, %16) : (vector<1xi8>, memref<?xi8>, index) -> ()
    %17 = "arith.constant"() <{value = 0 : index}> : () -> index
    %18 = "arith.constant"() <{value = 1 : index}> : () -> index
    %19 = "affine.max"(%2) <{map = affine_map<()[s0] -> (s0 floordiv 2)>}> : (index) -> index
    %20 = "arith.constant"() <{value = 0 : index}> : () -> index
    %21 = "vector.load"(%6, %20) : (memref<?xi8>, index) -> vector<1xi8>
    %22 = "vector.bitcast"(%21) : (vector<1xi8>) -> vector<2xi4>
    "func.return"(%22) : (vector<2xi4>) -> ()
  }) : () -> ()
}) : () -> ()
