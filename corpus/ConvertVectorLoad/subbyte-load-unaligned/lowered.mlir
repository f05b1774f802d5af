"builtin.module"() ({
  "func.func"() <{function_type = (vector<6xi4>) -> vector<2xi4>, sym_name = "f"}> ({
  ^bb0(%0: vector<6xi4>):
    %1 = "arith.constant"() <{value = 1 : index}> : () -> index
    %2 = "arith.constant"() <{value = 0 : index}> : () -> index
    %3 = "memref.alloc"() <{operandSegmentSizes = array<i32: 0, 0>}> : () -> memref<3xi8>
    %4 = "arith.constant"() <{value = 0 : index}> : () -> index
    %5 = "arith.constant"() <{value = 6 : index}> : () -> index
    %6 = "arith.constant"() <{value = 1 : index}> : () -> index
    %7 = "vector.bitcast"(%0) : (vector<6xi4>) -> vector<3xi8>
    %8 = "arith.constant"() <{value = 0 : index}> : () -> index
    "vector.store"(%7, %3, %8) : (vector<3xi8>, memref<3xi8>, index) -> ()
    %9 = "arith.constant"() <{value = 0 : index}> : () -> index
    %10 = "arith.constant"() <{value = 6 : index}> : () -> index
    %11 = "arith.constant"() <{value = 1 : index}> : () -> index
    %12 = "arith.constant"() <{value = 0 : index}> : () -> index
    %13 = "vector.load"(%3, %12) : (memref<3xi8>, index) -> vector<1xi8>
    %14 = "vector.bitcast"(%13) : (vector<1xi8>) -> vector<2xi4>
    "func.return"(%14) : (vector<2xi4>) -> ()
  }) : () -> ()
}) : () -> ()
