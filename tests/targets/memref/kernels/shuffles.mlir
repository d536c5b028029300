// Pointer casts, pointers into two buffers, atomics, and the ops that rearrange lanes.
tt.func @shuffles(%flags: !tt.ptr<i1>, %a: !tt.ptr<i32>, %b: !tt.ptr<i32>, %bytes: !tt.ptr<i8>, %n: i32) {
  %i = tt.make_range {end = 8 : i32, start = 0 : i32} : tensor<8xi32>
  %flags_all = tt.splat %flags : !tt.ptr<i1> -> tensor<8x!tt.ptr<i1>>
  %flags_at = tt.addptr %flags_all, %i : tensor<8x!tt.ptr<i1>>, tensor<8xi32>
  %raw_at = tt.bitcast %flags_at : tensor<8x!tt.ptr<i1>> -> tensor<8x!tt.ptr<i8>>
  %raw = tt.load %raw_at : tensor<8x!tt.ptr<i8>>
  %flag = arith.trunci %raw : tensor<8xi8> to tensor<8xi1>
  %a_all = tt.splat %a : !tt.ptr<i32> -> tensor<8x!tt.ptr<i32>>
  %b_all = tt.splat %b : !tt.ptr<i32> -> tensor<8x!tt.ptr<i32>>
  %either = arith.select %flag, %a_all, %b_all : tensor<8xi1>, tensor<8x!tt.ptr<i32>>
  %either_at = tt.addptr %either, %i : tensor<8x!tt.ptr<i32>>, tensor<8xi32>
  %v = tt.load %either_at : tensor<8x!tt.ptr<i32>>
  %seven = arith.constant dense<7> : tensor<8xi32>
  %small = arith.andi %v, %seven : tensor<8xi32>
  %pairs = tt.reshape %v : tensor<8xi32> -> tensor<4x2xi32>
  %even, %odd = tt.split %pairs : tensor<4x2xi32> -> tensor<4xi32>
  %swapped = tt.join %odd, %even : tensor<4xi32> -> tensor<4x2xi32>
  %flat = tt.reshape %swapped : tensor<4x2xi32> -> tensor<8xi32>
  %picked = tt.gather %flat[%small] {axis = 0 : i32} : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>
  %counts = tt.histogram %picked : tensor<8xi32> -> tensor<4xi32>
  %both = tt.cat %counts, %odd : tensor<4xi32> -> tensor<8xi32>
  %bins = tt.addptr %b_all, %small : tensor<8x!tt.ptr<i32>>, tensor<8xi32>
  %before = tt.atomic_rmw xor, relaxed, gpu, %bins, %both, %flag : (tensor<8x!tt.ptr<i32>>, tensor<8xi32>, tensor<8xi1>) -> tensor<8xi32>
  %c2 = arith.constant 2 : i32
  %lock = tt.atomic_cas acq_rel, gpu, %a, %c2, %n : (!tt.ptr<i32>, i32, i32) -> i32
  %c4 = arith.constant 4 : i32
  %shift = arith.muli %n, %c4 : i32
  %header = tt.addptr %bytes, %shift : !tt.ptr<i8>, i32
  %words = tt.bitcast %header : !tt.ptr<i8> -> !tt.ptr<i32>
  %words_all = tt.splat %words : !tt.ptr<i32> -> tensor<8x!tt.ptr<i32>>
  %words_at = tt.addptr %words_all, %i : tensor<8x!tt.ptr<i32>>, tensor<8xi32>
  tt.store %words_at, %before : tensor<8x!tt.ptr<i32>>
  tt.return
}
