// Right: the load is four runs of 64 elements.
// Made by Triton 3.9.
module {
  tt.func public @flat_index_with_program_id(%src: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %dst: !tt.ptr<f32> {tt.divisibility = 16 : i32}) attributes {noinline = false} {
    %cst = arith.constant dense<512> : tensor<256xi32>
    %cst_0 = arith.constant dense<8> : tensor<256xi32>
    %cst_1 = arith.constant dense<64> : tensor<256xi32>
    %i = arith.constant 256 : i32
    %i_2 = tt.get_program_id x : i32
    %i_3 = arith.muli %i_2, %i : i32
    %i_4 = tt.make_range {end = 256 : i32, start = 0 : i32} : tensor<256xi32>
    %i_5 = tt.splat %i_3 : i32 -> tensor<256xi32>
    %i_6 = arith.addi %i_5, %i_4 : tensor<256xi32>
    %0 = tt.splat %dst : !tt.ptr<f32> -> tensor<256x!tt.ptr<f32>>
    %1 = tt.addptr %0, %i_6 : tensor<256x!tt.ptr<f32>>, tensor<256xi32>
    %2 = arith.remsi %i_6, %cst_1 : tensor<256xi32>
    %3 = tt.splat %src : !tt.ptr<f32> -> tensor<256x!tt.ptr<f32>>
    %4 = tt.addptr %3, %2 : tensor<256x!tt.ptr<f32>>, tensor<256xi32>
    %5 = arith.divsi %i_6, %cst_1 : tensor<256xi32>
    %6 = arith.remsi %5, %cst_0 : tensor<256xi32>
    %7 = arith.muli %6, %cst : tensor<256xi32>
    %8 = tt.addptr %4, %7 : tensor<256x!tt.ptr<f32>>, tensor<256xi32>
    %9 = arith.divsi %i_6, %cst : tensor<256xi32>
    %10 = arith.muli %9, %cst_1 : tensor<256xi32>
    %11 = tt.addptr %8, %10 : tensor<256x!tt.ptr<f32>>, tensor<256xi32>
    %12 = tt.load %11 : tensor<256x!tt.ptr<f32>>
    tt.store %1, %12 : tensor<256x!tt.ptr<f32>>
    tt.return
  }
}
