"builtin.module"() ({
  "func.func"() <{function_type = (memref<2x2x4xi32>, i32, vector<2x1xi1>) -> vector<1x2xi32>, sym_name = "f"}> ({
  ^bb0(%0: memref<2x2x4xi32>, %1: i32, %2: vector<2x1xi1>):
    %3 = "arith.constant"() <{value = 1 : index}> : () -> index
    %4 = "arith.constant"() <{value = 2 : index}> : () -> index
    %5 = "arith.constant"() <{value = 0 : index}> : () -> index
    %6 = "vector.broadcast"(%1) : (i32) -> vector<1x2xi32>
    %7 = "vector.extract"(%2) <{static_position = array<i64: 0>}> : (vector<2x1xi1>) -> vector<1xi1>
    %8 = "vector.broadcast"(%1) : (i32) -> vector<2xi32>
    %9 = "scf.for"(%5, %4, %3, %8) ({
    ^bb1(%10: index, %11: vector<2xi32>):
      %12 = "vector.extract"(%7, %10) <{static_position = array<i64: -9223372036854775808>}> : (vector<1xi1>, index) -> i1
      %13 = "scf.if"(%12) ({
        %14 = "memref.load"(%0, %10, %5, %5) : (memref<2x2x4xi32>, index, index, index) -> i32
        %15 = "vector.insert"(%14, %11, %10) <{static_position = array<i64: -9223372036854775808>}> : (i32, vector<2xi32>, index) -> vector<2xi32>
        "scf.yield"(%15) : (vector<2xi32>) -> ()
      }, {
        "scf.yield"(%11) : (vector<2xi32>) -> ()
      }) : (i1) -> vector<2xi32>
      "scf.yield"(%13) : (vector<2xi32>) -> ()
    }) : (index, index, index, vector<2xi32>) -> vector<2xi32>
    %16 = "vector.insert"(%9, %6) <{static_position = array<i64: 0>}> : (vector<2xi32>, vector<1x2xi32>) -> vector<1x2xi32>
    "func.return"(%16) : (vector<1x2xi32>) -> ()
  }) : () -> ()
}) : () -> ()
