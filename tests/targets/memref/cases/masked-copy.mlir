// Right: the chosen lowering is no slower natively than --forbid copy.
// Made by Triton 3.9.
module {
  tt.func public @masked_copy(%src: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %dst: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32) attributes {noinline = false} {
    %i = arith.constant 1024 : i32
    %i_0 = tt.get_program_id x : i32
    %i_1 = arith.muli %i_0, %i : i32
    %i_2 = tt.make_range {end = 1024 : i32, start = 0 : i32} : tensor<1024xi32>
    %i_3 = tt.splat %i_1 : i32 -> tensor<1024xi32>
    %i_4 = arith.addi %i_3, %i_2 : tensor<1024xi32>
    %0 = tt.splat %dst : !tt.ptr<f32> -> tensor<1024x!tt.ptr<f32>>
    %1 = tt.addptr %0, %i_4 : tensor<1024x!tt.ptr<f32>>, tensor<1024xi32>
    %2 = tt.splat %src : !tt.ptr<f32> -> tensor<1024x!tt.ptr<f32>>
    %3 = tt.addptr %2, %i_4 : tensor<1024x!tt.ptr<f32>>, tensor<1024xi32>
    %4 = tt.splat %n : i32 -> tensor<1024xi32>
    %5 = arith.cmpi slt, %i_4, %4 : tensor<1024xi32>
    %6 = tt.load %3, %5 : tensor<1024x!tt.ptr<f32>>
    tt.store %1, %6, %5 : tensor<1024x!tt.ptr<f32>>
    tt.return
  }
}
