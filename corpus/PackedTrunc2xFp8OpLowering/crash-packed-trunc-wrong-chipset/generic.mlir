"builtin.module"() ({
  "func.func"() <{function_type = (f32, f32) -> vector<4xf8E4M3FN>, sym_name = "f"}> ({
  ^bb0(%0: f32, %1: f32):
    %2 = "amdgpu.packed_trunc_2xfp8"(%0, %1) <{operandSegmentSizes = array<i32: 1, 1, 0>, wordIndex = 0 : i32}> : (f32, f32) -> vector<4xf8E4M3FN>
    "func.return"(%2) : (vector<4xf8E4M3FN>) -> ()
  }) : () -> ()
}) : () -> ()
