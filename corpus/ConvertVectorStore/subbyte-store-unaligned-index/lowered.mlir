"builtin.module"() ({
  "func.func"() <{function_type = (vector<2xi4>, vector<2xi4>) -> vector<2xi4>, sym_name = "f"}> ({
  ^bb0(%0: vector<2xi4>, %1: vector<2xi4>):
    %2 = "arith.constant"() <{value = 1 : index}> : () -> index
    %3 = "arith.constant"() <{value = 0 : index}> : () -> index
    %4 = "memref.alloc"() <{operandSegmentSizes = array<i32: 0, 0>}> : () -> memref<3xi8>
    %5 = "arith.constant"() <{value = 0 : index}> : () -> index
    %6 = "arith.constant"() <{value = 6 : index}> : () -> index
    %7 = "arith.constant"() <{value = 1 : index}> : () -> index
    %8 = "vector.bitcast"(%0) : (vector<2xi4>) -> vector<1xi8>
    %9 = "arith.constant"() <{value = 0 : index}> : () -> index
    "vector.store"(%8, %4, %9) : (vector<1xi8>, memref<3xi8>, index) -> ()
    %10 = "arith.constant"() <{value = 0 : index}> : () -> index
    %11 = "arith.constant"() <{value = 6 : index}> : () -> index
    %12 = "arith.constant"() <{value = 1 : index}> : () -> index
    %13 = "vector.bitcast"(%1) : (vector<2xi4>) -> vector<1xi8>
    %14 = "arith.constant"() <{value = 0 : index}> : () -> index
    "vector.store"(%13, %4, %14) : (vector<1xi8>, memref<3xi8>, index) -> ()
    %15 = "arith.constant"() <{value = 0 : index}> : () -> index
    %16 = "arith.constant"() <{value = 6 : index}> : () -> index
    %17 = "arith.constant"() <{value = 1 : index}> : () -> index
    %18 = "arith.constant"() <{value = 0 : index}> : () -> index
    %19 = "vector.load"(%4, %18) : (memref<3xi8>, index) -> vector<1xi8>
    %20 = "vector.bitcast"(%19) : (vector<1xi8>) -> vector<2xi4>
    "func.return"(%20) : (vector<2xi4>) -> ()
  }) : () -> ()
}) : () -> ()
