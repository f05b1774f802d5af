// Every declared op that MLIR 22 has, in the spellings that people use. Each part is a module of its own.
#place = loc("a.py":1:2)
!pair = vector<2xi32>
func.func private @declared(i32 {a.b}, (i1) -> i1) -> (i32 {a.c = "x\0A\"y"})
func.func @integers(%a: i8 loc(#place), %b: !pair {a.b = [1, 2.5, unit, {z, y = @p::@q}]}, %i: index) -> i8
    attributes {a.d = array<i1: true, false>, a.e = dense<[[1], [2]]> : tensor<2x1xi4>, a.f = 3 : ui8} {
  %c = arith.constant 255 : i8 loc(#place)
  %t = arith.constant true
  %d = arith.constant dense<"0x0100000002000000"> : vector<2xi32>
  %0 = arith.addi %a, %c overflow<nuw, nsw> : i8
  %1 = arith.subi %a, %c overflow<none> : i8
  %2 = arith.muli %a, %c {a.b} : i8
  %3 = "arith.shli"(%a, %c) {overflowFlags = #arith.overflow<nuw, nsw>} : (i8, i8) -> i8
  arith.divsi %a, %c exact : i8
  arith.divui %a, %c : i8
  arith.shrsi %a, %c : i8
  arith.shrui %a, %c exact : i8
  arith.ceildivsi %a, %c : i8
  arith.ceildivui %a, %c : i8
  arith.floordivsi %a, %c : i8
  arith.remsi %a, %c : i8
  arith.remui %a, %c : i8
  arith.andi %a, %c : i8
  arith.ori %a, %c : i8
  arith.xori %a, %c : i8
  arith.maxsi %a, %c : i8
  arith.maxui %a, %c : i8
  arith.minsi %a, %c : i8
  arith.minui %a, %c : i8
  %4:2 = arith.mulsi_extended %a, %c : i8
  %low, %high = arith.mului_extended %4#0, %4#1 : i8
  %5:2 = arith.addui_extended %b, %d : vector<2xi32>, vector<2xi1>
  %6 = arith.cmpi uge, %b, %d : vector<2xi32>
  %7 = arith.select %6, %b, %d : vector<2xi1>, vector<2xi32>
  %8 = arith.select %t, %b, %d : vector<2xi32>
  arith.extsi %a : i8 to i9
  arith.extui %b : vector<2xi32> to vector<2xi64>
  arith.trunci %a overflow<nsw> : i8 to i1
  arith.index_cast %a : i8 to index
  arith.index_castui %i : index to i8
  arith.sitofp %a : i8 to f16
  arith.uitofp %a : i8 to f16
  math.absi %a : i8
  math.ctlz %a : i8
  math.cttz %a : i8
  math.ctpop %a : i8
  math.ipowi %a, %c : i8
  %9 = index.constant -3
  index.add %i, %9
  index.sub %i, %9
  index.mul %i, %9
  index.divs %i, %9
  index.divu %i, %9
  index.ceildivs %i, %9
  index.ceildivu %i, %9
  index.floordivs %i, %9
  index.rems %i, %9
  index.remu %i, %9
  index.maxs %i, %9
  index.maxu %i, %9
  index.mins %i, %9
  index.minu %i, %9
  index.shl %i, %9
  index.shrs %i, %9
  index.shru %i, %9
  index.and %i, %9
  index.or %i, %9
  index.xor %i, %9
  index.cmp ult(%i, %9)
  index.casts %i : index to i32
  index.castu %a : i8 to index
  index.sizeof
  index.bool.constant false
  affine.apply affine_map<(i)[n] -> (2 * i - n floordiv 3 + 4 - 1)>(%i)[%9]
  affine.min affine_map<()[n] -> (-n, n mod 4, 16 ceildiv 3)>()[%i]
  affine.max affine_map<(i, j) -> (i - j * 2, (i + 1) * 3)>(%i, %9)
  builtin.unrealized_conversion_cast %a, %i : i8, index to !llvm.struct<(ptr<1>, array<2 x i64>)>, !llvm.ptr
  return %0 : i8
}
// -----
func.func @floats(%a: f32, %v: vector<2xf4E2M1FN>, %s: vector<2xf8E8M0FNU>, %n: i32, %t: tensor<?x4xf32>) {
  %c = arith.constant -1.5e-3 : f32
  %nan = arith.constant 0x7FC00001 : f32
  %d = arith.constant dense<[[0.5, -0.0], [6., 1.25]]> : vector<2x2xf4E2M1FN>
  %p = ub.poison : vector<f16>
  arith.addf %a, %c fastmath<ninf, nnan> : f32
  arith.subf %a, %c fastmath<reassoc,nnan,ninf,nsz,arcp,contract,afn> : f32
  arith.mulf %a, %c : f32
  arith.divf %a, %c : f32
  arith.remf %a, %c : f32
  arith.maximumf %a, %c : f32
  arith.minimumf %a, %c : f32
  arith.maxnumf %a, %c : f32
  arith.minnumf %a, %c : f32
  arith.negf %a : f32
  arith.cmpf true, %a, %c fastmath<fast> : f32
  arith.cmpf olt, %t, %t : tensor<?x4xf32>
  %w = arith.extf %v fastmath<contract> : vector<2xf4E2M1FN> to vector<2xf32>
  arith.truncf %a toward_zero fastmath<nsz> : f32 to bf16
  arith.scaling_extf %v, %s : vector<2xf4E2M1FN>, vector<2xf8E8M0FNU> to vector<2xf32>
  arith.scaling_truncf %w, %s upward : vector<2xf32>, vector<2xf8E8M0FNU> to vector<2xf4E2M1FN>
  arith.bitcast %a : f32 to i32
  arith.fptosi %a : f32 to i8
  arith.fptoui %a : f32 to i8
  math.absf %a : f32
  math.ceil %a : f32
  math.floor %a : f32
  math.round %a : f32
  math.roundeven %a : f32
  math.trunc %a : f32
  math.sqrt %a : f32
  math.rsqrt %a : f32
  math.cbrt %a : f32
  math.exp %a : f32
  math.exp2 %a : f32
  math.expm1 %a : f32
  math.log %a : f32
  math.log2 %a : f32
  math.log10 %a : f32
  math.log1p %a : f32
  math.erf %a : f32
  math.erfc %a : f32
  math.sin %a : f32
  math.cos %a : f32
  math.tan %a : f32
  math.asin %a : f32
  math.acos %a : f32
  math.atan %a : f32
  math.sinh %a : f32
  math.cosh %a : f32
  math.tanh %a : f32
  math.asinh %a : f32
  math.acosh %a : f32
  math.atanh %a : f32
  math.isfinite %a : f32
  math.isinf %a : f32
  math.isnan %a : f32
  math.isnormal %a : f32
  math.atan2 %a, %c : f32
  math.copysign %a, %c : f32
  math.powf %a, %c : f32
  math.fma %a, %c, %a fastmath<afn> : f32
  math.fpowi %a, %n : f32, i32
  math.clampf %a to [%c, %a] : f32
  %sin, %cos = math.sincos %a : f32
  %8 = amdgpu.packed_trunc_2xfp8 %a, undef into undef[word 0] : f32 to vector<4xf8E5M2>
  amdgpu.packed_trunc_2xfp8 %a, %c into %8[word 1] : f32 to vector<4xf8E5M2> into vector<4xf8E5M2>
  amdgpu.packed_stoch_round_fp8 %a + %n into %8[3] : f32 to vector<4xf8E5M2> into vector<4xf8E5M2>
  amdgpu.ext_packed_fp8 %8[1] : vector<4xf8E5M2> to vector<2xf32>
  amdgpu.scaled_ext_packed %v[0], %a : vector<2xf4E2M1FN> to vector<2xbf16>
  amdgpu.packed_scaled_trunc %w into undef[2], %a : vector<2xf32> to vector<8xf4E2M1FN>
  return
}
// -----
#matvec = {
  indexing_maps = [affine_map<(m, k) -> (m, k)>, affine_map<(m, k) -> (k)>, affine_map<(m, k) -> (m)>],
  iterator_types = ["parallel", "reduction"]
}
func.func @vectors(%x: f32, %v: vector<4xf32>, %w: vector<4x4xf32>, %i: index) {
  vector.broadcast %v : vector<4xf32> to vector<2x4xf32>
  %z = vector.broadcast %x : f32 to vector<f32>
  vector.shape_cast %w : vector<4x4xf32> to vector<2x8xf32>
  vector.bitcast %w : vector<4x4xf32> to vector<4x16xi8>
  vector.transpose %w, [1, 0] : vector<4x4xf32> to vector<4x4xf32>
  vector.extract %w[%i, 3] : f32 from vector<4x4xf32>
  vector.extract %z[] : f32 from vector<f32>
  vector.insert %v, %w [2] : vector<4xf32> into vector<4x4xf32>
  %s = vector.extract_strided_slice %w {offsets = [1], sizes = [2], strides = [1]} : vector<4x4xf32> to vector<2x4xf32>
  vector.insert_strided_slice %s, %w {offsets = [2, 0], strides = [1, 1]} : vector<2x4xf32> into vector<4x4xf32>
  vector.shuffle %w, %s [5, -1, 0] : vector<4x4xf32>, vector<2x4xf32>
  %d = vector.interleave %v, %v : vector<4xf32> -> vector<8xf32>
  %even, %odd = vector.deinterleave %d : vector<8xf32> -> vector<4xf32>
  %e:4 = vector.to_elements %v : vector<4xf32>
  vector.from_elements %e#3, %x : vector<2x1xf32>
  vector.step : vector<4xindex>
  %k = vector.constant_mask [3] : vector<4xi1>
  %l = vector.create_mask %i, %i : vector<4x4xi1>
  vector.reduction <maxnumf>, %v, %x fastmath<nnan> : vector<4xf32> into f32
  vector.mask %k { vector.reduction <add>, %v : vector<4xf32> into f32 } : vector<4xi1> -> f32
  vector.multi_reduction <mul>, %w, %v [1] : vector<4x4xf32> to vector<4xf32>
  vector.scan <add>, %w, %v {inclusive = true, reduction_dim = 0} : vector<4x4xf32>, vector<4xf32>
  vector.fma %v, %v, %v : vector<4xf32>
  vector.outerproduct %v, %x : vector<4xf32>, f32
  vector.outerproduct %v, %v, %w {kind = #vector.kind<mul>} : vector<4xf32>, vector<4xf32>
  vector.mask %l {
    vector.contract #matvec %w, %v, %v : vector<4x4xf32>, vector<4xf32> into vector<4xf32>
  } : vector<4x4xi1> -> vector<4xf32>
  return
}
// -----
memref.global "private" constant @table : memref<2xf32> = dense<[1.0, 2.0]> {alignment = 16}
memref.global @scratch : memref<2xf32, 3> = uninitialized
func.func @memory(%m: memref<8xf32>, %n: memref<4x?xf32>, %i: index, %j: i32, %x: f32, %v: vector<4xf32>,
                  %k: vector<4xi1>, %o: vector<4xi32>, %b: memref<64xi8>, %bytes: i64, %stride: i14) {
  %a = memref.alloc(%i) {alignment = 64} : memref<?xf32>
  %q = memref.alloca() : memref<4x4xf32, 0>
  memref.get_global @table : memref<2xf32>
  memref.load %n[%i, %i] {nontemporal = true} : memref<4x?xf32>
  memref.store %x, %m[%i] : memref<8xf32>
  memref.atomic_rmw maximumf %x, %m[%i] : (f32, memref<8xf32>) -> f32
  memref.copy %m, %a : memref<8xf32> to memref<?xf32>
  memref.dim %n, %i : memref<4x?xf32>
  memref.cast %m : memref<8xf32> to memref<?xf32, strided<[?], offset: ?>>
  memref.memory_space_cast %m : memref<8xf32> to memref<8xf32, #gpu.address_space<global>>
  memref.subview %q[1, %i] [1, 2] [1, 2] : memref<4x4xf32> to memref<2xf32, strided<[2], offset: ?>>
  memref.reinterpret_cast %m to offset: [2], sizes: [%i], strides: [1]
      : memref<8xf32> to memref<?xf32, strided<[1], offset: 2>>
  memref.expand_shape %a [[0, 1]] output_shape [%i, 2] : memref<?xf32> into memref<?x2xf32>
  memref.collapse_shape %q [[0, 1]] : memref<4x4xf32> into memref<16xf32>
  memref.view %b[%i][%i] : memref<64xi8> to memref<?x2xf32>
  memref.transpose %q (i, j) -> (j, i) : memref<4x4xf32> to memref<4x4xf32, strided<[1, 4]>>
  %meta:4 = memref.extract_strided_metadata %m : memref<8xf32> -> memref<f32>, index, index, index
  memref.assume_alignment %m, 4 : memref<8xf32>
  memref.dealloc %a : memref<?xf32>
  vector.load %m[%i] {alignment = 8} : memref<8xf32>, vector<4xf32>
  vector.store %v, %m[%i] : memref<8xf32>, vector<4xf32>
  vector.maskedload %m[%i], %k, %v : memref<8xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  vector.expandload %m[%i], %k, %v : memref<8xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  vector.maskedstore %m[%i], %k, %v : memref<8xf32>, vector<4xi1>, vector<4xf32>
  vector.compressstore %m[%i], %k, %v : memref<8xf32>, vector<4xi1>, vector<4xf32>
  vector.gather %m[%i][%o], %k, %v : memref<8xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  vector.scatter %m[%i][%o], %k, %v : memref<8xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32>
  vector.transfer_read %m[%i], %x : memref<8xf32>, vector<f32>
  vector.transfer_read %n[%i, %i], %x, %k {permutation_map = affine_map<(i, j) -> (0, i)>, in_bounds = [true, false]}
      : memref<4x?xf32>, vector<2x4xf32>
  vector.mask %k { vector.transfer_write %v, %n[%i, %i] : vector<4xf32>, memref<4x?xf32> } : vector<4xi1>
  amdgpu.raw_buffer_load {boundsCheck = false, indexOffset = 1 : i32} %m[%j] sgprOffset %j : memref<8xf32>, i32 -> f32
  amdgpu.raw_buffer_store %v -> %n[%j, %j] : vector<4xf32> -> memref<4x?xf32>, i32, i32
  amdgpu.fat_raw_buffer_cast %m validBytes(%bytes) cacheSwizzleStride(%stride) boundsCheck(false) resetOffset
      : memref<8xf32> to memref<8xf32, #amdgpu.address_space<fat_raw_buffer>>
  return
}
// -----
func.func @control(%c: i1, %i: index, %j: i32) -> i32 {
  scf.if %c {
  }
  %0 = scf.if %c -> i32 {
    %same = arith.addi %j, %j : i32
    scf.yield %same : i32
  } else {
    %same = func.call @control(%c, %i, %j) : (i1, index, i32) -> i32
    scf.yield %same : i32
  }
  scf.for unsigned %n = %j to %j step %j : i32 {}
  %1:2 = scf.for %n = %i to %i step %i iter_args(%p = %j, %q = %c) -> (i32, i1) {
    scf.yield %p, %q : i32, i1
  } {a.b}
  %2 = scf.while (%p = %j) : (i32) -> index {
    scf.condition(%c) %i : index
  } do {
  ^bb0(%q: index):
    scf.yield %j : i32
  }
  cf.assert %c, "must hold"
  cf.br ^first
^second(%z: i32):
  %sum = arith.addi %z, %later : i32
  cf.switch %sum : i32, [default: ^end, -4: ^second(%j : i32), 7: ^end]
^first:
  %later = call @control(%c, %i, %j) : (i1, index, i32) -> i32
  cf.cond_br %c, ^second(%later : i32), ^end
^end:
  return %j : i32
}
// -----
module @outer attributes {gpu.container_module} {
  module {
  }
  gpu.module @kernels [#rocdl.target<chip = "gfx950">] {
    gpu.func @kernel(%m: memref<4xf32>) workgroup(%w: memref<4xf32, 3>) private(%p: memref<1xf32, 5>) kernel
        attributes {known_block_size = array<i32: 64, 1, 1>} {
      gpu.thread_id x upper_bound 64
      gpu.block_id y
      gpu.block_dim z
      gpu.grid_dim x
      %lane = gpu.lane_id
      %one = arith.constant 1 : i32
      %moved, %valid = gpu.shuffle xor %one, %one, %one : i32
      gpu.barrier
      %part = arith.constant dense<1.0> : vector<1xf32>
      %r = gpu.warp_execute_on_lane_0(%lane)[64] args(%part : vector<1xf32>) -> (vector<1xf32>) {
      ^bb0(%whole: vector<64xf32>):
        gpu.yield %whole : vector<64xf32>
      }
      gpu.warp_execute_on_lane_0(%lane)[64] {
      }
      gpu.return
    }
  }
  func.func @host(%m: memref<4xf32>, %i: index, %j: i32) {
    %d = gpu.alloc host_shared () : memref<4xf32>
    gpu.memcpy %d, %m : memref<4xf32>, memref<4xf32>
    gpu.launch_func @kernels::@kernel blocks in (%i, %i, %i) threads in (%i, %i, %i)
        dynamic_shared_memory_size %j args(%d : memref<4xf32>)
    gpu.dealloc %d : memref<4xf32>
    return
  }
}

// -----

func.func @printing(%v: vector<2xf32>, %n: i8) {
  vector.print %v : vector<2xf32>
  vector.print %n : i8 punctuation <comma>
  vector.print str "done"
  vector.print punctuation <close>
  return
}
