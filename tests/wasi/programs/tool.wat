;; A small toolbox: `tool VERB [A [B]]`, where the verb's first letter counts. A failed call prints `errno N` and exits 1.
;; Absolute paths go to the preopen `/` without their slash, as Go sends them. The rest go to `.`, as wasi-libc sends all.
(module
  (import "wasi_snapshot_preview1" "args_get" (func $args_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "args_sizes_get" (func $args_sizes (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "environ_get" (func $environ_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "environ_sizes_get" (func $environ_sizes (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_readdir" (func $readdir (param i32 i32 i32 i64 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_open" (func $open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_create_directory" (func $mkdir (param i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_unlink_file" (func $unlink (param i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_rename" (func $rename (param i32 i32 i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_link" (func $link (param i32 i32 i32 i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_symlink" (func $symlink (param i32 i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))

  ;; 0: a vector. 8: a result. 64: a subscription. 1024: argv. 4096: the arguments. 65536: a buffer.
  (memory (export "memory") 2)
  (data (i32.const 16) "errno 00\n")
  (data (i32.const 32) "about to trap\n")

  (func $check (param $errno i32)
    (if (i32.eqz (local.get $errno)) (then (return)))
    (i32.store8 (i32.const 22) (i32.add (i32.const 48) (i32.div_u (local.get $errno) (i32.const 10))))
    (i32.store8 (i32.const 23) (i32.add (i32.const 48) (i32.rem_u (local.get $errno) (i32.const 10))))
    (call $put (i32.const 1) (i32.const 16) (i32.const 9))
    (call $exit (i32.const 1)))

  (func $put (param $fd i32) (param $at i32) (param $length i32)
    (loop $more
      (i32.store (i32.const 0) (local.get $at))
      (i32.store (i32.const 4) (local.get $length))
      (call $check (call $write (local.get $fd) (i32.const 0) (i32.const 1) (i32.const 8)))
      (local.set $at (i32.add (local.get $at) (i32.load (i32.const 8))))
      (br_if $more (local.tee $length (i32.sub (local.get $length) (i32.load (i32.const 8)))))))

  (func $copy (param $from i32) (param $to i32)
    (loop $more
      (i32.store (i32.const 0) (i32.const 65536))
      (i32.store (i32.const 4) (i32.const 65536))
      (call $check (call $read (local.get $from) (i32.const 0) (i32.const 1) (i32.const 8)))
      (if (i32.load (i32.const 8))
        (then (call $put (local.get $to) (i32.const 65536) (i32.load (i32.const 8))) (br $more)))))

  (func $argument (param $index i32) (result i32)
    (i32.load offset=1024 (i32.shl (local.get $index) (i32.const 2))))

  (func $with_length (param $at i32) (result i32 i32) (local $end i32)
    (local.set $end (local.get $at))
    (loop $more
      (if (i32.load8_u (local.get $end))
        (then (local.set $end (i32.add (local.get $end) (i32.const 1))) (br $more))))
    (local.get $at) (i32.sub (local.get $end) (local.get $at)))

  (func $is_absolute (param $index i32) (result i32)
    (i32.eq (i32.load8_u (call $argument (local.get $index))) (i32.const 47)))
  (func $preopen (param $index i32) (result i32)
    (i32.sub (i32.const 4) (call $is_absolute (local.get $index))))
  (func $path (param $index i32) (result i32 i32)
    (call $with_length (i32.add (call $argument (local.get $index)) (call $is_absolute (local.get $index)))))
  (func $place (param $index i32) (result i32 i32 i32)
    (call $preopen (local.get $index)) (call $path (local.get $index)))

  (func $open_first (param $how i32) (param $rights i64) (param $flags i32) (result i32)
    (call $check (call $open (call $preopen (i32.const 2)) (i32.const 1) (call $path (i32.const 2))
      (local.get $how) (local.get $rights) (i64.const 0) (local.get $flags) (i32.const 8)))
    (i32.load (i32.const 8)))

  (func $number (param $index i32) (result i32) (local $at i32) (local $value i32)
    (local.set $at (call $argument (local.get $index)))
    (loop $more
      (local.set $value (i32.add (i32.mul (local.get $value) (i32.const 10))
        (i32.sub (i32.load8_u (local.get $at)) (i32.const 48))))
      (br_if $more (i32.load8_u (local.tee $at (i32.add (local.get $at) (i32.const 1))))))
    (local.get $value))

  (func $list (local $at i32) (local $end i32) (local $length i32)
    (call $check (call $readdir (call $open_first (i32.const 2) (i64.const 0x4002) (i32.const 0))
      (i32.const 65536) (i32.const 65536) (i64.const 0) (i32.const 8)))
    (local.set $end (i32.add (local.tee $at (i32.const 65536)) (i32.load (i32.const 8))))
    (loop $more
      (local.set $length (i32.load offset=16 (local.get $at)))
      (call $put (i32.const 1) (local.tee $at (i32.add (local.get $at) (i32.const 24))) (local.get $length))
      (call $put (i32.const 1) (i32.const 24) (i32.const 1))
      (br_if $more (i32.lt_u (local.tee $at (i32.add (local.get $at) (local.get $length))) (local.get $end)))))

  (func $nap (param $index i32)
    (i32.store (i32.const 80) (i32.const 1))
    (i64.store (i32.const 88) (i64.mul (i64.extend_i32_u (call $number (local.get $index))) (i64.const 1000000)))
    (call $check (call $poll (i32.const 64) (i32.const 128) (i32.const 1) (i32.const 8))))

  (func $inner (unreachable))
  (func $outer (call $inner))
  (func $recurse (call $recurse))

  (func $is (param $letter i32) (result i32)
    (i32.eq (i32.load8_u (call $argument (i32.const 1))) (local.get $letter)))

  (func (export "_start")
    (call $check (call $args_get (i32.const 1024) (i32.const 4096)))
    ;; print: its arguments, and variables: its environment, each ending in a null
    (if (call $is (i32.const 112)) (then
      (call $check (call $args_sizes (i32.const 8) (i32.const 12)))
      (call $put (i32.const 1) (i32.const 4096) (i32.load (i32.const 12)))))
    (if (call $is (i32.const 118)) (then
      (call $check (call $environ_sizes (i32.const 8) (i32.const 12)))
      (call $check (call $environ_get (i32.const 2048) (i32.const 65536)))
      (call $put (i32.const 1) (i32.const 65536) (i32.load (i32.const 12)))))
    ;; cat: stdin to stdout; both: A to stdout and B to stderr; quit N
    (if (call $is (i32.const 99)) (then (call $copy (i32.const 0) (i32.const 1))))
    (if (call $is (i32.const 98)) (then
      (call $put (i32.const 1) (call $with_length (call $argument (i32.const 2))))
      (call $put (i32.const 2) (call $with_length (call $argument (i32.const 3))))))
    (if (call $is (i32.const 113)) (then (call $exit (call $number (i32.const 2)))))
    ;; read A; write A and append A, from stdin; list A
    (if (call $is (i32.const 114)) (then
      (call $copy (call $open_first (i32.const 0) (i64.const 2) (i32.const 0)) (i32.const 1))))
    (if (call $is (i32.const 119)) (then
      (call $copy (i32.const 0) (call $open_first (i32.const 9) (i64.const 64) (i32.const 0)))))
    (if (call $is (i32.const 97)) (then
      (call $copy (i32.const 0) (call $open_first (i32.const 1) (i64.const 64) (i32.const 1)))))
    (if (call $is (i32.const 108)) (then (call $list)))
    ;; directory A; unlink A; move A B; hardlink A B; symlink A B
    (if (call $is (i32.const 100)) (then (call $check (call $mkdir (call $place (i32.const 2))))))
    (if (call $is (i32.const 117)) (then (call $check (call $unlink (call $place (i32.const 2))))))
    (if (call $is (i32.const 109)) (then
      (call $check (call $rename (call $place (i32.const 2)) (call $place (i32.const 3))))))
    (if (call $is (i32.const 104)) (then
      (call $check (call $link (call $preopen (i32.const 2)) (i32.const 0) (call $path (i32.const 2))
        (call $place (i32.const 3))))))
    (if (call $is (i32.const 115)) (then
      (call $check (call $symlink (call $with_length (call $argument (i32.const 2))) (call $place (i32.const 3))))))
    ;; grow MEGABYTES [and nap MILLISECONDS]; nap MILLISECONDS; forever [after printing A]; yes, without end; trap; overflow
    (call $check (call $args_sizes (i32.const 48) (i32.const 52)))
    (if (call $is (i32.const 103)) (then
      (drop (memory.grow (i32.mul (call $number (i32.const 2)) (i32.const 16))))
      (if (i32.gt_u (i32.load (i32.const 48)) (i32.const 3)) (then (call $nap (i32.const 3))))))
    (if (call $is (i32.const 110)) (then (call $nap (i32.const 2))))
    (if (call $is (i32.const 102)) (then
      (if (i32.gt_u (i32.load (i32.const 48)) (i32.const 2))
        (then (call $put (i32.const 1) (call $with_length (call $argument (i32.const 2))))))
      (loop $again (br $again))))
    (if (call $is (i32.const 121)) (then
      (loop $again (call $put (i32.const 1) (i32.const 65536) (i32.const 65536)) (br $again))))
    (if (call $is (i32.const 116)) (then (call $put (i32.const 2) (i32.const 32) (i32.const 14)) (call $outer)))
    ;; exceed: a load past the end of memory, which the processor traps
    (if (call $is (i32.const 101)) (then (call $exit (i32.load (i32.const -8)))))
    (if (call $is (i32.const 111)) (then (call $recurse)))))
