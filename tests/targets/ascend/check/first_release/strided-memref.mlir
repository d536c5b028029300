module attributes {pto.target_arch = "a5", pto.kernel_kind = #pto.kernel_kind<vector>} {
  func.func @every_second(%x: memref<64xf32, strided<[2]>, #pto.address_space<vec>>,
                          %y: !pto.ptr<f32, ub>) {
    %c0 = arith.constant 0 : index
    pto.vecscope {
      %v_1 = pto.vlds %x[%c0] : memref<64xf32, strided<[2]>, #pto.address_space<vec>> -> !pto.vreg<64xf32>
      %all = pto.pset_b32 "PAT_ALL" : !pto.mask<b32>
      pto.vsts %v_1, %y[%c0], %all : !pto.vreg<64xf32>, !pto.ptr<f32, ub>, !pto.mask<b32>
    }
    return
  }
}
