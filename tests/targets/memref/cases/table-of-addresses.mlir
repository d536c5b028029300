// Right: one scalar load and two strided copies.
// Made by Triton 3.9.
module {
  tt.func public @table_of_addresses(%table: !tt.ptr<i64> {tt.divisibility = 16 : i32}, %dst: !tt.ptr<f32> {tt.divisibility = 16 : i32}) attributes {noinline = false} {
    %i = tt.make_range {end = 32 : i32, start = 0 : i32} : tensor<32xi32>
    %0 = tt.splat %dst : !tt.ptr<f32> -> tensor<32x!tt.ptr<f32>>
    %1 = tt.addptr %0, %i : tensor<32x!tt.ptr<f32>>, tensor<32xi32>
    %2 = tt.load %table : !tt.ptr<i64>
    %3 = tt.int_to_ptr %2 : i64 -> !tt.ptr<f32>
    %4 = tt.splat %3 : !tt.ptr<f32> -> tensor<32x!tt.ptr<f32>>
    %5 = tt.addptr %4, %i : tensor<32x!tt.ptr<f32>>, tensor<32xi32>
    %6 = tt.load %5 : tensor<32x!tt.ptr<f32>>
    tt.store %1, %6 : tensor<32x!tt.ptr<f32>>
    tt.return
  }
}
