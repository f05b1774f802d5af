"builtin.module"() ({
  "func.func"() <{function_type = (f4E2M1FN, f32) -> f32, sym_name = "f"}> ({
  ^bb0(%0: f4E2M1FN, %1: f32):
    %2 = "vector.broadcast"(%0) : (f4E2M1FN) -> vector<1xf4E2M1FN>
    %3 = "amdgpu.scaled_ext_packed"(%2, %1) <{index = 0 : i32}> : (vector<1xf4E2M1FN>, f32) -> vector<2xf32>
    %4 = "vector.extract"(%3) <{static_position = array<i64: 0>}> : (vector<2xf32>) -> f32
    "func.return"(%4) : (f32) -> ()
  }) : () -> ()
}) : () -> ()
