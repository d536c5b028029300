// Every op of the tts dialect.
tt.func @tts(%x: !tt.ptr<f32>, %ids: !tt.ptr<i32>, %y: !tt.ptr<f32>, %n: i32, %m: i32) {
  %count = arith.index_cast %n : i32 to index
  %period = arith.index_cast %m : i32 to index
  %other = arith.constant -2.5 : f32
  %two = arith.constant dense<2> : tensor<4xi32>
  %ids_at = tts.make_tptr %ids to sizes: [4], strides: [1], offsets: [0], shape: [0], order: [] : <i32> to tensor<4x!tt.ptr<i32>>
  %id = "tts.load"(%ids_at) <{operandSegmentSizes = array<i32: 1, 0, 0>, static_mask_dims = array<i64>}> : (tensor<4x!tt.ptr<i32>>) -> tensor<4xi32>
  %on = arith.cmpi ne, %id, %two : tensor<4xi32>

  %wraps = tts.make_tptr %x to sizes: [4, 2], strides: [16, 2], offsets: [%count, 3], shape: [0, %period], order: [] : <f32> to tensor<4x2x!tt.ptr<f32>>
  %a = "tts.load"(%wraps, %count, %other) <{operandSegmentSizes = array<i32: 1, 1, 1>, static_mask_dims = array<i64: -9223372036854775808, 2>}> : (tensor<4x2x!tt.ptr<f32>>, index, f32) -> tensor<4x2xf32>
  %block = tts.make_tptr %y to sizes: [4, 2], strides: [2, 1], offsets: [0, 0], shape: [3, 3], order: [1, 0] : <f32> to !tt.ptr<tensor<4x2xf32>>
  "tts.store"(%block, %a) <{static_mask_dims = array<i64>}> : (!tt.ptr<tensor<4x2xf32>>, tensor<4x2xf32>) -> ()
  %rows = tts.make_gather_scatter_tptr %y to sizes: [4, 2] gather_scatter_dim: 0 gather_scatter_offset: %id gather_scatter_mask: %on, strides: [%period, 1], offsets: [0, 16] : tensor<4xi32> tensor<4xi1> <f32> to !tt.ptr<tensor<4x2xf32>>
  "tts.store"(%rows, %a, %count) <{static_mask_dims = array<i64: 0, -9223372036854775808>}> : (!tt.ptr<tensor<4x2xf32>>, tensor<4x2xf32>, index) -> ()

  %c100 = arith.constant 100 : i32
  %far = tt.addptr %y, %c100 : !tt.ptr<f32>, i32
  %b = tts.gather %x[%id] mask = %on default = %other : (<f32>, tensor<4xi32>) -> tensor<4xf32>
  tts.scatter %b into %far[%id] : tensor<4xf32> into (<f32>, tensor<4xi32>)
  %loose = "tts.make_unstructured_tptr"(%x, %id) : (!tt.ptr<f32>, tensor<4xi32>) -> tensor<4x!tt.ptr<f32>>
  %c = tt.load %loose : tensor<4x!tt.ptr<f32>>
  %later = arith.addi %id, %id : tensor<4xi32>
  tts.scatter %c into %far[%later] mask = %on : tensor<4xf32> into (<f32>, tensor<4xi32>)
  %less = arith.cmpi slt, %n, %m : i32
  %d = tts.gather %x[%n] mask = %less default = %other : (<f32>, i32) -> f32
  tts.scatter %d into %far[%c100] : f32 into (<f32>, i32)
  %more = arith.cmpi sgt, %n, %m : i32
  tts.scatter %other into %y[%n] mask = %more : f32 into (<f32>, i32)
  tt.return
}
