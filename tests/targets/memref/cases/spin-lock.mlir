// Right: the output passes --buffer-deallocation-pipeline.
// Made by Triton 3.9.
module {
  tt.func public @spin_lock(%lock: !tt.ptr<i32> {tt.divisibility = 16 : i32}, %dst: !tt.ptr<f32> {tt.divisibility = 16 : i32}) attributes {noinline = false} {
    %true = arith.constant true
    %cst = arith.constant dense<1.000000e+00> : tensor<32xf32>
    %c1_i32 = arith.constant 1 : i32
    %c0_i32 = arith.constant 0 : i32
    %i = tt.make_range {end = 32 : i32, start = 0 : i32} : tensor<32xi32>
    scf.while : () -> () {
      %5 = tt.atomic_cas acq_rel, gpu, %lock, %c0_i32, %c1_i32 : (!tt.ptr<i32>, i32, i32) -> i32
      %6 = arith.cmpi eq, %5, %c1_i32 : i32
      scf.condition(%6)
    } do {
      scf.yield
    }
    %0 = tt.splat %dst : !tt.ptr<f32> -> tensor<32x!tt.ptr<f32>>
    %1 = tt.addptr %0, %i : tensor<32x!tt.ptr<f32>>, tensor<32xi32>
    %2 = tt.load %1 : tensor<32x!tt.ptr<f32>>
    %3 = arith.addf %2, %cst : tensor<32xf32>
    tt.store %1, %3 : tensor<32x!tt.ptr<f32>>
    %4 = tt.atomic_rmw exch, acq_rel, gpu, %lock, %c0_i32, %true : (!tt.ptr<i32>, i32, i1) -> i32
    tt.return
  }
}
