func.func private @copy(%x: !pto.ptr<f32, ub>, %out: !pto.ptr<f32, ub>, %n: index) {
  %c0 = arith.constant 0 : index
  pto.vecscope {
    %v_1 = pto.vlds %x[%c0] : !pto.ptr<f32, ub> -> !pto.vreg<64xf32>
    %all = pto.pset_b32 "PAT_ALL" : !pto.mask<b32>
    pto.vsts %v_1, %out[%c0], %all : !pto.vreg<64xf32>, !pto.ptr<f32, ub>, !pto.mask<b32>
  }
  return
}
func.func @whole(%x: !pto.ptr<f32, ub>, %out: !pto.ptr<f32, ub>) {
  %c64 = arith.constant 64 : index
  func.call @copy(%x, %out, %c64) : (!pto.ptr<f32, ub>, !pto.ptr<f32, ub>, index) -> ()
  return
}
func.func @tail(%x: !pto.ptr<f32, ub>, %out: !pto.ptr<f32, ub>) {
  %c10 = arith.constant 10 : index
  func.call @copy(%x, %out, %c10) : (!pto.ptr<f32, ub>, !pto.ptr<f32, ub>, index) -> ()
  return
}
