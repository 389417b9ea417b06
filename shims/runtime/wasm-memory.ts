import { bindOps } from "../internal/core.ts";

const ops = bindOps<{ op_check_memory(): void }>();

interface MemoryClass {
  new (...args: unknown[]): object;
  prototype: { grow(...args: unknown[]): unknown };
}

function checked<T>(result: T): T {
  ops.op_check_memory();
  return result;
}

/** WebAssembly memory does not pass through the worker's allocator, so the limit is checked here. */
export function countWebAssemblyMemory(): void {
  // V8 leaves `WebAssembly` out of a snapshot, and adds it to the restored context.
  const wasm = Reflect.get(globalThis, "WebAssembly") as { Memory: MemoryClass };
  const { prototype } = wasm.Memory;
  prototype.grow = new Proxy(prototype.grow, { apply: (...call) => checked(Reflect.apply(...call)) });
  wasm.Memory = new Proxy(wasm.Memory, { construct: (...call) => checked(Reflect.construct(...call)) });
}
