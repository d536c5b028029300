// Right: the output compiles with the documented passes, or the plan warns.
// Made by Triton 3.9.
module {
  tt.func public @to_fp8(%src: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %dst: !tt.ptr<f8E4M3FN> {tt.divisibility = 16 : i32}) attributes {noinline = false} {
    %i = tt.make_range {end = 32 : i32, start = 0 : i32} : tensor<32xi32>
    %0 = tt.splat %dst : !tt.ptr<f8E4M3FN> -> tensor<32x!tt.ptr<f8E4M3FN>>
    %1 = tt.addptr %0, %i : tensor<32x!tt.ptr<f8E4M3FN>>, tensor<32xi32>
    %2 = tt.splat %src : !tt.ptr<f32> -> tensor<32x!tt.ptr<f32>>
    %3 = tt.addptr %2, %i : tensor<32x!tt.ptr<f32>>, tensor<32xi32>
    %4 = tt.load %3 : tensor<32x!tt.ptr<f32>>
    %5 = tt.fp_to_fp %4, rounding = rtne : tensor<32xf32> -> tensor<32xf8E4M3FN>
    tt.store %1, %5 : tensor<32x!tt.ptr<f8E4M3FN>>
    tt.return
  }
}
