//! Holds live heap, buffers and WebAssembly memory together under the limit.
//!
//! Allocations and collections only raise a suspicion. The verdict comes at V8's next safe
//! point, after a full collection. The supervisor watches the whole process besides.

use std::cell::RefCell;
use std::ffi::{c_char, c_void};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use deno_core::v8;
use run_code_protocol::MB;

use crate::fatal::out_of_memory;
use crate::huge_pages;

/// Close to the limit, a verdict at every allocation would leave no time for the snippet.
const LEAST_GROWTH_BETWEEN_VERDICTS: usize = 2 * MB;
/// Room in V8's own limit for the shims.
const IDLE_HEAP_ALLOWANCE: usize = 32 * MB;
/// The least holds a spare's rehearsal and a short run, so that neither is followed by a collection.
const SEMI_SPACE_MB: (usize, usize) = (4, 16);
const WASM_PAGE_BYTES: usize = 64 * 1024;
const MAX_WASM_PAGES: usize = 65536;

struct Budget {
    isolate: v8::IsolateHandle,
    limit: usize,
    /// The limit, on top of what an idle worker holds.
    ceiling: usize,
}

static BUDGET: OnceLock<Budget> = OnceLock::new();
/// The last measurement, plus the buffers allocated since.
static ESTIMATE: AtomicUsize = AtomicUsize::new(0);
static SUSPICIOUS_ABOVE: AtomicUsize = AtomicUsize::new(usize::MAX);
/// What ops hold outside V8, whose statistics leave out what it is merely told of.
static NATIVE: AtomicUsize = AtomicUsize::new(0);
/// What WASI programs hold, none of which is garbage.
static PROGRAMS: AtomicUsize = AtomicUsize::new(0);
static VERDICT_DUE: AtomicBool = AtomicBool::new(false);

struct WasmMemory {
    memory: v8::Weak<v8::Object>,
    bytes: usize,
}

thread_local! {
    static WASM_MEMORIES: RefCell<Vec<WasmMemory>> = const { RefCell::new(Vec::new()) };
}

/// Gives the number by which to report its size. That counts for as long as the memory lives.
pub fn track_wasm_memory(memory: v8::Weak<v8::Object>) -> usize {
    WASM_MEMORIES.with_borrow_mut(|all| {
        all.push(WasmMemory { memory, bytes: 0 });
        all.len() - 1
    })
}

pub fn set_wasm_memory_size(id: usize, bytes: usize) {
    WASM_MEMORIES.with_borrow_mut(|all| all.get_mut(id).map(|tracked| tracked.bytes = bytes));
}

pub fn isolate_params(limit: usize) -> v8::CreateParams {
    static ALLOCATOR: v8::RustAllocatorVtable<()> =
        v8::RustAllocatorVtable { allocate: zeroed, allocate_uninitialized: uninitialized, free, drop: forget };
    // An array is in the heap twice while it grows or changes its kind of element, so V8's own
    // limit, which cannot wait for a verdict, is twice ours.
    let old_space_mb = (2 * limit + IDLE_HEAP_ALLOWANCE) / MB;
    // The same for a WebAssembly memory, which its module can grow without returning to us.
    let wasm_pages = (2 * limit / WASM_PAGE_BYTES).min(MAX_WASM_PAGES);
    let (least, most) = SEMI_SPACE_MB;
    v8::V8::set_flags_from_string(&format!(
        "--no-rehash-snapshot --max-old-space-size={old_space_mb} --wasm-max-mem-pages={wasm_pages} \
         --min-semi-space-size={least} --max-semi-space-size={most}"
    ));
    // SAFETY: the handle is a static unit, and the functions are `malloc` and `free` with counting.
    let allocator = unsafe { v8::new_rust_allocator(&(), &ALLOCATOR) };
    v8::CreateParams::default().array_buffer_allocator(allocator)
}

/// What the isolate holds now is the idle worker's, and free of charge.
pub fn start_counting(isolate: &mut v8::Isolate, limit: usize) {
    let ceiling = measure(isolate) + limit;
    SUSPICIOUS_ABOVE.store(ceiling, Relaxed);
    BUDGET.get_or_init(|| Budget { isolate: isolate.thread_safe_handle(), limit, ceiling });
    isolate.set_oom_error_handler(on_exhaustion);
    isolate.add_gc_epilogue_callback(after_collection, std::ptr::null_mut(), v8::GCType::kGCTypeAll);
}

/// Ends the worker if it is past its limit. JavaScript must be at a point where V8 may collect.
pub fn check(isolate: &mut v8::Isolate) {
    let Some(budget) = BUDGET.get() else { return };
    if measure(isolate) > SUSPICIOUS_ABOVE.load(Relaxed) {
        VERDICT_DUE.store(true, Relaxed);
        if WASM_MEMORIES.with_borrow(|all| !all.is_empty()) {
            // They are measured through a `WeakRef`, which would keep each until the present task is over.
            isolate.clear_kept_objects();
        }
        isolate.low_memory_notification();
        let live = measure(isolate);
        if live > budget.ceiling {
            out_of_memory();
        }
        SUSPICIOUS_ABOVE.store(budget.ceiling.max(live + LEAST_GROWTH_BETWEEN_VERDICTS), Relaxed);
    }
    VERDICT_DUE.store(false, Relaxed);
}

