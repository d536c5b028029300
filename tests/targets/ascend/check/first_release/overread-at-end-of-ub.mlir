func.func @k(%out: !pto.ptr<f32, ub>, %n: index) {
  %c64 = arith.constant 64 : index
  %c128 = arith.constant 128 : index
  %c192 = arith.constant 192 : index
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  %base = arith.constant 261120 : i64
  %one = arith.constant 1.0 : f32
  %x = pto.castptr %base : i64 -> !pto.ptr<f32, ub>
  pto.vecscope {
    %lanes = pto.vbr %one : f32 -> !pto.vreg<64xf32>
    %all = pto.pset_b32 "PAT_ALL" : !pto.mask<b32>
    pto.vsts %lanes, %x[%c0], %all : !pto.vreg<64xf32>, !pto.ptr<f32, ub>, !pto.mask<b32>
    pto.vsts %lanes, %x[%c64], %all : !pto.vreg<64xf32>, !pto.ptr<f32, ub>, !pto.mask<b32>
    pto.vsts %lanes, %x[%c128], %all : !pto.vreg<64xf32>, !pto.ptr<f32, ub>, !pto.mask<b32>
    pto.vsts %lanes, %x[%c192], %all : !pto.vreg<64xf32>, !pto.ptr<f32, ub>, !pto.mask<b32>
    pto.mem_bar "VST_VLD"
    %mask = pto.pset_b32 "PAT_VL16" : !pto.mask<b32>
    scf.for %i = %c0 to %n step %c1 {
      %at = arith.muli %i, %c16 : index
      %v_1 = pto.vlds %x[%at] : !pto.ptr<f32, ub> -> !pto.vreg<64xf32>
      pto.vsts %v_1, %out[%at], %mask : !pto.vreg<64xf32>, !pto.ptr<f32, ub>, !pto.mask<b32>
    }
  }
  return
}
