// Right: with --target memref, two strided copies.
// Made by Triton 3.9.
module {
  tt.func public @descriptor(%src: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %dst: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %rows: i32) attributes {noinline = false} {
    %cst = arith.constant dense<1.000000e+00> : tensor<32x32xf32>
    %c0_i32 = arith.constant 0 : i32
    %c32_i32 = arith.constant 32 : i32
    %c32_i64 = arith.constant 32 : i64
    %c1_i64 = arith.constant 1 : i64
    %a = tt.make_tensor_descriptor %src, [%rows, %c32_i32], [%c32_i64, %c1_i64] : <f32>, <32x32xf32>
    %b = tt.make_tensor_descriptor %dst, [%rows, %c32_i32], [%c32_i64, %c1_i64] : <f32>, <32x32xf32>
    %0 = tt.descriptor_load %a[%c0_i32, %c0_i32] : !tt.tensordesc<32x32xf32> -> tensor<32x32xf32>
    %1 = arith.addf %0, %cst : tensor<32x32xf32>
    tt.descriptor_store %b[%c0_i32, %c0_i32], %1 : !tt.tensordesc<32x32xf32>, tensor<32x32xf32>
    tt.return
  }
}
