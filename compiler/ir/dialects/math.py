"""The records of the `math` dialect."""

from mxfuzz.compiler.ir.facts import op

op("math.{absi,ctlz,cttz,ctpop}", elementwise=True)
op("math.ipowi", elementwise=True, may_trap=True)

op("math.{absf,copysign,clampf,fma,sqrt,rsqrt,cbrt,isfinite,isinf,isnan,isnormal}", elementwise=True)
op("math.{exp,exp2,expm1,log,log2,log10,log1p,erf,erfc}", elementwise=True)
op("math.{,a}{sin,cos,tan}{,h}", "math.{atan2,sincos}", elementwise=True)
op("math.{ceil,floor,trunc,round,roundeven,powf,fpowi}", elementwise=True, whole_numbers=True)
