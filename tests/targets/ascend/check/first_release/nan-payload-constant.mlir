func.func @k(%x: !pto.ptr<f16, ub>, %out: !pto.ptr<f16, ub>) {
  %c0x7E00_f16 = arith.constant 0x7E00 : f16
  %c0xFE00_f16 = arith.constant 0xFE00 : f16
  %c0 = arith.constant 0 : index
  %c128 = arith.constant 128 : index
  %low15 = arith.constant 0x7FFF : f16
  %ones = arith.constant 0xFFFF : f16
  pto.vecscope {
    %v_1 = pto.vlds %x[%c0] : !pto.ptr<f16, ub> -> !pto.vreg<128xf16>
    %lanes = pto.vbr %c0x7E00_f16 : f16 -> !pto.vreg<128xf16>
    %all = pto.pset_b16 "PAT_ALL" : !pto.mask<b16>
    %v_2 = pto.vbitcast %v_1 : !pto.vreg<128xf16> -> !pto.vreg<128xui16>
    %lanes_1 = pto.vbitcast %lanes : !pto.vreg<128xf16> -> !pto.vreg<128xui16>
    %ai_1 = pto.vand %v_2, %lanes_1, %all : !pto.vreg<128xui16>, !pto.vreg<128xui16>, !pto.mask<b16> -> !pto.vreg<128xui16>
    %ai_2 = pto.vbitcast %ai_1 : !pto.vreg<128xui16> -> !pto.vreg<128xf16>
    pto.vsts %ai_2, %out[%c0], %all : !pto.vreg<128xf16>, !pto.ptr<f16, ub>, !pto.mask<b16>
    %lanes_2 = pto.vbr %c0xFE00_f16 : f16 -> !pto.vreg<128xf16>
    pto.vsts %lanes_2, %out[%c128], %all : !pto.vreg<128xf16>, !pto.ptr<f16, ub>, !pto.mask<b16>
  }
  return
}
