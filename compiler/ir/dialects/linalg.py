"""The records of the `linalg` dialect. The effects are those on memrefs: on tensors these ops have none."""

from mxfuzz.compiler.ir.facts import Effect, Role, op

_UPDATE = Effect.READ | Effect.WRITE

op(
    "linalg.{map,reduce,transpose,broadcast,fill,copy,elementwise,elemwise_unary,elemwise_binary}",
    "linalg.{add,sub,mul,div,div_unsigned,max,min,powf,select}",
    "linalg.{abs,ceil,floor,round,negf,exp,log,sqrt,rsqrt,square,reciprocal,tanh,erf}",
    structured=True,
    may_trap=True,
    effects=_UPDATE,
)
op(
    "linalg.{generic,contract,dot,batch_reduce_matmul,quantized_matmul,quantized_batch_matmul}",
    "linalg.{,batch_}{matmul,matmul_transpose_a,matmul_transpose_b,matvec,vecmat,mmt4d}",
    "linalg.conv_1d{,_ncw_fcw,_nwc_wcf}",
    "linalg.conv_2d{,_ngchw_fgchw}",
    "linalg.conv_2d_{nchw_fchw,ngchw_gfchw,nhwc_fhwc,nhwc_hwcf,nhwgc_gfhwc}{,_q}",
    "linalg.conv_3d{,_ncdhw_fcdhw,_ndhwc_dhwcf,_ndhwc_dhwcf_q}",
    "linalg.depthwise_conv_1d_{ncw_cw,nwc_wc,nwc_wcm}",
    "linalg.depthwise_conv_2d_{nchw_chw,nhwc_hwc,nhwc_hwc_q,nhwc_hwcm,nhwc_hwcm_q}",
    "linalg.depthwise_conv_3d_{ncdhw_cdhw,ndhwc_dhwc,ndhwc_dhwcm}",
    "linalg.pooling_{nchw,ncw}_{max,sum}",
    "linalg.pooling_{nwc,nhwc}_{max,max_unsigned,min,min_unsigned,sum}",
    "linalg.pooling_ndhwc_{max,min,sum}",
    structured=True,
    has_own_maps=True,
    may_trap=True,
    effects=_UPDATE,
)
op("linalg.softmax", may_trap=True, same_sizes=True, hides_arithmetic=True, effects=_UPDATE)
op("linalg.{pack,unpack}", may_trap=True, effects=_UPDATE, index_operands=Role.SIZE)
op("linalg.index")
op("linalg.yield", terminator=True)
