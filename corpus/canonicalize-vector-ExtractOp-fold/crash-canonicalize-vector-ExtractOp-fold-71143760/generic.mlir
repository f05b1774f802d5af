"builtin.module"() ({
  "func.func"() <{function_type = (vector<index>, vector<index>) -> index, sym_name = "f"}> ({
  ^bb0(%0: vector<index>, %1: vector<index>):
    %2 = "vector.shuffle"(%0, %1) <{mask = array<i64: 1, 0>}> : (vector<index>, vector<index>) -> vector<2xindex>
    %3 = "vector.extract"(%2) <{static_position = array<i64: 0>}> : (vector<2xindex>) -> index
    "func.return"(%3) : (index) -> ()
  }) : () -> ()
}) : () -> ()
