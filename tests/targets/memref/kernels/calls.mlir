// One callee in two places, an early return, a loop that swaps its pointers, and a padded descriptor.
tt.func public @calls(%x: !tt.ptr<f32>, %y: !tt.ptr<f32>, %n: i32 {tt.divisibility = 2 : i32}) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c3 = arith.constant 3 : i32
  %one = arith.constant 1 : i64
  %last:3 = scf.while (%a = %x, %b = %y, %i = %c0) : (!tt.ptr<f32>, !tt.ptr<f32>, i32) -> (!tt.ptr<f32>, !tt.ptr<f32>, i32) {
    %again = arith.cmpi slt, %i, %c3 : i32
    scf.condition(%again) %a, %b, %i : !tt.ptr<f32>, !tt.ptr<f32>, i32
  } do {
  ^bb0(%from: !tt.ptr<f32>, %to: !tt.ptr<f32>, %trip: i32):
    %next = tt.call @move(%from, %to, %trip) : (!tt.ptr<f32>, !tt.ptr<f32>, i32) -> i32
    scf.yield %to, %from, %next : !tt.ptr<f32>, !tt.ptr<f32>, i32
  }
  %end = tt.addptr %last#0, %last#2 : !tt.ptr<f32>, i32
  %unused = tt.call @move(%end, %y, %n) : (!tt.ptr<f32>, !tt.ptr<f32>, i32) -> i32
  %padded = tt.make_tensor_descriptor %x, [%c3], [%one] {padding = 2 : i32} : <f32>, <4xf32>
  %whole = tt.make_tensor_descriptor %y, [%n], [%one] : <f32>, <tensor<4xf32>>
  %block = tt.descriptor_load %padded[%c1] : !tt.tensordesc<4xf32> -> tensor<4xf32>
  tt.descriptor_store %whole[%c0], %block : !tt.tensordesc<tensor<4xf32>>, tensor<4xf32>
  tt.return
}
tt.func private @move(%source: !tt.ptr<f32>, %target: !tt.ptr<f32>, %at: i32) -> i32 {
  %c1 = arith.constant 1 : i32
  %following = arith.addi %at, %c1 : i32
  %skips = arith.cmpi eq, %at, %c1 : i32
  cf.cond_br %skips, ^done, ^copy
^done:
  tt.return %following : i32
^copy:
  %place = tt.addptr %source, %at : !tt.ptr<f32>, i32
  %value = tt.load %place : !tt.ptr<f32>
  tt.store %target, %value : !tt.ptr<f32>
  tt.return %following : i32
}
