tt.func public @kernel(%x: !tt.ptr<f32>, %y: !tt.ptr<f32>, %n: i32) {
%v0 = tt.make_range {end = 4 : i32, start = 0 : i32} : tensor<4xi32>
%v1 = tt.expand_dims %v0 {axis = 1 : i32} : tensor<4xi32> -> tensor<4x1xi32>
%v2 = tt.make_range {end = 16 : i32, start = 0 : i32} : tensor<16xi32>
%v3 = tt.expand_dims %v2 {axis = 0 : i32} : tensor<16xi32> -> tensor<1x16xi32>
%v4 = arith.constant 16 : i32
%v5 = tt.splat %v4 : i32 -> tensor<4x1xi32>
%v6 = arith.muli %v1, %v5 : tensor<4x1xi32>
%v7 = tt.broadcast %v6 : tensor<4x1xi32> -> tensor<4x16xi32>
%v8 = tt.broadcast %v3 : tensor<1x16xi32> -> tensor<4x16xi32>
%v9 = arith.addi %v7, %v8 : tensor<4x16xi32>
%v10 = tt.splat %y : !tt.ptr<f32> -> tensor<4x16x!tt.ptr<f32>>
%v11 = tt.addptr %v10, %v9 : tensor<4x16x!tt.ptr<f32>>, tensor<4x16xi32>
%v12 = tt.get_program_id x : i32
%v13 = tt.splat %v12 : i32 -> tensor<4x1xi32>
%v14 = arith.addi %v1, %v13 : tensor<4x1xi32>
%v15 = tt.splat %n : i32 -> tensor<4x1xi32>
%v16 = arith.remsi %v14, %v15 : tensor<4x1xi32>
%v17 = arith.constant 16 : i32
%v18 = tt.splat %v17 : i32 -> tensor<4x1xi32>
%v19 = arith.muli %v16, %v18 : tensor<4x1xi32>
%v20 = tt.broadcast %v19 : tensor<4x1xi32> -> tensor<4x16xi32>
%v21 = tt.broadcast %v3 : tensor<1x16xi32> -> tensor<4x16xi32>
%v22 = arith.addi %v20, %v21 : tensor<4x16xi32>
%v23 = tt.splat %x : !tt.ptr<f32> -> tensor<4x16x!tt.ptr<f32>>
%v24 = tt.addptr %v23, %v22 : tensor<4x16x!tt.ptr<f32>>, tensor<4x16xi32>
%v25 = tt.load %v24 : tensor<4x16x!tt.ptr<f32>>
%v26 = arith.constant 2.0 : f32
%v27 = tt.splat %v26 : f32 -> tensor<4x16xf32>
%v28 = arith.mulf %v25, %v27 : tensor<4x16xf32>
%v29 = arith.constant 1.0 : f32
%v30 = tt.splat %v29 : f32 -> tensor<4x16xf32>
%v31 = arith.addf %v28, %v30 : tensor<4x16xf32>
%v32 = tt.splat %n : i32 -> tensor<1x16xi32>
%v33 = arith.cmpi slt, %v3, %v32 : tensor<1x16xi32>
%v34 = tt.broadcast %v33 : tensor<1x16xi1> -> tensor<4x16xi1>
tt.store %v11, %v31, %v34 : tensor<4x16x!tt.ptr<f32>>
tt.return
}
