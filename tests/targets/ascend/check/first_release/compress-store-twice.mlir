module attributes {pto.target_arch = "a5", pto.kernel_kind = #pto.kernel_kind<vector>} {
  func.func @twice(%x: !pto.ptr<f32, ub>, %a: !pto.ptr<f32, ub>, %b: !pto.ptr<f32, ub>) {
    %c0 = arith.constant 0 : index
    %c64 = arith.constant 64 : index
    %zero = arith.constant 0.0 : f32
    pto.vecscope {
      %v_1 = pto.vlds %x[%c0] : !pto.ptr<f32, ub> -> !pto.vreg<64xf32>
      %all_1 = pto.pset_b32 "PAT_ALL" : !pto.mask<b32>
      %keep_1 = pto.vcmps %v_1, %zero, %all_1, "gt" : !pto.vreg<64xf32>, f32, !pto.mask<b32> -> !pto.mask<b32>
      pto.sprclr "AR"
      %align = pto.init_align : !pto.align
      %v_2 = pto.vsqz %v_1, %keep_1 : !pto.vreg<64xf32>, !pto.mask<b32> -> !pto.vreg<64xf32>
      %align_1 = pto.vstur %align, %v_2, %a, "POST_UPDATE" : !pto.align, !pto.vreg<64xf32>, !pto.ptr<f32, ub> -> !pto.align
      pto.vstar %align_1, %a : !pto.align, !pto.ptr<f32, ub>
      pto.sprclr "AR"
      %align_2 = pto.init_align : !pto.align
      %v_3 = pto.vsqz %v_1, %keep_1 : !pto.vreg<64xf32>, !pto.mask<b32> -> !pto.vreg<64xf32>
      %align_3 = pto.vstur %align_2, %v_3, %b, "POST_UPDATE" : !pto.align, !pto.vreg<64xf32>, !pto.ptr<f32, ub> -> !pto.align
      pto.vstar %align_3, %b : !pto.align, !pto.ptr<f32, ub>
    }
    return
  }
}
