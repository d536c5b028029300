module attributes {pto.target_arch = "a5", pto.kernel_kind = #pto.kernel_kind<vector>} {
  func.func @load_then_block_load(%x: !pto.ptr<i8, ub>, %y: !pto.ptr<i8, ub>) {
    %c0_i16 = arith.constant 0 : i16
    %c0 = arith.constant 0 : index
    %k3 = arith.constant 8 : i16
    %c256 = arith.constant 256 : index
    pto.vecscope {
      %v1_1 = pto.vlds %x[%c0] : !pto.ptr<i8, ub> -> !pto.vreg<256xi8>
      %all = pto.pset_b8 "PAT_ALL" : !pto.mask<b8>
      pto.vsts %v1_1, %y[%c0], %all : !pto.vreg<256xi8>, !pto.ptr<i8, ub>, !pto.mask<b8>
      %v2_1 = pto.vsldb %x, %k3, %c0_i16, %all : !pto.ptr<i8, ub>, i16, i16, !pto.mask<b8> -> !pto.vreg<256xi8>
      pto.vsts %v2_1, %y[%c256], %all : !pto.vreg<256xi8>, !pto.ptr<i8, ub>, !pto.mask<b8>
    }
    return
  }
}
