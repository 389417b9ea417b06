//! V8's figures about itself, in the order in which `shims/node/v8/heap.ts` names them.

use deno_core::{op2, v8};

fn numbers(counts: &[usize]) -> Vec<f64> {
    counts.iter().map(|count| *count as f64).collect()
}

#[op2]
#[serde]
pub fn op_heap_statistics(scope: &mut v8::PinScope<'_, '_>) -> Vec<f64> {
    let heap = scope.get_heap_statistics();
    numbers(&[
        heap.total_heap_size(),
        heap.total_heap_size_executable(),
        heap.total_physical_size(),
        heap.total_available_size(),
        heap.used_heap_size(),
        heap.heap_size_limit(),
        heap.malloced_memory(),
        heap.peak_malloced_memory(),
        heap.does_zap_garbage().into(),
        heap.number_of_native_contexts(),
        heap.number_of_detached_contexts(),
        heap.total_global_handles_size(),
        heap.used_global_handles_size(),
        heap.external_memory(),
        heap.total_allocated_bytes() as usize,
    ])
}

#[op2]
#[serde]
pub fn op_heap_space_statistics(scope: &mut v8::PinScope<'_, '_>) -> Vec<(String, Vec<f64>)> {
    let spaces = (0..scope.number_of_heap_spaces()).filter_map(|index| scope.get_heap_space_statistics(index));
    let describe = |space: v8::HeapSpaceStatistics| {
        let sizes =
            [space.space_size(), space.space_used_size(), space.space_available_size(), space.physical_space_size()];
        (space.space_name().to_string_lossy().into_owned(), numbers(&sizes))
    };
    spaces.map(describe).collect()
}

#[op2]
#[serde]
pub fn op_heap_code_statistics(scope: &mut v8::PinScope<'_, '_>) -> Vec<f64> {
    scope.get_heap_code_and_metadata_statistics().map_or_else(Vec::new, |code| {
        numbers(&[
            code.code_and_metadata_size(),
            code.bytecode_and_metadata_size(),
            code.external_script_source_size(),
            code.cpu_profiler_metadata_size(),
        ])
    })
}

#[op2(fast)]
pub fn op_cached_data_version_tag() -> u32 {
    v8::script_compiler::cached_data_version_tag()
}
