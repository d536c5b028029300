// Block pointers through a loop, a dot, reductions and a scan, an early return and a call.
tt.func public @blocks(%x: !tt.ptr<f32>, %y: !tt.ptr<f32>, %n: i32, %halo: i32) {
  %c0 = arith.constant 0 : i32
  %c4 = arith.constant 4 : i32
  %one = arith.constant 1 : i64
  %zeros = arith.constant dense<0.0> : tensor<4x4xf32>
  %program = tt.get_program_id x : i32
  %idle = arith.cmpi sge, %program, %n : i32
  cf.cond_br %idle, ^done, ^work
^done:
  tt.return
^work:
  %size = arith.extsi %n : i32 to i64
  %left = arith.subi %c0, %halo : i32
  %first = tt.make_tensor_ptr %x, [%size, %size], [%size, %one], [%program, %left] {order = array<i32: 1, 0>} : <tensor<4x4xf32>>
  %r:2 = scf.for %k = %left to %n step %c4 iter_args(%at = %first, %sum = %zeros) -> (!tt.ptr<tensor<4x4xf32>>, tensor<4x4xf32>) : i32 {
    %a = tt.load %at {boundaryCheck = array<i32: 0, 1>, padding = 1 : i32} : !tt.ptr<tensor<4x4xf32>>
    %t = tt.trans %a {order = array<i32: 1, 0>} : tensor<4x4xf32> -> tensor<4x4xf32>
    %more = tt.dot %a, %t, %sum, inputPrecision = ieee : tensor<4x4xf32> * tensor<4x4xf32> -> tensor<4x4xf32>
    %next = tt.advance %at, [%c0, %c4] : <tensor<4x4xf32>>
    scf.yield %next, %more : !tt.ptr<tensor<4x4xf32>>, tensor<4x4xf32>
  }
  %running = "tt.scan"(%r#1) <{axis = 1 : i32, reverse = true}> ({
  ^bb0(%p: f32, %q: f32):
    %s = arith.subf %p, %q : f32
    tt.scan.return %s : f32
  }) : (tensor<4x4xf32>) -> tensor<4x4xf32>
  %out = tt.make_tensor_ptr %y, [%size, %size], [%one, %size], [%c0, %program] {order = array<i32: 0, 1>} : <tensor<4x4xf32>>
  tt.store %out, %running {boundaryCheck = array<i32: 1>} : !tt.ptr<tensor<4x4xf32>>
  %peaks = "tt.reduce"(%running) <{axis = 0 : i32}> ({
  ^bb0(%p: f32, %q: f32):
    %s = arith.maxnumf %p, %q : f32
    tt.reduce.return %s : f32
  }) : (tensor<4x4xf32>) -> tensor<4xf32>
  %c200 = arith.constant 200 : i32
  %tail = tt.addptr %y, %c200 : !tt.ptr<f32>, i32
  tt.call @total(%tail, %peaks) : (!tt.ptr<f32>, tensor<4xf32>) -> ()
  tt.return
}
tt.func private @total(%to: !tt.ptr<f32>, %values: tensor<4xf32>) {
  %bent = tt.extern_elementwise %values {libname = "", libpath = "", pure = true, symbol = "__nv_sinf"} : (tensor<4xf32>) -> tensor<4xf32>
  %sum = "tt.reduce"(%bent) <{axis = 0 : i32}> ({
  ^bb0(%p: f32, %q: f32):
    %s = arith.addf %p, %q : f32
    tt.reduce.return %s : f32
  }) : (tensor<4xf32>) -> f32
  %old = tt.atomic_rmw fadd, acq_rel, gpu, %to, %sum : (!tt.ptr<f32>, f32) -> f32
  tt.return
}
