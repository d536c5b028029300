module attributes {pto.target_arch = "a5", pto.kernel_kind = #pto.kernel_kind<vector>} {
  func.func @keep(%x: !pto.ptr<f8E4M3FN, ub>, %y: !pto.ptr<f8E4M3FN, ub>, %n: index) {
    %c0_i16 = arith.constant 0 : i16
    %c31_i16 = arith.constant 31 : i16
    %c32 = arith.constant 32 : index
    %c0 = arith.constant 0 : index
    pto.vecscope {
      %v_1 = pto.vlds %x[%c0] : !pto.ptr<f8E4M3FN, ub> -> !pto.vreg<256xf8E4M3FN>
      %lanes = pto.vci %c0_i16 {order = "ASC"} : i16 -> !pto.vreg<128xui16>
      %lanes_1 = pto.vbr %c31_i16 : i16 -> !pto.vreg<128xui16>
      %all = pto.pset_b16 "PAT_ALL" : !pto.mask<b16>
      %lanes_2 = pto.vand %lanes, %lanes_1, %all : !pto.vreg<128xui16>, !pto.vreg<128xui16>, !pto.mask<b16> -> !pto.vreg<128xui16>
      %offset = arith.maxsi %n, %c0 : index
      %offset_1 = arith.minsi %offset, %c32 : index
      %n_1 = arith.index_cast %offset_1 : index to i16
      %mask = pto.vcmps %lanes_2, %n_1, %all, "lt" : !pto.vreg<128xui16>, i16, !pto.mask<b16> -> !pto.mask<b16>
      %mask_1 = pto.pbitcast %mask : !pto.mask<b16> -> !pto.mask<b8>
      %mask_2, %mask_3 = pto.pdintlv_b8 %mask_1, %mask_1 : !pto.mask<b8>, !pto.mask<b8> -> !pto.mask<b8>, !pto.mask<b8>
      pto.sprclr "AR"
      %align = pto.init_align : !pto.align
      %v_2 = pto.vsqz %v_1, %mask_2 : !pto.vreg<256xf8E4M3FN>, !pto.mask<b8> -> !pto.vreg<256xf8E4M3FN>
      %align_1 = pto.vstur %align, %v_2, %y, "POST_UPDATE" : !pto.align, !pto.vreg<256xf8E4M3FN>, !pto.ptr<f8E4M3FN, ub> -> !pto.align
      pto.vstar %align_1, %y : !pto.align, !pto.ptr<f8E4M3FN, ub>
    }
    return
  }
}
