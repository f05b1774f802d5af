"builtin.module"() ({
  "func.func"() <{function_type = (memref<4xi32>, i32) -> (), sym_name = "poke", sym_visibility = "private"}> ({
  ^bb0(%0: memref<4xi32>, %1: i32):
    %2 = "arith.constant"() <{value = 1 : index}> : () -> index
    "memref.store"(%1, %0, %2) : (i32, memref<4xi32>, index) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = (memref<4xi32>, memref<4xi32>, memref<4xi32>, i32) -> (), sym_name = "f"}> ({
  ^bb1(%3: memref<4xi32>, %4: memref<4xi32>, %5: memref<4xi32>, %6: i32):
    "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (4)>}> ({
    ^bb2(%7: index):
      "func.call"(%4, %6) <{callee = @poke}> : (memref<4xi32>, i32) -> ()
      %8 = "affine.load"(%3, %7) <{map = affine_map<(d0) -> (d0)>}> : (memref<4xi32>, index) -> i32
      "affine.store"(%8, %4, %7) <{map = affine_map<(d0) -> (d0)>}> : (i32, memref<4xi32>, index) -> ()
      "affine.yield"() : () -> ()
    }) : () -> ()
    "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (4)>}> ({
    ^bb3(%9: index):
      %10 = "affine.load"(%4, %9) <{map = affine_map<(d0) -> (d0)>}> : (memref<4xi32>, index) -> i32
      "affine.store"(%10, %5, %9) <{map = affine_map<(d0) -> (d0)>}> : (i32, memref<4xi32>, index) -> ()
      "affine.yield"() : () -> ()
    }) : () -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
