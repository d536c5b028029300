func.func @k(%x: !pto.ptr<f32, ub>, %out: !pto.ptr<f32, ub>) {
  %c64 = arith.constant 64 : index
  %c128 = arith.constant 128 : index
  %c192 = arith.constant 192 : index
  %cm128 = arith.constant -128 : index
  %cm192 = arith.constant -192 : index
  %c2 = arith.constant 2 : i32
  %c6 = arith.constant 6 : i32
  %c1 = arith.constant 1 : i32
  %c24 = arith.constant 24 : i32
  %c256 = arith.constant 256 : index
  %golden = arith.constant 1103515245 : i32
  pto.vecscope {
    %all = pto.pset_b32 "PAT_ALL" : !pto.mask<b32>
    scf.for %row = %c2 to %c6 step %c1 : i32 {
      %hash = arith.muli %row, %golden : i32
      %top = arith.shrui %hash, %c24 : i32
      %n = arith.index_cast %top : i32 to index
      %r = arith.index_cast %row : i32 to index
      %at = arith.muli %r, %c256 : index
      %v_1 = pto.vlds %x[%at] : !pto.ptr<f32, ub> -> !pto.vreg<64xf32>
      %offset = arith.addi %at, %c64 : index
      %v_2 = pto.vlds %x[%offset] : !pto.ptr<f32, ub> -> !pto.vreg<64xf32>
      %offset_1 = arith.addi %at, %c128 : index
      %v_3 = pto.vlds %x[%offset_1] : !pto.ptr<f32, ub> -> !pto.vreg<64xf32>
      %offset_2 = arith.addi %at, %c192 : index
      %v_4 = pto.vlds %x[%offset_2] : !pto.ptr<f32, ub> -> !pto.vreg<64xf32>
      %offset_3 = arith.minsi %n, %c192 : index
      %offset_4 = arith.addi %offset_3, %cm128 : index
      %n_1 = arith.index_cast %offset_4 : index to i32
      %mask, %n_2 = pto.plt_b32 %n_1 : i32 -> !pto.mask<b32>, i32
      %offset_5 = arith.maxsi %n, %c192 : index
      %offset_6 = arith.minsi %offset_5, %c256 : index
      %offset_7 = arith.addi %offset_6, %cm192 : index
      %n_3 = arith.index_cast %offset_7 : index to i32
      %mask_1, %n_4 = pto.plt_b32 %n_3 : i32 -> !pto.mask<b32>, i32
      pto.vsts %v_1, %out[%at], %all : !pto.vreg<64xf32>, !pto.ptr<f32, ub>, !pto.mask<b32>
      pto.vsts %v_2, %out[%offset], %all : !pto.vreg<64xf32>, !pto.ptr<f32, ub>, !pto.mask<b32>
      pto.vsts %v_3, %out[%offset_1], %mask : !pto.vreg<64xf32>, !pto.ptr<f32, ub>, !pto.mask<b32>
      pto.vsts %v_4, %out[%offset_2], %mask_1 : !pto.vreg<64xf32>, !pto.ptr<f32, ub>, !pto.mask<b32>
    }
  }
  return
}