/// Counts `bytes` of native memory until they are refunded, and ends the worker if they do not fit.
pub fn charge(isolate: &mut v8::Isolate, bytes: usize) {
    if BUDGET.get().is_some_and(|budget| bytes > budget.limit) {
        out_of_memory();
    }
    NATIVE.fetch_add(bytes, Relaxed);
    check(isolate);
}

pub fn refund(bytes: usize) {
    NATIVE.fetch_sub(bytes, Relaxed);
}

/// As [`charge`], from a WASI program's thread. True if a verdict is due, which an idle isolate must be woken for.
pub fn charge_program(bytes: usize) -> bool {
    let held = PROGRAMS.fetch_add(bytes, Relaxed).saturating_add(bytes);
    if BUDGET.get().is_some_and(|budget| held > budget.limit) {
        out_of_memory();
    }
    suspect(ESTIMATE.fetch_add(bytes, Relaxed) + bytes);
    VERDICT_DUE.load(Relaxed)
}

pub fn refund_program(bytes: usize) {
    PROGRAMS.fetch_sub(bytes, Relaxed);
}

/// V8 refuses a string of this length or more. Joined strings get there before they take any room.
const LONGEST_STRING: usize = 512 * MB;

/// Ends the worker if an uncaught error says that the snippet asked for more than its limit.
pub fn check_failure(message: &str) {
    let Some(Budget { limit, .. }) = BUDGET.get() else { return };
    let is_long_string = message.starts_with("RangeError: Invalid string length") && *limit < LONGEST_STRING;
    let is_large_wasm = message.starts_with("RangeError: WebAssembly.")
        && ["Unable to grow instance memory", "could not allocate memory", "Out of memory"]
            .iter()
            .any(|words| message.contains(words));
    if is_long_string || is_large_wasm {
        out_of_memory();
    }
}

fn measure(isolate: &mut v8::Isolate) -> usize {
    let heap = isolate.get_heap_statistics();
    let wasm_bytes: usize = WASM_MEMORIES
        .with_borrow(|all| all.iter().filter(|tracked| !tracked.memory.is_empty()).map(|tracked| tracked.bytes).sum());
    let used =
        heap.used_heap_size() + heap.external_memory() + NATIVE.load(Relaxed) + PROGRAMS.load(Relaxed) + wasm_bytes;
    ESTIMATE.store(used, Relaxed);
    used
}

fn suspect(estimate: usize) {
    unsafe extern "C" fn judge(mut isolate: v8::UnsafeRawIsolatePtr, _: *mut c_void) {
        // SAFETY: V8 passes the live isolate, on its own thread.
        check(unsafe { v8::Isolate::ref_from_raw_isolate_ptr_mut(&mut isolate) });
    }
    if let Some(budget) = BUDGET.get()
        && estimate > SUSPICIOUS_ABOVE.load(Relaxed)
        && !VERDICT_DUE.swap(true, Relaxed)
    {
        budget.isolate.request_interrupt(judge, std::ptr::null_mut());
    }
}

unsafe extern "C" fn after_collection(
    mut isolate: v8::UnsafeRawIsolatePtr,
    _: v8::GCType,
    _: v8::GCCallbackFlags,
    _: *mut c_void,
) {
    // SAFETY: V8 passes the live isolate, on its own thread.
    suspect(measure(unsafe { v8::Isolate::ref_from_raw_isolate_ptr_mut(&mut isolate) }));
}

unsafe extern "C" fn on_exhaustion(_location: *const c_char, _: &v8::OomDetails) {
    out_of_memory();
}

fn count(length: usize) {
    if BUDGET.get().is_some_and(|budget| length > budget.limit) {
        out_of_memory();
    }
    suspect(ESTIMATE.fetch_add(length, Relaxed) + length);
}

unsafe extern "C" fn zeroed(_: &(), length: usize) -> *mut c_void {
    count(length);
    // SAFETY: `calloc` takes any length.
    huge_pages::ask_for(unsafe { libc::calloc(length, 1) }, length)
}

unsafe extern "C" fn uninitialized(_: &(), length: usize) -> *mut c_void {
    count(length);
    // SAFETY: `malloc` takes any length.
    huge_pages::ask_for(unsafe { libc::malloc(length) }, length)
}

unsafe extern "C" fn free(_: &(), data: *mut c_void, _length: usize) {
    // SAFETY: V8 returns each block that the two functions above gave it, once.
    unsafe { libc::free(data) }
}

unsafe extern "C" fn forget(_: *const ()) {}
