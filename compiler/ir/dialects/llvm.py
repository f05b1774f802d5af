"""The records of the `llvm` dialect."""

from mxfuzz.compiler.ir.facts import ALL_OPERANDS, Effect, Role, op

op("llvm.func")
op("llvm.mlir.global", is_global=True)
op("llvm.call", may_trap=True, effects=Effect.ANY)
op("llvm.return", terminator=True, returns=True)
op("llvm.{br,switch}", terminator=True)
op("llvm.cond_br", terminator=True, roles={0: Role.CONDITION})
op("llvm.unreachable", terminator=True, may_trap=True)
op("llvm.intr.{assume,trap}", may_trap=True, effects=Effect.CONTROL)

op("llvm.mlir.constant", constant=True, literal=True)
op("llvm.mlir.{poison,undef,zero}", "llvm.intr.{,experimental.}stepvector", constant=True)

op("llvm.{add,sub,mul,or,xor,icmp,select,freeze}", "llvm.intr.{abs,smax,umax,ctlz,cttz,ctpop}", elementwise=True)
op("llvm.intr.{s,u}{add,sub}.sat", "llvm.intr.{s,u}{add,sub,mul}.with.overflow", elementwise=True)
op("llvm.and", "llvm.intr.{smin,umin}", elementwise=True, clamps=True)
op("llvm.{shl,ashr,lshr}", elementwise=True, roles={1: Role.SHIFT})
op("llvm.{sdiv,udiv}", elementwise=True, may_trap=True, roles={1: Role.DIVISOR})
op("llvm.{srem,urem}", elementwise=True, may_trap=True, clamps=True, roles={1: Role.DIVISOR})

op("llvm.{fadd,fsub,fmul,fdiv,frem,fneg,fcmp}", elementwise=True)
op("llvm.intr.experimental.constrained.{fadd,fsub,fmul,fdiv}", elementwise=True)
op("llvm.intr.{fabs,copysign,fma,fmuladd,sqrt,is.fpclass,maximum,minimum,maxnum,minnum}", elementwise=True)
op("llvm.intr.{exp,exp2,log,log2,log10,sin,cos,sincos,tan,asin,acos,atan,atan2,sinh,cosh,tanh}", elementwise=True)
op("llvm.intr.{ceil,floor,trunc,round,roundeven,rint,nearbyint,pow,powi}", elementwise=True, whole_numbers=True)

op("llvm.{sext,zext,trunc,sitofp,uitofp}", elementwise=True, cast=True)
op("llvm.{,intr.experimental.constrained.}{fpext,fptrunc}", elementwise=True, cast=True)
op("llvm.{fptosi,fptoui}", elementwise=True, cast=True, whole_numbers=True)

op("llvm.{bitcast,shufflevector,extractvalue,insertvalue}", moves=ALL_OPERANDS)
op("llvm.intr.vector.{interleave2,deinterleave2}", moves=ALL_OPERANDS)
op("llvm.extractelement", moves=slice(1), roles={1: Role.INDEX})
op("llvm.insertelement", moves=slice(2), roles={2: Role.INDEX})
op("llvm.intr.{vector,vp}.reduce.{add,mul,and,or,xor,smax,smin,umax,umin,fadd,fmul,fmax,fmin,fmaximum,fminimum}")

op("llvm.{getelementptr,addrspacecast,inttoptr,ptrtoint,mlir.addressof}", "llvm.intr.stacksave")
op("llvm.alloca", effects=Effect.ALLOCATE, roles={0: Role.SIZE})
op("llvm.intr.stackrestore", effects=Effect.FREE)
op("llvm.intr.lifetime.{start,end}", effects=Effect.WRITE)
op("llvm.load", "llvm.intr.masked.{load,gather,expandload}", may_trap=True, effects=Effect.READ)
op("llvm.store", "llvm.intr.masked.{store,scatter,compressstore}", may_trap=True, effects=Effect.WRITE)
op("llvm.intr.memset", may_trap=True, effects=Effect.WRITE)
op("llvm.{atomicrmw,cmpxchg}", "llvm.intr.{memcpy,memmove}", may_trap=True, effects=Effect.READ | Effect.WRITE)
op("llvm.fence", effects=Effect.CONTROL)
