"builtin.module"() ({
  "func.func"() <{function_type = (memref<3x2xi32>, memref<3xi32>) -> (), sym_name = "f"}> ({
  ^bb0(%0: memref<3x2xi32>, %1: memref<3xi32>):
    "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (3)>}> ({
    ^bb1(%2: index):
      "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (2)>}> ({
      ^bb2(%3: index):
        %4 = "affine.load"(%0, %2, %3) <{map = affine_map<(d0, d1) -> (d0, d1)>}> : (memref<3x2xi32>, index, index) -> i32
        %5 = "affine.load"(%1, %2) <{map = affine_map<(d0) -> (d0)>}> : (memref<3xi32>, index) -> i32
        %6 = "arith.addi"(%5, %4) : (i32, i32) -> i32
        "affine.store"(%6, %1, %2) <{map = affine_map<(d0) -> (d0)>}> : (i32, memref<3xi32>, index) -> ()
        "affine.yield"() : () -> ()
      }) : () -> ()
      "affine.yield"() : () -> ()
    }) : () -> ()
    "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (2)>}> ({
    ^bb3(%7: index):
      "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (2)>}> ({
      ^bb4(%8: index):
        %9 = "affine.load"(%0, %7, %8) <{map = affine_map<(d0, d1) -> (d0, d1)>}> : (memref<3x2xi32>, index, index) -> i32
        %10 = "affine.load"(%1, %7) <{map = affine_map<(d0) -> (d0)>}> : (memref<3xi32>, index) -> i32
        %11 = "arith.addi"(%10, %9) : (i32, i32) -> i32
        "affine.store"(%11, %1, %7) <{map = affine_map<(d0) -> (d0)>}> : (i32, memref<3xi32>, index) -> ()
        "affine.yield"() : () -> ()
      }) : () -> ()
      %12 = "affine.load"(%1, %7) <{map = affine_map<(d0) -> (d0)>}> : (memref<3xi32>, index) -> i32
      %13 = "arith.muli"(%12, %12) : (i32, i32) -> i32
      "affine.store"(%13, %1, %7) <{map = affine_map<(d0) -> (d0)>}> : (i32, memref<3xi32>, index) -> ()
      "affine.yield"() : () -> ()
    }) : () -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
