module attributes {pto.target_arch = "a5", pto.kernel_kind = #pto.kernel_kind<vector>} {
  func.func @nested(%a: !pto.ptr<f32, ub>, %b: !pto.ptr<f32, ub>, %out: !pto.ptr<f32, ub>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %c3 = arith.constant 3 : index
    %c8 = arith.constant 8 : index
    %c64 = arith.constant 64 : index
    %c512 = arith.constant 512 : index
    pto.vecscope {
      %offset = arith.muli %c0, %c64 : index
      %offset_1 = arith.addi %offset, %c1 : index
      %at_1 = pto.addptr %a, %offset_1 : !pto.ptr<f32, ub> -> !pto.ptr<f32, ub>
      %align = pto.vldas %at_1 : !pto.ptr<f32, ub> -> !pto.align
      %offset_2 = arith.addi %offset, %c2 : index
      %at_2 = pto.addptr %a, %offset_2 : !pto.ptr<f32, ub> -> !pto.ptr<f32, ub>
      %align_1 = pto.vldas %at_2 : !pto.ptr<f32, ub> -> !pto.align
      %offset_3 = arith.addi %offset, %c3 : index
      %at_3 = pto.addptr %a, %offset_3 : !pto.ptr<f32, ub> -> !pto.ptr<f32, ub>
      %align_2 = pto.vldas %at_3 : !pto.ptr<f32, ub> -> !pto.align
      %all = pto.pset_b32 "PAT_ALL" : !pto.mask<b32>
      %stream_18, %stream_19, %stream_20, %stream_21, %stream_22, %stream_23 = scf.for %i = %c0 to %c8 step %c1 iter_args(%stream = %align, %stream_1 = %at_1, %stream_2 = %align_1, %stream_3 = %at_2, %stream_4 = %align_2, %stream_5 = %at_3) -> (!pto.align, !pto.ptr<f32, ub>, !pto.align, !pto.ptr<f32, ub>, !pto.align, !pto.ptr<f32, ub>) {
        %row = arith.muli %i, %c64 : index
        %r1 = arith.addi %row, %c1 : index
        %r2 = arith.addi %row, %c2 : index
        %r3 = arith.addi %row, %c3 : index
        %a1_1, %align_3, %at_4 = pto.vldus %stream_1, %stream, %c64 : !pto.ptr<f32, ub>, !pto.align, index -> !pto.vreg<64xf32>, !pto.align, !pto.ptr<f32, ub>
        %a2_1, %align_4, %at_5 = pto.vldus %stream_3, %stream_2, %c64 : !pto.ptr<f32, ub>, !pto.align, index -> !pto.vreg<64xf32>, !pto.align, !pto.ptr<f32, ub>
        %a3_1, %align_5, %at_6 = pto.vldus %stream_5, %stream_4, %c64 : !pto.ptr<f32, ub>, !pto.align, index -> !pto.vreg<64xf32>, !pto.align, !pto.ptr<f32, ub>
        %a12_1 = pto.vadd %a1_1, %a2_1, %all : !pto.vreg<64xf32>, !pto.vreg<64xf32>, !pto.mask<b32> -> !pto.vreg<64xf32>
        %left_1 = pto.vadd %a12_1, %a3_1, %all : !pto.vreg<64xf32>, !pto.vreg<64xf32>, !pto.mask<b32> -> !pto.vreg<64xf32>
        %base = arith.muli %i, %c512 : index
        %offset_4 = arith.muli %c0, %c64 : index
        %offset_5 = arith.addi %base, %offset_4 : index
        %offset_6 = arith.addi %offset_5, %c1 : index
        %at_7 = pto.addptr %b, %offset_6 : !pto.ptr<f32, ub> -> !pto.ptr<f32, ub>
        %align_6 = pto.vldas %at_7 : !pto.ptr<f32, ub> -> !pto.align
        %offset_7 = arith.addi %offset_5, %c2 : index
        %at_8 = pto.addptr %b, %offset_7 : !pto.ptr<f32, ub> -> !pto.ptr<f32, ub>
        %align_7 = pto.vldas %at_8 : !pto.ptr<f32, ub> -> !pto.align
        %offset_8 = arith.addi %offset_5, %c3 : index
        %at_9 = pto.addptr %b, %offset_8 : !pto.ptr<f32, ub> -> !pto.ptr<f32, ub>
        %align_8 = pto.vldas %at_9 : !pto.ptr<f32, ub> -> !pto.align
        %stream_12, %stream_13, %stream_14, %stream_15, %stream_16, %stream_17 = scf.for %j = %c0 to %c8 step %c1 iter_args(%stream_6 = %align_6, %stream_7 = %at_7, %stream_8 = %align_7, %stream_9 = %at_8, %stream_10 = %align_8, %stream_11 = %at_9) -> (!pto.align, !pto.ptr<f32, ub>, !pto.align, !pto.ptr<f32, ub>, !pto.align, !pto.ptr<f32, ub>) {
          %col = arith.muli %j, %c64 : index
          %at = arith.addi %base, %col : index
          %s1 = arith.addi %at, %c1 : index
          %s2 = arith.addi %at, %c2 : index
          %s3 = arith.addi %at, %c3 : index
          %b1_1, %align_9, %at_10 = pto.vldus %stream_7, %stream_6, %c64 : !pto.ptr<f32, ub>, !pto.align, index -> !pto.vreg<64xf32>, !pto.align, !pto.ptr<f32, ub>
          %b2_1, %align_10, %at_11 = pto.vldus %stream_9, %stream_8, %c64 : !pto.ptr<f32, ub>, !pto.align, index -> !pto.vreg<64xf32>, !pto.align, !pto.ptr<f32, ub>
          %b3_1, %align_11, %at_12 = pto.vldus %stream_11, %stream_10, %c64 : !pto.ptr<f32, ub>, !pto.align, index -> !pto.vreg<64xf32>, !pto.align, !pto.ptr<f32, ub>
          %b12_1 = pto.vadd %b1_1, %b2_1, %all : !pto.vreg<64xf32>, !pto.vreg<64xf32>, !pto.mask<b32> -> !pto.vreg<64xf32>
          %right_1 = pto.vadd %b12_1, %b3_1, %all : !pto.vreg<64xf32>, !pto.vreg<64xf32>, !pto.mask<b32> -> !pto.vreg<64xf32>
          %y_1 = pto.vmul %left_1, %right_1, %all : !pto.vreg<64xf32>, !pto.vreg<64xf32>, !pto.mask<b32> -> !pto.vreg<64xf32>
          pto.vsts %y_1, %out[%at], %all : !pto.vreg<64xf32>, !pto.ptr<f32, ub>, !pto.mask<b32>
          scf.yield %align_9, %at_10, %align_10, %at_11, %align_11, %at_12 : !pto.align, !pto.ptr<f32, ub>, !pto.align, !pto.ptr<f32, ub>, !pto.align, !pto.ptr<f32, ub>
        }
        scf.yield %align_3, %at_4, %align_4, %at_5, %align_5, %at_6 : !pto.align, !pto.ptr<f32, ub>, !pto.align, !pto.ptr<f32, ub>, !pto.align, !pto.ptr<f32, ub>
      }
    }
    return
  }
}
