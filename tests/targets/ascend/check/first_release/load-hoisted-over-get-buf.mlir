func.func @k(%s: !pto.ptr<f32, ub>, %out: !pto.ptr<f32, ub>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c64 = arith.constant 64 : index
  %scale_1 = pto.vlds %s[%c0] : !pto.ptr<f32, ub> -> !pto.vreg<64xf32>
  %all = pto.pset_b32 "PAT_ALL" : !pto.mask<b32>
  scf.for %i = %c0 to %c4 step %c1 {
    pto.get_buf "PIPE_V", 0, 0
    %at = arith.muli %i, %c64 : index
    pto.vsts %scale_1, %out[%at], %all : !pto.vreg<64xf32>, !pto.ptr<f32, ub>, !pto.mask<b32>
  }
  return
}
