import { bindOps } from "../../internal/core.ts";

const ops = bindOps<{
  op_heap_statistics(): number[];
  op_heap_space_statistics(): [name: string, sizes: number[]][];
  op_heap_code_statistics(): number[];
}>();

const HEAP = `total_heap_size total_heap_size_executable total_physical_size total_available_size used_heap_size
  heap_size_limit malloced_memory peak_malloced_memory does_zap_garbage number_of_native_contexts
  number_of_detached_contexts total_global_handles_size used_global_handles_size external_memory total_allocated_bytes`;
const SPACE = "space_size space_used_size space_available_size physical_space_size";
const CODE = "code_and_metadata_size bytecode_and_metadata_size external_script_source_size cpu_profiler_metadata_size";

function named(names: string, figures: number[]): Record<string, number> {
  return Object.fromEntries(names.split(/\s+/).map((name, index) => [name, figures[index]]));
}

export const getHeapStatistics = () => named(HEAP, ops.op_heap_statistics());
export const getHeapCodeStatistics = () => named(CODE, ops.op_heap_code_statistics());
export const getHeapSpaceStatistics = () =>
  ops.op_heap_space_statistics().map(([name, sizes]) => ({ space_name: name, ...named(SPACE, sizes) }));
