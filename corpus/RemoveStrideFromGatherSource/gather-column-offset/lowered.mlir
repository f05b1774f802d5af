"builtin.module"() ({
  "func.func"() <{function_type = (memref<3x2xi32>, vector<1xindex>, vector<1xi32>, vector<1xi1>) -> vector<1xi32>, sym_name = "f"}> ({
  ^bb0(%0: memref<3x2xi32>, %1: vector<1xindex>, %2: vector<1xi32>, %3: vector<1xi1>):
    %4 = "arith.constant"() <{value = dense<2> : vector<1xindex>}> : () -> vector<1xindex>
    %5 = "memref.collapse_shape"(%0) <{reassociation = [[0 : i64, 1 : i64]]}> : (memref<3x2xi32>) -> memref<6xi32>
    %6 = "arith.muli"(%1, %4) : (vector<1xindex>, vector<1xindex>) -> vector<1xindex>
    %7 = "vector.extract"(%3) <{static_position = array<i64: 0>}> : (vector<1xi1>) -> i1
    %8 = "vector.extract"(%6) <{static_position = array<i64: 0>}> : (vector<1xindex>) -> index
    %9 = "scf.if"(%7) ({
      %10 = "vector.load"(%5, %8) : (memref<6xi32>, index) -> vector<1xi32>
      %11 = "vector.extract"(%10) <{static_position = array<i64: 0>}> : (vector<1xi32>) -> i32
      %12 = "vector.insert"(%11, %2) <{static_position = array<i64: 0>}> : (i32, vector<1xi32>) -> vector<1xi32>
      "scf.yield"(%12) : (vector<1xi32>) -> ()
    }, {
      "scf.yield"(%2) : (vector<1xi32>) -> ()
    }) : (i1) -> vector<1xi32>
    "func.return"(%9) : (vector<1xi32>) -> ()
  }) : () -> ()
}) : () -> ()
