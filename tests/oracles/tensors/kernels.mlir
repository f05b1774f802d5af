#id2 = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
#col = affine_map<(i, j) -> (j)>
#id3 = affine_map<(i, b, k) -> (i, b, k)>
#blk = affine_map<(i, b, k) -> (i, b)>
func.func @mx_matmul(%a: tensor<3x2x4xf4E2M1FN>, %sa: tensor<3x2xf8E8M0FNU>, %b: tensor<8x5xf8E4M3FN>, %so: tensor<3xf8E8M0FNU>) -> tensor<3x5xf4E2M1FN> {
  %e = tensor.empty() : tensor<3x2x4xf32>
  %da = linalg.generic {indexing_maps = [#id3, #blk, #id3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%a, %sa : tensor<3x2x4xf4E2M1FN>, tensor<3x2xf8E8M0FNU>) outs(%e : tensor<3x2x4xf32>) {
  ^bb0(%x: f4E2M1FN, %s: f8E8M0FNU, %o: f32):
    %r = arith.scaling_extf %x, %s : f4E2M1FN, f8E8M0FNU to f32
    linalg.yield %r : f32
  } -> tensor<3x2x4xf32>
  %fa = tensor.collapse_shape %da [[0], [1, 2]] : tensor<3x2x4xf32> into tensor<3x8xf32>
  %fb = arith.extf %b : tensor<8x5xf8E4M3FN> to tensor<8x5xf32>
  %z = arith.constant 0.0 : f32
  %e2 = tensor.empty() : tensor<3x5xf32>
  %c = linalg.fill ins(%z : f32) outs(%e2 : tensor<3x5xf32>) -> tensor<3x5xf32>
  %m = linalg.matmul ins(%fa, %fb : tensor<3x8xf32>, tensor<8x5xf32>) outs(%c : tensor<3x5xf32>) -> tensor<3x5xf32>
  %e3 = tensor.empty() : tensor<3x5xf4E2M1FN>
  %q = linalg.generic {indexing_maps = [#id2, #row, #id2], iterator_types = ["parallel", "parallel"]} ins(%m, %so : tensor<3x5xf32>, tensor<3xf8E8M0FNU>) outs(%e3 : tensor<3x5xf4E2M1FN>) {
  ^bb0(%x: f32, %s: f8E8M0FNU, %o: f4E2M1FN):
    %relu = arith.maximumf %x, %z : f32
    %r = arith.scaling_truncf %relu, %s : f32, f8E8M0FNU to f4E2M1FN
    linalg.yield %r : f4E2M1FN
  } -> tensor<3x5xf4E2M1FN>
  return %q : tensor<3x5xf4E2M1FN>
}
func.func @i8_matmul(%a: tensor<5x7xi8>, %b: tensor<7x4xi8>, %za: i32, %zb: i32, %s: f32) -> tensor<5x4xi8> {
  %z = arith.constant 0 : i32
  %e = tensor.empty() : tensor<5x4xi32>
  %c = linalg.fill ins(%z : i32) outs(%e : tensor<5x4xi32>) -> tensor<5x4xi32>
  %m = linalg.quantized_matmul ins(%a, %b, %za, %zb : tensor<5x7xi8>, tensor<7x4xi8>, i32, i32) outs(%c : tensor<5x4xi32>) -> tensor<5x4xi32>
  %e2 = tensor.empty() : tensor<5x4xi8>
  %q = linalg.generic {indexing_maps = [#id2, #id2], iterator_types = ["parallel", "parallel"]} ins(%m : tensor<5x4xi32>) outs(%e2 : tensor<5x4xi8>) {
  ^bb0(%x: i32, %o: i8):
    %lo = arith.constant -128.0 : f32
    %hi = arith.constant 127.0 : f32
    %f = arith.sitofp %x : i32 to f32
    %p = arith.mulf %f, %s : f32
    %r = math.roundeven %p : f32
    %l = arith.maximumf %r, %lo : f32
    %h = arith.minimumf %l, %hi : f32
    %i = arith.fptosi %h : f32 to i8
    linalg.yield %i : i8
  } -> tensor<5x4xi8>
  return %q : tensor<5x4xi8>
}
func.func @dyn_matmul(%a: tensor<4x?xf16>, %b: tensor<?x?xf16>) -> tensor<4x?xf32> {
  %c1 = arith.constant 1 : index
  %z = arith.constant 0.0 : f32
  %n = tensor.dim %b, %c1 : tensor<?x?xf16>
  %e = tensor.empty(%n) : tensor<4x?xf32>
  %c = linalg.fill ins(%z : f32) outs(%e : tensor<4x?xf32>) -> tensor<4x?xf32>
  %m = linalg.matmul ins(%a, %b : tensor<4x?xf16>, tensor<?x?xf16>) outs(%c : tensor<4x?xf32>) -> tensor<4x?xf32>
  return %m : tensor<4x?xf32>
}
func.func @softmax(%a: tensor<3x5xf32>) -> tensor<3x5xf32> {
  %e = tensor.empty() : tensor<3x5xf32>
  %r = linalg.softmax dimension(1) ins(%a : tensor<3x5xf32>) outs(%e : tensor<3x5xf32>) -> tensor<3x5xf32>
  return %r : tensor<3x5xf32>
}
func.func @layernorm(%a: tensor<3x8xf32>, %g: tensor<8xf32>) -> tensor<3x8xbf16> {
  %z = arith.constant 0.0 : f32
  %n = arith.constant 8.0 : f32
  %eps = arith.constant 1.0e-5 : f32
  %e = tensor.empty() : tensor<3xf32>
  %c = linalg.fill ins(%z : f32) outs(%e : tensor<3xf32>) -> tensor<3xf32>
  %sum = linalg.reduce { arith.addf } ins(%a : tensor<3x8xf32>) outs(%c : tensor<3xf32>) dimensions = [1]
  %var = linalg.generic {indexing_maps = [#id2, #row, #row], iterator_types = ["parallel", "reduction"]} ins(%a, %sum : tensor<3x8xf32>, tensor<3xf32>) outs(%c : tensor<3xf32>) {
  ^bb0(%x: f32, %s: f32, %o: f32):
    %mean = arith.divf %s, %n : f32
    %d = arith.subf %x, %mean : f32
    %p = arith.mulf %d, %d : f32
    %r = arith.addf %o, %p : f32
    linalg.yield %r : f32
  } -> tensor<3xf32>
  %e2 = tensor.empty() : tensor<3x8xbf16>
  %q = linalg.generic {indexing_maps = [#id2, #row, #row, #col, #id2], iterator_types = ["parallel", "parallel"]} ins(%a, %sum, %var, %g : tensor<3x8xf32>, tensor<3xf32>, tensor<3xf32>, tensor<8xf32>) outs(%e2 : tensor<3x8xbf16>) {
  ^bb0(%x: f32, %s: f32, %v: f32, %w: f32, %o: bf16):
    %mean = arith.divf %s, %n : f32
    %d = arith.subf %x, %mean : f32
    %vv = arith.divf %v, %n : f32
    %ve = arith.addf %vv, %eps : f32
    %rs = math.rsqrt %ve : f32
    %p = arith.mulf %d, %rs : f32
    %y = arith.mulf %p, %w : f32
    %t = arith.truncf %y : f32 to bf16
    linalg.yield %t : bf16
  } -> tensor<3x8xbf16>
  return %q : tensor<3x8xbf16>
}
func.func @conv(%a: tensor<1x4x4x2xf32>, %w: tensor<3x3x2x3xf32>, %bias: tensor<3xf32>) -> tensor<1x2x2x3xf32> {
  %z = arith.constant 0.0 : f32
  %p = tensor.pad %a low[0, 1, 1, 0] high[0, 0, 0, 0] {
  ^bb0(%i: index, %j: index, %k: index, %l: index):
    tensor.yield %z : f32
  } : tensor<1x4x4x2xf32> to tensor<1x5x5x2xf32>
  %e = tensor.empty() : tensor<1x2x2x3xf32>
  %c = linalg.broadcast ins(%bias : tensor<3xf32>) outs(%e : tensor<1x2x2x3xf32>) dimensions = [0, 1, 2]
  %r = linalg.conv_2d_nhwc_hwcf {dilations = dense<1> : tensor<2xi64>, strides = dense<2> : tensor<2xi64>} ins(%p, %w : tensor<1x5x5x2xf32>, tensor<3x3x2x3xf32>) outs(%c : tensor<1x2x2x3xf32>) -> tensor<1x2x2x3xf32>
  return %r : tensor<1x2x2x3xf32>
}
func.func @dyn_conv(%a: tensor<1x?x2xi32>, %w: tensor<?x2x3xi32>, %c: tensor<1x?x3xi32>) -> tensor<1x?x3xi32> {
  %r = linalg.conv_1d_nwc_wcf {dilations = dense<2> : tensor<1xi64>, strides = dense<2> : tensor<1xi64>} ins(%a, %w : tensor<1x?x2xi32>, tensor<?x2x3xi32>) outs(%c : tensor<1x?x3xi32>) -> tensor<1x?x3xi32>
  return %r : tensor<1x?x3xi32>
}
func.func @pool(%a: tensor<1x4x4x2xf32>, %c: tensor<1x2x2x2xf32>) -> tensor<1x2x2x2xf32> {
  %w = tensor.empty() : tensor<2x2xf32>
  %r = linalg.pooling_nhwc_max {dilations = dense<1> : tensor<2xi64>, strides = dense<2> : tensor<2xi64>} ins(%a, %w : tensor<1x4x4x2xf32>, tensor<2x2xf32>) outs(%c : tensor<1x2x2x2xf32>) -> tensor<1x2x2x2xf32>
  return %r : tensor<1x2x2x2xf32>
}
func.func @pack(%a: tensor<5x3xi16>, %z: i16) -> (tensor<2x2x2x4xi16>, tensor<5x3xi16>) {
  %e = tensor.empty() : tensor<2x2x2x4xi16>
  %p = linalg.pack %a padding_value(%z : i16) outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [2, 4] into %e : tensor<5x3xi16> -> tensor<2x2x2x4xi16>
  %s = arith.addi %p, %p : tensor<2x2x2x4xi16>
  %e2 = tensor.empty() : tensor<5x3xi16>
  %u = linalg.unpack %s outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [2, 4] into %e2 : tensor<2x2x2x4xi16> -> tensor<5x3xi16>
  return %p, %u : tensor<2x2x2x4xi16>, tensor<5x3xi16>
}
func.func @embed(%t: tensor<6x4xf32>, %ids: tensor<5xi32>) -> tensor<5x4xf32> {
  %e = tensor.empty() : tensor<5x4xf32>
  %q = linalg.generic {indexing_maps = [#row, #id2], iterator_types = ["parallel", "parallel"]} ins(%ids : tensor<5xi32>) outs(%e : tensor<5x4xf32>) {
  ^bb0(%x: i32, %o: f32):
    %i = arith.index_cast %x : i32 to index
    %j = linalg.index 1 : index
    %v = tensor.extract %t[%i, %j] : tensor<6x4xf32>
    linalg.yield %v : f32
  } -> tensor<5x4xf32>
  return %q : tensor<5x4xf32>
}
func.func @argmax(%a: tensor<3x6xf32>, %v: tensor<3xf32>, %i: tensor<3xi32>) -> (tensor<3xf32>, tensor<3xi32>) {
  %q:2 = linalg.generic {indexing_maps = [#id2, #row, #row], iterator_types = ["parallel", "reduction"]} ins(%a : tensor<3x6xf32>) outs(%v, %i : tensor<3xf32>, tensor<3xi32>) {
  ^bb0(%x: f32, %m: f32, %o: i32):
    %j = linalg.index 1 : index
    %k = arith.index_cast %j : index to i32
    %c = arith.cmpf ogt, %x, %m : f32
    %n = arith.maximumf %x, %m : f32
    %s = arith.select %c, %k, %o : i32
    linalg.yield %n, %s : f32, i32
  } -> (tensor<3xf32>, tensor<3xi32>)
  return %q#0, %q#1 : tensor<3xf32>, tensor<3xi32>
}
func.func @kv_update(%cache: tensor<?x4xf16>, %new: tensor<?x4xf16> {bufferization.writable = false}, %at: index, %n: index) -> (tensor<?x4xf16>, tensor<?x4xf16>) {
  %c0 = arith.constant 0 : index
  %d = tensor.dim %new, %c0 : tensor<?x4xf16>
  %neg = arith.negf %new : tensor<?x4xf16>
  %r = tensor.insert_slice %neg into %cache[%at, 0] [%d, 4] [1, 1] : tensor<?x4xf16> into tensor<?x4xf16>
  %s = tensor.extract_slice %r[1, 0] [%n, 4] [2, 1] : tensor<?x4xf16> to tensor<?x4xf16>
  return %r, %s : tensor<?x4xf16>, tensor<?x4xf16>
}
func.func @shapes(%a: tensor<?xi32>, %b: tensor<?x4xi32>, %c: i1) -> (tensor<?x4xi32>, tensor<4x?xi32>) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %d = tensor.dim %a, %c0 : tensor<?xi32>
  %n = arith.divui %d, %c4 : index
  %x = tensor.expand_shape %a [[0, 1]] output_shape [%n, 4] : tensor<?xi32> into tensor<?x4xi32>
  %k = tensor.concat dim(0) %x, %b : (tensor<?x4xi32>, tensor<?x4xi32>) -> tensor<?x4xi32>
  %s = scf.if %c -> tensor<?x4xi32> { scf.yield %k : tensor<?x4xi32> } else { scf.yield %b : tensor<?x4xi32> }
  %m = tensor.dim %s, %c0 : tensor<?x4xi32>
  %e = tensor.empty(%m) : tensor<4x?xi32>
  %t = linalg.transpose ins(%s : tensor<?x4xi32>) outs(%e : tensor<4x?xi32>) permutation = [1, 0]
  return %s, %t : tensor<?x4xi32>, tensor<4x?xi32>
}
