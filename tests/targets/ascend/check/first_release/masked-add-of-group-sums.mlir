module attributes {pto.target_arch = "a5", pto.kernel_kind = #pto.kernel_kind<vector>} {
  func.func @sums(%a: !pto.ptr<f32, ub>, %b: !pto.ptr<f32, ub>, %out: !pto.ptr<f32, ub>, %n: index) {
    %c8 = arith.constant 8 : index
    %c8_i32 = arith.constant 8 : i32
    %c0_i32 = arith.constant 0 : i32
    %c0 = arith.constant 0 : index
    %c64 = arith.constant 64 : index
    pto.vecscope {
      %x_1 = pto.vlds %a[%c0] : !pto.ptr<f32, ub> -> !pto.vreg<64xf32>
      %y_1 = pto.vlds %b[%c0] : !pto.ptr<f32, ub> -> !pto.vreg<64xf32>
      %all_1 = pto.pset_b32 "PAT_ALL" : !pto.mask<b32>
      %s_1 = pto.vcgadd %x_1, %all_1 : !pto.vreg<64xf32>, !pto.mask<b32> -> !pto.vreg<64xf32>
      %t_1 = pto.vcgadd %y_1, %all_1 : !pto.vreg<64xf32>, !pto.mask<b32> -> !pto.vreg<64xf32>
      %offset = arith.maxsi %n, %c0 : index
      %offset_1 = arith.minsi %offset, %c8 : index
      %n_1 = arith.index_cast %offset_1 : index to i32
      %mask, %n_2 = pto.plt_b32 %n_1 : i32 -> !pto.mask<b32>, i32
      %u_1 = pto.vadd %s_1, %t_1, %mask : !pto.vreg<64xf32>, !pto.vreg<64xf32>, !pto.mask<b32> -> !pto.vreg<64xf32>
      %align = pto.init_align : !pto.align
      %align_1, %at = pto.vstus %align, %c8_i32, %u_1, %out : !pto.align, i32, !pto.vreg<64xf32>, !pto.ptr<f32, ub> -> !pto.align, !pto.ptr<f32, ub>
      pto.vstas %align_1, %at, %c0_i32 : !pto.align, !pto.ptr<f32, ub>, i32
    }
    return
  }
}
