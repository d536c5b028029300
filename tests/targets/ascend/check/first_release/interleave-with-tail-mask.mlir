module attributes {pto.target_arch = "a5", pto.kernel_kind = #pto.kernel_kind<vector>} {
  func.func @pairs(%re: !pto.ptr<f32, ub>, %im: !pto.ptr<f32, ub>, %out: !pto.ptr<f32, ub>) {
    %c0_i32 = arith.constant 0 : i32
    %c40_i32 = arith.constant 40 : i32
    %c64_i32 = arith.constant 64 : i32
    %c0 = arith.constant 0 : index
    %c16 = arith.constant 16 : index
    %c40 = arith.constant 40 : index
    %c64 = arith.constant 64 : index
    pto.vecscope {
      %a_1 = pto.vlds %re[%c0] : !pto.ptr<f32, ub> -> !pto.vreg<64xf32>
      %b_1 = pto.vlds %im[%c0] : !pto.ptr<f32, ub> -> !pto.vreg<64xf32>
      %low_1, %low_2 = pto.vintlv %a_1, %b_1 : !pto.vreg<64xf32>, !pto.vreg<64xf32> -> !pto.vreg<64xf32>, !pto.vreg<64xf32>
      %lanes = pto.vbr %c0_i32 : i32 -> !pto.vreg<64xui32>
      %mask, %n = pto.plt_b32 %c40_i32 : i32 -> !pto.mask<b32>, i32
      %lanes_1 = pto.vbitcast %lanes : !pto.vreg<64xui32> -> !pto.vreg<64xf32>
      %low_3 = pto.vsel %low_1, %lanes_1, %mask : !pto.vreg<64xf32>, !pto.vreg<64xf32>, !pto.mask<b32> -> !pto.vreg<64xf32>
      %align = pto.init_align : !pto.align
      %align_1, %at = pto.vstus %align, %c64_i32, %low_3, %out : !pto.align, i32, !pto.vreg<64xf32>, !pto.ptr<f32, ub> -> !pto.align, !pto.ptr<f32, ub>
      pto.vstas %align_1, %at, %c0_i32 : !pto.align, !pto.ptr<f32, ub>, i32
      %mask_1 = pto.pset_b32 "PAT_VL16" : !pto.mask<b32>
      pto.vsts %low_2, %out[%c64], %mask_1 : !pto.vreg<64xf32>, !pto.ptr<f32, ub>, !pto.mask<b32>
    }
    return
  }
}
