// A pool of constants, a loop and a branch on the host, a gather, and scalars in and out.
func.func @host(%a: tensor<8xf32>, %at: tensor<8xi32>, %flag: i32, %s: f32) -> (tensor<8xf32>, f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %zero = arith.constant 0 : i32
  %table = arith.constant dense<[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]> : tensor<8xf32>
  %sum = scf.for %i = %c0 to %c3 step %c1 iter_args(%x = %a) -> tensor<8xf32> {
    %next = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
        ins(%at : tensor<8xi32>) outs(%x : tensor<8xf32>) {
    ^bb0(%j: i32, %old: f32):
      %k = arith.index_cast %j : i32 to index
      %t = tensor.extract %table[%k] : tensor<8xf32>
      %y = arith.addf %old, %t : f32
      linalg.yield %y : f32
    } -> tensor<8xf32>
    scf.yield %next : tensor<8xf32>
  }
  %e = tensor.extract %sum[%c3] : tensor<8xf32>
  %f = arith.addf %e, %s : f32
  %positive = arith.cmpi sgt, %flag, %zero : i32
  %r = scf.if %positive -> tensor<8xf32> {
    %t = tensor.insert %f into %sum[%c1] : tensor<8xf32>
    scf.yield %t : tensor<8xf32>
  } else {
    scf.yield %sum : tensor<8xf32>
  }
  return %r, %f : tensor<8xf32>, f32
}
