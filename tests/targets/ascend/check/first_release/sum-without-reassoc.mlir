module attributes {pto.target_arch = "a5", pto.kernel_kind = #pto.kernel_kind<vector>} {
  func.func @ordered_sum(%x: !pto.ptr<f32, ub>, %y: !pto.ptr<f32, ub>) {
    %c64 = arith.constant 64 : index
    %c0 = arith.constant 0 : index
    %c128 = arith.constant 128 : index
    pto.vecscope {
      %v_1 = pto.vlds %x[%c0] : !pto.ptr<f32, ub> -> !pto.vreg<64xf32>
      %v_2 = pto.vlds %x[%c64] : !pto.ptr<f32, ub> -> !pto.vreg<64xf32>
      %all_1 = pto.pset_b32 "PAT_ALL" : !pto.mask<b32>
      %s_1 = pto.vadd %v_1, %v_2, %all_1 : !pto.vreg<64xf32>, !pto.vreg<64xf32>, !pto.mask<b32> -> !pto.vreg<64xf32>
      %s_2 = pto.vcadd %s_1, %all_1 : !pto.vreg<64xf32>, !pto.mask<b32> -> !pto.vreg<64xf32>
      pto.vsts %s_2, %y[%c0], %all_1 {dist = "1PT_B32"} : !pto.vreg<64xf32>, !pto.ptr<f32, ub>, !pto.mask<b32>
    }
    return
  }
}
