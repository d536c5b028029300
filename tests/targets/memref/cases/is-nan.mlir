// Right: isnan becomes arith.cmpf uno.
// Made by Triton 3.9.
module {
  tt.func public @is_nan(%src: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %dst: !tt.ptr<f32> {tt.divisibility = 16 : i32}) attributes {noinline = false} {
    %cst = arith.constant dense<0.000000e+00> : tensor<32xf32>
    %cst_0 = arith.constant dense<0> : tensor<32xi32>
    %i = tt.make_range {end = 32 : i32, start = 0 : i32} : tensor<32xi32>
    %x = tt.splat %src : !tt.ptr<f32> -> tensor<32x!tt.ptr<f32>>
    %x_1 = tt.addptr %x, %i : tensor<32x!tt.ptr<f32>>, tensor<32xi32>
    %x_2 = tt.load %x_1 : tensor<32x!tt.ptr<f32>>
    %0 = tt.splat %dst : !tt.ptr<f32> -> tensor<32x!tt.ptr<f32>>
    %1 = tt.addptr %0, %i : tensor<32x!tt.ptr<f32>>, tensor<32xi32>
    %2 = tt.extern_elementwise %x_2 {libname = "", libpath = "", pure = true, symbol = "__nv_isnanf"} : (tensor<32xf32>) -> tensor<32xi32>
    %3 = arith.cmpi ne, %2, %cst_0 : tensor<32xi32>
    %4 = arith.select %3, %cst, %x_2 : tensor<32xi1>, tensor<32xf32>
    tt.store %1, %4 : tensor<32x!tt.ptr<f32>>
    tt.return
  }
}
