"builtin.module"() ({
  "func.func"() <{function_type = (memref<3x4xi8>, i1) -> (), sym_name = "f"}> ({
  ^bb0(%0: memref<3x4xi8>, %1: i1):
    %2 = "arith.index_castui"(%1) : (i1) -> index
    "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 2 : index, upperBoundMap = affine_map<() -> (2)>}> ({
    ^bb1(%3: index):
      "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 2 : index, upperBoundMap = affine_map<() -> (3)>}> ({
      ^bb2(%4: index):
        "affine.for"(%3, %3) <{lowerBoundMap = affine_map<(d0) -> (d0)>, operandSegmentSizes = array<i32: 1, 1, 0>, step = 1 : index, upperBoundMap = affine_map<(d0) -> (d0 + 2)>}> ({
        ^bb3(%5: index):
          "affine.for"(%4, %4) <{lowerBoundMap = affine_map<(d0) -> (d0)>, operandSegmentSizes = array<i32: 1, 1, 0>, step = 1 : index, upperBoundMap = affine_map<(d0) -> (d0 + 2, 3)>}> ({
          ^bb4(%6: index):
            %7 = "affine.load"(%0, %5, %6, %2) <{map = affine_map<(d0, d1)[s0] -> (d0, d1 + s0 * s0 * -1 + 1)>}> : (memref<3x4xi8>, index, index, index) -> i8
            "affine.store"(%7, %0, %5, %6) <{map = affine_map<(d0, d1) -> (d0 + 1, d1)>}> : (i8, memref<3x4xi8>, index, index) -> ()
            "affine.yield"() : () -> ()
          }) : (index, index) -> ()
          "affine.yield"() : () -> ()
        }) : (index, index) -> ()
        "affine.yield"() : () -> ()
      }) : () -> ()
      "affine.yield"() : () -> ()
    }) : () -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
