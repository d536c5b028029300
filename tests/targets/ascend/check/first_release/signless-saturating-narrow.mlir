module attributes {pto.target_arch = "a5", pto.kernel_kind = #pto.kernel_kind<vector>} {
  func.func @narrow(%x: !pto.ptr<i32, ub>, %y: !pto.ptr<i16, ub>) {
    %c0 = arith.constant 0 : index
    pto.vecscope {
      %v_1 = pto.vlds %x[%c0] : !pto.ptr<i32, ub> -> !pto.vreg<64xi32>
      %all = pto.pset_b32 "PAT_ALL" : !pto.mask<b32>
      %v_2 = pto.vbitcast %v_1 : !pto.vreg<64xi32> -> !pto.vreg<64xsi32>
      %n_1 = pto.vcvt %v_2, %all {part = "EVEN", sat = "SAT"} : !pto.vreg<64xsi32>, !pto.mask<b32> -> !pto.vreg<128xui16>
      %n_2 = pto.vbitcast %n_1 : !pto.vreg<128xui16> -> !pto.vreg<128xi16>
      pto.vsts %n_2, %y[%c0], %all {dist = "PK_B32"} : !pto.vreg<128xi16>, !pto.ptr<i16, ub>, !pto.mask<b32>
    }
    return
  }
}
