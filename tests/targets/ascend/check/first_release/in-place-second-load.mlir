module attributes {pto.target_arch = "a5", pto.kernel_kind = #pto.kernel_kind<vector>} {
  func.func @in_place(%x: !pto.ptr<f16, ub>, %wide: !pto.ptr<f32, ub>) {
    %c64 = arith.constant 64 : index
    %cm64 = arith.constant -64 : index
    %c0_i32 = arith.constant 0 : i32
    %c0 = arith.constant 0 : index
    %c128 = arith.constant 128 : index
    %c1024 = arith.constant 1024 : index
    pto.vecscope {
      %all = pto.pset_b16 "PAT_ALL" : !pto.mask<b16>
      scf.for %i = %c0 to %c1024 step %c128 {
        %v_1 = pto.vlds %x[%i] : !pto.ptr<f16, ub> -> !pto.vreg<128xf16>
        %v_2 = pto.vlds %x[%i] {dist = "UNPK_B16"} : !pto.ptr<f16, ub> -> !pto.vreg<128xf16>
        %offset = arith.addi %i, %c64 : index
        %v_3 = pto.vlds %x[%offset] {dist = "UNPK_B16"} : !pto.ptr<f16, ub> -> !pto.vreg<128xf16>
        %sq_1 = pto.vmul %v_1, %v_1, %all : !pto.vreg<128xf16>, !pto.vreg<128xf16>, !pto.mask<b16> -> !pto.vreg<128xf16>
        %d_1 = pto.vadd %sq_1, %v_1, %all : !pto.vreg<128xf16>, !pto.vreg<128xf16>, !pto.mask<b16> -> !pto.vreg<128xf16>
        pto.vsts %d_1, %x[%i], %all : !pto.vreg<128xf16>, !pto.ptr<f16, ub>, !pto.mask<b16>
        %w_1 = pto.vcvt %v_2, %all {part = "EVEN"} : !pto.vreg<128xf16>, !pto.mask<b16> -> !pto.vreg<64xf32>
        %w_2 = pto.vcvt %v_3, %all {part = "EVEN"} : !pto.vreg<128xf16>, !pto.mask<b16> -> !pto.vreg<64xf32>
        %align = pto.init_align : !pto.align
        %offset_1 = arith.minsi %i, %c64 : index
        %n = arith.index_cast %offset_1 : index to i32
        %at = pto.addptr %wide, %i : !pto.ptr<f32, ub> -> !pto.ptr<f32, ub>
        %align_1, %at_1 = pto.vstus %align, %n, %w_1, %at : !pto.align, i32, !pto.vreg<64xf32>, !pto.ptr<f32, ub> -> !pto.align, !pto.ptr<f32, ub>
        %offset_2 = arith.maxsi %i, %c64 : index
        %offset_3 = arith.minsi %offset_2, %c128 : index
        %offset_4 = arith.addi %offset_3, %cm64 : index
        %n_1 = arith.index_cast %offset_4 : index to i32
        %align_2, %at_2 = pto.vstus %align_1, %n_1, %w_2, %at_1 : !pto.align, i32, !pto.vreg<64xf32>, !pto.ptr<f32, ub> -> !pto.align, !pto.ptr<f32, ub>
        pto.vstas %align_2, %at_2, %c0_i32 : !pto.align, !pto.ptr<f32, ub>, i32
      }
    }
    return
  }
}
