"""The records of the `rocdl` dialect."""

from mxfuzz.compiler.ir.facts import Effect, Role, op

op("rocdl.{workitem.id,workgroup.id,workgroup.dim,grid.dim}.{x,y,z}", "rocdl.mbcnt.{lo,hi}", "rocdl.ds_bpermute")
op("rocdl.{barrier,s.barrier,s.waitcnt,sched.barrier}", effects=Effect.CONTROL)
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
