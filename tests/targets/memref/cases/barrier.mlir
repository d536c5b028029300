// Right: plans, with the barrier dropped as gpu.barrier is.
// Made by Triton 3.9.
module {
  tt.func public @barrier(%src: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %dst: !tt.ptr<f32> {tt.divisibility = 16 : i32}) attributes {noinline = false} {
    %i = tt.make_range {end = 32 : i32, start = 0 : i32} : tensor<32xi32>
    %0 = tt.splat %dst : !tt.ptr<f32> -> tensor<32x!tt.ptr<f32>>
    %1 = tt.addptr %0, %i : tensor<32x!tt.ptr<f32>>, tensor<32xi32>
    %2 = tt.splat %src : !tt.ptr<f32> -> tensor<32x!tt.ptr<f32>>
    %3 = tt.addptr %2, %i : tensor<32x!tt.ptr<f32>>, tensor<32xi32>
    %4 = tt.load %3 : tensor<32x!tt.ptr<f32>>
    tt.store %1, %4 : tensor<32x!tt.ptr<f32>>
    ttg.barrier all
    tt.return
  }
}
