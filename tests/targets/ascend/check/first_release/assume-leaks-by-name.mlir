func.func @shifted(%arg0: !pto.ptr<f32, ub>, %arg1: !pto.ptr<f32, ub>, %arg2: index) {
  %c0 = arith.constant 0 : index
  pto.vecscope {
    %v0 = pto.vlds %arg0[%arg2] : !pto.ptr<f32, ub> -> !pto.vreg<64xf32>
    %all = pto.pset_b32 "PAT_ALL" : !pto.mask<b32>
    pto.vsts %v0, %arg1[%c0], %all : !pto.vreg<64xf32>, !pto.ptr<f32, ub>, !pto.mask<b32>
  }
  return
}
func.func @head(%arg0: !pto.ptr<f32, ub>, %arg1: !pto.ptr<f32, ub>, %arg2: index) {
  %c0 = arith.constant 0 : index
  pto.vecscope {
    %v0_1 = pto.vlds %arg0[%c0] : !pto.ptr<f32, ub> -> !pto.vreg<64xf32>
    %all_1 = pto.pset_b32 "PAT_ALL" : !pto.mask<b32>
    pto.vsts %v0_1, %arg1[%arg2], %all_1 : !pto.vreg<64xf32>, !pto.ptr<f32, ub>, !pto.mask<b32>
  }
  return
}
