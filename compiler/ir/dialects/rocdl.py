"""The records of the `rocdl` dialect."""

from mxfuzz.compiler.ir.facts import Effect, Role, op

op("rocdl.{workitem.id,workgroup.id,workgroup.dim,grid.dim}.{x,y,z}", "rocdl.mbcnt.{lo,hi}", "rocdl.ds_bpermute")
op("rocdl.{update.dpp,readlane,readfirstlane,permlanex16,permlane16.swap,permlane32.swap,ds_swizzle}")
op("rocdl.{barrier,s.barrier,s.barrier.signal,s.barrier.wait}", effects=Effect.CONTROL)
op("rocdl.{s.waitcnt,s.wait.dscnt,s.setprio,sched.barrier,sched.group.barrier}", effects=Effect.CONTROL)
op("rocdl.load{,.async}.to.lds", may_trap=True, effects=Effect.READ | Effect.WRITE)
op("rocdl.{,wait.}asyncmark", effects=Effect.CONTROL)
op("rocdl.ds.read.{tr16,tr8}.b64", may_trap=True, effects=Effect.READ)
op("rocdl.fmed3", elementwise=True)

op("rocdl.make.buffer.rsrc")
op("rocdl.raw{,.ptr}.buffer.load", may_trap=True, effects=Effect.READ)
op("rocdl.raw{,.ptr}.buffer.store", may_trap=True, effects=Effect.WRITE)
op("rocdl.raw{,.ptr}.buffer.atomic.{cmpswap,fadd,fmax,smax,umin}", may_trap=True, effects=Effect.READ | Effect.WRITE)

op("rocdl.cvt.{,pk.}f32.{fp8,bf8}", "rocdl.cvt.{pk,sr}.{fp8,bf8}.f32", "rocdl.cvt.pkrtz")

# Scaled conversions from a narrow format.
op("rocdl.cvt.scalef32.f32.{fp8,bf8}", roles={1: Role.SCALE})
op("rocdl.cvt.scalef32.f16.{fp8,bf8}", roles={2: Role.SCALE})
op("rocdl.cvt.scalef32.pk.{f32,f16,bf16}.{fp8,bf8,fp4}", roles={1: Role.SCALE})
op("rocdl.cvt.scalef32.pk32.{f32,f16,bf16}.{fp6,bf6}", roles={1: Role.SCALE})

# Scaled conversions to a narrow format.
op("rocdl.cvt.scalef32.pk.{fp8,bf8,fp4}.f32", roles={range(1, 3): Role.SCALED, 3: Role.SCALE})
op("rocdl.cvt.scalef32.pk.{fp8,bf8,fp4}.{f16,bf16}", roles={1: Role.SCALED, 2: Role.SCALE})
op("rocdl.cvt.scalef32.sr.{fp8,bf8,pk.fp4}.{f32,f16,bf16}", roles={1: Role.SCALED, 3: Role.SCALE})
op("rocdl.cvt.scalef32.2xpk16.{fp6,bf6}.f32", roles={range(2): Role.SCALED, 2: Role.SCALE})
op("rocdl.cvt.scalef32.pk32.{fp6,bf6}.{f16,bf16}", roles={0: Role.SCALED, 1: Role.SCALE})
op("rocdl.cvt.scalef32.sr.pk32.{fp6,bf6}.{f32,f16,bf16}", roles={0: Role.SCALED, 2: Role.SCALE})

# Matrix instructions.
op("rocdl.mfma.f32.{32x32x1,16x16x1,4x4x1,32x32x2,16x16x4}f32", "rocdl.mfma.f64.{16x16x4,4x4x4}f64")
op("rocdl.mfma.f32.{32x32x4,16x16x4,4x4x4,32x32x8,16x16x16}{f16,bf16.1k}", "rocdl.mfma.f32.{16x16x8,32x32x4}.xf32")
op("rocdl.mfma.f32.{16x16x32,32x32x16}.{f16,bf16,fp8.fp8,fp8.bf8,bf8.fp8,bf8.bf8}")
op("rocdl.mfma.i32.{32x32x4,16x16x4,4x4x4,16x16x32.,32x32x16.,16x16x64.,32x32x32.}i8")
op("rocdl.smfmac.f32.{16x16x32,32x32x16}.{f16,bf16}")
op("rocdl.mfma.scale.f32.{16x16x128,32x32x64}.f8f6f4")
op("rocdl.wmma.f32.16x16x16.{f16,bf16,fp8_fp8,fp8_bf8,bf8_fp8,bf8_bf8}")
op("rocdl.wmma.{f16.16x16x16.f16,bf16.16x16x16.bf16}", "rocdl.wmma.i32.{16x16x16.iu8,16x16x16.iu4,16x16x32.iu4}")
