"builtin.module"() ({
  "func.func"() <{function_type = (memref<4xi8>, vector<4xi8>, vector<2xi8>) -> (), sym_name = "f"}> ({
  ^bb0(%0: memref<4xi8>, %1: vector<4xi8>, %2: vector<2xi8>):
    "affine.vector_store"(%1, %0) <{map = affine_map<() -> (0)>}> : (vector<4xi8>, memref<4xi8>) -> ()
    "affine.vector_store"(%2, %0) <{map = affine_map<() -> (0)>}> : (vector<2xi8>, memref<4xi8>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
