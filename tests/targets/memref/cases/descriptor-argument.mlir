// Right: the descriptor argument becomes a base, extents and strides.
// Made by Triton 3.9.
module {
  tt.func public @descriptor_argument(%tile: !tt.tensordesc<16x32xf32>, %tile.shape.0: i32, %tile.shape.1: i32, %tile.stride.0: i64, %tile.stride.1: i64) attributes {noinline = false} {
    %cst = arith.constant dense<1.000000e+00> : tensor<16x32xf32>
    %c0_i32 = arith.constant 0 : i32
    %0 = tt.descriptor_load %tile[%c0_i32, %c0_i32] : !tt.tensordesc<16x32xf32> -> tensor<16x32xf32>
    %1 = arith.addf %0, %cst : tensor<16x32xf32>
    tt.descriptor_store %tile[%c0_i32, %c0_i32], %1 : !tt.tensordesc<16x32xf32>, tensor<16x32xf32>
    tt.return
  }
}
