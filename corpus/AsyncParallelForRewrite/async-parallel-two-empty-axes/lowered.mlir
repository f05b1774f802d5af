"builtin.module"() ({
  "func.func"() <{function_type = (memref<1xi8>, i8, i1) -> (), sym_name = "f"}> ({
  ^bb0(%0: memref<1xi8>, %1: i8, %2: i1):
    %3 = "arith.constant"() <{value = 8 : index}> : () -> index
    %4 = "arith.constant"() <{value = 0 : index}> : () -> index
    %5 = "arith.constant"() <{value = 1000 : index}> : () -> index
    %6 = "arith.constant"() <{value = 1 : index}> : () -> index
    %7 = "arith.index_castui"(%2) : (i1) -> index
    %8 = "arith.subi"(%7, %6) : (index, index) -> index
    %9 = "arith.subi"(%7, %6) : (index, index) -> index
    %10 = "arith.muli"(%8, %9) : (index, index) -> index
    %11 = "arith.cmpi"(%10, %4) <{predicate = 0 : i64}> : (index, index) -> i1
    "scf.if"(%11) ({
      "scf.yield"() : () -> ()
    }, {
      %12 = "arith.ceildivsi"(%10, %3) : (index, index) -> index
      %13 = "arith.maxsi"(%12, %5) : (index, index) -> index
      %14 = "arith.minsi"(%10, %13) : (index, index) -> index
      %15 = "arith.ceildivsi"(%10, %14) : (index, index) -> index
      %16 = "arith.subi"(%15, %6) : (index, index) -> index
      %17 = "async.create_group"(%16) : (index) -> !async.group
      "scf.for"(%6, %15, %6) ({
      ^bb1(%18: index):
        %19 = "async.execute"() <{operandSegmentSizes = array<i32: 0, 0>}> ({
          "func.call"(%18, %14, %8, %9, %6, %6, %7, %7, %6, %6, %1, %0) <{callee = @parallel_compute_fn}> : (index, index, index, index, index, index, index, index, index, index, i8, memref<1xi8>) -> ()
          "async.yield"() : () -> ()
        }) : () -> !async.token
        %20 = "async.add_to_group"(%19, %17) : (!async.token, !async.group) -> index
        "scf.yield"() : () -> ()
      }) : (index, index, index) -> ()
      "func.call"(%4, %14, %8, %9, %6, %6, %7, %7, %6, %6, %1, %0) <{callee = @parallel_compute_fn}> : (index, index, index, index, index, index, index, index, index, index, i8, memref<1xi8>) -> ()
      "async.await_all"(%17) : (!async.group) -> ()
      "scf.yield"() : () -> ()
    }) : (i1) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = (index, index, index, index, index, index, index, index, index, index, i8, memref<1xi8>) -> (), sym_name = "parallel_compute_fn", sym_visibility = "private"}> ({
  ^bb2(%21: index, %22: index, %23: index, %24: index, %25: index, %26: index, %27: index, %28: index, %29: index, %30: index, %31: i8, %32: memref<1xi8>):
    %33 = "arith.constant"() <{value = 0 : index}> : () -> index
    %34 = "arith.constant"() <{value = 1 : index}> : () -> index
    %35 = "arith.muli"(%23, %24) : (index, index) -> index
    %36 = "arith.muli"(%21, %22) : (index, index) -> index
    %37 = "arith.addi"(%36, %22) : (index, index) -> index
    %38 = "arith.minsi"(%37, %35) : (index, index) -> index
    %39 = "arith.subi"(%38, %34) : (index, index) -> index
    %40 = "arith.remsi"(%36, %24) : (index, index) -> index
    %41 = "arith.divsi"(%36, %24) : (index, index) -> index
    %42 = "arith.remsi"(%41, %23) : (index, index) -> index
    %43 = "arith.remsi"(%39, %24) : (index, index) -> index
    %44 = "arith.divsi"(%39, %24) : (index, index) -> index
    %45 = "arith.remsi"(%44, %23) : (index, index) -> index
    %46 = "arith.addi"(%45, %34) : (index, index) -> index
    %47 = "arith.addi"(%43, %34) : (index, index) -> index
    "scf.for"(%42, %46, %34) ({
    ^bb3(%48: index):
      %49 = "arith.cmpi"(%48, %42) <{predicate = 0 : i64}> : (index, index) -> i1
      %50 = "arith.cmpi"(%48, %45) <{predicate = 0 : i64}> : (index, index) -> i1
      %51 = "arith.select"(%49, %40, %33) : (i1, index, index) -> index
      %52 = "arith.select"(%50, %47, %24) : (i1, index, index) -> index
      "scf.for"(%51, %52, %34) ({
      ^bb4(%53: index):
        "memref.store"(%31, %32, %33) : (i8, memref<1xi8>, index) -> ()
        "scf.yield"() : () -> ()
      }) : (index, index, index) -> ()
      "scf.yield"() : () -> ()
    }) : (index, index, index) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
