"builtin.module"() ({
  "func.func"() <{function_type = (vector<2x1x1xindex>, vector<2x1x2xindex>) -> vector<1x1x2xindex>, sym_name = "f"}> ({
  ^bb0(%0: vector<2x1x1xindex>, %1: vector<2x1x2xindex>):
    %2 = "vector.insert_strided_slice"(%0, %1) <{offsets = [0 : i64, 0 : i64, 0 : i64], strides = [1 : i64, 1 : i64, 1 : i64]}> : (vector<2x1x1xindex>, vector<2x1x2xindex>) -> vector<2x1x2xindex>
    %3 = "vector.extract_strided_slice"(%2) <{offsets = [1 : i64], sizes = [1 : i64], strides = [1 : i64]}> : (vector<2x1x2xindex>) -> vector<1x1x2xindex>
    "func.return"(%3) : (vector<1x1x2xindex>) -> ()
  }) : () -> ()
}) : () -> ()
